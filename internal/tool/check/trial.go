package check

import (
	"cmp"
	"context"
	"net/netip"
	"slices"

	"enricher/internal/event"
	"enricher/internal/event/locate"
	"enricher/internal/event/schema"
	"enricher/internal/geo"
	"enricher/internal/kafka/record"
	"enricher/internal/pipeline"
)

// Trial puts recent records of each input through the chain, and counts what becomes of them.
type Trial struct {
	output  string // the topic of events that match no route
	Chain   *event.Chain
	options event.Options
	counts  *counts // of the input at hand
}

// counts holds nothing of an event that is ever printed.
type counts struct {
	records, tombstones, events, dead       int
	formats, keys, routes, statuses, fields map[string]int
	letters                                 map[record.Code]*letters
	candidates                              map[candidate][]netip.Addr
}

type letters struct {
	count  int
	detail string // of the first
}

// newTrial prepares the options with which to open its Chain.
func newTrial(options event.Options, output string) *Trial {
	t := &Trial{output: output, options: options}
	t.options.Enrichments = slices.Clone(options.Enrichments)
	for i, opener := range t.options.Enrichments {
		if places, ok := opener.(locate.Options); ok {
			places.Observe = t.observe
			t.options.Enrichments[i] = places
		}
	}
	return t
}

func (t *Trial) observe(o locate.Observation) {
	c := t.counts
	c.statuses[o.Status.String()]++
	switch o.Status {
	case geo.OK:
		c.fields[o.Field]++
	case geo.Private, geo.InvalidIP, geo.NoIP:
		for found, addr := range findCandidates(o.Event) {
			c.candidates[found] = append(c.candidates[found], addr)
		}
	}
}

// try reports on the records of one input.
func (in *inspection) try(ctx context.Context, topic string) {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	t := in.Trial
	c := &counts{
		formats: map[string]int{}, keys: map[string]int{}, routes: map[string]int{}, statuses: map[string]int{}, fields: map[string]int{},
		letters: map[record.Code]*letters{}, candidates: map[candidate][]netip.Addr{},
	}
	t.counts = c
	configs, _ := in.client.Configs(ctx, topic, "cleanup.policy") // the ACL to read them is not required
	input := event.Input{Topic: topic, KeepKey: in.Job.KeepsKeys && pipeline.Compacts(configs), Await: schema.Once(ctx)}
	worker, err := t.Chain.NewWorker()
	if err == nil {
		err = in.sample(ctx, topic, func(records []record.Record) error {
			c.records += len(records)
			return worker.Each(input, records, t.note)
		})
	}
	switch {
	case err != nil:
		in.fail("events", "cannot try the records of %s: %s", topic, in.client.Explain(err))
	case c.records == 0:
		in.warn("events", "%s has no records to try", topic)
	default:
		in.reportTrial(topic, c)
	}
}

func (t *Trial) note(out *event.Result) {
	c := t.counts
	switch {
	case out.Reject != nil:
		if c.letters[out.Reject.Code] == nil {
			c.letters[out.Reject.Code] = &letters{detail: out.Reject.Detail}
		}
		c.letters[out.Reject.Code].count++
		c.dead++
	case out.Value == nil:
		c.tombstones++
	default:
		c.events++
		c.formats[cmp.Or(out.Format, "JSON")]++
		if out.Key != nil {
			c.keys[string(out.Key)]++
		}
		topic := t.output
		if out.Route < len(t.options.Routes) {
			topic = t.options.Routes[out.Route].Topic
		}
		c.routes[topic]++
	}
}
