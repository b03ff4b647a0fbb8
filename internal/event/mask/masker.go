// Package mask hides IP addresses in text. It fails closed: whatever reads as a public address is
// hidden unless it is known to be a version, and so is every address that a listed field holds.
package mask

import (
	"bytes"
	"net/netip"

	"enricher/internal/event/address"
)

// Options say what becomes of addresses.
type Options struct {
	Mode         Mode
	HashKey      []byte
	Bits4, Bits6 int // that Truncate keeps
}

// Mode is what becomes of an address after its lookup. The zero value is Keep.
type Mode string

// The modes.
const (
	Keep     Mode = "keep"
	Truncate Mode = "truncate"
	Hash     Mode = "hash"
	Drop     Mode = "drop"
)

// Masks reports whether m changes addresses.
func (m Mode) Masks() bool { return m != Keep && m != "" }

// Redacted stands in other text for an address that is dropped.
const Redacted = "redacted"

const keptBytes = 1 << 20 // a buffer that one large event grew past this is let go

// Masker masks one record at a time, for one goroutine.
type Masker struct {
	// Known is what has been learned of the record at hand.
	Known *Known
	// Replaced is set whenever an address is found in free text.
	Replaced bool
	// Addresses reads the listed fields. Whoever else reads them should share it.
	Addresses address.Memo

	options                          Options
	learning                         judge
	hasher                           *hasher
	decoded, firstPass, header, text []byte
}

// New returns a Masker that knows nothing yet.
func New(o Options) *Masker {
	return &Masker{Known: new(Known), options: o, hasher: newHasher(o.HashKey)}
}

// Begin starts on a record, and keeps what it learns of it in known.
func (m *Masker) Begin(known *Known) {
	if cap(m.decoded)+cap(m.firstPass)+cap(m.header)+cap(m.text) > keptBytes {
		m.decoded, m.firstPass, m.header, m.text = nil, nil, nil, nil
	}
	known.listed.reset()
	known.excepted.reset()
	m.Known = known
}

// Append appends text with its addresses masked. JSON stays JSON, and so does any run of its
// members: an address can stand only in a string, and escapes are replaced whole.
func (m *Masker) Append(dst, text []byte) []byte { return m.append(dst, text, judge{}) }

// AppendNamed is Append for text that has a name of its own, as a header's value has.
func (m *Masker) AppendNamed(dst, text, name []byte) []byte {
	return m.append(dst, text, judge{member: member{name: name}})
}

// AppendKey masks every address in a key, private or not. A tombstone has no
// event to say which are the client's, and must get the key that its record got.
func (m *Masker) AppendKey(dst, key []byte) []byte {
	return m.append(dst, key, judge{everything: true})
}

func (m *Masker) append(dst, text []byte, j judge) []byte {
	j.known = m.Known
	if bytes.IndexByte(text, '\\') < 0 && bytes.IndexByte(text, '%') < 0 {
		return m.replace(dst, origin{text: text}, text, j)
	}
	percent, ambiguous := readings(text)
	if ambiguous {
		m.firstPass = m.replace(m.firstPass[:0], origin{text: text, percent: percent}, decode(&m.decoded, text, percent), j)
		text, percent = m.firstPass, separators
	}
	return m.replace(dst, origin{text: text, percent: percent}, decode(&m.decoded, text, percent), j)
}

// replace appends the source's text with the addresses masked that stand in plain, which is that text decoded.
func (m *Masker) replace(dst []byte, source origin, plain []byte, j judge) []byte {
	text, done, plainDone := source.text, 0, 0
	address.Find(plain, func(found address.Match) bool {
		overlaps := found.Start < plainDone
		if (!overlaps || found.RunTogether) && !j.hides(plain, found) {
			return false
		}
		plainDone = max(plainDone, found.End)
		if len(plain) < len(text) {
			found.Start, found.End = source.offset(found.Start), source.offset(found.End)
		}
		if overlaps { // it shares digits with the address just masked, so the rest of it is left out
			done = max(done, found.End)
			return true
		}
		dst, m.Replaced = append(dst, text[done:found.Start]...), true
		mask := len(dst)
		dst, done = m.appendMask(dst, found.Addr), found.End
		if found.Reversed && m.options.Mode == Truncate {
			dst = address.Reverse(m.truncate(found.Addr)).AppendTo(dst[:mask])
		}
		for i := mask; found.Dashed && i < len(dst); i++ {
			if dst[i] == '.' {
				dst[i] = '-'
			}
		}
		return true
	})
	return append(dst, text[done:]...)
}

// appendMask appends what stands for addr.
func (m *Masker) appendMask(dst []byte, addr netip.Addr) []byte {
	switch m.options.Mode {
	case Truncate:
		return m.truncate(addr).AppendTo(dst)
	case Hash:
		return m.hasher.append(dst, addr)
	}
	return append(dst, Redacted...)
}

func (m *Masker) truncate(addr netip.Addr) netip.Addr {
	bits := m.options.Bits6
	if addr.Is4() {
		bits = m.options.Bits4
	}
	return netip.PrefixFrom(addr, bits).Masked().Addr()
}
