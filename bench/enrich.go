package main

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// A variant is a way to run the main job. The zero value is the default settings, with snappy output.
type variant struct {
	settings    []string // NAME=value
	exactlyOnce bool
	target      string   // the path of the geo object; geo if empty
	privacy     string   // keep if empty
	routes      []string // conditions, each of which gets a topic
	// amend changes the place that the audit expects from the City database; optional.
	amend func(netip.Addr, *place)
}

// outputs are the topics of one run of the main job.
type outputs struct {
	main, deadLetters string
	routes            []string
}

func (o outputs) all() []string { return append([]string{o.main, o.deadLetters}, o.routes...) }

// prepare creates the outputs of a new group and returns them with the job's settings.
func (r *rig) prepare(ctx context.Context, group, inputTopic string, partitions int, v variant) (outputs, []string, error) {
	out := outputs{main: group + "-out", deadLetters: group + "-out-dlq"}
	var rules []string
	for i, condition := range v.routes {
		out.routes = append(out.routes, fmt.Sprint(group, "-route-", i))
		rules = append(rules, out.routes[i]+": "+condition)
	}
	delivery := "at-least-once"
	if v.exactlyOnce {
		delivery = "exactly-once"
	}
	settings := slices.Concat([]string{
		"ENRICHER_GROUP=" + group, "ENRICHER_INPUT_TOPICS=" + inputTopic, "ENRICHER_OUTPUT_TOPIC=" + out.main,
		"ENRICHER_COMPRESSION=snappy", "ENRICHER_DELIVERY=" + delivery,
		"ENRICHER_GEO_FIELD=" + cmp.Or(v.target, "geo"), "ENRICHER_IP_PRIVACY=" + cmp.Or(v.privacy, "keep"),
	}, v.settings)
	if len(rules) > 0 {
		settings = append(settings, "ENRICHER_ROUTES="+strings.Join(rules, "\n"))
	}
	return out, settings, r.createTopics(ctx, partitions, out.all()...)
}

// enrich measures one run of the main job, audits its output and deletes it.
func (r *rig) enrich(ctx context.Context, c contender, in *input, v variant) (result, error) {
	group := uniqueName()
	out, settings, err := r.prepare(ctx, group, in.topic, in.partitions, v)
	defer r.deleteTopics(out.all()...)
	if err != nil {
		return result{}, err
	}
	j := job{settings: settings, events: in.events, progress: func(ctx context.Context) (int, error) { return r.written(ctx, out.all()...) }}
	if v.exactlyOnce || slices.Contains(c.settings, "ENRICHER_DELIVERY=exactly-once") {
		// Transaction markers count as progress, so the measurement ends a few events early.
		j.settled = func(ctx context.Context) (bool, error) {
			done, err := r.committed(ctx, group, in.topic)
			return done == in.events, err
		}
	}
	measured, err := r.drain(ctx, c, j)
	if err != nil {
		return result{}, err
	}
	size, err := r.stored(ctx, out.all()...)
	if err != nil {
		return result{}, err
	}
	measured.storedBytes = float64(size) / float64(in.events)

	a := newAudit(r.city, in, out, v)
	if err := r.read(ctx, out.all(), a.add); err != nil {
		return result{}, fmt.Errorf("audit: %w", err)
	}
	return measured, a.complete()
}
