package protobuf

import (
	"encoding/binary"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"enricher/internal/event/jsonscan"
	"enricher/internal/event/schema/form"
	"enricher/internal/event/shape"
	"enricher/internal/kafka/record"
)

// Append appends to dst a message of the input's type, with the edits of its form applied and the values added.
// dirty is what Decode left in Walk.Dirty.
func (e *Extended) Append(w *form.Walk, dst, value []byte, dirty bool, edits []form.Edit, values form.Values) ([]byte, *record.Reject) {
	if !dirty && len(edits) == 0 {
		return appendFields(append(dst, value...), e.fields, values), nil
	}
	dst, fault := e.input.appendRewritten(w, dst, value, edits, e)
	return appendFields(dst, e.fields, values), fault
}

func appendFields(dst []byte, fields []added, values form.Values) []byte {
	for i := range fields {
		switch a, v := &fields[i], values.Of(fields[i].source); {
		case v == nil:
		case a.merges:
			dst = open(dst, a.number)
			dst = closeAt(appendFields(dst, a.inner, values), len(dst))
		default:
			dst = a.append(dst, a.Field, form.Read(v))
		}
	}
	return dst
}

// append appends the next value as one of f, which is a's own Field or that of its elements.
func (a *added) append(dst []byte, f *form.Field, r *form.Reader) []byte {
	switch {
	case !r.Fits(f):
		return dst
	case f.Type == shape.Int:
		return binary.AppendUvarint(appendTag(dst, a.number, protowire.VarintType), uint64(r.Int()))
	case f.Type == shape.Float:
		return protowire.AppendFixed64(appendTag(dst, a.number, protowire.Fixed64Type), math.Float64bits(r.Float()))
	case f.Type == shape.Bool:
		return binary.AppendUvarint(appendTag(dst, a.number, protowire.VarintType), protowire.EncodeBool(r.Value()[0] == 't'))
	case f.Type == shape.Object:
		return a.appendObject(dst, f, r)
	case f.Type == shape.Array && f == a.Field:
		return a.appendArray(dst, r.Value())
	default:
		text := r.Text()
		return append(binary.AppendUvarint(appendTag(dst, a.number, protowire.BytesType), uint64(len(text))), text...)
	}
}

func (a *added) appendObject(dst []byte, f *form.Field, r *form.Reader) []byte {
	dst = open(dst, a.number)
	start := len(dst)
	dst = r.Object(dst, f.Fields, func(dst []byte, i int, found bool) []byte {
		if !found {
			return dst
		}
		return a.inner[i].append(dst, a.inner[i].Field, r)
	})
	return closeAt(dst, start)
}

func (a *added) appendArray(dst []byte, v jsonscan.Value) []byte {
	for element := range v.Elements() {
		dst = a.append(dst, a.Fields[0], form.Read(element))
	}
	return dst
}

// appendTag is protowire.AppendTag in a form that can be inlined.
func appendTag(dst []byte, number protowire.Number, wire protowire.Type) []byte {
	return binary.AppendUvarint(dst, protowire.EncodeTag(number, wire))
}

// open starts a message field, with one byte for its length.
func open(dst []byte, number protowire.Number) []byte {
	return append(appendTag(dst, number, protowire.BytesType), 0)
}

// closeAt sets the length of the message that starts at dst[start] and ends with dst.
func closeAt(dst []byte, start int) []byte {
	var length [10]byte
	return slices.Replace(dst, start-1, start, protowire.AppendVarint(length[:0], uint64(len(dst)-start))...)
}
