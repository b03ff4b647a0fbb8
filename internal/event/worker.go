package event

import (
	"cmp"
	"slices"

	"enricher/internal/event/jsonscan"
	"enricher/internal/event/mask"
	"enricher/internal/event/schema"
	"enricher/internal/kafka/record"
)

const (
	batchBytes = 128 << 10 // a batch is still in the CPU's cache when it is written
	keptBytes  = 1 << 20   // a buffer that one large event grew past this is let go
)

// Worker puts records through the chain, for one goroutine.
//
// The stages up to the key need the scanner, so they see each event as it is added to the batch.
// The enrichers then resolve the whole batch, and each event is written and routed.
type Worker struct {
	event     Event
	formats   *formats // nil without a registry
	splitting splitting
	enrichers []Enricher
	targets   []target // one for each enricher
	connect   *connect // nil if payload is no envelope
	masking   *masking // nil if addresses are kept
	keyFields Fields
	keyFormat KeyFormat
	routing   *routing // nil without routes

	input         Input
	emit          Emit
	plans         [BatchSize]plan
	enriched      [BatchSize]bool
	count, bytes  int // of the open batch
	arena         arena
	used          int   // how many plans this call has filled
	order, byRank []int // of the targets
	out           []byte
}

// plan is an event that lacks only its results.
type plan struct {
	Result
	framing
	source                *record.Record // as it came
	part                  record.Record  // the source of an event from a batch
	targets               []target
	spots                 []spot // by target
	hasPayload, hasSchema bool   // of Kafka Connect's envelope
	known                 mask.Known
	masked                record.Headers   // memory for masked headers
	operands              []jsonscan.Value // what routes read
	appended              int              // where the results start, if all that a route could read of them is from there on; or 0
}

// Input describes where a run of records comes from.
type Input struct {
	Topic   string
	KeepKey bool // leave the keys as they are, and batches whole, as their events would share one key
	// Await waits for the registry. Without it, records that have a schema are not read.
	Await schema.Await
	// Outputs has the topic of each route, and last that of no route; "" drops. Without
	// them no schema is registered, and each event comes out as JSON, which may lack the fields that no stage reads.
	Outputs []string
}

// Result is what became of an event. A tombstone has a nil Value and no route.
type Result struct {
	record.Record
	Format string         // of a record that has a schema: Avro, Protobuf or JSON Schema
	Route  int            // the index of the first route that it matches, or the number of routes
	Reject *record.Reject // if this is set, Record is the dead letter, not yet masked
}

// Emit borrows a result until it returns.
type Emit = func(*Result)

// NewWorker returns a Worker, which needs no closing.
func (c *Chain) NewWorker() (*Worker, error) {
	var paths Paths
	o, targets := c.options, c.Targets()
	w := &Worker{keyFields: paths.Add(o.KeyFields...), keyFormat: o.KeyFormat}
	for _, enrichment := range c.Enrichments {
		for i := range enrichment.Targets() {
			w.enrichers = append(w.enrichers, enrichment.NewEnricher(i, &paths))
		}
	}
	w.splitting, w.event.envelopes.fields = newSplitting(o, &paths), paths.Add(o.EnvelopeFields...)
	w.targets, w.connect = newTargets(targets, "", &paths), newConnect(o, targets, &paths)
	for n := range w.targets {
		w.byRank = append(w.byRank, n)
	}
	slices.SortStableFunc(w.byRank, func(a, b int) int { return slices.Compare(w.targets[a].keys, w.targets[b].keys) })
	var routed []string
	if len(o.Routes) > 0 {
		w.routing = newRouting(o.Routes, w, &paths)
		routed = w.routing.fields.names
	}
	w.formats = newFormats(o, c.Output, len(targets))
	w.masking = newMasking(o, &paths, routed, w.formats)
	if w.masking != nil {
		w.event.Addresses = &w.masking.Addresses
	}
	w.formats.decodeOnly(o, &paths)
	for i := range w.plans {
		w.plans[i].spots = make([]spot, len(w.targets))
	}
	scanner, err := paths.scanner()
	if err != nil {
		return nil, err
	}
	w.event.scanner, w.event.arena = scanner, &w.arena
	return w, nil
}

// Each emits what becomes of each record, in order, and leaves the records as they are.
// An error is the fault of a file or of the registry, not of an event: the rest have not been emitted.
func (w *Worker) Each(in Input, records []record.Record, emit Emit) error {
	w.input, w.emit, w.event.Topic = in, emit, in.Topic
	if w.formats != nil {
		w.formats.await = in.Await
	}
	defer w.release()
	for i := range records {
		if err := w.add(&records[i], nil); err != nil {
			return err
		}
	}
	return w.flush()
}

