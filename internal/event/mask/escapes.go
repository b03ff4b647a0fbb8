package mask

import (
	"bytes"
	"unicode/utf8"

	"enricher/internal/event/address"
	"enricher/internal/event/jsonscan"
)

// reading says which URL escapes are undone.
type reading uint8

const (
	noPercent reading = iota
	allPercent
	// A percent sign may also stand right before an address, as in 100%81.2.69.142. This
	// reading undoes only the escapes of separators and of percent signs.
	separators
)

// decode returns text with one byte for each JSON escape and each URL escape of the reading, so
// that addresses can be found however they are spelled. It uses *scratch if text has escapes.
func decode(scratch *[]byte, text []byte, percent reading) []byte {
	n := plainLength(text, percent)
	if n == len(text) {
		return text
	}
	out := (*scratch)[:0]
	for ; n < len(text); n = plainLength(text, percent) {
		c, size := decodeByte(text[n:], percent)
		out, text = append(append(out, text[:n]...), c), text[n+size:]
	}
	*scratch = append(out, text...)
	return *scratch
}

// origin turns offsets in decoded text, asked for in rising order, into offsets in text.
type origin struct {
	text         []byte
	percent      reading
	decoded, raw int // the same place in both
}

func (o *origin) offset(decoded int) int {
	for o.decoded < decoded {
		n := plainLength(o.text[o.raw:o.raw+decoded-o.decoded], o.percent)
		o.decoded, o.raw = o.decoded+n, o.raw+n
		if o.decoded < decoded {
			_, size := decodeByte(o.text[o.raw:], o.percent)
			o.decoded, o.raw = o.decoded+1, o.raw+size
		}
	}
	return o.raw
}

// plainLength counts the bytes before the first that may start an escape.
func plainLength(text []byte, percent reading) int {
	if percent == noPercent {
		if i := bytes.IndexByte(text, '\\'); i >= 0 {
			return i
		}
		return len(text)
	}
	const window = 128 // to search all the rest for one sign at each of the other would be quadratic
	for start := 0; start < len(text); start += window {
		part := text[start:min(start+window, len(text))]
		if i := min(uint(bytes.IndexByte(part, '%')), uint(bytes.IndexByte(part, '\\'))); i < window {
			return start + int(i)
		}
	}
	return len(text)
}

// readings returns how text is to be read, and whether it must be read as separators too.
func readings(text []byte) (first reading, ambiguous bool) {
	if bytes.Contains(text, []byte(`\u00`)) {
		return allPercent, true // it may be an escaped percent sign
	}
	for {
		i := bytes.IndexByte(text, '%')
		if i < 0 {
			return first, false
		}
		text, first = text[i+1:], allPercent
		for bytes.HasPrefix(text, []byte("25")) {
			text = text[2:]
		}
		end := 0
		for end < len("2a02") && address.IsHex(address.At(text, end)) {
			end++
		}
		if c, _ := decodeByte(text[end:], allPercent); isSeparator(c) {
			return allPercent, true
		}
	}
}

func isSeparator(c byte) bool { return c == '.' || c == ':' || c == '-' }

// decodeByte reads the first character of text. It follows %253A to the colon, as a URL inside a URL has it.
func decodeByte(text []byte, percent reading) (c byte, size int) {
	c, size = decodeJSONByte(text)
	for percent != noPercent && c == '%' {
		high, n := decodeJSONByte(text[size:])
		low, m := decodeJSONByte(text[size+n:])
		if !address.IsHex(high) || !address.IsHex(low) {
			break
		}
		next := address.HexValue(high)<<4 | address.HexValue(low)
		if percent == separators && !isSeparator(next) && (next != '%' || address.At(text, size+n+m) == '.') {
			break
		}
		c, size = next, size+n+m
	}
	return c, size
}

// decodeJSONByte takes a run of backslashes as one, as JSON inside a JSON string
// doubles them. A character that can be no part of an address may come back as a space.
func decodeJSONByte(text []byte) (c byte, size int) {
	if next := address.At(text, 1); (next == '"' || next == '/') && text[0] == '\\' { // most escapes are these
		return next, 2
	}
	backslashes := 0
	for ; address.At(text, size) == '\\'; size++ {
		backslashes++
		for bytes.EqualFold(text[size+1:min(size+6, len(text))], []byte("u005c")) { // a backslash may itself be written so
			size, backslashes = size+5, 2
		}
	}
	if size == 0 {
		return address.At(text, 0), min(1, len(text))
	}
	escape := [6]byte{'\\'}
	copy(escape[1:], text[size:])
	r, n := jsonscan.DecodeEscape(escape[:])
	if backslashes%2 == 0 && n == 2 && address.IsHex(text[size]) { // in \\fe80:: the f is more likely the address's
		return ' ', size
	}
	if r >= utf8.RuneSelf {
		r = ' '
	}
	return byte(r), size - 1 + n
}
