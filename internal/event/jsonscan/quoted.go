package jsonscan

import "bytes"

// A path passes through a string that holds a JSON object. Such strings are unescaped as they are read and scanned
// after the document, and their members follow the document's own.

// InString reports whether m stands inside a string. Its offsets are then not in the document.
func (m *Member) InString() bool { return m.text > 0 }

// Value returns a member's value.
func (s *Scanner) Value(m *Member) Value {
	if m.text > 0 {
		return s.texts[m.text-1][m.Value:m.End:m.End]
	}
	return s.doc[m.Value:m.End:m.End]
}

// AllMembers is Members followed by those inside strings.
func (s *Scanner) AllMembers() []Member { return s.members }

// HasTexts reports whether values may lie in the scanner's own memory, which the next Scan writes over.
func (s *Scanner) HasTexts() bool { return len(s.texts) > 0 }

// Unquoted returns the content of a member's string if it starts like an object, and otherwise nil. It lasts until the next Scan.
func (s *Scanner) Unquoted(m *Member) []byte {
	if m.content == 0 {
		return nil
	}
	return s.texts[m.content-1]
}

// mayHoldObject takes the first byte inside a string.
func mayHoldObject(c byte) bool { return c == '{' || c == ' ' || c == '\\' }

// holder reads the string at b[i], which is the value of a member at n, and keeps its content if that starts like an object.
func (s *Scanner) holder(b []byte, i, member int, n *node) int {
	grown, end := appendString(s.unescaped, b, i+1)
	if text := grown[len(s.unescaped):]; end >= 0 && at(text, space(text, 0)) == '{' {
		s.unescaped, s.texts = grown, append(s.texts, text)
		s.members[member].content = int32(len(s.texts))
		if n.children != nil {
			s.quoted = append(s.quoted, quotedMember{int32(member), n})
		}
	} else {
		s.unescaped = grown[:len(s.unescaped)]
	}
	return end
}

// scanQuoted follows the paths into strings. A string that is not one whole object has no members.
func (s *Scanner) scanQuoted() {
	for next := 0; next < len(s.quoted); next++ { // the list grows where such a string holds another
		holder, n := s.quoted[next].member, s.quoted[next].node
		text := s.Unquoted(&s.members[holder])
		if !s.Counts(int(holder)) || n.dollars && lacksDollar(text) {
			continue
		}
		members, quoted := len(s.members), len(s.quoted)
		s.parent, s.text = holder, s.members[holder].content
		s.prefixes.begin(text)
		if s.document(text, n) != len(text) {
			s.forget(members)
			s.quoted = s.quoted[:quoted]
		}
	}
	s.parent, s.text = -1, 0
}

// lacksDollar spares the scan of a string for PostHog's fields, which are among the defaults, in others' events.
// However deep in strings a dollar sign stands, text has either that or an escape that starts with \u.
func lacksDollar(text []byte) bool {
	return bytes.IndexByte(text, '$') < 0 && !bytes.Contains(text, []byte(`\u`))
}
