package event

import (
	"errors"

	"enricher/internal/event/jsonscan"
	"enricher/internal/kafka/record"
)

// MaxEventSize is the most bytes that an event may have.
const MaxEventSize = 16 << 20

// TooLarge is the fault of an event past MaxEventSize.
func TooLarge() *record.Reject {
	return &record.Reject{Code: record.TooLarge, Detail: "the event has more than 16 MiB"}
}

// scan checks that the record is JSON, and finds all the paths in it.
func (w *Worker) scan(p *plan, checked []jsonscan.Span) *record.Reject {
	p.Value = jsonscan.TrimPrefix(p.Value) // all the decoding that JSON needs
	if len(p.Value) > MaxEventSize {
		return TooLarge()
	}
	e := &w.event
	e.record, e.headers, e.envelopes.opened = &p.Record, p.Headers, false
	switch err := e.scanner.Scan(p.Value, checked...); {
	case err == nil:
		return nil
	case errors.Is(err, jsonscan.ErrTooDeep):
		return &record.Reject{Code: record.TooDeep, Detail: err.Error()}
	default:
		return whyNotJSON(p, &record.Reject{Code: record.InvalidJSON, Detail: err.Error()})
	}
}

// rescan makes the scanner follow an event that has been rewritten.
func (w *Worker) rescan(p *plan) {
	w.event.envelopes.opened = false
	if err := w.event.scanner.Scan(p.Value); err != nil {
		panic("event: rewriting an event broke it: " + err.Error())
	}
}
