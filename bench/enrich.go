package main

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"enricher/internal/testkit"
)

// A variant is a way to run the main job. The zero value is the default settings, with snappy output.
type variant struct {
	settings    testkit.Env
	exactlyOnce bool
	target      string   // the path of the geo object; geo if empty
	privacy     string   // keep if empty
	routes      []string // conditions, each of which gets a topic
	whole       bool     // as in job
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
func (r *rig) prepare(group, inputTopic string, partitions int, v variant) (outputs, testkit.Env) {
	out := outputs{main: group + "-out", deadLetters: group + "-out-dlq"}
	var rules []string
	for i, condition := range v.routes {
		out.routes = append(out.routes, fmt.Sprint(group, "-route-", i))
		rules = append(rules, out.routes[i]+": "+condition)
	}
	r.createTopics(partitions, out.all()...)
	settings := testkit.Env{
		"GROUP": group, "INPUT_TOPICS": inputTopic, "OUTPUT_TOPIC": out.main, "COMPRESSION": "snappy",
		"GEO_FIELD": v.target, "IP_PRIVACY": cmp.Or(v.privacy, "keep"), "ROUTES": strings.Join(rules, "\n"),
	}
	maps.DeleteFunc(settings, func(_, value string) bool { return value == "" })
	if v.exactlyOnce {
		settings["DELIVERY"] = "exactly-once"
	}
	return out, settings.With(v.settings)
}

// enrich measures one run of the main job, audits its output and deletes it.
func (r *rig) enrich(c contender, in *input, v variant) result {
	group := uniqueName()
	out, settings := r.prepare(group, in.topic, in.partitions, v)
	defer r.deleteTopics(out.all()...)
	j := job{settings: settings, events: in.events, whole: v.whole, progress: func() int { return r.written(out.all()...) }}
	if v.exactlyOnce || slices.Contains(c.environ, "ENRICHER_DELIVERY=exactly-once") {
		// Transaction markers count as progress, so the measurement ends a few events early.
		j.settled = func() bool { return r.committed(group, in.topic) == in.events }
	}
	measured := r.drain(c, j)
	measured.storedBytes = float64(r.stored(out.all()...)) / float64(in.events)

	a := newAudit(r.city, in, out, v)
	for _, topic := range out.all() {
		for record := range r.cluster.Scan(topic) {
			if err := a.add(record); err != nil {
				r.t.Fatalf("audit of %s: %v", c.name, err)
			}
		}
	}
	if err := a.complete(); err != nil {
		r.t.Fatalf("audit of %s: %v", c.name, err)
	}
	return measured
}
