package geo

import (
	"bytes"
	"slices"
	"strconv"
)

// A layout is the shape of every result. While it is put together, each member ends in a comma.
type layout struct {
	names   []string
	parts   []part
	unknown []byte              // the JSON for unknown text, or nil
	counted fieldSet            // knowing any of these is knowing something
	blank   [StatusCount][]byte // whole results, for when nothing is known
}

// A part is a run of members on one topic, or else one member that no record holds.
// The usual layout has two: the status and the place.
type part struct {
	topic   fieldSet
	members []member
	blank   [StatusCount][]byte // what stands here if no source knows the topic
}

type member struct {
	field field
	key   []byte // the name in quotes, and a colon
}

// usualAttributes returns what to write of files that hold the given fields, unless the operator chooses.
func usualAttributes(holds fieldSet) (attributes []Attribute) {
	usual := 1<<fieldStatus | usualFields&topicsOf(holds)
	for f := range fieldCount {
		if usual.has(f) {
			attributes = append(attributes, Attribute{f.String(), f.String()})
		}
	}
	return attributes
}

func newLayout(attributes []Attribute, unknown *string) *layout {
	l := &layout{counted: usualFields}
	if unknown != nil {
		l.unknown = appendString(nil, []byte(*unknown))
	}
	for _, a := range attributes {
		f, _ := fieldNamed(a.Source)
		topic := topicsOf(1 << f)
		if n := len(l.parts); n == 0 || topic == 0 || l.parts[n-1].topic != topic {
			l.parts = append(l.parts, part{topic: topic})
		}
		p, m := &l.parts[len(l.parts)-1], member{f, append(appendString(nil, []byte(a.Name)), ':')}
		p.members = append(p.members, m)
		l.names = append(l.names, a.Name)
		l.counted |= 1 << f
		for _, s := range Statuses() {
			blank := l.appendUnknown(nil, m)
			if f == fieldStatus {
				blank = slices.Concat(m.key, appendString(nil, []byte(s.String())), []byte(","))
			}
			p.blank[s], l.blank[s] = append(p.blank[s], blank...), append(l.blank[s], blank...)
		}
	}
	if !slices.ContainsFunc(l.parts, func(p part) bool { return p.topic != 0 }) {
		// The status still has to come from somewhere.
		l.parts = append(l.parts, part{topic: placeFields | operatorFields | anonymityFields})
	}
	return l
}

func (l *layout) appendUnknown(dst []byte, m member) []byte {
	if l.unknown == nil || !textFields.has(m.field) {
		return dst
	}
	return append(append(append(dst, m.key...), l.unknown...), ',')
}

// render writes a part's members into s.
func (l *layout) render(s *stencil, part *part, p *facts) {
	s.reset()
	for _, m := range part.members {
		f := m.field
		if !p.has.has(f) {
			s.text = l.appendUnknown(s.text, m)
			continue
		}
		s.text = append(s.text, m.key...)
		switch {
		case f == location:
			s.text = append(s.text, `{"lat":`...)
			s.hole(appendDegrees(s.text, p.lat))
			s.text = append(s.text, `,"lon":`...)
			s.hole(appendDegrees(s.text, p.lon))
			s.text = append(s.text, '}')
		case f == cityName || f == postalCode || f == asOrganization:
			s.text = append(s.text, '"')
			s.hole(appendEscaped(s.text, p.text[f]))
			s.text = append(s.text, '"')
		case numberFields.has(f):
			s.hole(strconv.AppendUint(s.text, p.number[f], 10))
		case flagFields.has(f):
			s.text = strconv.AppendBool(s.text, p.number[f] != 0)
		case f == regionCode:
			s.text = appendRegionCode(s.text, p, p.text[f])
		case f == subdivisions:
			s.text = appendSubdivisions(s.text, p)
		default:
			s.text = appendString(s.text, p.text[f])
		}
		s.text = append(s.text, ',')
	}
	s.finish()
}

// appendRegionCode writes the whole ISO 3166-2 code, of which files hold only the part after the country's.
func appendRegionCode(dst []byte, p *facts, code []byte) []byte {
	dst = append(dst, '"')
	if country := p.get(countryCode); country != nil && bytes.IndexByte(code, '-') != 2 {
		dst = append(appendEscaped(dst, country), '-')
	}
	return append(appendEscaped(dst, code), '"')
}

func appendSubdivisions(dst []byte, p *facts) []byte {
	dst = append(dst, '[')
	for _, r := range p.regions {
		dst = append(dst, '{')
		if len(r.code) > 0 {
			dst = append(appendRegionCode(append(dst, `"iso_code":`...), p, r.code), ',')
		}
		if len(r.name) > 0 {
			dst = append(appendString(append(dst, `"name":`...), r.name), ',')
		}
		dst = append(dst[:len(dst)-1], "},"...)
	}
	return append(dst[:len(dst)-1], ']')
}

func appendDegrees(dst []byte, degrees float64) []byte {
	return strconv.AppendFloat(dst, degrees, 'f', -1, 64)
}

func appendString(dst, text []byte) []byte { return append(appendEscaped(append(dst, '"'), text), '"') }

// appendEscaped appends the inside of a JSON string. Unlike encoding/json it does not allocate.
func appendEscaped(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	plain := 0 // where the text that needs no escape starts
	for i, c := range text {
		switch {
		case c == '"' || c == '\\':
			dst, plain = append(append(dst, text[plain:i]...), '\\', c), i+1
		case c < ' ':
			dst, plain = append(append(dst, text[plain:i]...), '\\', 'u', '0', '0', hex[c>>4], hex[c&15]), i+1
		}
	}
	return append(dst, text[plain:]...)
}
