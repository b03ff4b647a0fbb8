package consumer

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"enricher/internal/kafka/cluster"
)

const (
	// A stream's fetches share fetchBytes between them. A batch that is larger still comes whole.
	fetchBytes    = 1 << 20
	minFetchBytes = 256 << 10
	// While records trickle in, fetches from one broker start this far apart, since a request costs as much as
	// a hundred events. Each waits at the broker for its first record, so none is spent on an empty answer.
	fetchInterval = 4 * time.Millisecond
	quietWait     = 500 * time.Millisecond
	// A partition that is paused or backing off can join only the next fetch, so that must come soon.
	shortWait = 20 * time.Millisecond
	// Records that are known to exist come at once, unless they are in tiered storage.
	// Kafka 3.6 and 3.7 cancel that read when the fetch's wait is over.
	backlogWait = 5 * time.Second
)

// Fetch is one request to one broker, and then its outcome.
type Fetch struct {
	broker  int32
	parts   []part
	request *kmsg.FetchRequest
	start   time.Time
	memory  answerMemory
	err     error
	// unconfirmed is why other brokers could not vouch for the leader, if one of the parts is in doubt.
	unconfirmed error
}

// part is one partition's share of a fetch.
type part struct {
	cursor *Cursor
	from   cluster.Position
	leader cluster.Leader
	answer *kmsg.FetchResponseTopicPartition
	err    error // it has no leader
}

// Request starts a fetch at each broker that has none on its way. It does not block.
// Call it after a change to a cursor, and now and then, so that failed partitions are tried again.
func (s *Stream) Request() {
	if s.client.RefreshDue() {
		s.running.Go(func() { s.client.Refresh(s.ctx) })
	}
	var fetches map[int32]*Fetch
	now, window, heldBack := time.Now(), s.client.Window(fetchBytes), false
	for _, c := range s.cursors {
		if c.fetching || c.ahead >= c.Stop {
			continue
		}
		if c.Paused || now.Before(c.failure.retryAt) {
			heldBack = true
			continue
		}
		leader, err := s.client.Leader(c.Partition)
		broker := c.follower.or(leader, now)
		if s.inFlight[broker] {
			continue
		}
		if fetches == nil {
			fetches = map[int32]*Fetch{}
		}
		if fetches[broker] == nil {
			fetches[broker] = &Fetch{broker: broker, request: kmsg.NewPtrFetchRequest(), start: s.nextStart[broker]}
		}
		fetches[broker].add(c, max(window/len(s.cursors), minFetchBytes), leader, err) // a join needs its sides to keep abreast
	}
	for broker := range fetches {
		s.inFlight[broker] = true
	}
	for _, f := range fetches {
		r := f.request
		r.IsolationLevel, r.SessionEpoch = 1, -1 // committed records only; no fetch session
		r.MinBytes, r.MaxBytes = 1, int32(max(window/len(s.inFlight), min(window, minFetchBytes)))
		r.MaxWaitMillis = int32(f.wait(heldBack).Milliseconds())
		if now.After(s.leadersOnlyUntil) {
			r.Rack = s.client.Rack()
		}
		s.running.Go(func() {
			s.run(f)
			s.ended <- f // never blocks: there is room for a fetch for each cursor
		})
	}
}

// add asks for c. Brokers fill an answer in the order of the request, so the order is kept.
func (f *Fetch) add(c *Cursor, maxBytes int, leader cluster.Leader, leaderless error) {
	c.fetching = true
	f.parts = append(f.parts, part{cursor: c, from: cluster.Position{Offset: c.ahead, Epoch: c.epoch}, leader: leader, err: leaderless})
	r := f.request
	if len(r.Topics) == 0 || r.Topics[len(r.Topics)-1].Topic != c.Topic {
		r.Topics = append(r.Topics, kmsg.FetchRequestTopic{Topic: c.Topic})
	}
	topic, p := &r.Topics[len(r.Topics)-1], kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.PartitionMaxBytes, p.CurrentLeaderEpoch = c.ID, int32(max(maxBytes, c.batchBytes*5/4)), leader.Epoch
	p.FetchOffset, p.LastFetchedEpoch = c.ahead, c.epoch
	topic.Partitions = append(topic.Partitions, p)
}

// wait is how long the broker may hold f while it has no records to give.
func (f *Fetch) wait(othersHeldBack bool) time.Duration {
	switch {
	case f.hasBacklog():
		return backlogWait
	case othersHeldBack && !slices.ContainsFunc(f.parts, func(p part) bool { return p.cursor.end == Never }):
		return shortWait
	}
	return quietWait
}

// hasBacklog reports whether any of f's partitions is known to hold records that have not been fetched.
func (f *Fetch) hasBacklog() bool {
	return slices.ContainsFunc(f.parts, func(p part) bool { return p.cursor.end != Never && p.cursor.ahead < p.cursor.end })
}

// run makes the request, on a goroutine of its own, which reads nothing of a cursor but its name.
func (s *Stream) run(f *Fetch) {
	if f.broker < 0 {
		s.client.Refresh(s.ctx)
		return
	}
	time.Sleep(time.Until(f.start))
	f.start = time.Now()
	buffers := &cluster.Buffers{Allocate: s.answers.allocator(&f.memory)}
	response, err := cluster.Send[*kmsg.FetchResponse](s.ctx, s.client, f.broker, f.request, buffers)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	f.err = err
	clean := err == nil && f.match(response)
	if slices.ContainsFunc(f.parts, func(p part) bool { return p.inDoubt() }) {
		f.unconfirmed = s.client.Confirm(s.ctx)
	} else if !clean {
		s.client.Refresh(s.ctx)
	}
}

// match gives each part its answer, and reports whether all are free of errors.
func (f *Fetch) match(response *kmsg.FetchResponse) (clean bool) {
	answers := make(map[cluster.Partition]*kmsg.FetchResponseTopicPartition, len(f.parts))
	clean = true
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			answer := &topic.Partitions[i]
			answers[cluster.Partition{Topic: topic.Topic, ID: answer.Partition}] = answer
			clean = clean && answer.ErrorCode == 0
		}
	}
	for i := range f.parts {
		f.parts[i].answer = answers[f.parts[i].cursor.Partition]
	}
	return clean
}
