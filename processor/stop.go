package processor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/retry"
)

const (
	// A stopping member finishes its work within stopGrace, or within stalledGrace if a server is failing.
	// What it leaves undone is safe in SQL or still in Kafka.
	stopGrace    = 20 * time.Second
	stalledGrace = 2 * time.Second
	// partingTimeout bounds each last word to Kafka and the database.
	partingTimeout = 3 * time.Second
)

// stopSignal ends a session's polling, and remembers the first failure.
type stopSignal struct {
	mu     sync.Mutex
	err    error
	cancel context.CancelFunc
}

// watch returns a context that ends with ctx, or at a call of fail or finish.
func (s *stopSignal) watch(ctx context.Context) context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, s.cancel = context.WithCancel(ctx)
	return ctx
}

// fail ends the session for a reason, unless the reason is nil or only that it is already ending.
func (s *stopSignal) fail(err error) {
	if err == nil || errors.Is(err, context.Canceled) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = err
	}
	s.cancel()
}

// finish ends the session with no failure.
func (s *stopSignal) finish() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancel()
}

// reason is nil unless the session has failed.
func (s *stopSignal) reason() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

func (s *stopSignal) reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = nil
}

// rejoinError ends a session, and not the member.
type rejoinError struct{ reason string }

func (e *rejoinError) Error() string { return "joining the group again: " + e.reason }

func rejoin(format string, args ...any) error {
	return retry.Permanent(&rejoinError{reason: fmt.Sprintf(format, args...)})
}

// waitOutGrace returns when a stopping member has had its time to finish the work in hand, or when that is done.
func (s *services) waitOutGrace(work context.Context) {
	const tick = 100 * time.Millisecond
	var stalled time.Duration
	for began := time.Now(); time.Since(began) < stopGrace && stalled < stalledGrace; {
		if !sleep(work, tick) {
			return
		}
		stalled += tick
		if len(s.watch.Outages()) == 0 {
			stalled = 0
		}
	}
}
