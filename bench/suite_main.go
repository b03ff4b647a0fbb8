package main

import (
	"fmt"
	"math"
	"slices"
)

// A workload is an input and the cases that run on it.
type workload struct {
	shape  shape
	events int
	cases  []mainCase
}

type mainCase struct {
	name               string
	exactlyOnce, usual bool
}

// workloads are each long enough for the JVM to be warm after the warm-up.
func workloads() []workload {
	return []workload{
		{flatEvents(), 3_000_000, []mainCase{
			{name: "500 bytes, a million users", usual: true},
			{name: "500 bytes, a million users, exactly-once", exactlyOnce: true},
		}},
		{shape{name: "few", users: 50_000}, 2_500_000, []mainCase{{name: "500 bytes, 50,000 users"}}},
		{segmentEvents(), 2_000_000, []mainCase{{name: "Segment, 700 bytes"}}},
		{largeEvents(), 300_000, []mainCase{{name: "7 KB"}}},
	}
}

// mainSuite sets the enricher beside Kafka Streams, draining loaded topics.
func mainSuite(r *rig) {
	r.startKafka()
	var races []race
	var logs []float64 // of the at-least-once ratios
	for _, w := range workloads() {
		w.cases = slices.DeleteFunc(w.cases, func(c mainCase) bool { return !r.cases.MatchString(c.name) })
		if len(w.cases) == 0 {
			continue
		}
		in := r.loadEvents(w.shape, r.scaled(w.events), layout{})
		for _, c := range w.cases {
			done := r.runMainCase(c, in)
			races = append(races, done)
			if ours, theirs := done.of("enricher").perCPUSecond, done.of("tuned").perCPUSecond; ours*theirs > 0 && !c.exactlyOnce {
				logs = append(logs, math.Log(ours/theirs))
			}
		}
		r.unload(in.topic)
	}
	printRaces(races)
	if len(logs) > 1 {
		var sum float64
		for _, log := range logs {
			sum += log
		}
		fmt.Printf("\nGeometric mean of the %d at-least-once cases, against tuned: %.2fx\n", len(logs), math.Exp(sum/float64(len(logs))))
	}
	if r.chart != "" {
		r.check(writeChart(r.chart, races))
	}
}

func (r *rig) runMainCase(c mainCase, in *input) race {
	all := []contender{r.enricher("run"), r.streams("tuned", "StreamsPeer", "tuned")}
	if c.usual || slices.Contains(r.contenders, "usual") { // it is slow, so it runs every case only when named
		all = append(all, r.streams("usual", "StreamsPeer", "usual"))
	}
	return r.runRace(c.name, r.entered(all...), func(who contender) result {
		return r.enrich(who, in, variant{exactlyOnce: c.exactlyOnce})
	})
}
