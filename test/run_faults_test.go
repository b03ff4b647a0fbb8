package test

import (
	"bytes"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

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
		j.drain(p)
		j.Fake.RehashCoordinators()
		j.feed(3000)
		j.drain(p)
		j.auditPromise()
		if first := j.ledger.audit(j.Scan(j.out), j.Scan(j.dlq))[auditRepeated]; len(first) > 0 && slices.Min(first) < 3000 || moves.Load() <= 4 {
			t.Errorf("%d moves repeated %d events; want 4 moves and no repeats", min(moves.Load(), 4), len(first))
		}
	})
}

// An EndTxn that was given up on may still reach the broker, in the middle of a later transaction.
func TestADelayedEndTxnCommitsNothingOfALaterTransaction(t *testing.T) {
	j := jobEmbedded(t, 1, testkit.Env{"DELIVERY": "exactly-once"})
	delayed := make(chan kmsg.EndTxnRequest, 1)
	j.Fake.ControlKey(kmsg.EndTxn.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		delayed <- *request.(*kmsg.EndTxnRequest)
		return nil, kerr.NetworkException, true // cuts the connection
	})
	j.feed(100)
	p := j.start()
	j.drain(p)

	held := j.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.TxnOffsetCommit}, Err: kerr.CoordinatorLoadInProgress, Count: -1})
	stable := j.Fake.PartitionInfo(j.out, 0).LastStableOffset
	j.feed(100)
	p.Await("output whose offsets are not yet in its transaction", func() bool {
		return held.Hits() > 0 && j.Fake.PartitionInfo(j.out, 0).HighWatermark > stable
	})
	late, versions := <-delayed, kversion.Stable()
	versions.SetMaxKeyVersion(late.Key(), late.Version)
	answer, err := late.RequestWith(j.Context(), j.Client(kgo.MaxVersions(versions)))
	testkit.Check(t, err)
	if j.Fake.PartitionInfo(j.out, 0).LastStableOffset != stable {
		t.Errorf("the late EndTxn (answered with code %d) ended the later transaction", answer.ErrorCode)
	}
	held.Remove()
	j.finish(p)
}

// A copy is frozen in a transaction until another has taken its partitions over.
func TestAZombieCannotCommitWhatAnotherCopyRedid(t *testing.T) {
	t.Parallel()
	for _, frozenAt := range []kmsg.Key{kmsg.Produce, kmsg.TxnOffsetCommit} {
		t.Run("frozen after "+frozenAt.Name(), func(t *testing.T) {
			j, w := jobWired(t, 1, 1, testkit.Env{"DELIVERY": "exactly-once", "SESSION_TIMEOUT": "2s"})
			zombie := j.start().WaitReady()
			var reached, frozen, asked atomic.Bool
			w.set(func(request kmsg.Request, _ kmsg.Response) bool {
				if request.Key() == frozenAt.Int16() && !reached.Swap(true) {
					for !frozen.Load() && t.Context().Err() == nil {
						time.Sleep(time.Millisecond)
					}
				}
				if request.Key() == kmsg.OffsetFetch.Int16() && frozen.Load() {
					group := j.Fake.GroupInfo(j.group)
					asked.CompareAndSwap(false, group.State == "Stable" && group.Epoch > 1)
				}
				return true
			})
			j.feed(100)
			zombie.Await(frozenAt.Name(), reached.Load)
			var heir *testkit.Process
			zombie.Freeze(func() {
				frozen.Store(true)
				heir = j.start()
				heir.Await("the heir to ask where to start", asked.Load)
			})
			j.drain(heir)
			zombie.Stop()
			j.finish(heir)
		})
	}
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
	huge := slices.Repeat([]*kgo.Record{{Value: make([]byte, 1<<20)}}, 130)
	for name, codec := range map[string]kgo.CompressionCodec{
		"gzip": kgo.GzipCompression().WithLevel(1), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	} {
		t.Run(name, func(t *testing.T) { // in turn, for the memory that each takes
			j := jobOn(t, testkit.Embedded(t), 0, nil)
			j.partitions = 1
			j.CreateTopic(j.in, 1, "max.message.bytes=20000000")
			j.feed(10)
			request := kmsg.ProduceRequest{Acks: -1, Topics: []kmsg.ProduceRequestTopic{{
				Topic: j.in, TopicID: j.Fake.TopicInfo(j.in).TopicID,
				Partitions: []kmsg.ProduceRequestTopicPartition{{Records: wireBatch(t, 0, codec, huge)}},
			}}}
			answer, err := request.RequestWith(j.Context(), j.Client())
			testkit.Check(t, err)
			testkit.Check(t, kerr.ErrorForCode(answer.Topics[0].Partitions[0].ErrorCode))
			j.Produce(j.in, j.events(10, eventSkipped)...)

			p := j.start()
			j.expectHeldUp(p, j.in, "128 MiB")
			p.Stop()
			j.auditOnce()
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
