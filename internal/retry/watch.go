// Package retry waits out failing servers, and says what is being waited for.
package retry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	// An attempt that gets no answer is abandoned: the first after firstAttempt, and each later one after
	// twice as long, for work that is merely slow. A shorter outage timeout cuts that down to shortestAttempt.
	shortestAttempt = 10 * time.Second
	firstAttempt    = 30 * time.Second
	longestAttempt  = 10 * time.Minute
	// An attempt that takes this long shows as a stall before it has failed.
	slowAttempt = 10 * time.Second
	logEvery    = 15 * time.Second
)

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks an error that waiting will not cure. It leaves nil alone.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

// IsPermanent reports whether err was marked by Permanent.
func IsPermanent(err error) bool { return errors.As(err, new(permanentError)) }

// TimeoutError is an outage that lasted for the whole timeout.
type TimeoutError struct {
	Activity string
	Timeout  time.Duration
	Cause    error
}

func (e *TimeoutError) Error() string {
	return fmt.Sprintf("%s is still failing after outage_timeout (%s), and nothing is lost (%s: %v)",
		cmp.Or(ServerOf(e.Cause), "a server"), e.Timeout, e.Activity, e.Cause)
}

func (e *TimeoutError) Unwrap() error { return e.Cause }

// Watch retries one member's failing activities and remembers which are failing now.
type Watch struct {
	timeout time.Duration
	log     *slog.Logger

	mu     sync.Mutex
	active map[*activity]struct{}
}

type activity struct {
	name    string
	tracker Tracker
	// began is the start of the first attempt, and attempt that of the latest.
	began, attempt time.Time
	failure        error
}

func (a *activity) isFailing() bool { return a.failure != nil || time.Since(a.attempt) > slowAttempt }

func (a *activity) outage() Outage {
	server := a.tracker.Server()
	detail := "no answer yet"
	if a.failure != nil {
		server = ServerOf(a.failure)
		detail = a.failure.Error()
	}
	detail = fmt.Sprintf("%s: %.*s", a.name, longestDetail, detail)
	return Outage{Server: server, Since: a.began.UTC().Truncate(time.Second), Details: []string{detail}}
}

// NewWatch returns a Watch that gives up on an activity once it has failed for timeout.
func NewWatch(timeout time.Duration, log *slog.Logger) *Watch {
	return &Watch{timeout: timeout, log: log, active: map[*activity]struct{}{}}
}

// Retry calls try until it succeeds, fails permanently, has failed for the timeout, or ctx ends.
func (w *Watch) Retry(ctx context.Context, name string, try func(context.Context) error) error {
	act := &activity{name: name, began: time.Now()}
	defer w.end(act)
	pauses := backoff.ExponentialBackOff{
		InitialInterval: 50 * time.Millisecond, RandomizationFactor: 0.3, Multiplier: 2, MaxInterval: 2 * time.Second,
	}
	// The outage counts from the first failure, so one dead connection or a frozen process always gets another try.
	var began, logged time.Time
	limit := firstAttempt
	left := w.timeout
	for {
		unanswered, err := w.attempt(ctx, act, max(min(limit, left), shortestAttempt), try)
		if unanswered {
			limit = min(2*limit, longestAttempt)
		}
		if err != nil && began.IsZero() {
			began = time.Now()
		}
		left = w.timeout - time.Since(began)
		switch {
		case err == nil:
			if !logged.IsZero() {
				w.log.Info("recovered", "activity", name, "after", time.Since(began).Round(time.Millisecond))
			}
			return nil
		case IsPermanent(err):
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case left <= 0:
			return &TimeoutError{Activity: name, Timeout: w.timeout, Cause: err}
		}
		if time.Since(logged) >= logEvery {
			logged = time.Now()
			w.log.Warn(act.outage().Summary(), "activity", name, "error", err)
		}
		if err := Sleep(ctx, min(pauses.NextBackOff(), left)); err != nil {
			return err
		}
	}
}

func (w *Watch) attempt(
	ctx context.Context, act *activity, limit time.Duration, try func(context.Context) error,
) (unanswered bool, err error) {
	w.mu.Lock()
	act.attempt = time.Now()
	w.active[act] = struct{}{}
	w.mu.Unlock()

	ctx, cancel := context.WithTimeout(act.tracker.Track(ctx), limit)
	defer cancel()
	err = try(ctx)
	unanswered = err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded)
	if unanswered {
		err = fmt.Errorf("no answer within %s: %w", limit.Round(time.Second), err)
	}

	w.mu.Lock()
	act.failure = err
	w.mu.Unlock()
	return unanswered, err
}

func (w *Watch) end(act *activity) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.active, act)
}

// Outages returns what is failing now.
func (w *Watch) Outages() (outages Outages) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for act := range w.active {
		if act.isFailing() {
			outages = outages.With(act.outage())
		}
	}
	return outages
}

// Activities names those that Outages speaks of, without their errors.
func (w *Watch) Activities() (names []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for act := range w.active {
		if act.isFailing() {
			names = append(names, act.name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