// add puts the events of a record in the batch, and flushes the batch whenever it is full.
// checked lists parts of its value that are known to be JSON.
func (w *Worker) add(r *record.Record, checked []jsonscan.Span) error {
	p := &w.plans[w.count]
	p.source, p.Record, p.Route, p.Reject, p.Format = r, *r, 0, nil, ""
	if r.Value != nil {
		p.Reject = w.decode(p)
	}
	if w.formats != nil && w.formats.err != nil {
		return cmp.Or(w.flush(), w.formats.err)
	}
	if r.Value != nil && p.Reject == nil {
		p.Reject = w.scan(p, checked)
	}
	if r.Value != nil && p.Reject == nil && r.Part == 0 && !w.input.KeepKey && !w.keepsFormat(p) && w.splitting.open(&w.event, p.Value) {
		if !w.splitting.tooLarge(&p.Record) {
			return w.addParts(p)
		}
		w.event.wrapper.text = nil
		p.Reject = &record.Reject{Code: record.TooLarge, Detail: "the events of the batch would come to more than 64 MiB"}
	}
	if w.count == 0 {
		for _, enricher := range w.enrichers {
			enricher.Begin()
		}
	}
	if p.Reject == nil {
		p.Reject = w.prepare(w.count, p)
	}
	if p.Reject != nil && w.masking != nil {
		w.formats.maskKey(p.source, w.masking.Masker) // fetches the key's schema, for which the dead letter's masking cannot wait
	}
	w.count, w.bytes, w.used = w.count+1, w.bytes+len(p.Value), max(w.used, w.count+1)
	if w.count == BatchSize || w.bytes >= batchBytes {
		return w.flush()
	}
	return nil
}

func (w *Worker) addParts(p *plan) error {
	defer func() { w.event.wrapper.text = nil }()
	if p.decoded.Binary() {
		w.arena.bytes = nil // it holds the batch's JSON form, which has to outlast a flush
	}
	for part := range w.splitting.parts(p.Record, &w.arena) {
		source := &w.plans[w.count].part
		*source = part
		if err := w.add(source, w.splitting.wrapper.checked); err != nil {
			return err
		}
	}
	return nil
}

// prepare does all that needs the scanner.
func (w *Worker) prepare(i int, p *plan) *record.Reject {
	if p.Value == nil {
		w.maskTombstone(p)
		return nil
	}
	if p.Value[0] != '{' && w.event.scanner.Root().Kind() != jsonscan.Object {
		return &record.Reject{Code: record.NotObject, Detail: "the event is JSON, but not an object"}
	}
	if reject := w.chooseTargets(p); reject != nil {
		return reject
	}
	if reject := w.enrich(i, p); reject != nil {
		return reject
	}
	w.mask(p)
	p.maskedForm = p.Value
	if reject := w.key(p); reject != nil {
		return reject
	}
	w.makeRoom(p)
	w.noteOperands(p)
	return nil
}

func (w *Worker) flush() (err error) {
	if w.count == 0 {
		return nil
	}
	for _, enricher := range w.enrichers {
		enricher.Resolve(w.count)
	}
	clear(w.enriched[:w.count])
	if w.formats != nil {
		err = w.formats.err
	}
	for i := 0; i < w.count && err == nil; i++ {
		p := &w.plans[i]
		if p.Reject == nil && p.Value != nil {
			if err = w.write(i, p); err != nil {
				break
			}
			w.enriched[i] = p.Reject == nil
		}
		if p.Reject != nil {
			p.Record = *p.source
		}
		w.emit(&p.Result)
	}
	for _, enricher := range w.enrichers {
		enricher.End(w.enriched[:w.count])
	}
	w.count, w.bytes, w.arena.bytes = 0, 0, w.arena.bytes[:0]
	return err
}

// write puts the results in the batch's i-th event, routes it, and gives it its format.
func (w *Worker) write(i int, p *plan) error {
	if err := w.encode(i, p); err != nil {
		return err
	}
	if w.route(p); p.Reject == nil && w.keepsFormat(p) && w.input.Outputs != nil {
		return w.encodeFormat(p)
	}
	return nil
}

// release lets go of the caller's buffers, and of our own if they have grown large.
func (w *Worker) release() {
	if cap(w.arena.bytes)+cap(w.out) > keptBytes {
		w.arena.bytes, w.out = nil, nil
	}
	for i := range w.used {
		p := &w.plans[i]
		p.source, p.part, p.Record, p.decoded, p.maskedForm = nil, record.Record{}, record.Record{}, schema.Value{}, nil
		clear(p.operands)
	}
	if w.formats != nil {
		w.formats.release()
	}
	w.used, w.splitting.array = 0, nil
}

// arena holds the keys and rewritten events of a batch.
type arena struct{ bytes []byte }

// keep makes what has been appended to a.bytes, giving grown, last until the batch ends.
func (a *arena) keep(grown []byte) []byte {
	kept := grown[len(a.bytes):len(grown):len(grown)]
	a.bytes = grown
	return kept
}
