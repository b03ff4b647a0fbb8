package avro

import (
	"encoding/binary"
	"math"
	"slices"

	"enricher/internal/event/jsonscan"
	"enricher/internal/event/schema/form"
	"enricher/internal/event/shape"
	"enricher/internal/kafka/record"
)

// The branches of an optional field, and the count of a block with one item, as they are encoded.
const (
	absent  = 0
	present = 2
	oneItem = 2
)

// Append appends to dst a value of the input's schema, with the edits of its form applied and the values added.
// dirty is what Decode left in Walk.Dirty.
func (e *Extended) Append(w *form.Walk, dst, value []byte, dirty bool, edits []form.Edit, values form.Values) ([]byte, *record.Reject) {
	if e.appendOnly && !dirty && len(edits) == 0 {
		return e.appendAdded(append(dst, value...), e.input.root, e.root, values), nil
	}
	w.Begin(w.JSON[:0], len(value), edits)
	d := decoder{Walk: w, data: value, extended: e, values: values, place: e.root}
	if fault := d.all(e.input.root); fault != nil {
		return dst, fault
	}
	return w.AppendPatched(dst, value), nil
}

// appendAdded appends the fields that a record of type r gains. place is the Parent that it stands for, or nil.
func (e *Extended) appendAdded(dst []byte, r *node, place *form.Field, values form.Values) []byte {
	for _, f := range e.added[r] {
		dst = appendOptional(dst, f, form.Read(values.Of(place.Child(f.Name))))
	}
	return dst
}

// makeParent replaces the null that union has just chosen, from start on, with a record that holds the results.
func (d *decoder) makeParent(union *node, start int) {
	branch := slices.IndexFunc(union.branches, d.extended.canMake)
	if branch >= 0 && d.values.Of(d.place) != nil {
		r := union.branches[branch]
		out := append(binary.AppendVarint(d.Buffer(), int64(branch)), d.extended.blank[r]...)
		d.Patch(start, d.at, d.extended.appendAdded(out, r, d.place, d.values))
	}
}

// canMake reports whether a record of type r can be made without making up a value.
func (e *Extended) canMake(r *node) bool { return e.blank[r] != nil && e.added[r] != nil }

func appendOptional(dst []byte, f *form.Field, r *form.Reader) []byte {
	if !r.Fits(f) {
		return append(dst, absent)
	}
	return appendValue(append(dst, present), f, r)
}

func appendValue(dst []byte, f *form.Field, r *form.Reader) []byte {
	switch f.Type {
	case shape.String:
		return appendString(dst, r.Text())
	case shape.Int:
		return binary.AppendVarint(dst, r.Int())
	case shape.Float:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(r.Float()))
	case shape.Bool:
		if r.Value()[0] == 't' {
			return append(dst, 1)
		}
		return append(dst, 0)
	case shape.Array:
		return appendArray(dst, f.Fields[0], r.Value())
	default:
		return r.Object(dst, f.Fields, func(dst []byte, i int, found bool) []byte {
			if !found {
				return append(dst, absent)
			}
			return appendOptional(dst, f.Fields[i], r)
		})
	}
}

func appendArray(dst []byte, items *form.Field, v jsonscan.Value) []byte {
	for element := range v.Elements() {
		if r := form.Read(element); r.Fits(items) {
			dst = appendValue(append(dst, oneItem), items, r)
		}
	}
	return append(dst, 0)
}
