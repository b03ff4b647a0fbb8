package jsonscan

import (
	"bytes"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// AppendUnescaped appends what stands between a string's quotes to dst, with its escapes undone.
func AppendUnescaped(dst, text []byte) []byte {
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 {
			return append(dst, text...)
		}
		dst, text = append(dst, text[:i]...), text[i:]
		r, size := DecodeEscape(text)
		dst, text = utf8.AppendRune(dst, r), text[size:]
	}
}

// PlainLength counts the bytes before the first quote, backslash or control character.
func PlainLength(text []byte) int { return plain(text, 0) }

// DecodeEscape reads the escape that text starts with. Half a surrogate pair
// is U+FFFD, and a backslash that starts no escape is itself.
func DecodeEscape(text []byte) (r rune, size int) {
	if c := at(text, 1); c == '"' || c == '\\' || c == '/' {
		return rune(c), 2
	} else if i := strings.IndexByte("bfnrt", c); i >= 0 {
		return rune("\b\f\n\r\t"[i]), 2
	}
	switch r = codeUnit(text); {
	case r < 0:
		return '\\', 1
	case !utf16.IsSurrogate(r):
		return r, 6
	}
	if r = utf16.DecodeRune(r, codeUnit(text[6:])); r != utf8.RuneError {
		return r, 12
	}
	return r, 6
}

// codeUnit reads \uXXXX. It is negative for anything else.
func codeUnit(text []byte) rune {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return -1
	}
	return hexDigit(text[2])<<12 | hexDigit(text[3])<<8 | hexDigit(text[4])<<4 | hexDigit(text[5])
}

func hexDigit(c byte) rune {
	if c-'0' <= 9 {
		return rune(c - '0')
	}
	if c |= 0x20; c-'a' <= 5 {
		return rune(c - 'a' + 10)
	}
	return -1
}

// AppendQuoted appends text to dst as a JSON string. A byte that is not UTF-8
// becomes U+FFFD. The result is JSON, not HTML: < and & stay as they are.
func AppendQuoted[Text string | []byte](dst []byte, text Text) []byte {
	return append(AppendEscaped(append(dst, '"'), text), '"')
}

// AppendEscaped is AppendQuoted without the quotes.
func AppendEscaped[Text string | []byte](dst []byte, text Text) []byte {
	const hex = "0123456789abcdef"
	n := plain([]byte(text), 0)
	if n == len(text) && utf8.Valid([]byte(text)) {
		return append(dst, text...)
	}
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(string(text[:min(utf8.UTFMax, len(text))]))
		text = text[size:]
		if r >= ' ' && r != '"' && r != '\\' {
			dst = utf8.AppendRune(dst, r)
		} else if i := strings.IndexByte("\"\\\n\r\t", byte(r)); i >= 0 {
			dst = append(dst, '\\', `"\nrt`[i])
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hex[r>>4], hex[r&15])
		}
	}
	return dst
}
