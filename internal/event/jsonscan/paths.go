package jsonscan

import (
	"fmt"
	"slices"
	"strings"
)

// maxNames bounds a path, whose spellings double with each dot.
const maxNames = 12

// Paths is a compiled list of paths. It never changes, so Scanners may share it.
type Paths struct {
	root      node
	nodes     int
	spellings [][]int32 // for each path, the ids of its last nodes, the most nested first
}

// pathBits has a bit for each path, modulo 256.
type pathBits [4]uint64

// node is one key of one spelling of a path.
type node struct {
	id       int32
	path     int32    // the first path that ends here, or -1
	bits     pathBits // of all that end here
	dollars  bool     // every path that goes on from here has a dollar sign, as $ip has
	outlined bool
	key      string
	children []*node
	filter   [64]uint64 // for each first byte of a child's key, a bit for each length
}

// Compile prepares paths, which a Scanner then knows by their index. A dot
// nests, and also matches a key that has the dot in it; nested comes first.
func Compile(paths ...string) (*Paths, error) {
	p := &Paths{spellings: make([][]int32, len(paths))}
	for i, path := range paths {
		if strings.Count(path, ".") >= maxNames {
			return nil, fmt.Errorf("path %q has more than %d names", path, maxNames)
		}
		p.spell(int32(i), &p.root, path)
	}
	p.root.noteDollars()
	return p, nil
}

func (n *node) noteDollars() {
	n.dollars = true
	for _, child := range n.children {
		child.noteDollars()
		n.dollars = n.dollars && child.dollars && (child.path < 0 || strings.Contains(child.key, "$"))
	}
}

// spell adds under parent every way to cut rest into keys.
func (p *Paths) spell(path int32, parent *node, rest string) {
	for i := range len(rest) {
		if rest[i] == '.' {
			p.spell(path, p.child(parent, rest[:i]), rest[i+1:])
		}
	}
	last := p.child(parent, rest)
	if last.path < 0 {
		last.path = path
	}
	last.bits[path/64%4] |= 1 << (path % 64)
	p.spellings[path] = append(p.spellings[path], last.id)
}

func (p *Paths) child(parent *node, key string) *node {
	if i := slices.IndexFunc(parent.children, func(n *node) bool { return n.key == key }); i >= 0 {
		return parent.children[i]
	}
	child := &node{id: int32(p.nodes), path: -1, key: key}
	p.nodes++
	parent.children = append(parent.children, child)
	parent.filter[(key + `"`)[0]%64] |= 1 << (len(key) % 64) // an empty key starts with its closing quote
	return child
}

func (n *node) mayHave(first byte, length int) bool {
	return n.filter[first%64]>>(uint(length)%64)&1 != 0
}

func (n *node) find(key []byte) *node {
	for _, child := range n.children {
		if child.key == string(key) {
			return child
		}
	}
	return nil
}
