package geo

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// A stamp changes whenever a path comes to mean other bytes: by a rename, a
// new symlink or a write, even one that restores the file's date.
type stamp struct {
	device, inode     uint64
	size              int64
	modified, changed unix.Timespec
}

// stampOf returns the zero stamp for a path that cannot be reached.
func stampOf(path string) stamp {
	var s unix.Stat_t
	if unix.Stat(path, &s) != nil {
		return stamp{}
	}
	return stamp{uint64(s.Dev), s.Ino, s.Size, s.Mtim, s.Ctim} //nolint:unconvert // Dev is an int32 on macOS
}

var errBeingWritten = errors.New("it changed while it was read: wait until it is written whole")

// openFile opens a regular file. Its errors do not repeat the path.
func openFile(path string) (file *os.File, size int64, err error) {
	info, err := os.Stat(path) // first, because opening a pipe would block
	switch {
	case err != nil:
	case info.IsDir():
		return nil, 0, errors.New("it is a directory: name the file itself (Docker makes a directory when a mounted file is missing)")
	case !info.Mode().IsRegular():
		return nil, 0, errors.New("it is not a regular file")
	case info.Size() == 0:
		return nil, 0, errors.New("it is empty")
	default:
		if file, err = os.Open(path); err == nil {
			return file, info.Size(), nil
		}
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return nil, 0, err
}

// mapCopy returns a private copy of file, which nothing done to the file can
// change. Being anonymous memory, it needs no writable directory.
func mapCopy(file *os.File, size int) ([]byte, error) {
	image, err := reserve(size)
	if err != nil {
		return nil, err
	}
	if _, err = io.ReadFull(file, image); err == nil {
		err = unix.Mprotect(image, unix.PROT_READ)
	}
	if err != nil {
		unmap(image)
		return nil, err
	}
	return image, nil
}

// mapInPlace is quicker than mapCopy, but faults if the file is then truncated.
func mapInPlace(file *os.File, size int) ([]byte, error) {
	return unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ, unix.MAP_SHARED)
}
