package event

import (
	"bytes"
	"iter"
	"slices"

	"enricher/internal/event/jsonscan"
	"enricher/internal/kafka/record"
)

// maxSplitBytes is the most that the events of one batch may come to, with all that they inherit.
const maxSplitBytes = 64 << 20

// maxChecked is how many of an event's objects and arrays are spared a second scan. Each merged object moves them all.
const maxChecked = 16

// splitting turns a batch into its events.
type splitting struct {
	fields, ids Fields // a record that has one of the ids is no batch
	array       []byte // the record that holds it
	outline     jsonscan.Outline
	wrapper     inheritance
}

// inheritance is the members of an object that others inherit.
type inheritance struct {
	members []heirloom
	byName  map[string]int // only where there are too many to search
	merged  []*heirloom
	checked []jsonscan.Span // the first objects and arrays that the last heir took from its element as they were
	name    []byte
}

// heirloom is one member of a wrapper.
type heirloom struct {
	name       []byte
	key, value jsonscan.Value
	overridden bool           // by the element at hand
	own        jsonscan.Value // the last of that element's members of this name
	inner      *inheritance   // of an object, once an element has had one of this name
}

func newSplitting(o Options, paths *Paths) splitting {
	paths.outlined = paths.Add(o.SplitFields...)
	return splitting{fields: paths.outlined, ids: paths.Add(o.NotBatchFields...)}
}

// open reports whether the scanned record is a batch, and gets ready for its parts.
func (s *splitting) open(e *Event, doc []byte) bool {
	s.array = nil
	if len(s.fields.names) == 0 || doc[0] == '{' && e.Lacks(&s.fields) {
		return false
	}
	if doc[0] != '{' && startsWithObject(e.scanner.Root()) {
		s.array, s.outline = doc, e.scanner.Outline(0, int32(len(doc)))
		s.wrapper.set(nil, nil)
		e.wrapper.text = nil
		return true
	}
	for found, ok := e.Next(&s.fields, 0); ok; found, ok = e.Next(&s.fields, found.Index+1) {
		if startsWithObject(found.Value) {
			if _, id := e.id(&s.ids, 0); id != nil {
				return false
			}
			// The array is most of the record, and is not read for the wrapper's members.
			m := e.scanner.FindMember(s.fields.first + found.Index)
			s.array, s.outline = doc, e.scanner.Outline(m.Value, m.End)
			e.wrapper.text, e.wrapper.scanned = bytes.TrimSpace(slices.Concat(doc[:m.Value], []byte("0"), doc[m.End:])), false
			s.wrapper.set(e.wrapper.text, []byte(s.fields.names[found.Index]))
			return true
		}
	}
	return false
}

// wrapper is the batch whose parts are going through the chain, without its array.
type wrapper struct {
	text    []byte
	scanned bool
	event   *Event
}

// Wrapper returns the batch that e came in, or nil. What stands there was not written by the element's sender.
func (e *Event) Wrapper() *Event {
	w := &e.wrapper
	if w.text == nil {
		return nil
	}
	if w.event == nil {
		w.event = &Event{scanner: e.scanner.Sibling(), arena: e.arena}
	}
	if !w.scanned {
		_ = w.event.scanner.Scan(w.text) // it is part of what has been checked
		w.event.headers, w.scanned = e.headers, true
	}
	return w.event
}

func startsWithObject(array jsonscan.Value) bool {
	return array.Kind() == jsonscan.Array && bytes.TrimSpace(array[1:])[0] == '{'
}

// tooLarge reports whether the parts of r would pass the limit. It holds one of them at a time.
func (s *splitting) tooLarge(r *record.Record) bool {
	each, own := r.Size()-len(r.Value), s.outline.Size()
	if own+s.outline.Len()*(r.Size()-own) <= maxSplitBytes {
		return false
	}
	var part []byte
	size := 0
	for element := range s.outline.Elements(s.array) {
		part = s.wrapper.appendHeir(part[:0], element)
		if size += len(part) + each; size > maxSplitBytes {
			return true
		}
	}
	return false
}

// parts yields each event of r, whose value it keeps in the arena.
func (s *splitting) parts(r record.Record, to *arena) iter.Seq[record.Record] {
	return func(yield func(record.Record) bool) {
		for element := range s.outline.Elements(s.array) {
			r.Part, r.Value = r.Part+1, to.keep(s.wrapper.appendHeir(to.bytes, element))
			if !yield(r) {
				return
			}
		}
	}
}

