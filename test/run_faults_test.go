package test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"enricher/internal/testkit"
)

func TestAnAcknowledgementLostRepeatsNothing(t *testing.T) {
	eachDelivery(t, func(t *testing.T, env testkit.Env) {
		j, w := jobWired(t, 1, 3, env)
		var answers atomic.Int32
		w.set(func(request kmsg.Request, _ kmsg.Response) bool {
			return request.Key() != kmsg.Produce.Int16() || answers.Add(1) > 3
		})
		j.feed(3000)
		j.finish(j.start())
		if answers.Load() <= 3 {
			t.Errorf("only %d writes were seen, so none was tried again", answers.Load())
		}
	})
}

// Whichever request it is, an answer that never comes must cost nothing.
func TestAnyAnswerLostOnceBreaksNoPromise(t *testing.T) {
	eachDelivery(t, func(t *testing.T, env testkit.Env) {
		j, w := jobWired(t, 1, 3, env.With(testkit.Env{"SESSION_TIMEOUT": "2s"}))
		var dropped [kmsg.MaxKey + 1]atomic.Bool
		w.set(func(request kmsg.Request, _ kmsg.Response) bool { return dropped[request.Key()].Swap(true) })
		j.feed(3000)
		p := j.start()
		j.drain(p)
		j.feed(3000)
		j.drain(p)
		j.auditPromise()
	})
}

func TestALeaderMovedMidBatchRepeatsNothing(t *testing.T) {
	eachDelivery(t, func(t *testing.T, env testkit.Env) {
		j, w := jobWired(t, 3, 3, env)
		// The old leader has written the batch when it learns that it leads no longer.
		var moves atomic.Int32
		w.set(func(_ kmsg.Request, response kmsg.Response) bool {
			produced, ok := response.(*kmsg.ProduceResponse)
			if !ok || produced.Topics[0].Partitions[0].ErrorCode != 0 || moves.Add(1) > 4 {
				return true
			}
			partition := &produced.Topics[0].Partitions[0]
			partition.ErrorCode = kerr.NotLeaderForPartition.Code
			for _, topic := range []string{j.in, j.out} {
				if err := j.Fake.MoveTopicPartition(topic, partition.Partition, (j.Fake.LeaderFor(topic, partition.Partition)+1)%3); err != nil {
					t.Error(err)
				}
			}
			return true
		})
		j.feed(3000)
		p := j.start()
		j.finish(p)
		if moves.Load() < 4 {
			t.Errorf("only %d leaders were moved", moves.Load())
		}
	})
}

func TestCoordinatorsThatMoveBreakNoPromise(t *testing.T) {
	eachDelivery(t, func(t *testing.T, env testkit.Env) {
		j, _ := jobWired(t, 3, 3, env)
		p := j.start().WaitReady()
		for range 3 {
			j.feed(1000)
			j.Fake.RehashCoordinators()
			j.drain(p)
		}
		j.auditPromise()
	})
}

func TestARecordRefusedInTheMiddleOfABatchIsADeadLetter(t *testing.T) {
	eachDelivery(t, func(t *testing.T, env testkit.Env) {
		t.Parallel()
		for code, refusal := range map[string]*kerr.Error{"rejected": kerr.InvalidRecord, "too_large": kerr.MessageTooLarge} {
			t.Run(code, func(t *testing.T) {
				j := jobEmbedded(t, 1, env.With(testkit.Env{"COMPRESSION": "none"}))
				records := slices.Concat(j.events(137, eventEnriched), j.events(2, eventRefused), j.events(200, eventEnriched),
					j.events(1, eventRefused), j.events(60, eventEnriched))
				j.Fake.Fault(kfake.Fault{
					Keys: []kmsg.Key{kmsg.Produce}, Topic: j.out, Err: refusal, Count: -1,
					When: func(request kmsg.Request) bool {
						sent := request.AppendTo(nil)
						return slices.ContainsFunc([]int{137, 138, 339}, func(id int) bool {
							return bytes.Contains(sent, []byte(eventInBoxford(string(records[id].Value))))
						})
					},
				})
				j.Produce(j.in, records...)
				p := j.start()
				j.drain(p)
				j.auditOnce()
				if got, want := testkit.Header(j.expectDead(code, code, code)[2], "enricher-source"), j.in+"/0/339"; got != want {
					t.Errorf("source %q, want %q", got, want)
				}
				if counted := p.Metric("enricher_dead_letters_total", code); counted != 3 {
					t.Errorf("%v dead letters counted, want 3", counted)
				}
			})
		}
	})
}

func TestARefusalOfUnknownCauseHoldsTheWorkUp(t *testing.T) {
	eachDelivery(t, func(t *testing.T, env testkit.Env) {
		j := jobEmbedded(t, 1, env)
		refusal := j.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: j.out, Err: kerr.UnknownServerError, Count: -1})
		j.feed(100)
		p := j.start()
		j.expectHeldUp(p, j.out, "UNKNOWN_SERVER_ERROR")
		refusal.Remove()
		j.expectResumed(p)
	})
}

