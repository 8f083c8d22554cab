package notify

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"syscall"
	"time"
)

// sendTimeout bounds one attempt.
const sendTimeout = 10 * time.Second

// Channel is a webhook or an SMTP server.
type Channel struct {
	Name string
	// transmit returns only errors that are safe to show.
	transmit func(context.Context, *Message) error
}

// Channels returns a job's.
func Channels(options *Options) (channels []Channel) {
	for _, hook := range options.Webhooks {
		channels = append(channels, Channel{Name: hook.Name, transmit: webhook(hook).post})
	}
	if options.Email != nil {
		channels = append(channels, Channel{Name: "email", transmit: mailer{Email: *options.Email}.mail})
	}
	return channels
}

// Test sends a message that says it is one.
func (c Channel) Test(ctx context.Context, options *Options) error {
	m := Message{Event: test, Summary: "This is a test from spillway check --notify. Nothing is wrong."}
	m.stamp(options, time.Now())
	return c.send(ctx, &m)
}

func (c Channel) send(ctx context.Context, m *Message) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	return c.transmit(ctx, m)
}

// unfitError is a receiver's objection to one message, which the next may not meet.
type unfitError struct{ error }

// partialError means that a mail has reached some of its recipients, and names the others.
type partialError struct {
	error
	// retry writes to those that the server has only deferred. It is nil if there are none.
	retry func(context.Context, *Message) error
}

// withoutAddress says why a connection failed in words of our own, since any part of a URL may be its secret.
func withoutAddress(err error) error {
	errno, isErrno := errors.AsType[syscall.Errno](err)
	timeout, isNetwork := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, context.Canceled):
		return errors.New("the process stopped before an answer came")
	case errors.As(err, new(*net.DNSError)):
		return errors.New("the host's name cannot be resolved")
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return errors.New("the server's certificate is not trusted, has expired, or is for another name")
	case isNetwork && timeout.Timeout():
		return errors.New("no answer in time")
	case isErrno:
		return errno
	default:
		return errors.New("the connection broke, or the server does not speak the URL's protocol")
	}
}
