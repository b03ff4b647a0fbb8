package main

import (
	"fmt"
	"slices"
	"time"

	"enricher/internal/testkit"
)

// warmUp is the share of a run that is left out, so that the JVM is measured warm.
const warmUp = 0.4

// Work shows only once it is written, so a window counts some that was done before it began.
// With fewer samples than this in the window, that error would be large.
const fewestSamples = 10

// A job is a loaded input that a contender is to work through.
type job struct {
	settings testkit.Env
	events   int
	// progress is how many of the events are done. The measurement ends when it reaches events.
	progress func() int
	// settled, if set, holds back the contender's stop until its output is complete.
	settled func() bool
	// whole measures from the start of the process, with no warm-up.
	whole bool
}

// result is one run, or the medians of several.
type result struct {
	perCPUSecond float64 // events, after the warm-up
	perSecond    float64 // events, after the warm-up
	peakMiB      float64
	firstOutput  float64 // seconds from the start of the process
	storedBytes  float64 // for each event
}

func (r result) String() string {
	return fmt.Sprintf("%s events per CPU-second, %s a second, %.0f MiB", count(r.perCPUSecond), count(r.perSecond), r.peakMiB)
}

func medianResult(runs []result) result {
	return result{
		median(runs, func(r result) float64 { return r.perCPUSecond }),
		median(runs, func(r result) float64 { return r.perSecond }),
		median(runs, func(r result) float64 { return r.peakMiB }),
		median(runs, func(r result) float64 { return r.firstOutput }),
		median(runs, func(r result) float64 { return r.storedBytes }),
	}
}

// sample is how far a process had come, and at what cost.
type sample struct {
	events    int
	wall, cpu time.Duration
}

// drain runs the contender until the job is done, stops it, and returns all but storedBytes.
func (r *rig) drain(c contender, j job) result {
	p := r.start(c, j.settings)
	defer p.stop()
	samples := []sample{{}}
	for last := samples[0]; last.events < j.events; last = samples[len(samples)-1] {
		// Look often while that sharpens the first output, then seldom enough to leave the broker alone.
		time.Sleep(min(10*time.Millisecond+time.Since(p.started)/100, 50*time.Millisecond))
		now := sample{min(j.progress(), j.events), time.Since(p.started), p.cpu()}
		if now.events > last.events {
			samples = append(samples, now)
		} else if now.wall-last.wall > testkit.Patience {
			r.t.Fatalf("%s stalled at %d of %d events", c.name, now.events, j.events)
		}
	}
	if j.settled != nil {
		p.Await("the last output", j.settled)
	}
	measured := rates(samples, j.whole)
	measured.peakMiB = float64(p.Usage().PeakRSS) / (1 << 20)
	return measured
}

// rates measures from the last sample within the warm-up to the end. A run too short for that is measured whole.
func rates(samples []sample, whole bool) result {
	from, to := samples[0], samples[len(samples)-1]
	warm := slices.IndexFunc(samples, func(s sample) bool { return float64(s.events) > warmUp*float64(to.events) })
	if !whole && len(samples)-warm >= fewestSamples {
		from = samples[warm-1]
	}
	events := float64(to.events - from.events)
	return result{
		perCPUSecond: events / (to.cpu - from.cpu).Seconds(),
		perSecond:    events / (to.wall - from.wall).Seconds(),
		firstOutput:  samples[1].wall.Seconds(),
	}
}
