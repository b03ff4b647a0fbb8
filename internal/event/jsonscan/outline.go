package jsonscan

import (
	"iter"
	"slices"
)

// Outline says where an array's elements and their members lie, so that a batch is taken apart without being read again.
type Outline struct {
	start int32   // of the array
	ends  []int32 // of its elements
	marks []int32 // for each element that is an object, its start and the end of each member
}

// Outline has scanners note the outline of an array at path, which is one name, and of a document that is an array.
// Call it before any Scanner uses p.
func (p *Paths) Outline(path int) {
	p.root.outlined = true
	for _, child := range p.root.children {
		child.outlined = child.outlined || slices.Contains(p.spellings[path], child.id)
	}
}

// outlined reads the array at b[i] and notes its outline.
func (s *Scanner) outlined(b []byte, i, depth int, here cacheIndex) int {
	s.elementDepth = depth + 2
	i = s.array(b, i, depth+1, here)
	s.elementDepth = 0
	return i
}

// Outline returns a copy of the outline of the array in doc[start:end].
func (s *Scanner) Outline(start, end int32) Outline {
	within := func(offsets []int32) []int32 {
		first, _ := slices.BinarySearch(offsets, start)
		last, _ := slices.BinarySearch(offsets, end)
		return slices.Clone(offsets[first:last])
	}
	return Outline{start, within(s.outline.ends), within(s.outline.marks)}
}

// Len is the number of elements.
func (o Outline) Len() int { return len(o.ends) }

// Size is about the length of the array.
func (o Outline) Size() int { return int(o.ends[len(o.ends)-1] - o.start) }

// Element is one element of an outlined array.
type Element struct {
	Value Value
	doc   []byte
	marks []int32
}

// Elements yields the elements of the array, which stands in doc.
func (o Outline) Elements(doc []byte) iter.Seq[Element] {
	return func(yield func(Element) bool) {
		previous, marks := int(o.start), o.marks
		for _, end := range o.ends {
			own, _ := slices.BinarySearch(marks, end)
			if !yield(Element{doc[afterPunctuation(doc, previous):end], doc, marks[:own]}) {
				return
			}
			previous, marks = int(end), marks[own:]
		}
	}
}

// Members yields the unescaped name and the value of each member of an object, and takes no time over the values.
func (e Element) Members(yield func(name []byte, value Value) bool) {
	for n := 1; n < len(e.marks); n++ {
		start := afterPunctuation(e.doc, int(e.marks[n-1])) + 1
		end := plain(e.doc, start)
		name := e.doc[start:end]
		if e.doc[end] != '"' {
			end = stringRest(e.doc, end) - 1
			name = AppendUnescaped(nil, e.doc[start:end])
		}
		if !yield(name, e.doc[afterPunctuation(e.doc, end+1):e.marks[n]]) {
			return
		}
	}
}

// afterPunctuation passes over one bracket, comma or colon, and the space around it.
func afterPunctuation(b []byte, i int) int { return space(b, space(b, i)+1) }
