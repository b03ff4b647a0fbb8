package form

import (
	"slices"
	"strconv"

	"enricher/internal/event/jsonscan"
	"enricher/internal/event/shape"
)

// Reader reads a result, which is compact JSON, in one pass. Each method takes the value that is next.
type Reader struct{ rest []byte }

// Read starts on v.
func Read(v jsonscan.Value) *Reader { return &Reader{v} }

// Fits reports whether the next value can be written as one of f, and passes over it if not.
// Any value but null fits a String, as its JSON text.
func (r *Reader) Fits(f *Field) (fits bool) {
	if len(r.rest) == 0 {
		return false
	}
	switch kind := jsonscan.Value(r.rest).Kind(); f.Type {
	case shape.String:
		fits = kind != jsonscan.Null
	case shape.Int, shape.Float:
		fits = kind == jsonscan.Number
	case shape.Bool:
		fits = kind == jsonscan.Bool
	case shape.Object:
		fits = kind == jsonscan.Object
	default:
		fits = kind == jsonscan.Array
	}
	if !fits {
		r.Value()
	}
	return fits
}

// Value reads a value of any kind.
func (r *Reader) Value() jsonscan.Value {
	v := jsonscan.First(r.rest)
	r.rest = r.rest[len(v):]
	return v
}

// Text reads a string's content, or any other value as it is written.
func (r *Reader) Text() []byte {
	if end := 1 + jsonscan.PlainLength(r.rest[1:]); r.rest[0] == '"' && r.rest[end] == '"' {
		text := r.rest[1:end]
		r.rest = r.rest[end+1:]
		return text
	}
	return r.Value().Text(new([]byte))
}

// Int reads a number. A fraction is cut off.
func (r *Reader) Int() int64 {
	if f, exact := r.shortNumber(); exact {
		return int64(f)
	}
	text := string(r.Value())
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil && n == 0 {
		f, _ := strconv.ParseFloat(text, 64)
		return int64(f)
	}
	return n
}

// Float reads a number.
func (r *Reader) Float() float64 {
	f, exact := r.shortNumber()
	if !exact {
		f, _ = strconv.ParseFloat(string(r.Value()), 64) // a number of JSON can only be out of range, which gives an infinity
	}
	return f
}

// shortNumber reads a number only if it has at most 15 bytes and no exponent, as coordinates have. Its digits and
// their scale are then exact as floats, so one division gives what strconv would.
func (r *Reader) shortNumber() (f float64, exact bool) {
	digits, scale, step, sign, end := int64(0), int64(1), int64(1), 1.0, 0
	for ; end < len(r.rest); end++ {
		if c := r.rest[end]; c-'0' <= 9 {
			digits, scale = digits*10+int64(c-'0'), scale*step
		} else if c == '.' {
			step = 10
		} else if c == '-' {
			sign = -1
		} else {
			break
		}
	}
	if end > 15 || end < len(r.rest) && r.rest[end]|0x20 == 'e' {
		return 0, false
	}
	r.rest = r.rest[end:]
	return sign * float64(digits) / float64(scale), true
}

// Object reads the next value, which must be an object.
// For each of fields in turn it calls member, which appends to dst and, if the field is found, reads its value.
// It may start over, and then drops what was appended.
func (r *Reader) Object(dst []byte, fields []*Field, member func(dst []byte, i int, found bool) []byte) []byte {
	object, start := r.rest, len(dst)
	r.rest = r.rest[1:]
	for i, f := range fields {
		found := len(r.rest) > len(f.key) && r.rest[1] == f.key[1] && string(r.rest[:len(f.key)]) == f.key
		if found {
			r.rest = r.rest[len(f.key):]
		}
		if dst = member(dst, i, found); r.rest[0] == ',' {
			r.rest = r.rest[1:]
		}
	}
	if r.rest[0] == '}' {
		r.rest = r.rest[1:]
		return dst
	}
	// A file's own object may have its members in any order, and others among them.
	whole := jsonscan.First(object)
	r.rest = inOrder(whole, fields)
	dst = r.Object(dst[:start], fields, member)
	r.rest = object[len(whole):]
	return dst
}

// inOrder returns an object with only those members that are among fields, in their order.
func inOrder(object jsonscan.Value, fields []*Field) []byte {
	values := make([]jsonscan.Value, len(fields))
	for key, value := range object.Fields() {
		if i := slices.IndexFunc(fields, func(f *Field) bool { return f.key[:len(f.key)-1] == string(key) }); i >= 0 {
			values[i] = value
		}
	}
	return objectOf(fields, func(i int) jsonscan.Value { return values[i] })
}

// objectOf returns an object of those fields whose value is not nil.
func objectOf(fields []*Field, valueOf func(i int) jsonscan.Value) []byte {
	object := []byte{'{'}
	for i, f := range fields {
		if value := valueOf(i); value != nil {
			if len(object) > 1 {
				object = append(object, ',')
			}
			object = append(append(object, f.key...), value...)
		}
	}
	return append(object, '}')
}
