package main

import (
	"log"
	"slices"
)

// A race is one case: the medians of each contender that ran it.
type race struct {
	name      string
	standings []standing
}

type standing struct {
	contender string
	result
}

// runRace measures the contenders in turns, so that a busy moment on the machine falls on all of them.
func (r *rig) runRace(name string, contenders []contender, measure func(contender) result) race {
	runs := make([][]result, len(contenders))
	for range r.runs {
		for i, c := range contenders {
			measured := measure(c)
			log.Printf("%s, %s: %s", name, c.name, measured)
			runs[i] = append(runs[i], measured)
		}
	}
	done := race{name: name}
	for i, c := range contenders {
		done.standings = append(done.standings, standing{c.name, medianResult(runs[i])})
	}
	return done
}

// of is zero for a contender that did not run.
func (c race) of(contender string) result {
	for _, s := range c.standings {
		if s.contender == contender {
			return s.result
		}
	}
	return result{}
}

// printRaces sets each contender's events per CPU-second against the tuned peer's.
func printRaces(races []race) {
	rows := [][]string{slices.Concat([]string{"Case", "Contender", "Against tuned"}, resultHeadings())}
	for _, c := range races {
		for _, s := range c.standings {
			rows = append(rows, slices.Concat([]string{c.name, label(s.contender), ratio(s.perCPUSecond, c.of("tuned").perCPUSecond)}, s.cells()))
		}
	}
	printTable(rows)
}

func label(contender string) string {
	if contender == "enricher" {
		return contender
	}
	return "Kafka Streams, " + contender
}
