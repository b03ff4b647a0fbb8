package security

import (
	"errors"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/nettest"
)

func socketPair() (ours, theirs *net.TCPConn, err error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close()
	if ours, err = net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr)); err != nil {
		return nil, nil, err
	}
	theirs, err = listener.AcceptTCP()
	return ours, theirs, err
}

func TestSocketIsAProperConnection(t *testing.T) {
	nettest.TestConn(t, func() (_, _ net.Conn, stop func(), err error) {
		ours, theirs, err := socketPair()
		if err != nil {
			return nil, nil, nil, err
		}
		return newSocket(ours), newSocket(theirs), func() { _, _ = ours.Close(), theirs.Close() }, nil
	})
}

func TestSocketNamesItsFaults(t *testing.T) {
	ours, theirs, err := socketPair()
	if err != nil {
		t.Fatal(err)
	}
	socket := newSocket(ours)
	defer socket.Close()
	_ = socket.SetDeadline(time.Unix(1, 0))
	if _, err := socket.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) || !strings.HasPrefix(err.Error(), "read tcp") {
		t.Errorf("read past the deadline: %v", err)
	}
	if err := errors.Join(socket.SetDeadline(time.Time{}), theirs.SetLinger(0), theirs.Close()); err != nil {
		t.Fatal(err)
	}
	_, err = socket.Read(make([]byte, 1))
	if op, ok := errors.AsType[*net.OpError](err); !ok || op.Addr != ours.RemoteAddr() || !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("read: %v, want a reset and the peer's address", err)
	}
	if _, err = socket.Write([]byte("x")); !errors.Is(err, syscall.EPIPE) {
		t.Errorf("write: %v, want a broken pipe", err)
	}
}
