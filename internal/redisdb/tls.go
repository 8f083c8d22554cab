package redisdb

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	"github.com/spillway/spillway/internal/certs"
)

func dialTLS(
	config *tls.Config, timeout time.Duration,
) func(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := &tls.Dialer{NetDialer: &net.Dialer{Timeout: timeout}, Config: config}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return alertedConn{conn.(*tls.Conn)}, nil
	}
}

// alertedConn tells why the server hung up. In TLS 1.3 a client's certificate is refused after the handshake,
// so the first write may fail with the reason still unread.
type alertedConn struct{ *tls.Conn }

func (c alertedConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if err != nil && c.SetReadDeadline(time.Now().Add(100*time.Millisecond)) == nil {
		if _, alert := c.Read(make([]byte, 1)); certs.Refused(alert) {
			return n, alert
		}
	}
	return n, err
}
