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

// sender delivers to one channel, so that a slow one holds up no other.
type sender struct {
	Channel
	n    *Notifier
	wake chan struct{}
	// While the bookkeeping is down, the message of a stall comes in unstored. Once the bookkeeping is back and has
	// that message, the same pointer is put in stored.
	unstored, stored atomic.Pointer[Message]

	// held is a delivery whose outcome has yet to be saved. If it is that of a message from unstored, sendingUnstored
	// is that message.
	held            *store.Lease
	sendingUnstored *Message
	due             time.Time

	followUps []followUp
}

// run has a last turn, which waits for no backoff, once wake is closed.
func (c *sender) run(ctx context.Context) {
	for range c.wake {
		c.deliver(ctx, false)
		c.followUp(ctx)
	}
	c.deliver(ctx, true)
}

// deliver sends until nothing is due. It passes over errors of the bookkeeping, which the member reports.
func (c *sender) deliver(ctx context.Context, last bool) {
	if m := c.unstored.Swap(nil); m != nil {
		c.saveOutcome(ctx)
		c.sendingUnstored = m
		c.due = time.Time{}
		c.held = &store.Lease{ID: m.ID, Delivery: store.Delivery{Channel: c.Name, State: store.Waiting}}
	}
	if c.sendingUnstored != nil && c.stored.Load() != c.sendingUnstored {
		if c.held.State == store.Waiting && (last || time.Now().After(c.due)) {
			c.held.Attempts++
			c.attempt(ctx, c.sendingUnstored)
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
	c.saveOutcome(ctx)
}

// deliverOne reports whether it has leased a message, whose outcome is then in c.held.
func (c *sender) deliverOne(ctx context.Context, order store.DeliveryOrder, early bool) bool {
	if !c.saveOutcome(ctx) || ctx.Err() != nil || c.n.Member.HoldsDatabase() || c.n.isIdle() {
		return false
	}
	asking, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	c.held, _ = c.n.Store.LeaseDelivery(asking, c.n.DB, c.Name, order, leaseTerm, early)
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

func (c *sender) attempt(ctx context.Context, m *Message) {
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
	// The channel works if it has taken a later message, or has objected to this one in particular.
	channelWorks := held.Overtaken || errors.As(err, new(unfitError))
	neverTaken := held.Attempts >= patientAttempts && channelWorks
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

// saveOutcome stores the outcome of the last attempt, and reports whether nothing is left to store. It goes on after
// ctx has ended, because a delivery that is not recorded would be sent again.
func (c *sender) saveOutcome(ctx context.Context) bool {
	if c.held == nil {
		return true
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	if c.n.Store.EndLease(ctx, c.n.DB, c.held, max(time.Until(c.due), 0)) != nil {
		return false
	}
	c.held = nil
	c.sendingUnstored = nil
	return true
}
