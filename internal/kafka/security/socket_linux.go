package security

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// rawSocket reads and writes without telling Go's scheduler, which is safe because its socket never blocks: the wait for
// data or room is the poller's, as usual. Told of each call, the scheduler wakes its monitor thread, which then looks every 20 µs
// for a call that blocks.
type rawSocket struct {
	net.Conn
	raw syscall.RawConn
}

func newSocket(tcp *net.TCPConn) net.Conn {
	raw, _ := tcp.SyscallConn() // it fails only for the zero value
	return rawSocket{tcp, raw}
}

func (s rawSocket) Read(p []byte) (n int, err error) {
	if len(p) == 0 {
		return 0, nil
	}
	var errno syscall.Errno
	err = s.raw.Read(func(fd uintptr) (done bool) {
		n, errno = transfer(syscall.SYS_READ, fd, p)
		return errno != syscall.EAGAIN
	})
	if err = s.fault("read", errno, err); err == nil && n == 0 {
		return 0, io.EOF
	}
	return n, err
}

func (s rawSocket) Write(p []byte) (written int, err error) {
	var errno syscall.Errno
	err = s.raw.Write(func(fd uintptr) (done bool) {
		for errno = 0; errno == 0 && written < len(p); {
			var n int
			n, errno = transfer(syscall.SYS_WRITE, fd, p[written:])
			written += n
		}
		return errno != syscall.EAGAIN
	})
	return written, s.fault("write", errno, err)
}

// transfer reads into p or writes from it.
func transfer(call, fd uintptr, p []byte) (int, syscall.Errno) {
	for {
		switch n, _, errno := syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(&p[0])), uintptr(len(p))); errno {
		case 0:
			return int(n), 0
		case syscall.EINTR:
		default:
			return 0, errno
		}
	}
}

// fault gives the error that package net would. The poller's, such as a passed deadline, comes first.
func (s rawSocket) fault(op string, errno syscall.Errno, poller error) error {
	if failed, ok := errors.AsType[*net.OpError](poller); ok {
		failed.Op = op // not "raw-read"
	}
	if poller != nil || errno == 0 {
		return poller
	}
	return &net.OpError{Op: op, Net: "tcp", Source: s.LocalAddr(), Addr: s.RemoteAddr(), Err: os.NewSyscallError(op, errno)}
}