// set takes the members of an object but one. Of duplicates the last counts.
func (h *inheritance) set(object jsonscan.Value, without []byte) {
	const few = 16
	clear(h.members)
	h.members, h.byName = h.members[:0], nil
	for key, value := range object.Fields() {
		member := heirloom{name: key.Text(new([]byte)), key: key, value: value}
		if i := h.find(member.name); i >= 0 {
			h.members[i] = member
		} else if without == nil || !bytes.Equal(member.name, without) {
			h.members = append(h.members, member)
		}
		if len(h.members) > few && h.byName == nil {
			h.byName = map[string]int{}
		}
		for i := len(h.byName); h.byName != nil && i < len(h.members); i++ {
			h.byName[string(h.members[i].name)] = i
		}
	}
}

func (h *inheritance) find(name []byte) int {
	if h.byName == nil {
		for i := range h.members {
			if bytes.Equal(h.members[i].name, name) {
				return i
			}
		}
	} else if i, ok := h.byName[string(name)]; ok {
		return i
	}
	return -1
}

// appendHeir appends an element with the members that it lacks, and likewise each object in it that the wrapper has too.
func (h *inheritance) appendHeir(dst []byte, element jsonscan.Element) []byte {
	h.merged, h.checked = h.merged[:0], h.checked[:0]
	if element.Value.Kind() != jsonscan.Object {
		return append(dst, element.Value...)
	}
	start, done := len(dst), 0
	for name, value := range element.Members {
		if m := h.override(name); m != nil && m.value.Kind() == jsonscan.Object {
			if m.own == nil {
				h.merged = append(h.merged, m)
			}
			m.own = value
		} else if len(h.checked) < maxChecked && (value[0] == '{' || value[0] == '[') {
			at := element.Value.OffsetOf(value)
			h.checked = append(h.checked, jsonscan.Span{Start: at, End: at + len(value)})
		}
	}
	slices.SortFunc(h.merged, func(a, b *heirloom) int { return element.Value.OffsetOf(a.own) - element.Value.OffsetOf(b.own) })
	for _, m := range h.merged {
		value := m.own
		m.own = nil
		if value.Kind() != jsonscan.Object {
			continue
		}
		if m.inner == nil {
			m.inner = new(inheritance)
			m.inner.set(m.value, nil)
		}
		for key := range value.Fields() {
			m.inner.override(key.Text(&h.name))
		}
		end := element.Value.OffsetOf(value) + len(value)
		dst = append(dst, element.Value[done:end-1]...)
		closing := len(dst) - start
		dst, done = m.inner.appendRest(dst), end
		h.shiftChecked(closing, len(dst)-start-closing-1)
	}
	return h.appendRest(append(dst, element.Value[done:len(element.Value)-1]...))
}

// shiftChecked makes room for bytes that have been put in at an offset.
func (h *inheritance) shiftChecked(offset, bytes int) {
	for i := range h.checked {
		if span := &h.checked[i]; span.Start > offset {
			span.Start, span.End = span.Start+bytes, span.End+bytes
		}
	}
}

// override notes that the object at hand has a member of its own, and returns the one that it replaces, if any.
func (h *inheritance) override(name []byte) *heirloom {
	i := h.find(name)
	if i < 0 {
		return nil
	}
	h.members[i].overridden = true
	return &h.members[i]
}

// appendRest ends an object with the members that it has not overridden.
func (h *inheritance) appendRest(object []byte) []byte {
	for i := range h.members {
		m := &h.members[i]
		if !m.overridden {
			object = append(append(append(appendComma(object), m.key...), ':'), m.value...)
		}
		m.overridden = false
	}
	return append(object, '}')
}

// Splitter returns what yields the events of a batch again, as the chain makes them. That is safe for concurrent use.
func Splitter(o Options) func(record.Record) iter.Seq[record.Record] {
	return func(r record.Record) iter.Seq[record.Record] {
		var paths Paths
		s, doc := newSplitting(o, &paths), jsonscan.TrimPrefix(r.Value)
		scanner, _ := paths.scanner() // the settings have been checked
		e := Event{scanner: scanner, arena: new(arena)}
		if e.scanner.Scan(doc) != nil || !s.open(&e, doc) || s.tooLarge(&r) {
			return slices.Values([]record.Record{r})
		}
		return s.parts(r, e.arena)
	}
}
