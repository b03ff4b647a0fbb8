package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"log"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"enricher/internal/simulate"
)

// epoch is the timestamp of an input's first record, in milliseconds. Each later record is one
// millisecond on, and contenders keep timestamps, so the audit can tell which event a record is.
const epoch = 1_767_225_600_000

// A layout is how an input lies in its topic. The zero value is the usual one.
type layout struct {
	partitions int    // 12 if zero
	codec      string // lz4 if empty
	unbatched  bool   // one record in each batch, not up to 256 KiB
}

func (l layout) filled() layout {
	return layout{cmp.Or(l.partitions, 12), cmp.Or(l.codec, "lz4"), l.unbatched}
}

// input is a loaded topic of tracking events.
type input struct {
	layout
	topic   string
	shape   shape
	events  int
	bytes   int                    // of all values
	samples map[int]simulate.Event // by position
}

// loadEvents loads a topic, unless an earlier run left the same one. Pass it to unload after use.
func (r *rig) loadEvents(ctx context.Context, s shape, events int, l layout) (*input, error) {
	in := &input{layout: l.filled(), shape: s, events: events, samples: map[int]simulate.Event{}}
	next, err := r.events(s)
	if err != nil {
		return nil, err
	}
	const stride = 997 // shares no factor with a partition count or a shape's pattern
	record := func(i int) *kgo.Record {
		event := next()
		event.Value = bytes.Clone(event.Value)
		in.bytes += len(event.Value)
		if i%stride == 0 {
			event.Entity = bytes.Clone(event.Entity)
			in.samples[i] = event
		}
		return &kgo.Record{Value: event.Value, Timestamp: time.UnixMilli(epoch + int64(i))}
	}
	// The first event stands for the simulator's version and for the database.
	first := record(0)
	in.topic = fmt.Sprintf("bench-%s-%d-%08x", s.name, events, crc32.ChecksumIEEE(fmt.Append(nil, in.layout, first.Value)))
	if have, err := r.written(ctx, in.topic); err == nil && have == events {
		for i := 1; i < events; i++ {
			record(i)
		}
		return in, nil
	} else if err == nil { // an earlier load was cut short
		r.deleteTopics(in.topic)
	}
	return in, r.load(ctx, in.topic, in.layout, events, func(i int) *kgo.Record {
		if i == 0 {
			return first
		}
		return record(i)
	})
}

// unload deletes input topics, unless the broker outlives this run and a later one can use them.
func (r *rig) unload(topics ...string) {
	if r.ownBroker && !r.keep {
		r.deleteTopics(topics...)
	}
}

// load creates a topic and writes records to it. Those with a key go to Java's partition and the rest in turn.
func (r *rig) load(ctx context.Context, topic string, l layout, records int, record func(i int) *kgo.Record) error {
	log.Printf("loading %s", topic)
	l = l.filled()
	if err := r.createTopics(ctx, l.partitions, topic); err != nil {
		return err
	}
	w, err := r.newWriter(topic, l)
	if err != nil {
		return err
	}
	defer w.client.Close()
	// Flushing by count, not by time, gives the same batches on a slow machine as on a fast one.
	var buffered int
	for i := range records {
		buffered += w.write(ctx, i, record(i))
		if (i+1)%l.partitions == 0 && (l.unbatched || buffered > min(l.partitions*(240<<10), 32<<20)) {
			if buffered, err = 0, w.flush(ctx); err != nil {
				return err
			}
		}
	}
	return w.flush(ctx)
}

// writer buffers records for one topic until it is flushed.
type writer struct {
	client     *kgo.Client
	partitions int
	byKey      kgo.TopicPartitioner
	failed     sync.Once
	err        error
}

func (r *rig) newWriter(topic string, l layout) (*writer, error) {
	codecs := map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}
	client, err := r.client(kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ManualFlushing(),
		kgo.MaxBufferedRecords(1<<24), kgo.ProducerBatchMaxBytes(256<<10), kgo.ProducerBatchCompression(codecs[l.codec]))
	return &writer{client: client, partitions: l.partitions, byKey: javaPartitioner()}, err
}

func javaPartitioner() kgo.TopicPartitioner { return kgo.StickyKeyPartitioner(nil).ForTopic("") }

// write returns about how many bytes the record adds to its batch.
func (w *writer) write(ctx context.Context, i int, record *kgo.Record) int {
	record.Partition = int32(i % w.partitions)
	if record.Key != nil {
		record.Partition = int32(w.byKey.Partition(record, w.partitions))
	}
	size := len(record.Key) + len(record.Value) + 12
	w.client.Produce(ctx, record, func(_ *kgo.Record, err error) {
		if err != nil {
			w.failed.Do(func() { w.err = err })
		}
	})
	return size
}

func (w *writer) flush(ctx context.Context) error {
	if err := w.client.Flush(ctx); err != nil {
		return err
	}
	return w.err
}
