package jsonscan

import (
	"encoding/binary"
	"math/bits"
)

// Each function here reads one piece of the grammar that starts at b[i] and
// returns the offset after it. On a fault at offset x it returns ^x, which is negative.

func (s *Scanner) document(b []byte, root *node) int {
	i := space(b, 0)
	if at(b, i) == '{' {
		i = s.object(b, i, 1, root, s.start)
	} else if root != nil && root.outlined && at(b, i) == '[' {
		i = s.outlined(b, i, 0, 0)
	} else {
		i = s.value(b, i, 0, 0)
	}
	if i < 0 {
		return i
	}
	return space(b, i)
}

// value reads a value in which no path stands. depth counts the levels around it.
func (s *Scanner) value(b []byte, i, depth int, here cacheIndex) int {
	switch at(b, i) {
	case '"':
		return stringRest(b, i+1)
	case '{', '[':
		if end := s.checkedEnd(i); end > 0 {
			return end
		} else if b[i] == '{' {
			return s.object(b, i, depth+1, nil, here)
		}
		return s.array(b, i, depth+1, here)
	case 't':
		return literal(b, i, "true")
	case 'f':
		return literal(b, i, "false")
	case 'n':
		return literal(b, i, "null")
	}
	return number(b, i)
}

// object notes the members that are children of n, if there is an n. This loop is
// where the time goes, so the usual values are told apart right in it.
func (s *Scanner) object(b []byte, i, depth int, n *node, here cacheIndex) int {
	if depth > MaxDepth {
		s.tooDeep = true
		return ^i
	}
	for here |= first; i >= 0; {
		if depth == s.elementDepth {
			s.outline.marks = append(s.outline.marks, int32(i))
		}
		var l *keyPrefix
		if s.prefixes != nil {
			l = &s.prefixes.entries[here%cacheSize]
		}
		if l == nil || l.differs(s.prefixes.window(b, i)) != 0 || l.in != n {
			if at(b, i) == '}' {
				return i + 1
			}
			var end int
			if l, end = s.readKeyPrefix(b, i, n, here); l == nil {
				return end
			}
		}
		if here = l.next; l.child != nil {
			i = s.member(b, i, depth, l)
		} else if i += l.length; at(b, i)-'0' <= 9 {
			i = number(b, i)
		} else if at(b, i) != '"' {
			i = s.value(b, space(b, i), depth, here)
		} else if i = plain(b, i+1); at(b, i) == '"' {
			i++
		} else {
			i = stringRest(b, i)
		}
	}
	return i
}

// member reads a member that is on a path, from its keyPrefix on, and notes it.
func (s *Scanner) member(b []byte, from, depth int, l *keyPrefix) int {
	n, i, index := l.child, space(b, from+l.length), len(s.members)
	s.members = append(s.members, Member{})
	m := &s.members[index]
	m.Start, m.KeyEnd, m.Value = int32(from)+l.start, int32(from)+l.end, int32(i)
	m.Path, m.Parent, m.node, m.text = n.path, s.parent, n.id, s.text
	s.duplicates = s.duplicates || s.latest[n.id] != 0
	s.latest[n.id] = int32(index + 1)
	s.seen = pathBits{s.seen[0] | n.bits[0], s.seen[1] | n.bits[1], s.seen[2] | n.bits[2], s.seen[3] | n.bits[3]}
	if parent := s.parent; n.children != nil && at(b, i) == '{' {
		s.parent = int32(index)
		i = s.object(b, i, depth+1, n, l.next)
		s.parent = parent
	} else if n.outlined && at(b, i) == '[' {
		i = s.outlined(b, i, depth, l.next)
	} else if at(b, i) == '"' && mayHoldObject(at(b, i+1)) {
		i = s.holder(b, i, index, n)
	} else {
		i = s.value(b, i, depth, l.next)
	}
	s.members[index].End = int32(i)
	return i
}

func (s *Scanner) array(b []byte, i, depth int, here cacheIndex) int {
	if depth > MaxDepth {
		s.tooDeep = true
		return ^i
	}
	if i = space(b, i+1); at(b, i) == ']' {
		return i + 1
	}
	for {
		if i = s.value(b, i, depth, here); i < 0 {
			return i
		}
		if depth+1 == s.elementDepth {
			s.outline.ends = append(s.outline.ends, int32(i))
		}
		if i = space(b, i); at(b, i) == ']' {
			return i + 1
		} else if at(b, i) != ',' {
			return ^i
		}
		i = space(b, i+1)
	}
}

