package geo

import "slices"

// Written out, the places of a City file would fill several times its size. But they differ in little
// more than city, postal code and coordinates, so each is kept as those values
// and a form, with holes for them, that it shares with the rest of its region:
//
//	form    …"city_name":"▢","location":{"lat":▢,"lon":▢},
//	values  Boxford 51.75 -1.25
//
// Both are pieces of text with a length byte before each, to be taken in turn.
const (
	maxPiece  = 254
	endOfForm = 255

	// chunk is how many bytes are copied at once. So many can be read past the end of any form or values.
	chunk = 32
)

// A template splits text into a form and values as it is written.
type template struct {
	text         []byte // what has been written since the last hole
	form, values []byte
}

func (s *template) reset() { s.text, s.form, s.values = s.text[:0], s.form[:0], s.values[:0] }

// hole takes s.text with a value appended to it.
func (s *template) hole(extended []byte) {
	fixed, value := extended[:len(s.text)], extended[len(s.text):]
	for ; len(fixed) > maxPiece; fixed = fixed[maxPiece:] {
		s.add(fixed[:maxPiece], nil)
	}
	for ; len(value) > maxPiece; fixed, value = nil, value[maxPiece:] {
		s.add(fixed, value[:maxPiece])
	}
	s.add(fixed, value)
	s.text = extended[:0]
}

func (s *template) add(fixed, value []byte) {
	s.form = append(append(s.form, byte(len(fixed))), fixed...)
	s.values = append(append(s.values, byte(len(value))), value...)
}

func (s *template) finish() {
	s.hole(s.text)
	s.form = append(s.form, endOfForm)
}

// appendFilled appends the text whose form and values start at those positions of store.
// It may write to dst's spare capacity.
func appendFilled(dst, store []byte, form, values int) []byte {
	for store[form] != endOfForm {
		fixed, value := int(store[form]), int(store[values])
		n := len(dst)
		dst = slices.Grow(dst, fixed+value+chunk)
		room := dst[n:cap(dst)]
		copy(room, store[form+1:form+1+fixed])
		copyChunks(room[fixed:], store[values+1:], value)
		dst, form, values = dst[:n+fixed+value], form+1+fixed, values+1+value
	}
	return dst
}

// copyChunks copies n bytes and up to a chunk more. For short pieces of
// changing length that is much quicker than copy, which branches on the length.
func copyChunks(dst, src []byte, n int) {
	for i := 0; i <= n; i += chunk {
		c := [chunk]byte(src[i:])
		*(*[chunk]byte)(dst[i:]) = c
	}
}
