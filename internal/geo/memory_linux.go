package geo

import "golang.org/x/sys/unix"

// preferHugePages spares random reads most of their page-table misses, where the kernel allows it.
func preferHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }
