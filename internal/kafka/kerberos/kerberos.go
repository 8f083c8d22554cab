// Package kerberos logs in to Kafka by SASL GSSAPI. No error of its own quotes a key or a ticket.
//
// A ticket is needed only when a connection logs in. So nothing runs in the background: a login gets a new ticket if
// the one that it has is old.
package kerberos

import (
	"context"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/spillway/spillway/internal/retry"
)

const (
	// A refused key is not tried again at once by every connection, since a KDC locks a user after a few such tries.
	pauseAfterRefusal = 30 * time.Second
	pauseAfterFailure = time.Second
)

// Login says who logs in, and with what. The cache comes first if there are both, as in Java.
type Login struct {
	Site *Site
	// Service is the first part of the brokers' principals.
	Service string
	// User may be zero if there are no keys.
	User Principal
	Keys *Keys
	// Cache is the path of a ticket cache, which another program keeps fresh.
	Cache string
}

// Mechanism returns a mechanism that any number of clients may share.
func (l Login) Mechanism() sasl.Mechanism {
	return &mechanism{Login: l, turn: make(chan struct{}, 1), brokers: map[string]*broker{}}
}

type mechanism struct {
	Login
	// turn guards the rest, and the library's list of KDCs, which it shuffles.
	turn    chan struct{}
	brokers map[string]*broker
	// cacheHasServed makes a stale cache an outage: whatever has filled it may do so again.
	cacheHasServed bool
	refusal        error
	refusedUntil   time.Time
}

// broker is what the last requests for a host's ticket have left.
type broker struct {
	ticket  ticket
	failure error
	askAt   time.Time
}

func (*mechanism) Name() string { return "GSSAPI" }

func (m *mechanism) Authenticate(ctx context.Context, address string) (sasl.Session, []byte, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, nil, err
	}
	t, err := m.awaitTicket(ctx, host)
	if err != nil {
		// The consumer waits out a net.Error, unless it is marked as permanent.
		return nil, nil, &net.OpError{Op: "log in with Kerberos", Err: err}
	}
	return m.Site.startSession(t)
}

// awaitTicket returns when ctx ends. The library takes no context, and gives each KDC five seconds.
func (m *mechanism) awaitTicket(ctx context.Context, host string) (ticket, error) {
	select {
	case m.turn <- struct{}{}:
	case <-ctx.Done():
		return ticket{}, ctx.Err()
	}
	var t ticket
	done := make(chan error, 1)
	go func() {
		defer func() { <-m.turn }()
		var err error
		t, err = m.ticketFor(host)
		done <- err
	}()
	select {
	case err := <-done:
		return t, err
	case <-ctx.Done():
		return ticket{}, ctx.Err()
	}
}

// ticketFor keeps a ticket for four fifths of its life, and to its end while no other can be had.
func (m *mechanism) ticketFor(host string) (ticket, error) {
	b := m.brokers[host]
	if b == nil {
		b = &broker{}
		m.brokers[host] = b
	}
	if !time.Now().Before(b.askAt) {
		var fresh ticket
		fresh, b.failure = m.newTicket(host)
		b.askAt = time.Now().Add(pauseAfterFailure)
		if b.failure == nil {
			b.ticket = fresh
			// The wall clock counts, since it goes on while the machine sleeps.
			b.askAt = fresh.ends.Add(-time.Until(fresh.ends) / 5)
		}
	}
	if b.failure != nil && !time.Now().Before(b.ticket.ends) {
		return ticket{}, b.failure
	}
	return b.ticket, nil
}

func (m *mechanism) newTicket(host string) (ticket, error) {
	granting, err := m.grantingTicket()
	if err != nil {
		return ticket{}, err
	}
	return m.Site.serviceTicket(granting, m.Service, m.Site.fullName(host))
}

func (m *mechanism) grantingTicket() (ticket, error) {
	if m.Cache != "" {
		granting, err := readCache(m.Cache, m.User)
		switch {
		case err == nil:
			m.cacheHasServed = true
			return granting, nil
		case m.Keys != nil:
		case m.cacheHasServed:
			return ticket{}, err
		default:
			return ticket{}, retry.Permanent(err)
		}
	}
	if time.Now().Before(m.refusedUntil) {
		return ticket{}, m.refusal
	}
	granting, err := m.Site.logIn(m.User, m.Keys)
	if retry.IsPermanent(err) {
		m.refusal = err
		m.refusedUntil = time.Now().Add(pauseAfterRefusal)
	}
	return granting, err
}

// fullName returns the name in a broker's principal as Java finds it: an address is looked up, and a short name is
// completed. An alias stays as it is.
func (s *Site) fullName(host string) string {
	tidy := func(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	host = tidy(host)
	if net.ParseIP(host) != nil {
		if names, _ := net.DefaultResolver.LookupAddr(ctx, host); len(names) > 0 {
			return tidy(names[0])
		}
	} else if s.library.LibDefaults.DNSCanonicalizeHostname && !strings.Contains(host, ".") {
		if name, _ := net.DefaultResolver.LookupCNAME(ctx, host); strings.HasPrefix(tidy(name), host+".") {
			return tidy(name)
		}
	}
	return host
}
