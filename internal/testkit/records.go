package testkit

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Produce writes records to the topic, each to the partition that it names, and waits for the broker.
func (c *Cluster) Produce(topic string, records ...*kgo.Record) {
	c.t.Helper()
	c.ProduceWith(c.client, topic, slices.Values(records))
}

// ProduceValues writes keyless records to partition 0.
func (c *Cluster) ProduceValues(topic string, values ...string) {
	c.t.Helper()
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = kgo.StringRecord(value)
	}
	c.Produce(topic, records...)
}

// ProduceWith writes any number of records through a client from Client.
func (c *Cluster) ProduceWith(client *kgo.Client, topic string, records iter.Seq[*kgo.Record]) {
	c.t.Helper()
	first := kgo.AbortingFirstErrPromise(client)
	for r := range records {
		r.Topic = topic
		client.Produce(context.Background(), r, first.Promise())
	}
	if err := client.Flush(c.Context()); err != nil {
		c.t.Fatalf("produce to %s: %v", topic, err)
	}
	if err := first.Err(); err != nil {
		c.t.Fatalf("produce to %s: %v", topic, err)
	}
}

// JavaPartition is where Java's producer puts a key.
func JavaPartition(key []byte, partitions int) int32 {
	return int32(kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(&kgo.Record{Key: key}, partitions))
}

// Follow yields the topics' committed records from the start, and waits for more until the loop
// is left. It fails when none comes for Patience.
func (c *Cluster) Follow(topics ...string) iter.Seq[*kgo.Record] {
	return func(yield func(*kgo.Record) bool) {
		c.t.Helper()
		c.poll(topics, func(r *kgo.Record) bool { return r.Attrs.IsControl() || yield(r) })
	}
}

// Read waits for the topic's first n committed records.
func (c *Cluster) Read(topic string, n int) (records []*kgo.Record) {
	c.t.Helper()
	for r := range c.Follow(topic) {
		if records = append(records, r); len(records) >= n {
			break
		}
	}
	return records
}

// Scan yields the committed records that the topic holds now, after waiting for open transactions to end.
func (c *Cluster) Scan(topic string) iter.Seq[*kgo.Record] {
	return func(yield func(*kgo.Record) bool) {
		c.t.Helper()
		starts, unread := c.listOffsets(c.Admin.ListStartOffsets, []string{topic}), map[int32]int64{}
		c.Ends(topic).Each(func(end kadm.ListedOffset) {
			if end.Offset > starts[topic][end.Partition].Offset {
				unread[end.Partition] = end.Offset
			}
		})
		if len(unread) == 0 {
			return
		}
		c.poll([]string{topic}, func(r *kgo.Record) bool {
			end := unread[r.Partition]
			if r.Offset >= end-1 {
				delete(unread, r.Partition)
			}
			return (r.Attrs.IsControl() || r.Offset >= end || yield(r)) && len(unread) > 0
		})
	}
}

// ReadAll collects Scan.
func (c *Cluster) ReadAll(topic string) []*kgo.Record {
	c.t.Helper()
	return slices.Collect(c.Scan(topic))
}

// poll hands records and transaction markers to more until it returns false.
func (c *Cluster) poll(topics []string, more func(*kgo.Record) bool) {
	c.t.Helper()
	for _, topic := range topics {
		c.WaitTopic(topic, 1)
	}
	client := c.Client(kgo.ConsumeTopics(topics...), kgo.KeepControlRecords())
	defer client.Close()
	for read := 0; ; {
		ctx, cancel := context.WithTimeout(context.Background(), Patience)
		fetches := client.PollFetches(ctx)
		cancel()
		err := fetches.Err()
		if errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("nothing more for %v", Patience)
		}
		if err != nil {
			c.t.Fatalf("read %v, after %d records: %v", topics, read, err)
		}
		for r := range fetches.RecordsAll() {
			if read++; !more(r) {
				return
			}
		}
	}
}

// Header is the value of a record's last header of that name, or "".
func Header(r *kgo.Record, name string) string {
	for _, h := range slices.Backward(r.Headers) {
		if h.Key == name {
			return string(h.Value)
		}
	}
	return ""
}
