package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

const (
	eventsEachMillisecond = 5
	steadyEvents          = 125_000 // 25 seconds, of which the warm-up is left out
	idleTime              = 5 * time.Second
)

// steadiness is one run at a steady rate. Delays are in milliseconds, and CPU in percent of a core.
type steadiness struct{ p50, p99, cpu, idleCPU float64 }

// latencySuite times events from a producer through a contender to a consumer, at 5,000 a second.
func latencySuite(ctx context.Context, r *rig) error {
	if err := r.startKafka(ctx); err != nil {
		return err
	}
	contenders, err := r.entered(ctx, r.enricher("run"), r.streams("tuned", "-Dlinger=0", "StreamsPeer", "tuned"))
	if err != nil {
		return err
	}
	runs := map[string][]steadiness{}
	for range r.runs {
		for _, c := range contenders {
			run, err := r.runSteady(ctx, c)
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			log.Printf("%s: p99 %.1f ms on %.1f%% of a core", c.name, run.p99, run.cpu)
			runs[c.name] = append(runs[c.name], run)
		}
	}
	cpu := func(s steadiness) float64 { return s.cpu }
	var theirCPU float64
	if len(runs["tuned"]) > 0 {
		theirCPU = median(runs["tuned"], cpu)
	}
	rows := [][]string{{"5,000 events a second, no linger", "p50", "p99", "Share of a core", "CPU against tuned", "Share of a core when idle"}}
	for _, c := range contenders {
		own := runs[c.name]
		rows = append(rows, []string{label(c.name),
			fmt.Sprintf("%.1f ms", median(own, func(s steadiness) float64 { return s.p50 })),
			fmt.Sprintf("%.1f ms", median(own, func(s steadiness) float64 { return s.p99 })),
			fmt.Sprintf("%.1f%%", median(own, cpu)), ratio(median(own, cpu), theirCPU),
			fmt.Sprintf("%.2f%%", median(own, func(s steadiness) float64 { return s.idleCPU }))})
	}
	printTable(rows)
	return nil
}

func (r *rig) runSteady(ctx context.Context, c contender) (s steadiness, err error) {
	group, l := uniqueName(), layout{}.filled()
	out, settings, err := r.prepare(ctx, group, group+"-in", l.partitions, variant{})
	defer r.deleteTopics(append(out.all(), group+"-in")...)
	if err = cmp.Or(err, r.createTopics(ctx, l.partitions, group+"-in")); err != nil {
		return s, err
	}
	p, err := r.start(ctx, c, settings...)
	if err != nil {
		return s, err
	}
	defer p.stop()

	events := r.scaled(steadyEvents)
	warm := int(warmUp * float64(events))
	sent, received := make([]time.Time, events), make([]time.Time, events)
	var busy func() (float64, error)
	limited, cancel := context.WithTimeout(p.alive, time.Duration(events)*time.Millisecond+stallLimit)
	defer cancel()
	both, bothCtx := errgroup.WithContext(limited)
	flowing := make(chan struct{})
	both.Go(func() error { return r.receive(bothCtx, out.main, received, flowing) })
	both.Go(func() error {
		return r.send(bothCtx, group+"-in", events, flowing, func(i int) {
			if sent[i] = time.Now(); i == warm {
				busy = p.meter()
			}
		})
	})
	if err := both.Wait(); err != nil {
		return s, cmp.Or(context.Cause(p.alive), err)
	}
	if s.cpu, err = busy(); err != nil {
		return s, err
	}
	var delays []float64
	for i := warm; i < events; i++ {
		delays = append(delays, received[i].Sub(sent[i]).Seconds()*1000)
	}
	slices.Sort(delays)
	s.p50, s.p99 = delays[len(delays)/2], delays[len(delays)*99/100]

	if err := sleep(p.alive, 2*time.Second); err != nil { // for the last commit
		return s, err
	}
	idle := p.meter()
	if err := sleep(p.alive, idleTime); err != nil {
		return s, err
	}
	s.idleCPU, err = idle()
	return s, err
}

// meter returns a function that gives the percent of a core that the process has used since this call.
func (p *process) meter() func() (float64, error) {
	start := time.Now()
	before, startErr := p.cpu()
	return func() (float64, error) {
		after, err := p.cpu()
		return 100 * float64(after-before) / float64(time.Since(start)), cmp.Or(startErr, err)
	}
}

// send writes one event, waits for flowing, and writes the rest at the steady rate. It calls sending before each.
func (r *rig) send(ctx context.Context, topic string, events int, flowing <-chan struct{}, sending func(i int)) error {
	next, err := r.events(flatEvents())
	if err != nil {
		return err
	}
	client, err := r.client(kgo.DefaultProduceTopic(topic), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.Lz4Compression()))
	if err != nil {
		return err
	}
	defer client.Close()
	var start time.Time
	for i := range events {
		if i == 1 {
			select {
			case <-flowing:
				start = time.Now()
			case <-ctx.Done():
			}
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		time.Sleep(time.Until(start.Add(time.Duration(i/eventsEachMillisecond) * time.Millisecond)))
		event := next()
		sending(i)
		// A record that fails is never received, which fails the run.
		client.Produce(ctx, &kgo.Record{Key: bytes.Clone(event.Entity), Value: bytes.Clone(event.Value), Timestamp: time.UnixMilli(epoch + int64(i))}, nil)
	}
	return client.Flush(ctx)
}

// receive notes when each event arrives, and closes flowing at the first.
func (r *rig) receive(ctx context.Context, topic string, received []time.Time, flowing chan<- struct{}) error {
	client, err := r.client(kgo.ConsumeTopics(topic))
	if err != nil {
		return err
	}
	defer client.Close()
	for got := 0; got < len(received); {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("after %d of %d events: %w", got, len(received), err)
		}
		now := time.Now()
		for record := range fetches.RecordsAll() {
			i := int(record.Timestamp.UnixMilli() - epoch)
			if i < 0 || i >= len(received) || !received[i].IsZero() || !bytes.Contains(record.Value, []byte(`"geo":{`)) {
				return fmt.Errorf("audit: event %d is unknown, repeated or not enriched", i)
			}
			if received[i], got = now, got+1; got == 1 {
				close(flowing)
			}
		}
	}
	return nil
}
