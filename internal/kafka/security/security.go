// Package security opens connections to brokers: TLS, a greeting that proves the other side
// is a Kafka we can work with, and SASL.
//
// All of it happens inside one dial function. kafka-go is handed connections that are ready, so
// its two connection paths fail with the same errors, and neither sees a SASL session expire.
package security

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"

	"enricher/internal/kafka/cluster"
)

// Options say how connections are secured. The zero value is plain TCP.
type Options struct {
	TLS  *TLS
	SASL *SASL
	// ClientID is sent from the first request on. Empty means cluster.DefaultClientID.
	ClientID string
}

// String describes the connections, with no secret.
func (o Options) String() string {
	text := "no TLS"
	if o.TLS != nil && o.TLS.CertFile != "" {
		text = "mutual TLS"
	} else if o.TLS != nil {
		text = "TLS"
	}
	if o.SASL != nil {
		return text + ", SASL " + o.SASL.Mechanism
	}
	return text + ", no SASL"
}

// Cluster says how to reach brokers. It reads no file and contacts nothing.
func (o Options) Cluster(brokers []string) cluster.Options {
	o.ClientID = cmp.Or(o.ClientID, cluster.DefaultClientID)
	d := &dialer{Options: o}
	if o.SASL != nil {
		d.mechanism, d.tokens = o.mechanism(brokers)
	}
	return cluster.Options{Brokers: brokers, ClientID: o.ClientID, Dial: d.dial}
}

type dialer struct {
	Options
	mechanism sasl.Mechanism
	tokens    *tokens // nil unless the mechanism sends one
	// admitted is set once a broker has served a connection that did not sign in.
	admitted atomic.Bool
}

func (d *dialer) dial(ctx context.Context, _, address string) (net.Conn, error) {
	s, err := d.open(ctx, address)
	if err != nil {
		return nil, err
	}
	if s.renewAt.IsZero() {
		return s.Conn, nil
	}
	return &renewingConn{current: s, open: func(ctx context.Context) (session, error) { return d.open(ctx, address) }}, nil
}

// session is a connection that is ready for requests.
type session struct {
	net.Conn
	renewAt time.Time // shortly before the broker would end it; zero for never
}

func (d *dialer) open(ctx context.Context, address string) (s session, err error) {
	var handshake *handshake
	if d.TLS != nil {
		if handshake, err = d.TLS.prepare(address); err != nil {
			return s, err
		}
	}
	s.Conn, err = connect(ctx, address, handshake, func(conn net.Conn) (err error) {
		versions, err := apiVersions(conn, d.ClientID)
		if err != nil {
			return explainAPIVersions(ctx, address, handshake, err)
		}
		if err := checkVersions(versions); err != nil {
			return err
		}
		if d.SASL == nil {
			return d.checkAdmitted(ctx, conn, address, handshake)
		}
		s.renewAt, err = d.signIn(ctx, conn, address)
		return err
	})
	return s, err
}

// connect opens a connection and lets setUp talk on it until ctx ends.
// The TLS handshake, if there is one, comes with the first write.
func connect(ctx context.Context, address string, h *handshake, setUp func(net.Conn) error) (net.Conn, error) {
	tcp, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	conn := newSocket(tcp.(*net.TCPConn))
	if h != nil {
		conn = tls.Client(conn, h.config)
	}
	stop := context.AfterFunc(ctx, func() { _ = tcp.Close() })
	if err = setUp(conn); !stop() {
		return nil, ctx.Err()
	}
	if err != nil {
		_ = tcp.Close()
		return nil, err
	}
	return conn, nil
}
