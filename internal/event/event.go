package event

import (
	"bytes"
	"strings"

	"enricher/internal/event/address"
	"enricher/internal/event/jsonscan"
	"enricher/internal/kafka/record"
)

// Event is a scanned event, or an envelope in one, as an enricher sees it.
type Event struct {
	Topic string
	// Addresses reads address fields, so that masking need not read them again. It is nil if addresses are kept.
	Addresses *address.Memo
	Line      jsonscan.Value // the string of an envelope that is a line of text, and so has no fields

	scanner   *jsonscan.Scanner
	record    *record.Record
	headers   record.Headers
	arena     *arena
	offset    int32  // of an envelope in the event, or -1 if it is inside a string
	outer     *Event // what holds an envelope
	name      string // of an envelope
	envelopes envelopes
	wrapper   wrapper
}

// JSON is the whole text, which lasts until the next event.
func (e *Event) JSON() jsonscan.Value { return e.scanner.Root() }

// Path returns the whole path of one of e's fields, or of e itself for none.
func (e *Event) Path(field string) string {
	if e.outer == nil {
		return field
	}
	return e.outer.Path(strings.TrimSuffix(e.name+"."+field, "."))
}

// Found is a field that an event has. A header's text is given as a string.
type Found struct {
	Index int // in its Fields
	Value jsonscan.Value
}

// Lacks is a quick test that is true of most events that have none of some paths.
func (e *Event) Lacks(f *Fields) bool {
	return e.scanner.NextSeen(f.first) >= f.first+len(f.names) && f.headers == nil
}

// Next finds the first of the fields from index from on that the event has.
func (e *Event) Next(f *Fields, from int) (Found, bool) {
	for i := from; i < len(f.names); i++ {
		if f.headers == nil { // most are absent, and are passed over in one step
			if i = e.scanner.NextSeen(f.first+i) - f.first; i >= len(f.names) {
				break
			}
		} else if f.headers[i] != nil {
			if text := lastHeader(e.headers, f.headers[i]); text != nil {
				return Found{Index: i, Value: e.quote(text)}, true
			}
			continue
		}
		if v := e.scanner.Find(f.first + i); v != nil {
			return Found{Index: i, Value: v}, true
		}
	}
	return Found{}, false
}

// quote escapes only backslashes, which is enough for TextOf to give the same bytes back.
func (e *Event) quote(text []byte) jsonscan.Value {
	out := append(e.arena.bytes, '"')
	for _, c := range text {
		if out = append(out, c); c == '\\' {
			out = append(out, c)
		}
	}
	return e.arena.keep(append(out, '"'))
}

// TextOf returns a string's content, or any other value as it is written. It lasts until the batch ends.
func (e *Event) TextOf(v jsonscan.Value) []byte {
	switch {
	case v.Kind() != jsonscan.String:
		return e.lasting(v)
	case bytes.IndexByte(v, '\\') < 0:
		return e.lasting(v[1 : len(v)-1 : len(v)-1])
	default:
		return e.arena.keep(jsonscan.AppendUnescaped(e.arena.bytes, v[1:len(v)-1]))
	}
}

// lasting copies text that may lie in a scanner's memory, which the next event writes over.
func (e *Event) lasting(text []byte) []byte {
	if len(text) > 0 && (e.offset < 0 || e.scanner.HasTexts()) {
		return e.arena.keep(append(e.arena.bytes, text...))
	}
	return text
}

// Text returns the first of the fields that is a string or a header and is not empty, or nil.
// An array stands for its first element, as in a log that lists each header's values.
// If the event has none, its envelopes are tried.
func (e *Event) Text(f *Fields) []byte {
	if text := e.ownText(f); text != nil {
		return text
	}
	for _, envelope := range e.Envelopes() {
		if text := envelope.ownText(f); text != nil {
			return text
		}
	}
	return nil
}

func (e *Event) ownText(f *Fields) []byte {
	for found, ok := e.Next(f, 0); ok; found, ok = e.Next(f, found.Index+1) {
		for element := range found.Value.Elements() {
			found.Value = element
			break
		}
		if found.Value.Kind() == jsonscan.String && len(found.Value) > len(`""`) {
			return e.TextOf(found.Value)
		}
	}
	return nil
}

// lastHeader returns the value of the last header with that name in any letter case.
func lastHeader(headers record.Headers, name []byte) (last []byte) {
	for key, value := range headers.All() {
		if bytes.EqualFold(key, name) {
			last = value
		}
	}
	return last
}
