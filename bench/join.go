package main

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"enricher/internal/testkit"
)

// The join's input: an event on the left every 2 ms, keyed by one of a million users, and for every third
// of them one on the right, with the same key and up to a minute later. The settings are the defaults.
const (
	joinLefts   = 1_500_000
	joinStep    = 2
	joinWindow  = 5 * 60_000
	joinMaxLead = 60_000
	// Neither contender has written the last unmatched records when its input ends, so the audit leaves them out.
	joinOpenMillis = 15 * 60_000
)

type joinInput struct {
	left, right string
	events      int
	closed      int64 // unmatched records before this timestamp are audited
	want        joinDigest
}

// joinDigest stands for a set of results, in any order.
type joinDigest struct {
	count int
	sum   uint64
}

// joinEvent is an input record, with a checksum for its value.
type joinEvent struct {
	millis int64
	value  uint32
}

func (d *joinDigest) add(key []byte, left, right uint32, millis int64) {
	d.count++
	d.sum += uint64(crc32.ChecksumIEEE(fmt.Append(nil, key, left, right, millis)))
}

// joinRaces sets a left join beside the same on Kafka Streams, both exactly once.
func (r *rig) joinRaces() []race {
	const name = "join, 500 bytes, 5 minute window"
	if !r.cases.MatchString(name) {
		return nil
	}
	r.startKafka()
	in := r.loadJoin(r.scaled(joinLefts))
	defer r.unload(in.left, in.right)
	contenders := r.entered(r.enricher("join"), r.streams("tuned", "JoinPeer"))
	return []race{r.runRace(name, contenders, func(c contender) result { return r.join(c, in) })}
}

// loadJoin loads both topics, and works out the results the plain way.
func (r *rig) loadJoin(lefts int) joinInput {
	in := joinInput{
		left: fmt.Sprint("bench-join-left-", lefts), right: fmt.Sprint("bench-join-right-", lefts),
		events: lefts + lefts/3, closed: epoch + int64(lefts)*joinStep - joinOpenMillis,
	}
	next, random := r.events(flatEvents()), rand.New(rand.NewPCG(1, 1))
	keys, byKey := make([]string, lefts), map[string][2][]joinEvent{}
	event := func(side int, key string, value []byte, millis int64) *kgo.Record {
		both := byKey[key]
		both[side] = append(both[side], joinEvent{millis, crc32.ChecksumIEEE(value)})
		byKey[key] = both
		return &kgo.Record{Key: []byte(key), Value: bytes.Clone(value), Timestamp: time.UnixMilli(millis)}
	}
	r.load(in.left, layout{}, lefts, func(i int) *kgo.Record {
		e := next()
		keys[i] = string(e.Entity)
		return event(0, keys[i], e.Value, epoch+int64(i)*joinStep)
	})
	r.load(in.right, layout{}, lefts/3, func(i int) *kgo.Record {
		cause := max(3*i-random.IntN(joinMaxLead/joinStep), 0)
		return event(1, keys[cause], next().Value, epoch+int64(3*i)*joinStep)
	})

	null := crc32.ChecksumIEEE([]byte("null"))
	for key, both := range byKey {
		for _, left := range both[0] {
			before := in.want.count
			for _, right := range both[1] {
				if later := max(left.millis, right.millis); later-min(left.millis, right.millis) <= joinWindow {
					in.want.add([]byte(key), left.value, right.value, later)
				}
			}
			if in.want.count == before && left.millis < in.closed {
				in.want.add([]byte(key), left.value, null, left.millis)
			}
		}
	}
	return in
}

// join measures one run, audits its output, and deletes all that it wrote.
func (r *rig) join(c contender, in joinInput) result {
	group := uniqueName()
	output := group + "-out"
	r.createTopics(layout{}.filled().partitions, output)
	defer r.setUpJob(&c, group, "left="+output)()
	measured := r.drain(c, job{
		settings: testkit.Env{
			"GROUP": group, "JOIN_LEFT": in.left, "JOIN_RIGHT": in.right, "OUTPUT_TOPIC": output,
			"DELIVERY": "exactly-once", "COMPRESSION": "snappy",
		},
		events: in.events, progress: func() int { return r.committed(group, in.left, in.right) },
	})
	measured.storedBytes = float64(r.stored(r.topicsOf(group)...)) / float64(in.events)

	var got joinDigest
	for record := range r.cluster.Scan(output) {
		left, right, _ := bytes.Cut(bytes.TrimPrefix(record.Value, []byte(`{"left":`)), []byte(`,"right":`))
		right = bytes.TrimSuffix(right, []byte("}"))
		if millis := record.Timestamp.UnixMilli(); string(right) != "null" || millis < in.closed {
			got.add(record.Key, crc32.ChecksumIEEE(left), crc32.ChecksumIEEE(right), millis)
		}
	}
	if got != in.want {
		r.t.Fatalf("audit of %s: the results' count and checksum are %v, want %v", c.name, got, in.want)
	}
	return measured
}
