package notify

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/spillway/spillway/internal/store"
)

const (
	// leaseTerm outlasts an attempt, and is how long a killed member holds up a channel.
	leaseTerm = 2 * sendTimeout
	// The wait after a failed attempt doubles from firstWait to longestWait.
	firstWait, longestWait = time.Second, time.Minute
	// A message is given up when it fails at this age.
	maxAge = 24 * time.Hour
	// After so many attempts a message no longer holds up later ones. It is given up if the receiver calls it
	// unfit, or has taken a later one.
	patientAttempts = 5
)

// courier delivers to one channel, so that a slow one holds up no other.
type courier struct {
	Channel
	n    *Notifier
	wake chan struct{}
	// unstored is a message to send without the bookkeeping. It is in stored too once that has it.
	unstored, stored atomic.Pointer[Message]

	// held is a delivery whose outcome the bookkeeping has yet to hear. If it is that of an unstored message, that is alone.
	held  *store.Lease
	alone *Message
	due   time.Time

	followUps []followUp
}

// run has a last turn, which waits for no backoff, once wake is closed.
func (c *courier) run(ctx context.Context) {
	for range c.wake {
		c.deliver(ctx, false)
		c.followUp(ctx)
	}
	c.deliver(ctx, true)
}

// deliver sends until nothing is due. It passes over errors of the bookkeeping, which the member reports.
func (c *courier) deliver(ctx context.Context, last bool) {
	if m := c.unstored.Swap(nil); m != nil {
		c.settle(ctx)
		c.alone = m
		c.due = time.Time{}
		c.held = &store.Lease{ID: m.ID, Delivery: store.Delivery{Channel: c.Name, State: store.Waiting}}
	}
	if c.alone != nil && c.stored.Load() != c.alone {
		if c.held.State == store.Waiting && (last || time.Now().After(c.due)) {
			c.held.Attempts++
			c.attempt(ctx, c.alone)
		}
		return
	}
	for early := last; c.deliverOne(ctx, store.Oldest, early); {
		if c.held.State != store.Waiting {
			continue
		}
		// Only another message can show whether the channel is down, or will not take this one.
		stuck := c.held.Attempts >= patientAttempts && !last
		if !stuck || !c.deliverOne(ctx, store.LeastTried, true) {
			break
		}
		if c.held.State != store.Delivered {
			c.due = time.Time{} // the trial must not delay its proper turn
			break
		}
		early = true
	}
	c.settle(ctx)
}

// deliverOne reports whether it has leased a message, whose outcome is then in c.held.
func (c *courier) deliverOne(ctx context.Context, order store.DeliveryOrder, early bool) bool {
	if !c.settle(ctx) || ctx.Err() != nil || c.n.Member.HoldsDatabase() {
		return false
	}
	asking, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	c.held, _ = c.n.Books.LeaseDelivery(asking, c.n.DB, c.Name, order, leaseTerm, early)
	if c.held == nil {
		return false
	}
	m, err := decode(c.held.Body)
	if err != nil {
		c.held.State = store.GivenUp
		c.held.Error = err.Error()
		return true
	}
	c.attempt(ctx, &m)
	return true
}

func (c *courier) attempt(ctx context.Context, m *Message) {
	held := c.held
	log := c.n.Log.With("channel", c.Name, "event", m.Event)
	err := c.send(ctx, m)
	if err == nil {
		held.State = store.Delivered
		held.Error = ""
		log.Info("notification delivered")
		return
	}
	held.Error = err.Error()
	if partial, ok := errors.AsType[*partialError](err); ok {
		held.State = store.Delivered
		log.Warn("notification delivered to some of its recipients", "error", err)
		c.addFollowUp(m, partial, 1)
		return
	}
	c.due = nextAttempt(held.Attempts)
	neverTaken := held.Attempts >= patientAttempts && (held.Overtaken || errors.As(err, new(unfitError)))
	if ctx.Err() == nil && (neverTaken || time.Since(m.Time) > maxAge) {
		held.State = store.GivenUp
		log.Error("notification given up", "error", err)
	} else {
		log.Warn("notification not delivered; will retry", "error", err)
	}
}

func nextAttempt(attempts int64) time.Time {
	return time.Now().Add(min(firstWait<<min(attempts-1, 10), longestWait))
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
	c.held = nil
	c.alone = nil
	return true
}
