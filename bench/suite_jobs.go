package main

import (
	"slices"
	"strings"
)

// jobsSuite sets the jobs that keep state beside the same on Kafka Streams, exactly once.
func jobsSuite(r *rig) {
	printRaces(slices.Concat(
		r.joinRaces(),
	))
	r.joinGrowth()
}

// topicsOf lists the topics whose names start with a group's, as its internal ones do.
func (r *rig) topicsOf(group string) []string {
	topics, err := r.cluster.Admin.ListTopics(r.ctx)
	r.check(err)
	return slices.DeleteFunc(topics.Names(), func(name string) bool { return !strings.HasPrefix(name, group+"-") })
}
