// Package address reads IP addresses: from a field, from a list, and from free text.
package address

import (
	"bytes"
	"encoding/binary"
	"net/netip"

	"enricher/internal/geo"
)

// Parse reads one address, with or without spaces, brackets, a zone and
// a port. For an IPv6 address that stands for an IPv4 client, it returns the IPv4 one. The status is OK for any address, public or not; NoIP for a word that
// trackers write when they have none; and otherwise InvalidIP.
//
// It does not use netip.ParseAddr, which needs a string and allocates its errors.
func Parse(text []byte) (netip.Addr, geo.Status) {
	addr, status := parse(text)
	return client(addr), status
}

// Memo is Parse for one goroutine that reads the same text several times in a row. A nil Memo remembers nothing.
type Memo struct {
	text []byte
	addr netip.Addr
}

// Parse is the package's Parse, and remembers the last address that was valid.
func (m *Memo) Parse(text []byte) (netip.Addr, geo.Status) {
	const longest = 64 // any address with a port
	if m != nil && len(text) > 0 && bytes.Equal(text, m.text) {
		return m.addr, geo.OK
	}
	addr, status := Parse(text)
	if m != nil && status == geo.OK && len(text) <= longest {
		m.text, m.addr = append(m.text[:0], text...), addr
	}
	return addr, status
}

func parse(text []byte) (netip.Addr, geo.Status) {
	text = bytes.TrimSpace(text)
	if addr, n := readIPv4(text, '.', false); n > 0 && isPortOrEmpty(text[n:]) {
		return addr, geo.OK
	}
	if isPlaceholder(text) {
		return netip.Addr{}, geo.NoIP
	}
	// Java writes /192.0.2.1, and a socket's address as host/192.0.2.1:80.
	if host, after, ok := bytes.Cut(text, []byte("/")); ok && len(after) > 0 && (len(host) == 0 || bytes.IndexByte(after, ':') >= 0) {
		if bytes.IndexByte(after, '/') < 0 && !isPlaceholder(after) && !bytes.ContainsAny(host, " =:,") {
			return parse(after)
		}
	}
	if text[0] == '[' {
		inside, after, closed := bytes.Cut(text[1:], []byte("]"))
		if !closed || !isPortOrEmpty(after) {
			return netip.Addr{}, geo.InvalidIP
		}
		if addr, n := readIPv4(inside, '.', false); n > 0 && n == len(inside) {
			return addr, geo.OK
		}
		text = inside
	}
	// A port without brackets is beyond doubt only where it cannot be one more group.
	addr, n := readIPv6(text)
	if n > 0 && isDigit(At(text, n)) {
		addr, n = readIPv6(text[:bytes.LastIndexByte(text[:n], ':')+1])
	}
	if rest := text[n:]; n > 0 && (isPortOrEmpty(rest) || isZone(rest)) {
		return addr, geo.OK
	}
	return netip.Addr{}, geo.InvalidIP
}

func isPlaceholder(text []byte) bool {
	switch string(text) {
	case "", "-", "0", "null", "$remote":
		return true
	}
	return bytes.EqualFold(text, []byte("unknown"))
}

func isPortOrEmpty(text []byte) bool {
	if len(text) == 0 {
		return true
	}
	if text[0] != ':' || len(text) == 1 || len(text) > len(":65535") {
		return false
	}
	port := 0
	for _, c := range text[1:] {
		if !isDigit(c) {
			return false
		}
		port = port*10 + int(c-'0')
	}
	return port <= 65535
}

func isZone(text []byte) bool {
	return len(text) > 1 && text[0] == '%' && !bytes.ContainsAny(text, " \t,[]")
}

// readIPv4 reads the address that text starts with and returns its length, or 0.
// padded allows leading zeros, which some programs take for octal.
func readIPv4(text []byte, separator byte, padded bool) (netip.Addr, int) {
	var ip uint32
	i := 0
	for part := 0; ; part++ {
		first := At(text, i) - '0'
		if first > 9 {
			return netip.Addr{}, 0
		}
		n := uint32(first)
		if i++; isDigit(At(text, i)) {
			n = n*10 + uint32(text[i]-'0')
			if i++; isDigit(At(text, i)) {
				n = n*10 + uint32(text[i]-'0')
				i++
			}
			if n > 255 || first == 0 && !padded {
				return netip.Addr{}, 0
			}
		}
		if ip = ip<<8 | n; part == 3 {
			return netip.AddrFrom4([4]byte{byte(ip >> 24), byte(ip >> 16), byte(ip >> 8), byte(ip)}), i
		}
		if At(text, i) != separator {
			return netip.Addr{}, 0
		}
		i++
	}
}

// readIPv6 reads the longest address that text starts with and returns its length, or 0.
func readIPv6(text []byte) (netip.Addr, int) {
	var ip [16]byte
	size, gap, end := 0, -1, 0 // bytes read, how many of them precede "::", and where they end in text
	for room := 16; size < room; {
		i := end
		if gap < 0 && At(text, i) == ':' && At(text, i+1) == ':' {
			gap, end, room = size, i+2, 14
			continue
		}
		if size > 0 && gap != size {
			if At(text, i) != ':' {
				break
			}
			i++
		}
		group, n := readGroup(text, i)
		if At(text, n) == '.' && size+4 <= room {
			if tail, n := readIPv4(text[i:], '.', false); n > 0 && (gap >= 0 || size == 12) {
				*(*[4]byte)(ip[size:]) = tail.As4()
				size, end = size+4, i+n
				break
			}
		}
		if n == i {
			break
		}
		ip[size], ip[size+1] = byte(group>>8), byte(group)
		size, end = size+2, n
	}
	if gap >= 0 {
		copy(ip[16-(size-gap):], ip[gap:size])
		clear(ip[gap : 16-(size-gap)])
	} else if size < 16 {
		return netip.Addr{}, 0
	}
	return netip.AddrFrom16(ip), end
}

// readGroup reads up to four hex digits at text[i].
func readGroup(text []byte, i int) (group uint32, end int) {
	if i+4 <= len(text) { // most groups are full, and this takes one branch for the four
		if g := (*[4]byte)(text[i : i+4]); hexBit(g[0])&hexBit(g[1])&hexBit(g[2])&hexBit(g[3]) != 0 {
			w := binary.BigEndian.Uint32(g[:])
			w = w&0x0f0f0f0f + w>>6&0x01010101*9
			w = (w | w>>4) & 0x00ff00ff
			return (w | w>>8) & 0xffff, i + 4
		}
	}
	for end = i; end < i+4 && IsHex(At(text, end)); end++ {
		group = group<<4 | uint32(HexValue(text[end]))
	}
	return group, end
}

func isDigit(c byte) bool  { return c-'0' <= 9 }
func IsLetter(c byte) bool { return (c|0x20)-'a' <= 'z'-'a' }

func IsHex(c byte) bool { return hexBit(c) != 0 }

// hexBit takes no branch that depends on whether c is a digit or a letter.
func hexBit(c byte) uint64 { return uint64(0x3ff|0x3f<<('A'-'0')|0x3f<<('a'-'0')) >> (c - '0') & 1 }

func HexValue(c byte) byte { return c&15 + c>>6*9 }

// At is text[i], or zero outside it.
func At(text []byte, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}
