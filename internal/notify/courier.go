package notify

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/spillway/spillway/internal/books"
)

const (
	// leaseTerm outlasts an attempt, and is how long a killed member holds up a channel.
	leaseTerm = 2 * sendTimeout
	// The wait after a failed attempt doubles from firstWait to longestWait.
	firstWait, longestWait = time.Second, time.Minute
	// A message is given up when it fails at this age, or after so many attempts if the receiver calls it unfit.
	maxAge        = 24 * time.Hour
	unfitAttempts = 5
)

// courier delivers to one channel, so that a slow one holds up no other.
type courier struct {
	Channel
	n    *Notifier
	wake chan struct{}
	// unstored is a message to send without the bookkeeping. It is in stored too once that has it.
	unstored, stored atomic.Pointer[Message]

	// held is a delivery whose outcome the bookkeeping has yet to hear. If it is that of an unstored message, that is alone.
	held  *books.Lease
	alone *Message
	due   time.Time
}

// run has a last turn, which waits for no backoff, once wake is closed.
func (c *courier) run(ctx context.Context) {
	for range c.wake {
		c.deliver(ctx, false)
	}
	c.deliver(ctx, true)
}

// deliver sends until nothing is due. It passes over errors of the bookkeeping, which the member reports.
func (c *courier) deliver(ctx context.Context, last bool) {
	if m := c.unstored.Swap(nil); m != nil {
		c.settle(ctx)
		c.alone, c.due = m, time.Time{}
		c.held = &books.Lease{ID: m.ID, Delivery: books.Delivery{Channel: c.Name, State: books.Waiting}}
	}
	if c.alone != nil && c.stored.Load() != c.alone {
		if c.held.State == books.Waiting && (last || time.Now().After(c.due)) {
			c.held.Attempts++
			c.attempt(ctx, c.alone)
		}
		return
	}
	for c.settle(ctx) && ctx.Err() == nil && !c.n.Member.HoldsDatabase() {
		asking, cancel := context.WithTimeout(ctx, askTimeout)
		c.held, _ = c.n.Books.LeaseDelivery(asking, c.n.DB, c.Name, leaseTerm, last)
		if cancel(); c.held == nil {
			return
		}
		if m, err := decode(c.held.Body); err != nil {
			c.held.State, c.held.Error = books.GivenUp, err.Error()
		} else if c.attempt(ctx, &m); c.held.State == books.Waiting {
			c.settle(ctx)
			return
		}
	}
}

func (c *courier) attempt(ctx context.Context, m *Message) {
	held, log := c.held, c.n.Log.With("channel", c.Name, "event", m.Event)
	err := c.send(ctx, m)
	if err == nil {
		held.State, held.Error = books.Delivered, ""
		log.Info("notification delivered")
		return
	}
	held.Error, c.due = err.Error(), time.Now().Add(min(firstWait<<min(held.Attempts-1, 10), longestWait))
	isUnfit := errors.As(err, new(unfitError)) && held.Attempts >= unfitAttempts
	if ctx.Err() == nil && (isUnfit || time.Since(m.Time) > maxAge) {
		held.State = books.GivenUp
		log.Error("notification given up", "error", err)
	} else {
		log.Warn("notification not delivered; will retry", "error", err)
	}
}

// settle reports whether the bookkeeping knows of every attempt. It outlasts ctx, since an outcome that is lost is a message sent twice.
func (c *courier) settle(ctx context.Context) bool {
	if c.held == nil {
		return true
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	if c.n.Books.EndLease(ctx, c.n.DB, c.held, max(time.Until(c.due), 0)) != nil {
		return false
	}
	c.held, c.alone = nil, nil
	return true
}
