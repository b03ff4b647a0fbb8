package event

import (
	"slices"
	"strings"
	"sync"

	"enricher/internal/event/jsonscan"
	"enricher/internal/event/mask"
	"enricher/internal/event/schema"
	"enricher/internal/geo"
	"enricher/internal/kafka/record"
)

// masking applies the masker to a record: it says which fields are listed, and rewrites the event.
type masking struct {
	*mask.Masker
	formats          *formats
	fields           Fields // the listed ones
	except           Fields
	listed, excepted pathSet
	readAgain        bool              // the key or a route reads what holds a listed field
	members          []jsonscan.Member // the listed ones that are written in the event's own bytes
	results          []byte
}

func newMasking(o Options, paths *Paths, routed []string, formats *formats) *masking {
	if !o.Privacy.Mode.Masks() {
		return nil
	}
	m := &masking{Masker: mask.New(o.Privacy), formats: formats, fields: paths.Add(o.ListedFields...), except: paths.Add(o.PrivacyExcept...)}
	m.listed, m.excepted = paths.set(o.ListedFields), paths.set(o.PrivacyExcept)
	changing := slices.Concat(o.EnvelopeFields, o.ListedFields)
	for _, read := range slices.Concat(o.KeyFields, routed) {
		m.readAgain = m.readAgain || slices.ContainsFunc(changing, func(name string) bool { return within(read, name) || within(name, read) })
	}
	return m
}

func (m *masking) isListedHeader(name []byte) bool {
	return m.fields.hasHeader(name) && !m.except.hasHeader(name)
}

// maskKeyAndHeaders serves events, tombstones and dead letters alike.
func (m *masking) maskKeyAndHeaders(r *record.Record, headers *record.Headers, to *arena) {
	for name, value := range r.Headers.All() {
		if m.isListedHeader(name) {
			m.LearnList(value)
		} else if m.except.hasHeader(name) {
			m.Except(value)
		}
	}
	if framed := m.formats.maskKey(r, m.Masker); framed != nil {
		r.Key = framed
	} else if len(r.Key) > 0 {
		r.Key = to.keep(m.AppendKey(to.bytes, r.Key))
	}
	if r.Headers.Len() > 0 {
		*headers = m.Headers(headers.Reset(), r.Headers, m.isListedHeader)
		r.Headers = *headers
	}
}

func (w *Worker) maskTombstone(p *plan) {
	if m := w.masking; m != nil {
		m.Begin(&p.known)
		m.maskKeyAndHeaders(&p.Record, &p.masked, &w.arena)
	}
}

func (w *Worker) mask(p *plan) {
	m := w.masking
	if m == nil {
		return
	}
	m.Begin(&p.known)
	m.members = m.members[:0]
	m.learn(&w.event)
	for _, envelope := range w.event.Envelopes() {
		m.learn(envelope)
	}
	m.maskKeyAndHeaders(&p.Record, &p.masked, &w.arena)
	w.event.headers = p.Headers

	m.Replaced = false
	p.Value = w.arena.keep(m.appendEvent(w.arena.bytes, p.Value, p.hasSchema))
	if m.readAgain || m.Replaced && w.routing != nil || p.hasSchema || w.meetsTarget(p) {
		w.rescan(p)
	}
}

// learn tells the masker of the listed fields of the event or of one of its envelopes.
func (m *masking) learn(e *Event) {
	if word := e.FirstWord(); word != nil {
		if _, status := m.Addresses.Parse(word); status == geo.OK {
			m.LearnList(word)
		}
	}
	members := e.scanner.AllMembers()
	for i := range members {
		switch member := &members[i]; {
		case m.excepted.has(member):
			m.Except(e.scanner.Value(member))
		case m.listed.has(member):
			m.LearnValue(e.scanner.Value(member))
			if e.offset >= 0 && !member.InString() { // inside a string it is masked as free text
				at := e.offset
				m.members = append(m.members, jsonscan.Member{Start: at + member.Start, Value: at + member.Value, End: at + member.End})
			}
		}
	}
}

// appendEvent appends the masked event. Where a schema describes it, no member is taken out.
func (m *masking) appendEvent(dst, event []byte, hasSchema bool) []byte {
	slices.SortFunc(m.members, func(a, b jsonscan.Member) int { return int(a.Start - b.Start) })
	r := rewriter{event: event, out: dst}
	for i := range m.members {
		member := &m.members[i]
		if int(member.Start) < r.done {
			continue
		}
		r.out = m.Append(r.out, r.advance(member.Start))
		before := len(r.out)
		r.copyTo(member.Value)
		value := jsonscan.Value(r.advance(member.End))
		switch out, kept := m.AppendListed(r.out, value); {
		case kept:
			r.out = out
		case hasSchema:
			r.out = append(r.out, blank(value)...)
		default:
			r.out, r.done = r.out[:before], int(member.Start)
			r.remove(member)
		}
	}
	return m.Append(r.out, event[r.done:])
}

// blank is a value of the same type as v that says nothing.
func blank(v jsonscan.Value) string {
	switch v.Kind() {
	case jsonscan.String:
		return `"` + mask.Redacted + `"`
	case jsonscan.Array:
		return "[]"
	case jsonscan.Number:
		return "0"
	}
	return "null"
}

// maskResult masks the result that starts at out[start], since it may quote the event or a file.
func (w *Worker) maskResult(p *plan, out []byte, start int) []byte {
	m := w.masking
	m.Known, m.Replaced = &p.known, false
	if m.results = m.Append(m.results[:0], out[start:]); m.Replaced {
		return append(out[:start], m.results...)
	}
	return out
}

// lastNames has the names that the member at the end of each path may have.
func lastNames(paths []string) map[string]bool {
	names := map[string]bool{}
	for _, path := range paths {
		names[path], names[path[strings.LastIndexByte(path, '.')+1:]] = true, true
	}
	return names
}

// Redactor returns what masks a dead letter, or nil if addresses are kept.
// That is safe for concurrent use, and leaves its argument's bytes as they are.
func Redactor(o Options) func(record.Record) record.Record {
	m, names := newMasking(o, new(Paths), nil, newFormats(o, nil, 0)), lastNames(o.ListedFields)
	if m == nil {
		return nil
	}
	isListed := func(name []byte) bool { return names[string(name)] }
	var mu sync.Mutex
	return func(r record.Record) record.Record {
		mu.Lock()
		defer mu.Unlock()
		m.Begin(m.Known)
		m.LearnUnparsed(r.Value, isListed)
		for name, value := range r.Headers.All() {
			if !mask.NamesVersion(name) {
				m.LearnUnparsed(value, func([]byte) bool { return false })
			}
		}
		framed := m.formats.maskLetter(&r, func(form []byte) []byte {
			m.LearnUnparsed(form, isListed)
			return m.Append(nil, form)
		})
		m.maskKeyAndHeaders(&r, new(record.Headers), new(arena))
		if framed != nil {
			r.Value = framed
		} else if len(r.Value) > 0 {
			r.Headers = schema.WithoutHeader(r.Headers, schema.ValueHeader, new(record.Headers))
			r.Value = m.AppendUnparsed([]byte{}, r.Value)
		}
		return r
	}
}
