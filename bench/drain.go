package main

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

const (
	warmUp     = 0.4 // the share of a run that is left out, so that the JVM is measured warm
	stallLimit = 2 * time.Minute
)

// A job is a loaded input that a contender is to work through.
type job struct {
	settings []string // NAME=value
	events   int
	// progress is how many of the events are done. The measurement ends when it reaches events.
	progress func(context.Context) (int, error)
	// settled, if set, holds back the contender's stop until its output is complete.
	settled func(context.Context) (bool, error)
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
func (r *rig) drain(ctx context.Context, c contender, j job) (result, error) {
	p, err := r.start(ctx, c, j.settings...)
	if err != nil {
		return result{}, err
	}
	defer p.stop()
	samples, err := watch(ctx, p, j)
	if err != nil {
		return result{}, cmp.Or(context.Cause(p.alive), err)
	}
	if j.settled != nil {
		limited, cancel := context.WithTimeout(p.alive, stallLimit)
		defer cancel()
		if err := await(limited, 50*time.Millisecond, func() (bool, error) { return j.settled(ctx) }); err != nil {
			return result{}, fmt.Errorf("wait for the last output: %w", err)
		}
	}
	peak, err := p.peakMemory()
	measured := rates(samples)
	measured.peakMiB = float64(peak) / (1 << 20)
	return measured, err
}

// watch returns a sample for the start and for each time that progress was seen.
func watch(ctx context.Context, p *process, j job) ([]sample, error) {
	samples := []sample{{}}
	for last := samples[0]; last.events < j.events; last = samples[len(samples)-1] {
		// Look often while that sharpens the first output, then seldom enough to leave the broker alone.
		if err := sleep(p.alive, min(10*time.Millisecond+time.Since(p.started)/100, 50*time.Millisecond)); err != nil {
			return nil, err
		}
		events, err := j.progress(ctx)
		if err != nil {
			return nil, err
		}
		cpu, err := p.cpu()
		switch wall := time.Since(p.started); {
		case err != nil:
			return nil, err
		case events > last.events:
			samples = append(samples, sample{min(events, j.events), wall, cpu})
		case wall-last.wall > stallLimit:
			return nil, fmt.Errorf("stalled at %d of %d events", events, j.events)
		}
	}
	return samples, nil
}

// rates measures from the last sample within the warm-up to the end.
func rates(samples []sample) result {
	from, to := samples[0], samples[len(samples)-1]
	for _, s := range samples {
		if float64(s.events) <= warmUp*float64(to.events) {
			from = s
		}
	}
	events := float64(to.events - from.events)
	return result{
		perCPUSecond: events / (to.cpu - from.cpu).Seconds(),
		perSecond:    events / (to.wall - from.wall).Seconds(),
		firstOutput:  samples[1].wall.Seconds(),
	}
}
