package protobuf

import (
	"encoding/binary"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"enricher/internal/event/jsonscan"
	"enricher/internal/event/schema/form"
	"enricher/internal/kafka/record"
)

// maxIrregular bounds the messages that the library has to build in memory.
const maxIrregular = 1 << 20

var (
	malformed = &record.Reject{Code: record.InvalidRecord, Detail: "the Protobuf message is cut off, or has a wrong tag or length inside it"}
	notUTF8   = &record.Reject{Code: record.InvalidRecord, Detail: "the Protobuf message has a string that is not UTF-8"}
	// irregular stops a walk at a field that has to be merged with an earlier one. Only the large get it as their verdict.
	irregular = &record.Reject{Code: record.TooLarge, Detail: "the Protobuf message has more than 1 MiB, and fields that must be merged"}
)

// decoder walks one message.
type decoder struct {
	*form.Walk
	data     []byte
	depth    int
	merged   bool // no field of data comes twice
	fault    *record.Reject
	extended *Extended // set when the message is to gain fields
}

// Decode appends value's JSON form to dst, and leaves the result in w.JSON.
func (m *Message) Decode(w *form.Walk, dst, value []byte) *record.Reject {
	w.Begin(dst, len(value), nil)
	d := decoder{Walk: w, data: value}
	return d.all(m)
}

// AppendMasked appends value to dst with the edits of its form applied.
func (m *Message) AppendMasked(w *form.Walk, dst, value []byte, edits []form.Edit) ([]byte, *record.Reject) {
	return m.appendRewritten(w, dst, value, edits, nil)
}

func (m *Message) appendRewritten(w *form.Walk, dst, value []byte, edits []form.Edit, e *Extended) ([]byte, *record.Reject) {
	w.Begin(w.JSON[:0], len(value), edits)
	d := decoder{Walk: w, data: value, extended: e}
	if fault := d.all(m); fault != nil {
		return dst, fault
	}
	return w.AppendPatched(dst, d.data), nil
}

// all walks the whole message. Serializers write each field once, but the format lets a field come
// again, to replace or to be merged with the first. The library does that, and the walk starts over.
func (d *decoder) all(m *Message) *record.Reject {
	edits := d.Edits
	d.message(m, 0, len(d.data))
	if d.fault == irregular && len(d.data) <= maxIrregular {
		message := dynamicpb.NewMessage(m.descriptor)
		if (proto.UnmarshalOptions{AllowPartial: true, RecursionLimit: jsonscan.MaxDepth}).Unmarshal(d.data, message) != nil {
			return malformed
		}
		merged, err := proto.MarshalOptions{AllowPartial: true, Deterministic: true}.Marshal(message)
		if err != nil {
			return malformed
		}
		d.Restart(len(d.data), edits)
		d.data, d.merged, d.fault = merged, true, nil
		d.Dirty = d.Mask != nil // a value that was replaced may be an address
		d.message(m, 0, len(d.data))
	}
	if d.Room() < 0 {
		d.fail(form.TooLarge)
	}
	return d.fault
}

func (d *decoder) fail(fault *record.Reject) {
	if d.fault == nil {
		d.fault = fault
	}
}

// next reads the field after s, and reports whether there is one before end.
func (d *decoder) next(s *span, end int) bool {
	if s.end >= end || d.fault != nil {
		return false
	}
	if !s.next(d.data[:end], s.end) {
		d.fail(malformed)
	} else if d.Room() < 0 {
		d.fail(form.TooLarge)
	}
	return d.fault == nil
}

func (d *decoder) message(m *Message, from, to int) {
	d.depth++
	switch start := len(d.JSON); {
	case d.depth > jsonscan.MaxDepth:
		d.fail(form.TooDeep)
	case m.timestamp:
		d.timestamp(m, from, to)
	case m.bare:
		d.fields(m, from, to)
		if len(d.JSON) == start {
			d.JSON = append(d.JSON, m.empty...)
		} else {
			d.JSON = d.JSON[:len(d.JSON)-1]
		}
	default:
		d.JSON = append(d.JSON, '{')
		d.fields(m, from, to)
		d.Close('}')
	}
	d.depth--
}

// fields writes each member of a message, and a comma after it.
func (d *decoder) fields(m *Message, from, to int) {
	var seen [4]uint64   // a bit for each slot
	var open *field      // the repeated field whose brackets are open
	s := span{end: from} // if the loop declared it, Go would copy it for each field
	for d.next(&s, to) {
		f := m.field(s.number)
		packed := f != nil && s.wire != f.wire && s.wire == protowire.BytesType && f.packable()
		if f == nil || s.wire != f.wire && !packed {
			d.unknown(m, &s)
			continue
		}
		if d.depth == 1 && d.Unread != nil && d.Unread[f.index] && !f.inOneof && !packed {
			d.skip(f, &s)
			continue
		}
		if f != open {
			d.close(open)
			if seen[f.slot/64]&(1<<(f.slot%64)) != 0 && !d.merged {
				d.fail(irregular)
			}
			seen[f.slot/64] |= 1 << (f.slot % 64)
			d.JSON, open = append(d.JSON, f.key...), nil
			if f.brackets != "" {
				d.JSON, open = append(d.JSON, f.brackets[0]), f
			}
		}
		switch {
		case packed:
			d.packed(f, &s)
		case f.brackets == "{}":
			d.entry(f, &s)
		default:
			d.value(f, &s)
			d.JSON = append(d.JSON, ',')
		}
	}
	d.close(open)
}

