package main

import (
	"bytes"
	"fmt"
	"log"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"enricher/internal/testkit"
)

const (
	eventsEachMillisecond = 5
	steadyEvents          = 125_000 // 25 seconds, of which the warm-up is left out
	idleTime              = 5 * time.Second
)

// steadiness is one run at a steady rate. Delays are in milliseconds, and CPU in percent of a core.
type steadiness struct{ p50, p99, cpu, idleCPU float64 }

// latencySuite times events from a producer through a contender to a consumer, at 5,000 a second.
func latencySuite(r *rig) {
	r.startKafka()
	contenders := r.entered(r.enricher("run"), r.streams("tuned", "-Dlinger=0", "StreamsPeer", "tuned"))
	runs := map[string][]steadiness{}
	for range r.runs {
		for _, c := range contenders {
			run := r.runSteady(c)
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
}

func (r *rig) runSteady(c contender) (s steadiness) {
	group, partitions := uniqueName(), layout{}.filled().partitions
	in := group + "-in"
	r.createTopics(partitions, in)
	out, settings := r.prepare(group, in, partitions, variant{})
	defer r.deleteTopics(append(out.all(), in)...)
	p := r.start(c, settings)
	defer p.stop()

	events := r.scaled(steadyEvents)
	warm := int(warmUp * float64(events))
	sent, received := make([]time.Time, events), make([]time.Time, events)
	next, producer := r.events(flatEvents()), r.cluster.Client(kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.Lz4Compression()))
	defer producer.Close()
	send := func(i int) { // a record that fails is never received, which fails the run
		event := next()
		sent[i] = time.Now()
		producer.Produce(r.ctx, &kgo.Record{Topic: in, Partition: testkit.JavaPartition(event.Entity, partitions),
			Value: bytes.Clone(event.Value), Timestamp: time.UnixMilli(epoch + int64(i))}, nil)
	}
	var sender sync.WaitGroup
	defer sender.Wait()
	send(0) // the rest follow once this one is through

	var busy func() float64
	got := 0
	for record := range r.cluster.Follow(out.main) {
		i := int(record.Timestamp.UnixMilli() - epoch)
		if i < 0 || i >= events || !received[i].IsZero() || !bytes.Contains(record.Value, []byte(`"geo":{`)) {
			r.t.Fatalf("audit of %s: event %d is unknown, repeated or not enriched", c.name, i)
		}
		received[i] = time.Now()
		r.check(nil)
		if got++; got == 1 {
			sender.Go(func() {
				for i := 1; i < events && r.ctx.Err() == nil; i++ {
					time.Sleep(time.Until(received[0].Add(time.Duration(i/eventsEachMillisecond) * time.Millisecond)))
					send(i)
				}
			})
		} else if got == warm {
			busy = p.meter()
		} else if got == events {
			s.cpu = busy()
			break
		}
	}
	sender.Wait()
	var delays []float64
	for i := warm; i < events; i++ {
		delays = append(delays, received[i].Sub(sent[i]).Seconds()*1000)
	}
	slices.Sort(delays)
	s.p50, s.p99 = delays[len(delays)/2], delays[len(delays)*99/100]

	time.Sleep(2 * time.Second) // for the last commit
	idle := p.meter()
	time.Sleep(idleTime)
	s.idleCPU = idle()
	return s
}

// meter returns a function that gives the percent of a core that the process has used since this call.
func (p process) meter() func() float64 {
	start, before := time.Now(), p.cpu()
	return func() float64 { return 100 * float64(p.cpu()-before) / float64(time.Since(start)) }
}
