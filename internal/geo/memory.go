package geo

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

const hugePage = 2 << 20

// reserve maps size zero bytes, which take up memory only once they are written.
// They lie outside Go's heap, where they would let as much garbage again pile up.
func reserve(size int) ([]byte, error) {
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, fmt.Errorf("reserve %d MiB of memory: %w", size>>20, err)
	}
	if size >= hugePage {
		preferHugePages(memory)
	}
	return memory, nil
}

// unmap frees a whole mapping. It fails only for nil, which has nothing to free.
func unmap(memory []byte) { _ = unix.Munmap(memory) }

// view returns reserved memory as words.
func view[Word uint32 | uint64](memory []byte) []Word {
	return unsafe.Slice((*Word)(unsafe.Pointer(unsafe.SliceData(memory))), len(memory)/int(unsafe.Sizeof(Word(0))))
}
