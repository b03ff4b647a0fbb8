package address

import (
	"bytes"
	"math/bits"
	"net/netip"
	"strings"
)

// Match is a stretch of text that reads as an address.
type Match struct {
	Addr        netip.Addr
	Start, End  int
	Dashed      bool // 192-0-2-1, as in a host name
	Reversed    bool // 1.2.0.192.in-addr.arpa
	RunTogether bool // with digits before or after it
}

// finder offers each reading of free text as an address to take. Once one is
// taken, none that overlaps it is offered, except in a row of five or more numbers,
// where any four may be the address. Its time is linear in the text.
type finder struct {
	text  []byte
	taken int // where the last match that was taken ends
}

// Find offers take each address in text.
func Find(text []byte, take func(Match) bool) {
	f := finder{text: text}
	var seen separators
	for offset := -lookAhead; offset < len(text); offset += stepBytes {
		seen = seen.advance(text, offset+lookAhead)
		for firsts := seen.firsts(); firsts != 0; firsts &= firsts - 1 {
			i := offset + bits.TrailingZeros64(firsts)
			switch before, after := At(text, i-1), At(text, i+1); {
			case i < f.taken:
			case text[i] == ':' && (after == ':' || IsHex(before) && IsHex(after)):
				f.ipv6(i, take)
			case (text[i] == '.' || text[i] == '-') && isDigit(before) && isDigit(after):
				f.ipv4(i, take)
			}
		}
	}
}

// ipv4 tries the address whose first separator is at text[i].
func (f *finder) ipv4(i int, take func(Match) bool) {
	text, separator := f.text, f.text[i]
	last, ok := lastPart(text, i)
	if !ok {
		return
	}
	start := i
	for start > max(i-3, f.taken) && isDigit(text[start-1]) {
		start--
	}
	clean := false // with no digit on either side, which would make it another address
	for from := start; from < i; from++ {
		if from > f.taken && isDigit(text[from-1]) && !endsWithEscape(text[:from]) {
			continue
		}
		addr, n := readIPv4(text[from:], separator, true)
		if n == 0 || isDigit(At(text, from+n)) {
			continue
		}
		m := Match{Addr: addr, Start: from, End: from + n, Dashed: separator == '-', Reversed: startsReverseZone(text[from+n:])}
		if m.Reversed {
			m.Addr = Reverse(addr)
		}
		if clean = true; f.offer(m, take) {
			return
		}
	}
	// It may have run together with a number, such as a timestamp.
	for ; !clean && separator == '.' && start < i; start++ {
		for end := min(last+3, len(text)); end > last; end-- {
			addr, n := readIPv4(text[start:end], '.', false)
			if start+n == end && f.offer(Match{Addr: addr, Start: start, End: end, RunTogether: true}, take) {
				return
			}
		}
	}
}

// endsWithEscape is true after \x22, \042 or #011, as nginx and syslog write a character. Their digits are no part of what follows.
func endsWithEscape(text []byte) bool {
	first, second := At(text, len(text)-4), At(text, len(text)-3)
	return second == 'x' || (first == '\\' || first == '#') && isDigit(second) && isDigit(At(text, len(text)-2))
}

// startsReverseZone is true of the domains in whose names an address is written backward.
func startsReverseZone(text []byte) bool {
	return At(text, 0) == '.' && (hasPrefixFold(text, ".in-addr.arpa") || hasPrefixFold(text, ".bc.googleusercontent.com"))
}

func hasPrefixFold(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(string(text[:len(prefix)]), prefix)
}

// Reverse returns an IPv4 address with its parts in the opposite order.
func Reverse(addr netip.Addr) netip.Addr {
	ip := addr.As4()
	return netip.AddrFrom4([4]byte{ip[3], ip[2], ip[1], ip[0]})
}

// lastPart returns where the fourth part starts, if two short parts follow the separator at text[i].
func lastPart(text []byte, i int) (int, bool) {
	for range 2 {
		previous := i
		for i++; i < previous+4 && isDigit(At(text, i)); i++ {
		}
		if At(text, i) != text[previous] {
			return 0, false
		}
	}
	return i + 1, true
}

// ipv6 tries the addresses whose first colon is at text[i], the longest first.
func (f *finder) ipv6(i int, take func(Match) bool) {
	text, start := f.text, i
	for start > max(i-4, f.taken) && IsHex(text[start-1]) {
		start--
	}
	switch { // only two prefixes of public addresses have a first group that is short
	case bytes.HasSuffix(text[start:i], []byte("64")) && hasPrefixFold(text[i:], ":ff9b:"):
		start = i - 2
	case i-start < 4 && hasPrefixFold(text[i:], "::ffff:"):
		start = i
	case i-start < 4 && start > f.taken && IsLetter(text[start-1]):
		return // the end of a word, as in std::map
	}
	// A port or a word may follow, so what is shorter is tried too.
	for end := len(text); end > i+1; end-- {
		if !mayEndIPv6(text, end) {
			continue
		}
		addr, n := readIPv6(text[start:end])
		if end = start + n; n == 0 || mayEndIPv6(text, end) && f.offer(Match{Addr: client(addr), Start: start, End: end}, take) {
			return
		}
	}
}

// mayEndIPv6 reports whether text[:end] may end with an address. It may not in the
// middle of a group, as that is another address, unless the group is none.
func mayEndIPv6(text []byte, end int) bool {
	if !IsHex(At(text, end)) {
		return true
	}
	start := end
	for start > end-4 && IsHex(At(text, start-1)) {
		start--
	}
	_, end = readGroup(text, start)
	return isDigit(At(text, end)) || IsLetter(At(text, end))
}

func (f *finder) offer(m Match, take func(Match) bool) bool {
	if !take(m) {
		return false
	}
	separator := byte('.')
	if m.Dashed {
		separator = '-'
	}
	if At(f.text, m.End) != separator || !isDigit(At(f.text, m.End+1)) {
		f.taken = m.End
	}
	return true
}
