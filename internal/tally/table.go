package tally

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math"
)

// entity is the latest that is known of one entity.
type entity struct {
	millis, position int64
	name             uint32 // where it stands in the table's names; 0 for a free row
	value            uint32 // see values
}

// table finds entities by name. It is a hash table of our own because a Go map would take
// three times the memory for each, in pointers that the collector would have to follow.
type table struct {
	rows    []entity
	free    []uint32 // rows
	slots   []uint32 // 1 + a row, with linear probing
	names   []byte   // each after its length
	garbage int      // bytes of names
	seed    maphash.Seed
}

const nameHeader = 2

func newTable() table {
	return table{slots: make([]uint32, 16), names: make([]byte, 1), seed: maphash.MakeSeed()}
}

func (t *table) len() int { return len(t.rows) - len(t.free) }

func (t *table) bytes() int { return 24*cap(t.rows) + 4*(cap(t.free)+len(t.slots)) + cap(t.names) }

// full reports whether another run of names might not be addressable.
func (t *table) full() bool { return len(t.names) > math.MaxUint32-64<<20 }

func (t *table) name(row uint32) []byte {
	at := t.names[t.rows[row].name:]
	return at[nameHeader : nameHeader+int(binary.LittleEndian.Uint16(at))]
}

func (t *table) home(name []byte) int { return int(maphash.Bytes(t.seed, name)) & (len(t.slots) - 1) }

func (t *table) next(slot int) int { return (slot + 1) & (len(t.slots) - 1) }

// probe returns the slot that holds name, or the empty one where it would go.
func (t *table) probe(name []byte) int {
	slot := t.home(name)
	for t.slots[slot] != 0 && !bytes.Equal(t.name(t.slots[slot]-1), name) {
		slot = t.next(slot)
	}
	return slot
}

func (t *table) find(name []byte) (row uint32, ok bool) {
	row = t.slots[t.probe(name)]
	return row - 1, row != 0
}

// insert returns name's row, which it adds if there is none. A row keeps its number until it is removed.
func (t *table) insert(name []byte) (row uint32, added bool) {
	slot := t.probe(name)
	if t.slots[slot] != 0 {
		return t.slots[slot] - 1, false
	}
	if last := len(t.free) - 1; last >= 0 {
		row, t.free = t.free[last], t.free[:last]
	} else {
		row, t.rows = uint32(len(t.rows)), append(t.rows, entity{})
	}
	t.rows[row].name, t.slots[slot] = uint32(len(t.names)), row+1
	t.names = appendName(t.names, name)
	if 2*t.len() > len(t.slots) {
		t.grow()
	}
	return row, true
}

func appendName(names, name []byte) []byte {
	return append(binary.LittleEndian.AppendUint16(names, uint16(len(name))), name...)
}

func (t *table) grow() {
	t.slots = make([]uint32, 2*len(t.slots))
	for row := range uint32(len(t.rows)) {
		if t.rows[row].name != 0 {
			slot := t.home(t.name(row))
			for t.slots[slot] != 0 {
				slot = t.next(slot)
			}
			t.slots[slot] = row + 1
		}
	}
}

func (t *table) remove(row uint32) {
	hole, mask := t.probe(t.name(row)), len(t.slots)-1
	for slot := t.next(hole); t.slots[slot] != 0; slot = t.next(slot) {
		if home := t.home(t.name(t.slots[slot] - 1)); (slot-home)&mask >= (slot-hole)&mask { // its probe passes the hole
			t.slots[hole], hole = t.slots[slot], slot
		}
	}
	t.garbage += nameHeader + len(t.name(row))
	t.slots[hole], t.rows[row], t.free = 0, entity{}, append(t.free, row)
	if t.garbage > len(t.names)/2+len(t.rows) { // enough to pay for visiting every row
		t.compact()
	}
}

func (t *table) compact() {
	names := make([]byte, 1, len(t.names)-t.garbage)
	for row := range uint32(len(t.rows)) {
		if t.rows[row].name != 0 {
			at := uint32(len(names))
			names = appendName(names, t.name(row))
			t.rows[row].name = at
		}
	}
	t.names, t.garbage = names, 0
}