func TestACorruptBatchHoldsTheWorkUpUntilASoundCopyComes(t *testing.T) {
	eachDelivery(t, func(t *testing.T, env testkit.Env) {
		j, w := jobWired(t, 1, 1, env)
		plain := j.Client(kgo.ProducerBatchCompression(kgo.NoCompression()))
		for range 3 {
			j.ProduceWith(plain, j.in, slices.Values(j.events(10, eventEnriched)))
		}
		// The damage leaves valid JSON, so only the checksum can tell.
		w.setFetch(func(_ kmsg.FetchRequestTopicPartition, answer *kmsg.FetchResponseTopicPartition) {
			answer.RecordBatches = bytes.Replace(answer.RecordBatches, []byte(`"u-15"`), []byte(`"u-51"`), 1)
		})
		p := j.start()
		j.expectHeldUp(p, j.in, "corrupt")
		if at := j.Committed(j.group)[j.in][0].At; at > 10 {
			t.Errorf("offset %d is committed, past the corrupt batch at 10", at)
		}
		w.clear()
		j.expectResumed(p)
	})
}

func TestABatchThatDecompressesPastTheLimitHoldsTheWorkUp(t *testing.T) {
	t.Parallel()
	// Compressing 130 MiB would take long, so one is compressed, and repeated in the way that each format allows.
	const mebibytes = 130
	repeat := func(piece []byte) []byte { return bytes.Repeat(piece, mebibytes) }
	for name, c := range map[string]struct {
		codec kgo.CompressionCodec
		grow  func(one []byte) []byte
	}{
		"gzip": {kgo.GzipCompression(), repeat},
		"zstd": {kgo.ZstdCompression(), repeat},
		"lz4": {kgo.Lz4Compression(), func(frame []byte) []byte {
			return slices.Concat(frame[:7], repeat(frame[7:len(frame)-8]), frame[len(frame)-8:])
		}},
		"snappy": {kgo.SnappyCompression(), func(block []byte) []byte {
			sized := append(binary.BigEndian.AppendUint32(nil, uint32(len(block))), block...)
			return append([]byte("\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01"), repeat(sized)...)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			j, w := jobWired(t, 1, 1, nil)
			compressor, err := kgo.DefaultCompressor(c.codec)
			testkit.Check(t, err)
			one, codec := compressor.Compress(new(bytes.Buffer), wireRecords(&kgo.Record{Value: make([]byte, 1<<20)}))
			huge := wireBatch(0, mebibytes, codec, c.grow(one))
			j.feed(200)
			w.setFetch(func(_ kmsg.FetchRequestTopicPartition, answer *kmsg.FetchResponseTopicPartition) {
				answer.RecordBatches = huge
			})
			p := j.start()
			j.expectHeldUp(p, j.in, "128 MiB")
			w.clear()
			j.expectResumed(p)
		})
	}
}

func TestAQuotaIsWaitedOutAndCounted(t *testing.T) {
	eachDelivery(t, func(t *testing.T, env testkit.Env) {
		j, w := jobWired(t, 1, 1, env)
		const throttle = 700 * time.Millisecond
		writes := make(chan time.Time, 100)
		w.set(func(_ kmsg.Request, response kmsg.Response) bool {
			if produced, ok := response.(*kmsg.ProduceResponse); ok {
				produced.ThrottleMillis = int32(throttle.Milliseconds())
				writes <- time.Now()
			}
			return true
		})
		p := j.start()
		for n := 1; n <= 2; n++ {
			j.feed(1)
			p.Await("a write", func() bool { return len(writes) >= n })
		}
		p.WaitMetric(2*throttle.Seconds()-0.01, "enricher_throttle_seconds_total")
		j.finish(p)
		if first, second := <-writes, <-writes; second.Sub(first) < throttle {
			t.Errorf("wrote again after %v, though told to wait %v", second.Sub(first), throttle)
		}
	})
}

func TestAProducerThatTheBrokerForgotStartsAnew(t *testing.T) {
	eachDelivery(t, func(t *testing.T, env testkit.Env) {
		j := jobEmbedded(t, 1, env)
		j.feed(100)
		p := j.start()
		for _, forgotten := range []*kerr.Error{
			kerr.UnknownProducerID, kerr.OutOfOrderSequenceNumber, kerr.InvalidProducerEpoch, kerr.InvalidProducerIDMapping,
		} {
			j.drain(p)
			// The producer that writes next is refused for good.
			var expired [2]int64
			refusal := j.Fake.Fault(kfake.Fault{
				Keys: []kmsg.Key{kmsg.Produce}, Topic: j.out, Err: forgotten, Count: -1,
				When: func(request kmsg.Request) bool {
					var batch kmsg.RecordBatch
					produce := request.(*kmsg.ProduceRequest)
					if produce.Topics[0].Topic != j.out || batch.ReadFrom(produce.Topics[0].Partitions[0].Records) != nil {
						return false
					}
					producer := [2]int64{batch.ProducerID, int64(batch.ProducerEpoch)}
					if expired == [2]int64{} {
						expired = producer
					}
					return producer == expired
				},
			})
			j.feed(100)
			testkit.Check(t, refusal.Wait(j.Context(), 1))
			j.drain(p)
			refusal.Remove()
		}
		j.auditPromise()
	})
}
