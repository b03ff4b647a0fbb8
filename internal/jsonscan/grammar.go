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
		i = s.object(b, i, 1, root, -1)
	} else {
		i = s.value(b, i, 0)
	}
	if i < 0 {
		return i
	}
	return space(b, i)
}

// value reads a value in which no path stands. depth counts the levels around it.
func (s *Scanner) value(b []byte, i, depth int) int {
	switch at(b, i) {
	case '"':
		return stringRest(b, i+1)
	case '{':
		return s.object(b, i, depth+1, nil, -1)
	case '[':
		return s.array(b, i, depth+1)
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
// where the time goes, so strings without escapes are read in it with no call.
func (s *Scanner) object(b []byte, i, depth int, n *node, parent int32) int {
	if depth > MaxDepth {
		s.tooDeep = true
		return ^i
	}
	if i = space(b, i+1); at(b, i) == '}' {
		return i + 1
	}
	for {
		if at(b, i) != '"' {
			if i = space(b, i); at(b, i) != '"' {
				return ^i
			}
		}
		start := i
		var child *node
		if i = plain(b, i+1); at(b, i) == '"' {
			if n != nil && n.mayHave(at(b, start+1), i-start-1) {
				child = n.find(b[start+1 : i])
			}
			i++
		} else if i, child = s.slowKey(b, start, n); i < 0 {
			return i
		}
		keyEnd := i
		if at(b, i) != ':' {
			if i = space(b, i); at(b, i) != ':' {
				return ^i
			}
		}
		i++

		if child != nil {
			i = s.member(b, space(b, i), depth, child, Member{Start: int32(start), KeyEnd: int32(keyEnd), Parent: parent})
		} else if at(b, i) != '"' {
			i = s.value(b, space(b, i), depth)
		} else if i = plain(b, i+1); at(b, i) == '"' {
			i++
		} else {
			i = stringRest(b, i)
		}

		if at(b, i) != ',' {
			if i < 0 {
				return i
			}
			if i = space(b, i); at(b, i) == '}' {
				return i + 1
			} else if at(b, i) != ',' {
				return ^i
			}
		}
		i++
	}
}

// slowKey reads a key that has escapes or is near the document's end.
func (s *Scanner) slowKey(b []byte, i int, n *node) (end int, child *node) {
	if end = stringRest(b, i+1); end < 0 || n == nil {
		return end, nil
	}
	s.key = AppendUnescaped(s.key[:0], b[i+1:end-1])
	return end, n.find(s.key)
}

// member reads the value of m and notes it.
func (s *Scanner) member(b []byte, i, depth int, n *node, m Member) int {
	m.Value, m.Path, m.node = int32(i), n.path, n.id
	index := int32(len(s.members))
	s.members = append(s.members, m)
	s.latest[n.id] = index + 1
	if n.children != nil && at(b, i) == '{' {
		i = s.object(b, i, depth+1, n, index)
	} else {
		i = s.value(b, i, depth)
	}
	s.members[index].End = int32(i)
	return i
}

func (s *Scanner) array(b []byte, i, depth int) int {
	if depth > MaxDepth {
		s.tooDeep = true
		return ^i
	}
	if i = space(b, i+1); at(b, i) == ']' {
		return i + 1
	}
	for {
		if i = s.value(b, i, depth); i < 0 {
			return i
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
	for {
		i = plain(b, i)
		switch c := at(b, i); {
		case c == '"':
			return i + 1
		case c == '\\':
			if i = escape(b, i); i < 0 {
				return i
			}
		case c < ' ':
			return ^i
		default:
			i++
		}
	}
}

// plain skips eight bytes at a time to the next quote, backslash or control
// character. It may stop short of one in the last seven bytes of b.
func plain(b []byte, i int) int {
	const ones = 0x0101010101010101
	for ; i <= len(b)-8; i += 8 {
		// Flipping bit 1 puts the quote next to the control characters. A byte
		// that is below what is subtracted borrows, which sets its top bit.
		w := binary.LittleEndian.Uint64(b[i : i+8])
		if w = (((w ^ 2*ones) - 0x21*ones) | ((w ^ '\\'*ones) - ones)) &^ w & (0x80 * ones); w != 0 {
			return i + bits.TrailingZeros64(w)>>3
		}
	}
	return i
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
