package event

import (
	"fmt"
	"slices"
	"strings"

	"enricher/internal/event/jsonscan"
)

const originalSuffix = "_original"

// target is a compiled Target.
type target struct {
	from    Target
	keys    []string // of the objects that hold the result's members, from the outside in, each as "key":{
	fixed   bool
	parents []name   // the objects around the result
	names   []name   // what is written: the result's object, or each of its fields at the top level
	written []string // the paths of the names
	fields  Fields   // the parents and names
	paths   pathSet  // the same, by a member's Path
}

// name is the scanner's path for a member that we write, and for where an event's own goes instead.
type name struct{ path, original int32 }

// spot is where a result goes in an event.
type spot struct {
	writes bool
	offset int // of a closing brace
	level  int // how many of the target's parents are there
}

// keys lists the objects that hold a result's fields, from the outside in.
func (t Target) keys() []string {
	if t.Path == TopLevel {
		return nil
	}
	return strings.Split(t.Path, ".")
}

// written lists the paths that a result takes: its own, or those of its fields at the top level.
func (t Target) written() (paths []string) {
	if t.Path != TopLevel {
		return []string{t.Path}
	}
	for _, field := range t.Fields {
		paths = append(paths, field.Name)
	}
	return paths
}

// checkTargets refuses results that would be written over or into each other.
func checkTargets(targets []Target) error {
	var taken []string
	for _, t := range targets {
		for _, path := range t.written() {
			if i := slices.IndexFunc(taken, func(other string) bool { return within(path, other) || within(other, path) }); i >= 0 {
				return fmt.Errorf("two results would be written to %s and %s: give each enrichment and each of ENRICHER_GEO_LOOKUPS a field of its own", taken[i], path)
			}
		}
		taken = append(taken, t.written()...)
	}
	return nil
}

// newTargets compiles targets for the event itself or, if inside is given, for that member of it.
func newTargets(from []Target, inside string, paths *Paths) (targets []target) {
	for _, t := range from {
		targets = append(targets, newTarget(t, inside, paths))
	}
	return targets
}

func newTarget(from Target, inside string, paths *Paths) target {
	t, keys := target{from: from, written: from.written(), fixed: from.Fixed}, from.keys()
	if inside != "" {
		keys = slices.Insert(keys, 0, inside)
		for i, path := range t.written {
			t.written[i] = inside + "." + path
		}
	}
	all := slices.Clone(t.written)
	for level, key := range keys {
		t.keys = append(t.keys, string(jsonscan.AppendQuoted(nil, key))+":{")
		if level < len(keys)-1 || from.Path == TopLevel {
			all = append(all, strings.Join(keys[:level+1], "."))
		}
	}
	t.fields = paths.Add(all...)
	var names []name
	for _, path := range all {
		names = append(names, name{paths.index(path), paths.index(path + originalSuffix)})
	}
	t.names, t.parents, t.paths = names[:len(t.written)], names[len(t.written):], paths.set(all)
	return t
}

// touches reports whether path leads into the result, or to something that holds it.
func (t *target) touches(path string) bool {
	return slices.ContainsFunc(t.written, func(written string) bool { return within(path, written) || within(written, path) })
}

// within reports whether path is outer or leads into it.
func within(path, outer string) bool {
	return strings.HasPrefix(path+".", outer+".")
}

// makeRoom moves aside what stands at the targets, and notes where the results go.
func (w *Worker) makeRoom(p *plan) {
	if p.hasSchema {
		w.declare(p)
	}
	scanner, met := w.event.scanner, w.meetsTarget(p)
	for n := 0; met && n < len(p.targets); n++ {
		if !p.spots[n].writes && !p.hasSchema { // a schema makes room for every result
			continue
		}
		if out, moved := p.targets[n].moveAside(w.arena.bytes, scanner, p.Value); moved {
			p.Value = w.arena.keep(out)
			w.rescan(p)
		}
	}
	last := len(trimSpace(p.Value)) - 1
	p.appended = last
	if met || p.hasPayload {
		p.appended = 0
	}
	for n := range p.targets {
		at := &p.spots[n]
		at.offset, at.level = last, 0
		if !met {
			continue
		}
		if holder, level := p.targets[n].holder(scanner, p.Value); holder >= 0 {
			at.offset, at.level = int(scanner.Members()[holder].End)-1, level
		}
	}
}

func (w *Worker) meetsTarget(p *plan) bool {
	for n := range p.targets {
		if t := &p.targets[n]; !w.event.Lacks(&t.fields) && t.meets(w.event.scanner) {
			return true
		}
	}
	return false
}

// meets reports whether the scanned event has anything at the target or on the way to it.
func (t *target) meets(scanner *jsonscan.Scanner) bool {
	members := scanner.Members()
	for i := range members {
		if t.paths.has(&members[i]) {
			return true
		}
	}
	return false
}

// holder returns the innermost of the target's parents that the event has as
// an object, or -1 for the event itself, and how deep it is.
func (t *target) holder(scanner *jsonscan.Scanner, event []byte) (member int32, level int) {
	member = -1
	for i, m := range scanner.Members() {
		if level == len(t.parents) {
			break
		}
		if m.Path == t.parents[level].path && m.Parent == member && event[m.Value] == '{' && scanner.Counts(i) {
			member, level = int32(i), level+1
		}
	}
	return member, level
}

// moveAside appends the event with each member that is in the way renamed or removed, if there is one.
func (t *target) moveAside(dst []byte, scanner *jsonscan.Scanner, event []byte) (_ []byte, moved bool) {
	holder, level := t.holder(scanner, event)
	w := rewriter{event: event, out: dst}
	members := scanner.Members()
	for i := range members {
		m := &members[i]
		if !t.paths.has(m) || int(m.Start) < w.done {
			continue
		}
		n, inTheWay := t.clash(m, holder, level)
		if !inTheWay || !scanner.Counts(int(m.Parent)) {
			continue
		}
		if moved = true; scanner.Counts(i) && event[m.Value] != 'n' && !t.taken(scanner, n.original, m.Parent) {
			w.copyTo(m.KeyEnd - 1)
			w.out = append(w.out, originalSuffix...)
			w.copyTo(m.End)
		} else {
			w.remove(m)
		}
	}
	if !moved {
		return dst, false
	}
	return w.finish(), true
}

// clash reports whether m has a name that is about to be written.
func (t *target) clash(m *jsonscan.Member, holder int32, level int) (name, bool) {
	if level < len(t.parents) && m.Path == t.parents[level].path {
		return t.parents[level], m.Parent == holder
	}
	for _, n := range t.names {
		if m.Path == n.path {
			return n, m.Parent < 0 || len(t.parents) > 0
		}
	}
	return name{}, false
}

// taken reports whether the object parent has a member at path, or will have.
func (t *target) taken(scanner *jsonscan.Scanner, path, parent int32) bool {
	return t.paths.has(&jsonscan.Member{Path: path}) || slices.ContainsFunc(scanner.Members(), func(m jsonscan.Member) bool {
		return m.Path == path && m.Parent == parent
	})
}
