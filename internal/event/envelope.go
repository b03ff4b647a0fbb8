package event

import (
	"bytes"

	"enricher/internal/event/jsonscan"
)

// envelopeDepth is how many envelopes may stand inside each other.
const envelopeDepth = 3

var emptyObject = []byte("{}")

// envelopes are those of the event at hand. Most events are never asked for them.
type envelopes struct {
	fields Fields
	opened bool
	all    []*Event // the first count are in use
	count  int
}

// Envelopes lists the members of ENVELOPE_FIELDS that hold an object, a JSON object in a string or a line of text.
// Each is followed by those inside it. The list lasts until the next event.
func (e *Event) Envelopes() []*Event {
	list := &e.envelopes
	if !list.opened {
		list.opened, list.count = true, 0
		list.open(e, 1)
	}
	return list.all[:list.count]
}

func (list *envelopes) open(outer *Event, depth int) {
	f := &list.fields
	for found, ok := outer.Next(f, 0); ok; found, ok = outer.Next(f, found.Index+1) {
		if list.count == len(list.all) {
			list.all = append(list.all, &Event{Addresses: outer.Addresses, scanner: outer.scanner.Sibling(), arena: outer.arena})
		}
		inner, member := list.all[list.count], outer.scanner.FindMember(f.first+found.Index)
		inner.outer, inner.name, inner.offset, inner.Line = outer, f.names[found.Index], -1, nil
		var text []byte
		switch found.Value.Kind() {
		case jsonscan.Object:
			if text = found.Value; outer.offset >= 0 && !member.InString() {
				inner.offset = outer.offset + member.Value
			}
		case jsonscan.String:
			text = outer.scanner.Unquoted(member)
		default:
			continue
		}
		if text == nil || inner.scanner.Scan(text) != nil {
			_ = inner.scanner.Scan(emptyObject) // a line has no fields
			inner.Line = found.Value
		}
		list.count++
		if depth < envelopeDepth {
			list.open(inner, depth+1)
		}
	}
}

// FirstWord returns what stands before the first space of the Line, if it is short enough to be an address.
func (e *Event) FirstWord() []byte {
	line := e.Line
	const longest = len(`"[ffff:ffff:ffff:ffff:ffff:ffff:255.255.255.255]:65535 `)
	if i := bytes.IndexByte(line[:min(len(line), longest)], ' '); i > 1 {
		return line[1:i]
	}
	return nil
}