// skip checks a value that the form leaves out.
func (d *decoder) skip(f *field, s *span) {
	if f.message != nil {
		size := len(d.JSON)
		d.read(f, s)
		d.JSON = d.JSON[:size]
	} else if f.kind == protoreflect.StringKind && f.utf8 && !d.isUTF8(s) {
		d.fail(notUTF8)
	}
}

// isUTF8 spares most strings the library's check, whose loop over the last bytes is mispredicted.
func (d *decoder) isUTF8(s *span) bool {
	text := d.data[s.from:s.to]
	if s.to < 8 {
		return utf8.Valid(text)
	}
	topBits := binary.BigEndian.Uint64(d.data[s.to-8:]) << (8 * max(8-len(text), 0))
	for rest := text; len(rest) > 8; rest = rest[8:] {
		topBits |= binary.LittleEndian.Uint64(rest)
	}
	return topBits&0x8080808080808080 == 0 || utf8.Valid(text)
}

func (d *decoder) close(open *field) {
	if open != nil {
		d.Close(open.brackets[1])
		d.JSON = append(d.JSON, ',')
	}
}

func (d *decoder) packed(f *field, run *span) {
	mark := d.Mark()
	for s := (span{wire: f.wire, end: run.from}); s.end < run.to && d.fault == nil; {
		s.start = s.end
		if !s.read(d.data[:run.to], s.start) {
			d.fail(malformed)
			return
		}
		d.value(f, &s)
		d.JSON = append(d.JSON, ',')
		if d.Room() < 0 {
			d.fail(form.TooLarge)
		}
	}
	d.resize(run, mark)
}

// entry reads one entry of a map.
func (d *decoder) entry(f *field, whole *span) {
	var parts [3]span // by number: the key is 1 and the value 2
	mark := d.Mark()
	for s := (span{end: whole.from}); d.next(&s, whole.to); {
		if part := f.message.field(s.number); part == nil || part.wire != s.wire || parts[s.number].end != 0 {
			d.fail(irregular)
		} else {
			parts[s.number] = s
		}
	}
	key, value := f.message.field(1), f.message.field(2)
	if key.kind == protoreflect.StringKind {
		d.part(key, &parts[1])
	} else {
		d.JSON = append(d.JSON, '"')
		d.part(key, &parts[1])
		d.JSON = append(d.JSON, '"')
	}
	d.JSON = append(d.JSON, ':')
	edit := d.Edit()
	d.part(value, &parts[2])
	d.JSON = append(d.JSON, ',')
	if edit != nil && edit.Removed() {
		d.Remove(mark, whole.start, whole.end)
	} else {
		d.resize(whole, mark)
	}
}

func (d *decoder) part(f *field, s *span) {
	if s.end == 0 {
		d.JSON = append(d.JSON, f.zero...)
	} else {
		d.value(f, s)
	}
}

func (d *decoder) value(f *field, s *span) {
	if len(d.Edits) > 0 {
		if edit := d.Edit(); edit != nil {
			d.edited(f, s, edit)
			return
		}
	}
	d.read(f, s)
}

func (d *decoder) read(f *field, s *span) {
	switch v := s.scalar; f.kind {
	case protoreflect.StringKind:
		if !d.String(d.data[s.from:s.to]) && f.utf8 {
			d.fail(notUTF8)
		}
	case protoreflect.MessageKind, protoreflect.GroupKind:
		mark := d.Mark()
		d.message(f.message, s.from, s.to)
		d.resize(s, mark)
	case protoreflect.BytesKind:
		if !d.Address(f.name, d.data[s.from:s.to]) {
			d.Bytes(d.maskBytes(f.name, s))
		}
	case protoreflect.BoolKind:
		d.JSON = strconv.AppendBool(d.JSON, v != 0)
	case protoreflect.EnumKind:
		if symbol, known := f.symbols[int32(v)]; known {
			d.JSON = append(d.JSON, symbol...)
		} else {
			d.JSON = strconv.AppendInt(d.JSON, int64(int32(v)), 10)
		}
	case protoreflect.FloatKind:
		d.Float(float64(math.Float32frombits(uint32(v))), 32)
	case protoreflect.DoubleKind:
		d.Float(math.Float64frombits(v), 64)
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		d.JSON = strconv.AppendInt(d.JSON, int64(int32(v)), 10)
	case protoreflect.Int64Kind, protoreflect.Sfixed64Kind:
		d.JSON = strconv.AppendInt(d.JSON, int64(v), 10)
	case protoreflect.Sint32Kind:
		d.JSON = strconv.AppendInt(d.JSON, protowire.DecodeZigZag(v&math.MaxUint32), 10)
	case protoreflect.Sint64Kind:
		d.JSON = strconv.AppendInt(d.JSON, protowire.DecodeZigZag(v), 10)
	case protoreflect.Uint32Kind:
		d.JSON = strconv.AppendUint(d.JSON, v&math.MaxUint32, 10)
	default:
		d.JSON = strconv.AppendUint(d.JSON, v, 10)
	}
}

func (d *decoder) timestamp(m *Message, from, to int) {
	var seconds, nanos int64
	for s := (span{end: from}); d.next(&s, to); {
		switch {
		case s.wire == protowire.VarintType && s.number == 1:
			seconds = int64(s.scalar)
		case s.wire == protowire.VarintType && s.number == 2:
			nanos = int64(int32(s.scalar))
		default:
			d.unknown(m, &s)
		}
	}
	d.JSON = append(time.Unix(seconds, nanos).UTC().AppendFormat(append(d.JSON, '"'), time.RFC3339Nano), '"')
}
