package event

import (
	"encoding/binary"
	"strconv"
	"strings"

	"enricher/internal/event/jsonscan"
	"enricher/internal/event/mask"
	"enricher/internal/event/schema"
	"enricher/internal/kafka/record"
)

// KeyFormat is how a key is written. The zero value is KeyString.
type KeyFormat string

// The integers are big-endian, as Java's serializers write them.
const (
	KeyString KeyFormat = "string"
	KeyInt32  KeyFormat = "int32"
	KeyInt64  KeyFormat = "int64"
)

// key gives p the first id that it has. With none, its key stays. An id
// in an envelope does not replace a key, since change streams depend on theirs.
func (w *Worker) key(p *plan) *record.Reject {
	if w.input.KeepKey {
		return nil
	}
	done, reject := w.keyFrom(&w.event, p)
	if done || len(p.Key) > 0 || len(w.keyFields.names) == 0 {
		return reject
	}
	for _, envelope := range w.event.Envelopes() {
		if done, reject = w.keyFrom(envelope, p); done {
			break
		}
	}
	return reject
}

func (w *Worker) keyFrom(e *Event, p *plan) (done bool, reject *record.Reject) {
	for i, id := e.id(&w.keyFields, 0); id != nil; i, id = e.id(&w.keyFields, i+1) {
		if m := w.masking; m != nil {
			id = w.arena.keep(m.AppendKey(w.arena.bytes, id))
			if string(id) == mask.Redacted { // as a key it would make one entity of all who had an address there
				continue
			}
		}
		p.Key, reject = w.encodeKey(w.keyFields.names[i], id)
		if p.Headers.Len() > 0 {
			p.Headers = schema.WithoutHeader(p.Headers, schema.KeyHeader, &p.noKeyID)
		}
		return true, reject
	}
	return false, nil
}

// id returns the first of the fields from index from on that names someone, or nil.
func (e *Event) id(f *Fields, from int) (index int, id []byte) {
	for found, ok := e.Next(f, from); ok; found, ok = e.Next(f, found.Index+1) {
		if kind := found.Value.Kind(); kind == jsonscan.String || kind == jsonscan.Number {
			if id := e.TextOf(found.Value); !namesNobody(id) {
				return found.Index, id
			}
		}
	}
	return 0, nil
}

// nobodies are what trackers write for a visitor who is not logged in.
var nobodies = []string{"", "null", "nil", "none", "undefined", "anonymous", "guest", "[object Object]", "$posthog_cookieless"}

func namesNobody(id []byte) bool {
	for _, word := range nobodies {
		if len(id) == len(word) && strings.EqualFold(string(id), word) {
			return true
		}
	}
	return false
}

func (w *Worker) encodeKey(field string, text []byte) ([]byte, *record.Reject) {
	size := 8
	switch w.keyFormat {
	case KeyInt32:
		size = 4
	case KeyInt64:
	default:
		return text, nil
	}
	n, err := strconv.ParseInt(string(text), 10, 8*size)
	if err != nil {
		return nil, &record.Reject{Code: record.BadKey, Detail: field + " is not a whole number that fits " + string(w.keyFormat)}
	}
	return w.arena.keep(binary.BigEndian.AppendUint64(w.arena.bytes, uint64(n)))[8-size:], nil
}
