package mask

import (
	"bytes"

	"enricher/internal/event/address"
	"enricher/internal/event/jsonscan"
	"enricher/internal/geo"
)

// LearnValue learns the addresses in a listed field.
func (m *Masker) LearnValue(v jsonscan.Value) {
	if v.Kind() != jsonscan.Array {
		m.learnElement(v)
		return
	}
	for element := range v.Elements() {
		m.learnElement(element)
	}
}

func (m *Masker) learnElement(v jsonscan.Value) {
	if v.Kind() == jsonscan.String {
		m.LearnList(v.Text(&m.text))
	} else {
		m.learnText(&m.Known.listed, v)
	}
}

// LearnList learns the addresses in a listed header, or in the text of a listed field.
func (m *Masker) LearnList(list []byte) {
	if addr, status := m.Addresses.Parse(list); status == geo.OK { // most are one address
		m.Known.listed.add(addr)
		return
	}
	for e, rest := address.Next(list); len(e.Text) > 0; e, rest = address.Next(rest) {
		if e.Status == geo.OK {
			m.Known.listed.add(e.Addr)
		}
		if e.Status == geo.InvalidIP || e.Form != address.Word {
			m.learnText(&m.Known.listed, e.Text)
		}
	}
}

// Except learns the addresses in a field or header that is to be left as it is.
func (m *Masker) Except(text []byte) { m.learnText(&m.Known.excepted, text) }

func (m *Masker) learnText(into *addressSet, text []byte) {
	m.eachAddress(into, text, func(j *judge, plain []byte, found address.Match) bool { return !j.isVersion(plain, found) })
}

// eachAddress adds the addresses in text that stand out and are wanted.
func (m *Masker) eachAddress(into *addressSet, text []byte, wanted func(*judge, []byte, address.Match) bool) {
	read := func(percent reading) {
		m.learning = judge{}
		plain := decode(&m.decoded, text, percent)
		address.Find(plain, func(found address.Match) bool {
			take := standsOut(plain, found) && wanted(&m.learning, plain, found)
			if take {
				into.add(found.Addr)
			}
			return take
		})
	}
	percent, ambiguous := readings(text)
	if read(percent); ambiguous {
		read(separators)
	}
}

// AppendListed appends a listed field's value, masked, and reports whether anything of it is left.
func (m *Masker) AppendListed(dst []byte, v jsonscan.Value) (_ []byte, kept bool) {
	if v.Kind() != jsonscan.Array {
		return m.appendElement(dst, v)
	}
	dst = append(dst, '[')
	first, empty := len(dst), true
	for element := range v.Elements() {
		before := len(dst)
		if empty = false; before > first {
			dst = append(dst, ',')
		}
		if dst, kept = m.appendElement(dst, element); !kept {
			dst = dst[:before]
		}
	}
	return append(dst, ']'), len(dst) > first || empty && m.options.Mode != Drop
}

func (m *Masker) appendElement(dst []byte, v jsonscan.Value) (_ []byte, kept bool) {
	switch v.Kind() {
	case jsonscan.Object, jsonscan.Array, jsonscan.Bool:
		return m.Append(dst, v), true
	case jsonscan.String:
		out, kept, isText := m.appendList(append(dst, '"'), v.Text(&m.text))
		if isText {
			return m.Append(dst, v), true
		}
		return append(out, '"'), kept
	}
	_, status := address.Parse(v) // any number but 0 may be an address in disguise
	return append(dst, v...), status == geo.NoIP && m.options.Mode != Drop
}

// AppendListedText is AppendListed for text that is not JSON.
func (m *Masker) AppendListedText(dst, text []byte) (_ []byte, kept bool) {
	out, kept, isText := m.appendList(dst, text)
	if isText {
		return m.Append(dst, text), true
	}
	return out, kept
}

// appendList appends a list with each address masked. It leaves out a word that cannot be read, which may be an
// address in disguise, so what it writes needs no escaping. It gives up on what is to be masked as free text.
func (m *Masker) appendList(dst, list []byte) (_ []byte, kept, isText bool) {
	dropping, empty := m.options.Mode == Drop, true
	if addr, status := m.Addresses.Parse(list); status == geo.OK {
		return m.appendMask(dst, addr), !dropping, false
	}
	for e, rest := address.Next(list); len(e.Text) > 0; e, rest = address.Next(rest) {
		if empty = false; e.Form == address.Prose || e.Form == address.Forwarded && !dropping {
			return dst, true, true
		}
		if e.Status == geo.InvalidIP || dropping {
			continue
		}
		for i := 0; kept && i < len(e.Gap); i++ {
			dst = append(dst, max(e.Gap[i], ' '))
		}
		if kept = true; e.Status == geo.OK {
			dst = m.appendMask(dst, e.Addr)
		} else {
			dst = append(dst, bytes.TrimSpace(e.Text)...)
		}
	}
	return dst, kept || empty && !dropping, false
}
