package geo

import (
	"cmp"
	"errors"
	"math/bits"
	"sync"
)

// newIndex reads all of a tree, and so checks its every link. In a map of the
// data for each family, it sets the bit of each offset that a link points to.
func newIndex(t *tree, marks [2][]uint64) (*index, error) {
	// A tree node takes at most four words, unless several links lead to it.
	room := min(4*int(t.nodeCount)+1<<20, leaf/2)
	memory, err := reserve(2 * room * 4)
	if err != nil {
		return nil, err
	}
	x := &index{memory: memory, words: view[uint32](memory), roots: [2]uint32{leaf | noRecord, leaf | noRecord}}
	var (
		builders sync.WaitGroup
		errs     [2]error
	)
	build := func(family int, root, ipv4 uint32, bitsLeft int) {
		builders.Go(func() {
			b := indexBuilder{tree: *t, words: x.words[:(family+1)*room], used: family * room, marks: marks[family], ipv4: ipv4}
			errs[family] = CatchTruncation(func() error {
				x.roots[family] = b.link(root, bitsLeft)
				if b.err != nil {
					return damaged(b.err)
				}
				return nil
			})
		})
	}
	var ipv4 uint32
	if t.hasIPv6 {
		ipv4, _ = t.descend(make([]byte, 12), 96) // IPv4 is ::/96
		if ipv4 == 0 {
			x.close()
			return nil, damaged(errBrokenLink)
		}
		build(1, 0, ipv4, 128)
	}
	build(0, ipv4, 0, 32)
	builders.Wait()
	if err := cmp.Or(errs[0], errs[1]); err != nil {
		x.close()
		return nil, err
	}
	return x, nil
}

// An indexBuilder writes one family's nodes, each after those below it.
type indexBuilder struct {
	tree
	words []uint32
	used  int
	marks []uint64
	ipv4  uint32 // the tree's link to IPv4, while IPv6 is built
	err   error
}

// link returns the index's link for a node of the tree, or for whatever else stands at the top of IPv4.
func (b *indexBuilder) link(node uint32, bitsLeft int) uint32 {
	if node >= b.nodeCount {
		return b.leaf(node)
	}
	var (
		links   [1 << stride]uint32
		n       int
		starts  uint64
		waiting [stride + 2]uint32 // right-hand links still to visit, by their width's logarithm
	)
	link, level := node, stride
	for branch := 0; ; {
		for level > 0 && (level == stride || b.isNode(link) && link != b.ipv4) {
			if bitsLeft <= stride-level {
				return b.fail("its search tree is deeper than an address is long")
			}
			level--
			link, waiting[level&7] = b.links(link)
		}
		switch {
		case !b.isNode(link):
			link = b.leaf(link)
		case link == b.ipv4:
			link = leaf | toIPv4
		case b.err == nil:
			link = b.link(link, bitsLeft-stride)
		}
		links[n%len(links)], starts = link, starts|1<<(branch&63)
		n++
		if branch += 1 << (level & 7); branch == len(links) {
			break
		}
		level = bits.TrailingZeros(uint(branch))
		link = waiting[level&7]
	}
	position := b.used
	if position+2+n > len(b.words) {
		return b.fail("the branches of its search tree run together")
	}
	b.words[position], b.words[position+1] = uint32(starts), uint32(starts>>32)
	b.used += 2 + copy(b.words[position+2:], links[:n])
	return uint32(position)
}

func (b *indexBuilder) leaf(link uint32) uint32 {
	ref := b.ref(link)
	if ref < brokenLink {
		b.marks[ref/64] |= 1 << (ref % 64)
	} else if ref == brokenLink {
		b.err = errBrokenLink
	}
	return leaf | ref
}

func (b *indexBuilder) fail(problem string) uint32 {
	b.err = errors.New(problem)
	return leaf | brokenLink
}
