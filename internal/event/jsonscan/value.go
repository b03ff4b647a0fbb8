package jsonscan

import (
	"bytes"
	"iter"
)

// Value is the text of one checked JSON value, borrowed from its document. Nil is absent.
type Value []byte

// Kind is the type of a Value.
type Kind uint8

// The kinds of Value.
const (
	Absent Kind = iota
	Null
	Bool
	Number
	String
	Array
	Object
)

// Kind tells v's type from its first byte.
func (v Value) Kind() Kind {
	switch at(v, 0) {
	case 0:
		return Absent
	case 'n':
		return Null
	case 't', 'f':
		return Bool
	case '"':
		return String
	case '[':
		return Array
	case '{':
		return Object
	}
	return Number
}

// Text returns a string's content, unescaped, and any other value as it is
// written. It copies only a string that has escapes, over *scratch.
func (v Value) Text(scratch *[]byte) []byte {
	if at(v, 0) != '"' {
		return v
	}
	text := v[1 : len(v)-1 : len(v)-1]
	if bytes.IndexByte(text, '\\') < 0 {
		return text
	}
	*scratch = AppendUnescaped((*scratch)[:0], text)
	return *scratch
}

// Elements yields each element of an array, and nothing for other values.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if at(v, 0) != '[' {
			return
		}
		for i := space(v, 1); i < len(v)-1; {
			element, next := v.cut(i)
			if i = next; !yield(element) {
				return
			}
		}
	}
}

// Fields yields each key, a String, and value of an object, and nothing for other values.
func (v Value) Fields() iter.Seq2[Value, Value] {
	return func(yield func(key, value Value) bool) {
		if at(v, 0) != '{' {
			return
		}
		for i := space(v, 1); i < len(v)-1; {
			key, next := v.cut(i)
			value, next := v.cut(next)
			if i = next; !yield(key, value) {
				return
			}
		}
	}
}

// First returns the value that checked text starts with.
func First(text []byte) Value {
	switch text[0] {
	case '"':
		return text[:stringRest(text, 1)]
	case '{', '[':
		v, _ := Value(text).cut(0)
		return v
	}
	if end := bytes.IndexAny(text, ",]} \t\r\n"); end >= 0 {
		return text[:end]
	}
	return text
}

// OffsetOf returns where in v one of the values that Elements or Fields yields starts.
func (v Value) OffsetOf(part Value) int { return cap(v) - cap(part) }

// cut returns the value at v[i] and the offset of what follows the punctuation after it.
// As v has been checked, only quotes and brackets matter.
func (v Value) cut(i int) (Value, int) {
	end, depth := i, 0
	for {
		switch v[end] {
		case '"':
			if end = plain(v, end+1); v[end] != '"' {
				end = stringRest(v, end) - 1
			}
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		default:
			for c := v[end+1]; depth == 0 && c != ',' && c != '}' && c != ']' && !IsSpace(c); c = v[end+1] {
				end++
			}
		}
		if end++; depth == 0 {
			return v[i:end], afterPunctuation(v, end)
		}
	}
}
