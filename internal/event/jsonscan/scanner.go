// Package jsonscan checks a JSON document and finds fields in it, in one pass
// and without allocating. Bytes in a string that are not UTF-8 are accepted.
package jsonscan

import (
	"bytes"
	"errors"
	"math"
	"math/bits"
	"strconv"
)

// MaxDepth is how many levels of objects and arrays a document may have.
const MaxDepth = 512

// ErrTooDeep is the fault of a document with more than MaxDepth levels.
var ErrTooDeep = errors.New("nested more than 512 levels deep")

var errTooLong = errors.New("longer than 2 GiB")

// SyntaxError says where a document stops being JSON. It never quotes it.
type SyntaxError struct{ Offset, Length int }

func (e SyntaxError) Error() string {
	switch {
	case e.Length == 0:
		return "empty where JSON was expected"
	case e.Offset >= e.Length:
		return "the JSON is cut off after byte " + strconv.Itoa(e.Length)
	}
	return "not JSON at byte " + strconv.Itoa(e.Offset+1) + " of " + strconv.Itoa(e.Length)
}

// Member is a member of an object that is on a compiled path or on the way to one.
type Member struct {
	// Offsets in the document: the key with its quotes is [Start:KeyEnd], the value [Value:End].
	Start, KeyEnd, Value, End int32

	Path          int32 // the first of the compiled paths that names it, or -1
	Parent        int32 // the index of the member that holds it, or -1 at the top level
	node          int32
	text, content int32 // 1 + the index in texts of what it stands in, and of its own string; or 0
}

// quotedMember is a string in which paths go on from a node.
type quotedMember struct {
	member int32
	node   *node
}

// Scanner scans one document at a time, and keeps it until the next.
type Scanner struct {
	paths      *Paths
	doc        []byte
	members    []Member
	latest     []int32      // for each node, 1 + the index of its last member
	seen       pathBits     // of those nodes
	key        []byte       // an escaped key, unescaped
	parent     int32        // the member being read
	prefixes   *prefixCache // nil where one value is all there is to read
	keyPrefix  keyPrefix    // one that is not remembered
	start      cacheIndex   // where a document's first keyPrefix is remembered
	tooDeep    bool
	duplicates bool   // a node has had more than one member
	checked    []Span // the spans given to Scan that have not been passed yet

	outline      Outline // of all outlined arrays together
	elementDepth int     // of the elements of the one being read, or 0
	outer        int     // how many of the members are not in strings
	quoted       []quotedMember
	texts        [][]byte // the content of strings, in unescaped
	unescaped    []byte
	text         int32 // as in Member, for what is being read
}

// NewScanner returns a Scanner for use by one goroutine.
func NewScanner(paths *Paths) *Scanner { return newScannerWith(paths, newPrefixCache(), 0) }

// Sibling returns a Scanner for the same paths and the same goroutine, which takes little memory.
// Its documents start with other keys than those of s, so it starts at the next even cacheIndex.
func (s *Scanner) Sibling() *Scanner { return newScannerWith(s.paths, s.prefixes, s.start+2) }

func newScannerWith(paths *Paths, prefixes *prefixCache, start cacheIndex) *Scanner {
	return &Scanner{paths: paths, latest: make([]int32, paths.nodes), parent: -1, prefixes: prefixes, start: start}
}

// Scan checks that doc is one JSON value of any kind, and notes where the paths
// stand in it. The error is ErrTooDeep or a SyntaxError; after one, every path is absent.
// The caller may vouch for some of doc's values, in rising order. Those in which no path stands are not read.
func (s *Scanner) Scan(doc []byte, checked ...Span) error {
	s.reset(doc)
	if len(doc) > math.MaxInt32 {
		return errTooLong
	}
	s.prefixes.begin(doc)
	s.checked = checked
	end := s.document(doc, &s.paths.root)
	if s.checked = nil; end == len(doc) {
		s.outer = len(s.members)
		if len(s.quoted) > 0 {
			s.scanQuoted()
		}
		return nil
	}
	tooDeep := s.tooDeep
	s.reset(nil)
	if tooDeep {
		return ErrTooDeep
	}
	return SyntaxError{Offset: max(end, ^end), Length: len(doc)}
}

