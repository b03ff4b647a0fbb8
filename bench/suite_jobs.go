package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"enricher/internal/testkit"
)

// jobsSuite sets the jobs that keep state beside the same on Kafka Streams, exactly once.
func jobsSuite(r *rig) {
	printRaces(slices.Concat(r.tallyRaces(), r.joinRaces()))
	r.tallyGrowth()
	r.joinGrowth()
}

// setUpJob gives a Streams peer a directory for its stores, and then its own arguments.
// The result deletes those stores and the group's topics.
func (r *rig) setUpJob(c *contender, group string, peerArgs ...string) (cleanUp func()) {
	stores, err := os.MkdirTemp(r.dir, "stores-")
	r.check(err)
	if c.name != "enricher" {
		c.command = slices.Concat(c.command, []string{stores}, peerArgs)
	}
	return func() {
		r.deleteTopics(r.topicsOf(group)...)
		r.check(os.RemoveAll(stores))
	}
}

// growthRow sets what a run used beside what the run on a tenth of its input did.
func growthRow(name string, records int, used, tenth testkit.Usage) []string {
	return []string{
		name, count(float64(records)), fmt.Sprintf("%.2f s", used.CPU.Seconds()), fmt.Sprintf("%d MiB", used.PeakRSS>>20),
		ratio(float64(used.CPU), float64(tenth.CPU)), ratio(float64(used.PeakRSS), float64(tenth.PeakRSS)),
	}
}

// topicsOf lists the topics whose names start with a group's, as its internal ones do.
func (r *rig) topicsOf(group string) []string {
	topics, err := r.cluster.Admin.ListTopics(r.ctx)
	r.check(err)
	return slices.DeleteFunc(topics.Names(), func(name string) bool { return !strings.HasPrefix(name, group+"-") })
}
