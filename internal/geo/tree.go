package geo

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/netip"

	"github.com/oschwald/maxminddb-golang/v2"
)

// A tree is a database's binary search tree. The library walks it for one
// address at a time and waits for memory at nearly every step; this walks it
// for a batch in lockstep, so that the waits overlap.
//
// Each node has a link for a 0 bit and for a 1 bit. A link below nodeCount is
// another node; nodeCount means no record; the rest point into the data.
type tree struct {
	nodes     []byte
	nodeCount uint32
	dataSize  uint32
	format    nodeFormat
	jumpBits  int
	jump      []uint32 // the link that an address's first jumpBits lead to: IPv4's, then IPv6's
}

// separatorSize is the number of zero bytes between the tree and the data.
const separatorSize = 16

// A nodeFormat reads the links of 24, 28 or 32 bits from a node's first and last four bytes.
type nodeFormat struct {
	size      uint32 // of a node, in bytes
	leftShift uint32
	leftHigh  uint32 // with 28 bits, the left link's top four stand after its others
	rightMask uint32
}

func (f nodeFormat) left(first uint32) uint32 {
	return first>>(f.leftShift&31) | (first&f.leftHigh)<<20
}

func (f nodeFormat) right(last uint32) uint32 { return last & f.rightMask }

func newTree(image []byte, m maxminddb.Metadata, dataSize, jumpBits int) (*tree, error) {
	format, ok := map[uint]nodeFormat{24: {6, 8, 0, 1<<24 - 1}, 28: {7, 8, 0xf0, 1<<28 - 1}, 32: {8, 0, 0, 1<<32 - 1}}[m.RecordSize]
	if !ok || m.BinaryFormatMajorVersion != 2 || m.NodeCount == 0 || (m.IPVersion != 4 && m.IPVersion != 6) {
		return nil, fmt.Errorf("its metadata is unsound: format %d, IP version %d, %d nodes, %d-bit links",
			m.BinaryFormatMajorVersion, m.IPVersion, m.NodeCount, m.RecordSize)
	}
	size := m.NodeCount * uint(format.size)
	if [separatorSize]byte(image[size:]) != [separatorSize]byte{} {
		return nil, errors.New("its search tree does not end where its metadata says")
	}
	t := &tree{
		nodes: image[:size], nodeCount: uint32(m.NodeCount), dataSize: uint32(dataSize), format: format,
		jumpBits: jumpBits, jump: make([]uint32, 2<<jumpBits),
	}
	root4, root6 := [2]uint32{}, [2]uint32{t.nodeCount, t.nodeCount}
	root4[0], root4[1] = t.links(0)
	if m.IPVersion == 6 { // IPv4 is ::/96
		root6 = root4
		for range 96 {
			root4 = t.below(root4[0])
		}
	}
	quarter := len(t.jump) / 4
	for i, link := range [...]uint32{root4[0], root4[1], root6[0], root6[1]} {
		t.fillJump(t.jump[i*quarter:][:quarter], link)
	}
	return t, nil
}

func (t *tree) links(node uint32) (left, right uint32) {
	b := t.nodes[node*t.format.size:][:t.format.size]
	return t.format.left(binary.BigEndian.Uint32(b)), t.format.right(binary.BigEndian.Uint32(b[len(b)-4:]))
}

// isNode is false for the root, to which nothing may lead back. That is how a hole of zeros reads.
func (t *tree) isNode(link uint32) bool { return link-1 < t.nodeCount-1 }

// below returns where the next bit leads from link, which is nowhere new unless it is a node.
func (t *tree) below(link uint32) [2]uint32 {
	if !t.isNode(link) {
		return [2]uint32{link, link}
	}
	left, right := t.links(link)
	return [2]uint32{left, right}
}

func (t *tree) fillJump(jump []uint32, link uint32) {
	if len(jump) == 1 || !t.isNode(link) {
		for i := range jump {
			jump[i] = link
		}
		return
	}
	left, right := t.links(link)
	t.fillJump(jump[:len(jump)/2], left)
	t.fillJump(jump[len(jump)/2:], right)
}

// A ref is a record's offset in its file, or one of these.
const (
	noRecord   = math.MaxUint32
	brokenLink = math.MaxUint32 - 1
)

// ref returns the record that a walk has found by ending at link.
func (t *tree) ref(link uint32) uint32 {
	if offset := link - t.nodeCount - separatorSize; offset < t.dataSize {
		return offset
	}
	if link == t.nodeCount {
		return noRecord
	}
	return brokenLink
}

// A walk is one address on its way down.
type walk struct {
	high, low uint64 // the bits still to follow
	link      uint32
	index     uint16 // in the batch
	bitsLeft  uint16
}

// find sets refs[i] to the record of addrs[i], which are unmapped and at most BatchSize.
func (t *tree) find(addrs []netip.Addr, refs []uint32) {
	var room [BatchSize]walk
	walks := room[:len(addrs)]
	for i, addr := range addrs {
		b := addr.As16()
		high, low, family := binary.BigEndian.Uint64(b[:]), binary.BigEndian.Uint64(b[8:]), uint64(1)
		if addr.Is4() {
			high, low, family = low<<32, 0, 0
		}
		n := t.jumpBits
		walks[i] = walk{high<<n | low>>(64-n), low << n, t.jump[family<<n|high>>(64-n)], uint16(i), uint16(addr.BitLen() - n)}
		if !addr.IsValid() {
			walks[i].link = t.nodeCount
		}
	}
	for walks = t.sift(walks, refs); len(walks) > 0; walks = t.sift(walks, refs) {
		t.step(walks)
	}
	for i, link := range refs[:len(addrs)] {
		refs[i] = t.ref(link)
	}
}

// step follows one bit of each walk. It has no branch that depends on what it reads.
func (t *tree) step(walks []walk) {
	nodes, format := t.nodes, t.format
	for i := range walks {
		w := &walks[i]
		bit := uint32(w.high >> 63)
		word := binary.BigEndian.Uint32(nodes[w.link*format.size+bit*(format.size-4):])
		w.link = format.left(word)&(bit-1) | format.right(word)&-bit
		w.high, w.low = w.high<<1|w.low>>63, w.low<<1
		w.bitsLeft--
	}
}

// sift notes where each walk stands and returns those that go on.
func (t *tree) sift(walks []walk, links []uint32) []walk {
	n := 0
	for _, w := range walks {
		links[w.index] = w.link
		walks[n] = w
		if w.bitsLeft == 0 {
			continue
		}
		if t.isNode(w.link) {
			n++
		}
	}
	return walks[:n]
}

// markRecords checks every link, and sets the bit of each data offset that one points to.
func (t *tree) markRecords(marks []uint64) error {
	for node := range t.nodeCount {
		left, right := t.links(node)
		for _, link := range [...]uint32{left, right} {
			if offset := link - t.nodeCount - separatorSize; offset < t.dataSize {
				marks[offset/64] |= 1 << (offset % 64)
			} else if link-1 >= t.nodeCount {
				return fmt.Errorf("node %d of its search tree leads nowhere", node)
			}
		}
	}
	return nil
}
