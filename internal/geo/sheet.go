package geo

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/encoding"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A sheet reads the networks file as people and spreadsheets save it.
type sheet struct {
	text    []byte // from the header on
	reader  *csv.Reader
	above   int // lines above the header
	line    int // of the last row read
	header  []string
	columns []field
	ignored []string
	facts   facts
	row     []byte
}

// maxTitleLines is how far down the header is looked for.
const maxTitleLines = 100

func newSheet(content []byte, attributes []Attribute) (*sheet, error) {
	if bytes.HasPrefix(content, []byte("PK\x03\x04")) {
		return nil, errors.New("it is a workbook or an archive: save it as CSV UTF-8")
	}
	text, _, err := transform.Bytes(textunicode.BOMOverride(encoding.Nop.NewDecoder()), content)
	if err != nil {
		return nil, err
	}
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	if i := bytes.IndexFunc(text, func(r rune) bool { return r == utf8.RuneError || r == 0 }); i >= 0 {
		return nil, fmt.Errorf("line %d: it is not UTF-8 text: save the file as CSV UTF-8", 1+bytes.Count(text[:i], []byte("\n")))
	}
	fault := errors.New("it has no header: a line such as network,city_name,country_iso_code must name the columns")
	for above := 0; above < maxTitleLines && len(text) > 0; above++ {
		line, rest, _ := bytes.Cut(text, []byte("\n"))
		for _, separator := range ",;\t|" {
			s := &sheet{text: text, above: above, reader: newCSVReader(text, separator)}
			s.header, _ = newCSVReader(line, separator).Read()
			for _, name := range s.header {
				s.columns = append(s.columns, columnField(name, attributes))
			}
			if !slices.Contains(s.columns, fieldNetwork) {
				continue
			}
			if err := s.checkHeader(); err != nil {
				fault = fmt.Errorf("line %d: %w", above+1, err) // unless this is a title and the header follows
				continue
			}
			_, err := s.reader.Read()
			return s, err
		}
		text = rest
	}
	return nil, fault
}

func newCSVReader(text []byte, separator rune) *csv.Reader {
	r := csv.NewReader(bytes.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.ReuseRecord, r.TrimLeadingSpace, r.LazyQuotes = separator, -1, true, separator != '\t', true
	return r
}

// columnKey turns "Country ISO code" into country_iso_code.
func columnKey(name string) string {
	isSeparator := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), isSeparator), "_")
}

// columnField goes by an attribute's name, the name that results give it, or its name in flat databases.
func columnField(name string, attributes []Attribute) field {
	key := columnKey(name)
	same := func(other string) bool {
		return strings.ReplaceAll(columnKey(other), "_", "") == strings.ReplaceAll(key, "_", "")
	}
	if i := slices.IndexFunc(AttributeNames(), same); i >= 0 {
		return field(i)
	}
	if i := slices.IndexFunc(attributes, func(a Attribute) bool { return same(a.Name) }); i >= 0 {
		f, _ := fieldNamed(attributes[i].Source)
		return f
	}
	if key == "cidr" || key == "subnet" {
		return fieldNetwork
	}
	return flatField([]byte(key))
}

func (s *sheet) checkHeader() error {
	for i, f := range s.columns {
		name := strings.TrimSpace(s.header[i])
		switch first := slices.Index(s.columns, f); {
		case f == ignored || f == someName || f == fieldStatus || f == subdivisions || f == databaseDate:
			if meant := misspelled(columnKey(name)); f == ignored && meant != "" {
				return fmt.Errorf("no attribute %q: write %s if that is meant, or give the column a name less like it", name, meant)
			}
			if s.columns[i] = ignored; name != "" {
				s.ignored = append(s.ignored, name)
			}
		case first < i:
			return fmt.Errorf("the columns %q and %q mean the same: keep one", s.header[first], name)
		}
	}
	if s.holds() == 0 {
		return errors.New("no column beside network is an attribute, such as city_name or country_iso_code")
	}
	return nil
}

// misspelled returns the attribute that key is most likely a slip for, if any.
func misspelled(key string) string {
	for _, name := range append(AttributeNames(), "latitude", "longitude", "country", "continent") {
		if key != "" && levenshtein.ComputeDistance(key, name) <= len(name)/5 ||
			strings.Contains(key, "_") && (strings.HasPrefix(name, key+"_") || strings.HasPrefix(key, name+"_")) && name != "network" {
			return name
		}
	}
	return ""
}

// holds returns the topics that the columns are on.
func (s *sheet) holds() (fields fieldSet) {
	for _, f := range s.columns {
		switch {
		case f < fieldCount:
			fields |= topicsOf(1 << f)
		case f != ignored:
			fields |= placeFields
		}
	}
	return fields
}

