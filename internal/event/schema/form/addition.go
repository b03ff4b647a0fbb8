package form

import (
	"regexp"
	"slices"
	"strings"

	"enricher/internal/event/jsonscan"
	"enricher/internal/event/shape"
)

// Target is where one enrichment writes, and what.
type Target struct {
	Path   []string // empty for the top level
	Fields []shape.Field
}

// Field is a shape.Field that is ready for encoding.
type Field struct {
	Name   string // as Avro and Protobuf allow it
	Member string // as it is in JSON
	Type   shape.Type
	Fields []*Field // an Object's members, or the one that describes an Array's elements
	// Parent is for an object on the way to a target. An event may have it already, and then gains only its Fields.
	Parent bool

	key  string
	slot int // for a field right inside a Parent, where Values has its value
}

// Additions are the fields that all the targets add to an event.
type Additions struct {
	Root    *Field // a Parent that stands for the event
	targets []placed
	slots   int
}

// placed is a target's place among the slots. One at the top level has a slot for each of its members.
type placed struct {
	slot    int
	members []*Field
	whole   bool
}

// NewAdditions merges targets into one tree.
func NewAdditions(targets []Target) *Additions {
	a := &Additions{Root: &Field{Type: shape.Object, Parent: true}}
	for _, target := range targets {
		holder, added := a.Root, target.Fields
		if last := len(target.Path) - 1; last >= 0 {
			for _, name := range target.Path[:last] {
				holder = holder.parent(name)
			}
			added = []shape.Field{{Name: target.Path[last], Type: shape.Object, Fields: target.Fields}}
		}
		p := placed{slot: a.slots, whole: len(target.Path) > 0}
		for _, described := range added {
			f := holder.add(described)
			f.slot = a.slots
			a.slots++
			p.members = append(p.members, f)
		}
		a.targets = append(a.targets, p)
	}
	return a
}

func (f *Field) parent(name string) *Field {
	if i := slices.IndexFunc(f.Fields, func(c *Field) bool { return c.Parent && c.Member == name }); i >= 0 {
		return f.Fields[i]
	}
	made := f.add(shape.Field{Name: name, Type: shape.Object})
	made.Parent = true
	return made
}

var notInName = regexp.MustCompile(`^[^A-Za-z_]|\W`)

func (f *Field) add(described shape.Field) *Field {
	name := Unused(notInName.ReplaceAllString(described.Name, "_"), "_", func(name string) bool { return f.Child(name) != nil })
	child := &Field{Name: name, Member: described.Name, Type: described.Type, key: Key(described.Name)}
	for _, inner := range described.Fields {
		child.add(inner)
	}
	f.Fields = append(f.Fields, child)
	return child
}

// Child returns the field of that Name in f, or nil. f may be nil.
func (f *Field) Child(name string) *Field {
	if f != nil {
		for _, child := range f.Fields {
			if child.Name == name {
				return child
			}
		}
	}
	return nil
}

// TypeName is f's name as that of a type, after prefix: Geo and time_zone give GeoTimeZone.
func (f *Field) TypeName(prefix string) string {
	for word := range strings.SplitSeq(f.Name, "_") {
		if word != "" {
			prefix += strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return prefix
}

// Original is the suffix of a field that is in the way of one that is added.
const Original = "_original"

// Unused adds suffix to name until it is not taken.
func Unused(name, suffix string, taken func(string) bool) string {
	for taken(name) {
		name += suffix
	}
	return name
}

// Values are one event's values for Additions.
type Values []jsonscan.Value

// Values writes over dst. results has each target's object in compact JSON, or nothing if the event gains none.
func (a *Additions) Values(dst Values, results [][]byte) Values {
	dst = append(dst[:0], make(Values, a.slots)...)
	for i, p := range a.targets {
		switch {
		case len(results[i]) == 0:
		case p.whole:
			dst[p.slot] = results[i]
		default:
			r := Read(results[i])
			r.Object(nil, p.members, func(_ []byte, member int, found bool) []byte {
				if found {
					dst[p.slot+member] = r.Value()
				}
				return nil
			})
		}
	}
	return dst
}

// Of returns the value of a field that is right inside a Parent, or nil. f may be nil.
func (v Values) Of(f *Field) jsonscan.Value {
	if f == nil {
		return nil
	}
	if !f.Parent {
		return v[f.slot]
	}
	if object := objectOf(f.Fields, func(i int) jsonscan.Value { return v.Of(f.Fields[i]) }); len(object) > len("{}") {
		return object
	}
	return nil
}
