//go:build !linux

package security

import "net"

func newSocket(tcp *net.TCPConn) net.Conn { return tcp }
