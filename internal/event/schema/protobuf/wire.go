package protobuf

import "google.golang.org/protobuf/encoding/protowire"

// span is one field on the wire, by its offsets in the whole message.
type span struct {
	start  int // of the tag
	value  int // after the tag
	from   int // after the tag and any length
	to     int // before the tag that ends a group
	end    int
	scalar uint64 // a number's bits
	number protowire.Number
	wire   protowire.Type
}

// next reads the field at data[at], and reports whether it is whole.
func (s *span) next(data []byte, at int) bool {
	if at+1 < len(data) && data[at]|data[at+1] < 0x80 && data[at] >= 1<<3 { // most fields: a short tag and length
		s.start, s.value, s.number, s.wire = at, at+1, protowire.Number(data[at]>>3), protowire.Type(data[at]&7)
		if s.wire == protowire.BytesType {
			s.from, s.to = at+2, at+2+int(data[at+1])
			s.end = s.to
			return s.end <= len(data)
		}
		return s.read(data, at+1)
	}
	tag, size := varint(data[at:])
	if size < 0 || tag>>3 < 1 || tag>>3 > uint64(protowire.MaxValidNumber) {
		return false
	}
	s.start, s.number, s.wire = at, protowire.Number(tag>>3), protowire.Type(tag&7)
	return s.read(data, at+size)
}

// read reads the value at data[at], whose wire type s has already.
func (s *span) read(data []byte, at int) bool {
	size := -1
	s.value, s.from = at, at
	switch s.wire {
	case protowire.VarintType:
		s.scalar, size = varint(data[at:])
	case protowire.BytesType:
		if length, n := varint(data[at:]); n >= 0 && length <= uint64(len(data)-at-n) {
			s.from, size = at+n, n+int(length)
		}
	case protowire.Fixed64Type:
		s.scalar, size = protowire.ConsumeFixed64(data[at:])
	case protowire.Fixed32Type:
		bits, n := protowire.ConsumeFixed32(data[at:])
		s.scalar, size = uint64(bits), n
	case protowire.StartGroupType:
		inside, n := protowire.ConsumeGroup(s.number, data[at:])
		s.to, s.end = at+len(inside), at+n
		return n >= 0
	}
	s.to, s.end = at+size, at+size
	return size >= 0
}

func varint(b []byte) (v uint64, size int) {
	if len(b) > 0 && b[0] < 0x80 {
		return uint64(b[0]), 1
	}
	return protowire.ConsumeVarint(b)
}

// isMessage reports whether data[at:] is a run of whole fields.
func isMessage(data []byte, at int) bool {
	for s := (span{end: at}); s.end < len(data); {
		if !s.next(data, s.end) {
			return false
		}
	}
	return true
}
