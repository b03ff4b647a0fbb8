package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"time"
)

// relayAddresses are those of the broker's second listener: where it listens, and the
// address that it advertises, at which a case puts a relay that adds TLS or delay.
func relayAddresses(broker string) (behind, front netip.AddrPort, err error) {
	plain, err := netip.ParseAddrPort(broker)
	if err != nil || !plain.Addr().IsLoopback() {
		return behind, front, fmt.Errorf("broker %q: must be one that this benchmark started, such as 127.0.0.1:19092", broker)
	}
	return netip.AddrPortFrom(plain.Addr(), plain.Port()+1), netip.AddrPortFrom(plain.Addr(), plain.Port()+2), nil
}

// relayListener returns the broker properties that add the second listener.
func relayListener(broker string) (string, error) {
	behind, front, err := relayAddresses(broker)
	return fmt.Sprintf(`listeners=PLAINTEXT://%[1]s,RELAYED://%[2]s
advertised.listeners=PLAINTEXT://%[1]s,RELAYED://%[3]s
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,RELAYED:PLAINTEXT
`, broker, behind, front), err
}

// throughTLS ends TLS in a relay. The enricher's side of the work is the same as with a broker's own.
func throughTLS(ctx context.Context, r *rig) (variant, error) {
	donor := httptest.NewTLSServer(nil) // for its certificate, which is valid for 127.0.0.1
	donor.Close()
	authority := filepath.Join(r.dir, "ca.pem")
	if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}), 0o600); err != nil {
		return variant{}, err
	}
	config := &tls.Config{Certificates: donor.TLS.Certificates}
	front, err := r.relay(ctx, func(client net.Conn) io.ReadWriteCloser { return tls.Server(client, config) })
	return variant{settings: []string{"ENRICHER_BROKERS=" + front, "ENRICHER_TLS_CA_FILE=" + authority}}, err
}

// delayedBy adds to each round trip, and does not limit bandwidth.
func delayedBy(delay time.Duration) func(context.Context, *rig) (variant, error) {
	return func(ctx context.Context, r *rig) (variant, error) {
		front, err := r.relay(ctx, func(client net.Conn) io.ReadWriteCloser { return delayReads(client, delay) })
		return variant{settings: []string{"ENRICHER_BROKERS=" + front}}, err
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

// relay carries each wrapped connection to the broker, until ctx ends. It returns its address.
func (r *rig) relay(ctx context.Context, wrap func(net.Conn) io.ReadWriteCloser) (string, error) {
	behind, front, err := relayAddresses(r.brokers)
	if err != nil {
		return "", err
	}
	listener, err := net.Listen("tcp", front.String())
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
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
	return front.String(), nil
}
