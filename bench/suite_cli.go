package main

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

const cliEvents = 2_000_000

// A cliCase is a command whose output has the given number of lines, each with the mark. With no mark it is not audited.
type cliCase struct {
	name    string
	command contender
	lines   int
	mark    string
}

// cliSuite times whole commands, start-up included. It needs jq and taskset.
func cliSuite(r *rig) {
	events, file := r.scaled(cliEvents), filepath.Join(r.dir, "events.jsonl")
	address, cores := r.writeEvents(file, events), r.allowedCores()
	pipeOn := func(list string) contender {
		c := r.enricher("pipe", file)
		c.command = append([]string{"taskset", "--cpu-list", list}, c.command...)
		return c
	}
	cases := slices.DeleteFunc([]cliCase{
		{"jq -c .", contender{command: []string{"jq", "-c", ".", file}}, events, ""},
		{"pipe, one core", pipeOn(cores[0]), events, `"geo":{`},
		{"pipe, two cores", pipeOn(cores[0] + "," + cores[1]), events, `"geo":{`},
		{"lookup", r.enricher("lookup", address), 1, `"status":`},
	}, func(c cliCase) bool { return !r.cases.MatchString(c.name) })

	runs := map[string][]float64{}
	for range r.runs {
		for _, c := range cases {
			runs[c.name] = append(runs[c.name], r.timeCommand(c).Seconds())
		}
	}
	seconds := map[string]float64{}
	rows := [][]string{{"Command", "Time", "Events a second", "Against jq", "Against one core"}}
	for _, c := range cases {
		own := median(runs[c.name], func(s float64) float64 { return s })
		seconds[c.name] = own
		row := []string{c.name, count(own*1000) + " ms", "", "", ""}
		if c.lines > 1 {
			row[2] = count(float64(events) / own)
		}
		for i, other := range []string{"jq -c .", "pipe, one core"} {
			if c.lines > 1 && seconds[other] > 0 {
				row[3+i] = ratio(seconds[other], own)
			}
		}
		rows = append(rows, row)
	}
	printTable(rows)
}

// timeCommand audits one run, which also warms the file cache, and times a second whose output is discarded.
func (r *rig) timeCommand(c cliCase) time.Duration {
	if c.mark != "" {
		printed := r.output(r.command(c.command, nil))
		if lines, marks := strings.Count(printed, "\n"), strings.Count(printed, c.mark); lines != c.lines || marks != c.lines {
			r.t.Fatalf("audit of %s: %d lines, %d with %s, want %d", c.name, lines, marks, c.mark, c.lines)
		}
	}
	start := time.Now()
	r.check(r.command(c.command, nil).Run())
	return time.Since(start)
}

// writeEvents writes flat events as JSON Lines and returns the last one's address.
func (r *rig) writeEvents(path string, events int) (address string) {
	next := r.events(flatEvents())
	var lines bytes.Buffer
	for range events {
		event := next()
		lines.Write(event.Value)
		lines.WriteByte('\n')
		address = event.Addr.String()
	}
	r.check(os.WriteFile(path, lines.Bytes(), 0o600))
	return address
}

// allowedCores names the cores that this process may run on: at least two.
func (r *rig) allowedCores() (cores []string) {
	self, err := procfs.Self()
	r.check(err)
	status, err := self.NewStatus()
	r.check(err)
	for _, core := range status.CpusAllowedList {
		cores = append(cores, strconv.FormatUint(core, 10))
	}
	if len(cores) < 2 {
		r.t.Fatalf("the cli suite needs two cores")
	}
	return cores
}
