package address

import "encoding/binary"

// A search looks at 64 bytes of text at a time. The last 16 only tell what follows the others, and are the first of the next step.
const (
	stepBytes = 48
	lookAhead = 16
)

// separators has a bit for each of 64 bytes of text, the lowest for the first. It may mark a byte that is not ASCII too.
type separators struct {
	dots   uint64 // and dashes
	colons uint64
}

// advance takes in the step of text that starts at an offset, and lets as many bytes go.
func (s separators) advance(text []byte, offset int) separators {
	var b *[stepBytes]byte
	if offset+stepBytes <= len(text) {
		b = (*[stepBytes]byte)(text[offset:])
	} else {
		b = new([stepBytes]byte)
		copy(b[:], text[min(offset, len(text)):])
	}
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(b[i:]) }
	return s.push(word(0)).push(word(8)).push(word(16)).push(word(24)).push(word(32)).push(word(40))
}

// push takes in eight bytes. Each sum or difference sets the top bit of the bytes that are on one side of a bound.
func (s separators) push(w uint64) separators {
	const ones = 0x0101010101010101
	w &= 0x7f * ones
	dots, colons := (w+(0x80-'-')*ones)&((0x80+'.')*ones-w), 0x80*ones-(w^':'*ones)
	return separators{s.dots>>8 | topBits(dots), s.colons>>8 | topBits(colons)}
}

// topBits gathers the top bit of each byte of w in the last byte.
func topBits(w uint64) uint64 { return w & 0x8080808080808080 * 0x0002040810204081 & (0xff << 56) }

// firsts marks the separators that may be an address's first. In IPv4, two more follow it, each after a part of up to three bytes.
// In IPv6 it is a double colon, or is followed by a group of up to four bytes and then either that or a colon, a group and a colon.
func (s separators) firsts() uint64 {
	beforePart := func(next uint64) uint64 { return next>>2 | next>>3 | next>>4 }
	beforeGroup := func(next uint64) uint64 { return beforePart(next) | next>>5 }
	double := s.colons & (s.colons >> 1)
	ipv4 := s.dots & beforePart(s.dots&beforePart(s.dots))
	ipv6 := double | s.colons&beforeGroup(double|s.colons&beforeGroup(s.colons))
	return (ipv4 | ipv6) & (1<<stepBytes - 1)
}
