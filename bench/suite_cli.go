package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

const cliEvents = 500_000

// A cliCase is a command whose output has the given number of lines, each with the mark. With no mark it is not audited.
type cliCase struct {
	name    string
	command contender
	lines   int
	mark    string
}

// cliSuite times whole commands, start-up included. It needs jq and taskset.
func cliSuite(ctx context.Context, r *rig) error {
	events, file := r.scaled(cliEvents), filepath.Join(r.dir, "events.jsonl")
	address, err := r.writeEvents(file, events)
	if err != nil {
		return err
	}
	cores, err := allowedCores()
	if err != nil {
		return err
	}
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
			took, err := r.timeCommand(ctx, c)
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			runs[c.name] = append(runs[c.name], took.Seconds())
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
	return nil
}

// timeCommand audits one run, which also warms the file cache, and times a second whose output is discarded.
func (r *rig) timeCommand(ctx context.Context, c cliCase) (time.Duration, error) {
	if c.mark != "" {
		printed, err := output(r.cmd(ctx, c.command))
		if err != nil {
			return 0, err
		}
		if lines, marks := strings.Count(printed, "\n")+1, strings.Count(printed, c.mark); lines != c.lines || marks != c.lines {
			return 0, fmt.Errorf("audit: %d lines, %d with %s, want %d", lines, marks, c.mark, c.lines)
		}
	}
	start := time.Now()
	err := r.cmd(ctx, c.command).Run()
	return time.Since(start), err
}

// writeEvents writes flat events as JSON Lines and returns the last one's address.
func (r *rig) writeEvents(path string, events int) (address string, err error) {
	next, err := r.events(flatEvents())
	if err != nil {
		return "", err
	}
	var lines bytes.Buffer
	for range events {
		event := next()
		lines.Write(event.Value)
		lines.WriteByte('\n')
		address = event.Addr.String()
	}
	return address, os.WriteFile(path, lines.Bytes(), 0o600)
}

// allowedCores names the cores that this process may run on: at least two.
func allowedCores() (cores []string, err error) {
	self, err := procfs.Self()
	if err != nil {
		return nil, err
	}
	status, err := self.NewStatus()
	for _, core := range status.CpusAllowedList {
		cores = append(cores, strconv.FormatUint(core, 10))
	}
	if err == nil && len(cores) < 2 {
		err = errors.New("needs two cores")
	}
	return cores, err
}