// stringRest reads a string from anywhere inside it to its closing quote.
func stringRest(b []byte, i int) int {
	for i >= 0 {
		if at(b, i) != '\\' {
			i = plain(b, i)
		}
		switch at(b, i) {
		case '"':
			return i + 1
		case '\\':
			if end := escapedQuotes(b, i); end > i {
				i = end
			} else {
				i = escape(b, i)
			}
		default:
			return ^i
		}
	}
	return i
}

// escapedQuotes passes, from the backslash at b[i], over whole words of a string in which the only escape is \".
// JSON inside a string has one every few bytes, too often to stop for each.
func escapedQuotes(b []byte, i int) int {
	start := i
	for ; i <= len(b)-9; i += 8 {
		w, next := binary.LittleEndian.Uint64(b[i:i+8]), binary.LittleEndian.Uint64(b[i+1:i+9])
		if equal(w, '\\') != equal(next, '"') || (w-' '*ones)&^w&(0x80*ones) != 0 {
			break
		}
	}
	if i > start && b[i-1] == '\\' {
		i++
	}
	return i
}

// equal sets the top bit of each byte of w that is c.
func equal(w uint64, c byte) uint64 {
	const low = 0x7f * ones
	w ^= uint64(c) * ones
	return ^(w&low + low | w | low)
}

// plain returns the offset of the next quote, backslash or control character, or len(b).
func plain(b []byte, i int) int {
	for ; i <= len(b)-32; i += 32 {
		p := (*[32]byte)(b[i : i+32])
		if m := stops(p[0:]); m != 0 {
			return i + bits.TrailingZeros64(m)>>3
		}
		if m := stops(p[8:]); m != 0 {
			return i + 8 + bits.TrailingZeros64(m)>>3
		}
		if m := stops(p[16:]); m != 0 {
			return i + 16 + bits.TrailingZeros64(m)>>3
		}
		if m := stops(p[24:]); m != 0 {
			return i + 24 + bits.TrailingZeros64(m)>>3
		}
	}
	for ; i <= len(b)-8; i += 8 {
		if m := stops(b[i : i+8]); m != 0 {
			return i + bits.TrailingZeros64(m)>>3
		}
	}
	for c := at(b, i); c >= ' ' && c != '"' && c != '\\'; c = at(b, i) {
		i++
	}
	return i
}

const ones = 0x0101010101010101

// stops looks at eight bytes at once. Its lowest set bit is in the first that plain stops at.
func stops(b []byte) uint64 {
	// Flipping bit 1 puts the quote next to the control characters. A byte that
	// is below what is subtracted from it borrows, which sets its top bit.
	w := binary.LittleEndian.Uint64(b)
	return (((w ^ 2*ones) - 0x21*ones) | ((w ^ '\\'*ones) - ones)) &^ w & (0x80 * ones)
}

func escape(b []byte, i int) int {
	switch at(b, i+1) {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 2
	case 'u':
		for j := i + 2; j < i+6; j++ {
			if hexDigit(at(b, j)) < 0 {
				return ^j
			}
		}
		return i + 6
	}
	return ^(i + 1)
}

func number(b []byte, i int) int {
	// Most are short whole numbers before a comma. A loop would mispredict their length.
	if i <= len(b)-8 && b[i]-'1' <= 8 {
		w := binary.LittleEndian.Uint64(b[i:i+8]) ^ '0'*ones
		end := i + bits.TrailingZeros64((w+0x76*ones|w)&(0x80*ones))>>3
		if c := at(b, end); c == ',' || c == '}' {
			return end
		}
	}
	if at(b, i) == '-' {
		i++
	}
	if at(b, i) == '0' {
		i++
	} else {
		i = digits(b, i)
	}
	if at(b, i) == '.' {
		i = digits(b, i+1)
	}
	if at(b, i)|0x20 == 'e' {
		if i++; at(b, i) == '+' || at(b, i) == '-' {
			i++
		}
		i = digits(b, i)
	}
	return i
}

// digits reads one digit or more.
func digits(b []byte, i int) int {
	if at(b, i)-'0' > 9 {
		return ^i
	}
	for i++; at(b, i)-'0' <= 9; i++ {
	}
	return i
}

func literal(b []byte, i int, word string) int {
	if len(b)-i >= len(word) && string(b[i:i+len(word)]) == word {
		return i + len(word)
	}
	return ^i
}

func space(b []byte, i int) int {
	for IsSpace(at(b, i)) {
		i++
	}
	return i
}

// IsSpace reports whether c is one of the four bytes that JSON allows between tokens.
func IsSpace(c byte) bool { return c <= ' ' && uint64(1<<' '|1<<'\t'|1<<'\n'|1<<'\r')>>(c%64)&1 != 0 }

// at is b[i], or outside b a zero, which no rule accepts.
func at(b []byte, i int) byte {
	if uint(i) < uint(len(b)) {
		return b[i]
	}
	return 0
}
