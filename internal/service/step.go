package service

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"enricher/internal/enrich"
	"enricher/internal/geo"
	"enricher/internal/metrics"
	"enricher/internal/pipeline"
	"enricher/internal/record"
)

// step has no state, so one serves every task. Each call borrows a worker.
type step struct {
	workers    chan *enrich.Enricher
	events     [geo.StatusCount]prometheus.Counter
	tombstones prometheus.Counter
}

func newStep(m *metrics.Metrics, databases *geo.Databases, o Options) (*step, error) {
	s := &step{workers: make(chan *enrich.Enricher, pipeline.Lanes())}
	for range cap(s.workers) {
		enricher, err := enrich.New(o.Event, databases)
		if err != nil {
			return nil, err
		}
		s.workers <- enricher
	}
	events := m.Counters("events_total", "Events enriched, by whether they could be located.", "status")
	for _, status := range geo.Statuses() {
		s.events[status] = events.WithLabelValues(status.String())
	}
	s.tombstones = m.Counter("tombstones_total", "Tombstones passed on.")
	return s, nil
}

func (s *step) Process(t *pipeline.Task, in *pipeline.Input, records []record.Record) error {
	enricher := <-s.workers
	defer func() { s.workers <- enricher }()
	var counts [geo.StatusCount]int
	err := enricher.Each(records, func(i int, out *record.Record, status geo.Status, reject *record.Reject) {
		switch {
		case reject != nil:
			t.Reject(in, &records[i], reject)
			return
		case out.Value == nil:
			s.tombstones.Inc()
		default:
			counts[status]++
		}
		t.Write(0, out, in.Source(out.Offset))
	})
	for status, count := range counts {
		if count > 0 {
			s.events[status].Add(float64(count))
		}
	}
	return err
}

func (*step) Flush(*pipeline.Task, time.Time) error { return nil }