// Span is where a value lies in a document.
type Span struct{ Start, End int }

// checkedEnd returns the end of the value that starts at an offset, if it has been vouched for, and otherwise 0.
func (s *Scanner) checkedEnd(start int) int {
	for ; len(s.checked) > 0 && s.checked[0].Start <= start; s.checked = s.checked[1:] {
		if s.checked[0].Start == start {
			return s.checked[0].End
		}
	}
	return 0
}

func (s *Scanner) reset(doc []byte) {
	s.forget(0)
	s.seen = pathBits{}
	if cap(s.members)+cap(s.outline.ends)+cap(s.outline.marks) > 1<<13 || cap(s.unescaped) > 1<<20 {
		// One unusually large document must not hold its memory for ever.
		s.members, s.outline, s.quoted, s.texts, s.unescaped = nil, Outline{}, nil, nil, nil
	}
	s.doc, s.outer, s.tooDeep, s.duplicates = doc, 0, false, false
	s.outline.ends, s.outline.marks = s.outline.ends[:0], s.outline.marks[:0]
	s.quoted, s.texts, s.unescaped = s.quoted[:0], s.texts[:0], s.unescaped[:0]
}

// forget drops the members from first on.
func (s *Scanner) forget(first int) {
	for i := first; i < len(s.members); i++ {
		s.latest[s.members[i].node] = 0
	}
	s.members = s.members[:first]
}

// Valid reports whether doc is one JSON value of any kind, within MaxDepth.
func Valid(doc []byte) bool {
	var s Scanner
	return s.document(doc, nil) == len(doc)
}

// Root is the scanned document without the space around it.
func (s *Scanner) Root() Value { return bytes.TrimSpace(s.doc) }

// Find returns the value at a path, or nil if there is none. Of duplicate keys the last counts.
func (s *Scanner) Find(path int) Value {
	if s.seen[uint8(path)/64]>>(path&63)&1 == 0 { // most are absent, and this much is inlined
		return nil
	}
	return s.find(path)
}

// NextSeen returns the first path from path on that the document may have, or a number past the last.
func (s *Scanner) NextSeen(path int) int {
	for p := uint(path); p < uint(len(s.paths.spellings)); p = p&^63 + 64 {
		if rest := s.seen[p/64%4] >> (p % 64); rest != 0 {
			return int(p) + bits.TrailingZeros64(rest)
		}
	}
	return len(s.paths.spellings)
}

func (s *Scanner) find(path int) Value {
	if m := s.FindMember(path); m != nil {
		return s.Value(m)
	}
	return nil
}

// FindMember returns the member whose value Find would.
func (s *Scanner) FindMember(path int) *Member {
	for _, id := range s.paths.spellings[path] {
		if i := s.latest[id]; i != 0 && s.Counts(int(s.members[i-1].Parent)) {
			return &s.members[i-1]
		}
	}
	return nil
}

// Members lists every member on the paths in the document's order, with all
// duplicates and spellings. The next Scan writes over it.
func (s *Scanner) Members() []Member { return s.members[:s.outer] }

// Counts reports whether no later duplicate overrides a member or what holds it.
// The document itself, -1, always counts.
func (s *Scanner) Counts(member int) bool {
	for i := int32(member); s.duplicates && i >= 0; i = s.members[i].Parent {
		if s.latest[s.members[i].node] != i+1 {
			return false
		}
	}
	return true
}

// TrimPrefix returns value without a UTF-8 byte order mark or Schema Registry's
// five bytes (a zero and the schema's id) before it. No JSON starts with either.
func TrimPrefix(value []byte) []byte {
	if len(value) > 5 && value[0] == 0 {
		value = value[5:]
	}
	if len(value) >= 3 && string(value[:3]) == "\uFEFF" {
		value = value[3:]
	}
	return value
}
