package event

import (
	"bytes"
	"strings"

	"enricher/internal/event/mask"
	"enricher/internal/event/schema"
	"enricher/internal/event/schema/form"
	"enricher/internal/kafka/record"
)

// formats gives a record that has a schema its JSON form, on which the other stages work, and writes it back.
type formats struct {
	decoder  *schema.Decoder
	encoder  *schema.Encoder // nil if JSON is written
	enriched schema.Enriched
	await    schema.Await
	out      []byte
	err      error // the work had to stop while it waited for the registry
}

// framing is what a plan keeps of its record's schema.
type framing struct {
	decoded            schema.Value
	maskedForm         []byte
	noValueID, noKeyID record.Headers // memory for the headers without those that name schemas
}

// newFormats returns nil if there is no registry.
func newFormats(o Options, output *schema.Output, targets int) *formats {
	if o.Registry == nil {
		return nil
	}
	var maskHidden form.Mask
	if o.Privacy.Mode.Masks() {
		masker, masked := mask.New(o.Privacy), []byte(nil)
		maskHidden = func(name string, text []byte) []byte {
			masked = masker.AppendNamed(masked[:0], text, []byte(name))
			return masked
		}
	}
	f := &formats{decoder: o.Registry.NewDecoder(maskHidden), enriched: schema.Enriched{Results: make([][]byte, targets)}}
	f.decoder.ShowAddresses(lastNames(o.ListedFields))
	if output != nil {
		f.encoder = output.NewEncoder(f.decoder)
	}
	return f
}

// decodeOnly spares the decoder the fields that no stage reads, unless one may read the whole event.
func (f *formats) decodeOnly(o Options, paths *Paths) {
	if f == nil || f.encoder == nil || o.Privacy.Mode.Masks() || len(o.Routes) > 0 || o.HasConditions {
		return
	}
	var names []string
	for _, path := range paths.list {
		first, _, _ := strings.Cut(path, ".")
		names = append(names, first)
	}
	f.decoder.Only(names)
}

// newOutput returns nil if all that is written is JSON.
func newOutput(o Options, targets []Target) *schema.Output {
	if o.Registry == nil || o.Registry.WritesJSON() {
		return nil
	}
	described := make([]form.Target, len(targets))
	for i, t := range targets {
		described[i].Fields = t.Fields
		if t.Path != TopLevel {
			described[i].Path = strings.Split(t.Path, ".")
		}
	}
	return o.Registry.NewOutput(described)
}

// decode replaces a framed value with its JSON form. The header that names the value's
// schema is never passed on, with or without a registry: the value is about to change.
func (w *Worker) decode(p *plan) (reject *record.Reject) {
	if f := w.formats; f != nil {
		p.decoded = schema.Value{}
		if p.Part == 0 && f.await != nil && f.err == nil {
			w.arena.bytes, reject, f.err = f.decoder.Decode(f.await, w.arena.bytes, &p.Record, &p.decoded)
		}
		if p.decoded.Framed() {
			p.Value, p.Format = p.decoded.Form, p.decoded.Format()
		}
	}
	if p.Headers.Len() > 0 {
		p.Headers = schema.WithoutHeader(p.Headers, schema.ValueHeader, &p.noValueID)
	}
	return reject
}

// whyNotJSON returns a better reason than reject, if the record's framing gives one.
func whyNotJSON(p *plan, reject *record.Reject) *record.Reject {
	if unread := schema.Unread(p.source); unread != nil && !p.decoded.Framed() {
		return unread
	}
	return reject
}

// keepsFormat reports whether p is written under a schema. It is then one event, even if it looks like a batch.
func (w *Worker) keepsFormat(p *plan) bool {
	return w.formats != nil && w.formats.encoder != nil && p.decoded.Framed()
}

// noteResult keeps the members of the n-th target's result for encodeFormat.
func (f *formats) noteResult(n int, members []byte) {
	f.enriched.Results[n] = append(append(append(f.enriched.Results[n][:0], '{'), members...), '}')
}

// encodeFormat writes a routed event in the format that it came in.
func (w *Worker) encodeFormat(p *plan) (err error) {
	f, topic := w.formats, w.input.Outputs[p.Route]
	if topic == "" {
		return nil
	}
	for n := range p.spots {
		if !p.spots[n].writes {
			f.enriched.Results[n] = f.enriched.Results[n][:0]
		}
	}
	f.enriched.Masked, f.enriched.Event = p.maskedForm, p.Value
	f.out, p.Reject, err = f.encoder.Encode(f.await, f.out[:0], topic, &p.decoded, &f.enriched)
	p.Value = f.out
	return err
}

// maskKey masks a key that is Avro or Protobuf in that format. It returns nil for any other.
func (f *formats) maskKey(r *record.Record, masker *mask.Masker) (masked []byte) {
	// An integer key often starts like a framing. It is too short for an address, which spares the registry.
	const shortest = len("\x00\x00\x00\x00\x01" + "1.2.3.4")
	if f == nil || f.err != nil || len(r.Key) < shortest && r.Headers.Len() == 0 || !bytes.ContainsAny(r.Key, ".:-%") {
		return nil
	}
	maskForm := func(form []byte) []byte { return masker.AppendKey(nil, form) }
	masked, f.err = f.decoder.Mask(f.await, r.Key, r.Headers, schema.KeyHeader, maskForm)
	return masked
}

// maskLetter masks the value of a dead letter in its own format. It returns nil if that is neither Avro nor Protobuf, or cannot be read.
func (f *formats) maskLetter(r *record.Record, maskForm func([]byte) []byte) []byte {
	if f == nil {
		return nil
	}
	masked, _ := f.decoder.Mask(nil, r.Value, r.Headers, schema.ValueHeader, maskForm) // it makes no request, so it cannot fail
	return masked
}

func (f *formats) release() {
	f.enriched.Masked, f.enriched.Event, f.err = nil, nil, nil
	if cap(f.out) > keptBytes {
		f.out = nil
	}
}
