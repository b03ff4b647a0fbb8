package schema

import (
	"bytes"

	"enricher/internal/event/jsonscan"
	"enricher/internal/event/schema/form"
	"enricher/internal/kafka/record"
)

// Encoder writes values back in their own format, for the goroutine of its Decoder.
type Encoder struct {
	output  *Output
	decoder *Decoder
	known   map[destination]*derived
	values  form.Values
}

// NewEncoder returns an Encoder for the values of d.
func (o *Output) NewEncoder(d *Decoder) *Encoder {
	return &Encoder{output: o, decoder: d, known: map[destination]*derived{}}
}

// Enriched is what the chain has made of a Value's form.
type Enriched struct {
	Masked  []byte   // the form after masking, with nothing else changed
	Results [][]byte // each target's object in compact JSON, or nil; for a binary Value
	Event   []byte   // the masked form with the results in it; for a Value of JSON Schema
}

// Encode appends v to dst as it is to be written to a topic. The framing always has the id before
// the value, which every reader knows, so the record must not keep its ValueHeader.
// An error means that the work has to stop while the registry is being waited for.
func (e *Encoder) Encode(await Await, dst []byte, topic string, v *Value, with *Enriched) (_ []byte, reject *record.Reject, err error) {
	to := destination{v.valueType, topic}
	out := e.known[to]
	if out == nil {
		if out, err = e.output.register(await, to); err != nil {
			return dst, nil, err
		}
		e.known[to] = out
	}
	dst = append(appendID(dst, out.id), v.indexes...)
	if out.binary == nil {
		if bytes.Equal(v.Form, with.Masked) || len(out.required) == 0 {
			return append(dst, with.Event...), nil, nil
		}
		return appendRequired(dst, bytes.TrimSpace(jsonscan.TrimPrefix(v.Form)), bytes.TrimSpace(with.Event), out.required), nil, nil
	}
	dst, reject = e.appendBinary(dst, out, v, with)
	return dst, reject, nil
}

func (e *Encoder) appendBinary(dst []byte, out *derived, v *Value, with *Enriched) (_ []byte, reject *record.Reject) {
	d := e.decoder
	edits := d.differ.Edits(v.Form, with.Masked)
	e.values = e.output.additions.Values(e.values, with.Results)
	d.walk.JSON = d.spare()
	dst, reject = out.binary.Append(&d.walk, dst, v.payload, v.dirty, edits, e.values)
	d.scratch = d.walk.JSON
	return dst, reject
}