// next returns the next row's network, and its other cells as networks.rows keeps them.
func (s *sheet) next() (network string, row []byte, err error) {
	for {
		cells, err := s.reader.Read()
		if err != nil {
			return "", nil, err
		}
		s.line, _ = s.reader.FieldPos(0)
		s.line += s.above
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		if !s.isRemark(cells) {
			return s.parseRow(cells)
		}
	}
}

// isRemark reports whether a row is empty, a comment, the header again, or words on their own, as a heading or total is.
func (s *sheet) isRemark(cells []string) bool {
	filled := slices.DeleteFunc(slices.Clone(cells), func(cell string) bool { return cell == "" })
	if len(filled) == 0 || strings.HasPrefix(cells[0], "#") && (s.columns[0] == fieldNetwork || len(filled) == 1) {
		return true
	}
	if len(filled) == 1 && cells[0] != "" {
		return !strings.ContainsFunc(cells[0], unicode.IsDigit) || strings.Count(cells[0], ".") < 3 && !strings.Contains(cells[0], "::") && strings.Contains(cells[0], " ")
	}
	return slices.EqualFunc(cells, s.header, func(cell, name string) bool { return cell == strings.TrimSpace(name) })
}

func (s *sheet) parseRow(cells []string) (network string, row []byte, err error) {
	atEnd := s.reader.InputOffset() == int64(len(s.text)) && !bytes.HasSuffix(s.text, []byte("\n"))
	if atEnd && len(cells) < len(s.columns) {
		return "", nil, fmt.Errorf("the file ends after %d of the %d columns: it may be cut short", len(cells), len(s.columns))
	}
	s.facts.reset()
	s.row = s.row[:0]
	for i, cell := range cells {
		switch {
		case cell == "":
		case i >= len(s.columns) || s.columns[i] == ignored && strings.TrimSpace(s.header[i]) == "" && i > 0:
			return "", nil, fmt.Errorf("%q is in no named column: put quotes around a value that has a %q in it", cell, s.reader.Comma)
		case strings.Contains(cell, "\n") && (s.columns[i] != ignored || strings.ContainsRune(cell[strings.Index(cell, "\n"):], '/')):
			return "", nil, errors.New("a quote is not closed on this line")
		case s.columns[i] == fieldNetwork:
			network = cell
		case s.columns[i] != ignored:
			if err := s.parseCell(s.columns[i], cell); err != nil {
				return "", nil, fmt.Errorf("%s %q: %w", strings.TrimSpace(s.header[i]), cell, err)
			}
		}
	}
	if s.facts.has.has(latitude) != s.facts.has.has(longitude) {
		return "", nil, errors.New("a location needs both a latitude and a longitude")
	}
	s.row = append(s.row, 0)
	return network, s.row, nil
}

// parseCell undoes the ways in which people and spreadsheets spell a value, checks it, and adds it to the row.
func (s *sheet) parseCell(f field, cell string) error {
	lower := strings.ToLower(cell)
	switch {
	case slices.Contains([]string{"-", "n/a", "#n/a", "null"}, lower):
		return nil
	case f == location:
		separator := cmp.Or(firstOf(cell, ";", ", ", " "), ",")
		lat, lon, _ := strings.Cut(cell, separator)
		if lat, lon = strings.TrimSpace(lat), strings.TrimSpace(lon); lon == "" || separator == "," && strings.Count(cell, ".") == 0 {
			return errors.New(`must be a latitude and a longitude, such as "38.72, -9.14"`)
		}
		return cmp.Or(s.parseCell(latitude, lat), s.parseCell(longitude, lon))
	case f == latitude || f == longitude:
		cell = strings.Replace(strings.Replace(cell, ",", ".", 1), "−", "-", 1)
	case numberFields.has(f):
		if i := strings.IndexAny(cell, ".,"); i > 0 && slices.Contains([]string{"0", "00"}, cell[i+1:]) {
			cell = cell[:i]
		}
	case flagFields.has(f):
		cell = lower
	case f == countryCode || f == continentCode || f == registeredCountry:
		if cell = strings.ToUpper(cell); !isCode([]byte(cell)) {
			return errors.New("must be a code of two letters")
		}
	case f == regionCode, (f == someCountry || f == someContinent) && isCode([]byte(strings.ToUpper(cell))):
		cell = strings.ToUpper(cell)
	}
	start := len(s.row) + 1
	s.row = append(append(append(s.row, byte(f)), cell...), 0)
	return s.facts.parse(f, s.row[start:len(s.row)-1])
}

// firstOf returns the first of parts that text contains.
func firstOf(text string, parts ...string) string {
	for _, part := range parts {
		if strings.Contains(text, part) {
			return part
		}
	}
	return ""
}
