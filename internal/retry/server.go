package retry

import (
	"context"
	"errors"
	"sync/atomic"
)

// A driver's error seldom says which server it is about, and a request that hangs has no error yet. So each request to
// a server goes through Ask.

// serverError adds a server to an error, and leaves its text alone.
type serverError struct {
	error
	server string
}

func (e serverError) Unwrap() error { return e.error }

// Ask runs a request to a server, named like "Kafka at host:9092". If one Ask is inside another, the inner one counts.
func Ask(ctx context.Context, server string, request func() error) error {
	if t, ok := ctx.Value(trackerKey{}).(*Tracker); ok {
		defer t.server.Store(t.server.Swap(&server))
	}
	err := request()
	if err == nil || ServerOf(err) != "" {
		return err
	}
	return serverError{err, server}
}

// Asking is Ask for a whole attempt of Watch.Retry.
func Asking(server string, try func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		return Ask(ctx, server, func() error { return try(ctx) })
	}
}

// ServerOf returns the server whose request has failed, or "".
func ServerOf(err error) string {
	failed, _ := errors.AsType[serverError](err)
	return failed.server
}

type trackerKey struct{}

// Tracker knows which server some work is waiting for.
type Tracker struct{ server atomic.Pointer[string] }

// Track returns the context for that work.
func (t *Tracker) Track(ctx context.Context) context.Context {
	return context.WithValue(ctx, trackerKey{}, t)
}

// Server is "" while no request is under way.
func (t *Tracker) Server() string {
	if server := t.server.Load(); server != nil {
		return *server
	}
	return ""
}
