package main

import (
	"bytes"
	"crypto/tls"
	"encoding/pem"
	"io"
	"net"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"enricher/internal/testkit"
)

// A wrapper adds TLS or delay to a client's connection.
type wrapper func(client net.Conn) io.ReadWriteCloser

// throughTLS ends TLS in the relay. The enricher's side of the work is the same as with a broker's own.
func throughTLS(r *rig) (wrapper, testkit.Env) {
	donor := httptest.NewTLSServer(nil) // for its certificate, which is valid for 127.0.0.1
	donor.Close()
	authority := filepath.Join(r.dir, "ca.pem")
	r.check(os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}), 0o600))
	config := &tls.Config{Certificates: donor.TLS.Certificates}
	return func(client net.Conn) io.ReadWriteCloser { return tls.Server(client, config) }, testkit.Env{"TLS_CA_FILE": authority}
}

// delayedBy adds to each round trip, and does not limit bandwidth.
func delayedBy(delay time.Duration) func(*rig) (wrapper, testkit.Env) {
	return func(*rig) (wrapper, testkit.Env) {
		return func(client net.Conn) io.ReadWriteCloser { return delayReads(client, delay) }, nil
	}
}

func delayReads(conn net.Conn, delay time.Duration) io.ReadWriteCloser {
	type chunk struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan chunk, 1024)
	go func() {
		defer close(inFlight)
		buffer := make([]byte, 256<<10)
		for n, err := conn.Read(buffer); err == nil; n, err = conn.Read(buffer) {
			inFlight <- chunk{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
		}
	}()
	reader, writer := io.Pipe()
	go func() {
		defer writer.Close()
		for c := range inFlight {
			time.Sleep(time.Until(c.due))
			_, _ = writer.Write(c.data) // a closed pipe discards the rest
		}
	}()
	return struct {
		io.Reader
		io.WriteCloser
	}{reader, conn}
}

// relay carries each wrapped connection to the second listener of broker.properties, until it is closed.
func (r *rig) relay(wrap wrapper) net.Listener {
	broker, err := netip.ParseAddrPort(r.cluster.Brokers[0])
	if err != nil || !broker.Addr().IsLoopback() {
		r.t.Fatalf("broker %s: the TLS and delay cases need one on 127.0.0.1, started with bench/broker.properties", r.cluster.Brokers[0])
	}
	behind, front := netip.AddrPortFrom(broker.Addr(), broker.Port()+10), netip.AddrPortFrom(broker.Addr(), broker.Port()+20)
	listener, err := net.Listen("tcp", front.String())
	r.check(err)
	carry := func(to io.WriteCloser, from io.Reader) {
		_, _ = io.Copy(to, from) // either side's end ends both
		to.Close()
	}
	go func() {
		for accepted, err := listener.Accept(); err == nil; accepted, err = listener.Accept() {
			broker, err := net.Dial("tcp", behind.String())
			if err != nil {
				accepted.Close()
				continue
			}
			client := wrap(accepted)
			go carry(client, broker)
			go carry(broker, client)
		}
	}()
	return listener
}
