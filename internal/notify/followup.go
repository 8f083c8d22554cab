package notify

import (
	"context"
	"errors"
	"slices"
	"time"
)

// followUpAge outlasts greylisting, which defers a first mail for some minutes.
const followUpAge = time.Hour

// followUp is a mail that some recipients have, and that the server has deferred for others. It waits in
// memory and not in the outbox, where it would hold up the mail to everyone.
type followUp struct {
	Channel
	message  *Message
	attempts int64
	due      time.Time
}

func (c *sender) addFollowUp(m *Message, partial *partialError, attempts int64) {
	if partial.retry != nil {
		to := Channel{Name: c.Name, transmit: partial.retry}
		c.followUps = append(c.followUps, followUp{Channel: to, message: m, attempts: attempts, due: nextAttempt(attempts)})
	}
}

// followUp makes at most one attempt, so that new messages are not kept waiting.
func (c *sender) followUp(ctx context.Context) {
	i := slices.IndexFunc(c.followUps, func(f followUp) bool { return time.Now().After(f.due) })
	if i < 0 {
		return
	}
	f := c.followUps[i]
	c.followUps = slices.Delete(c.followUps, i, i+1)
	f.attempts++
	err := f.send(ctx, f.message)
	partial, isPartial := errors.AsType[*partialError](err)
	log := c.n.Log.With("channel", c.Name, "event", f.message.Event)
	switch {
	case err == nil:
		log.Info("notification delivered to the deferred recipients")
	case time.Since(f.message.Time) > followUpAge, errors.As(err, new(unfitError)):
		log.Error("notification given up for the deferred recipients", "error", err)
	case isPartial:
		log.Warn("notification delivered to some of the deferred recipients", "error", err)
		c.addFollowUp(f.message, partial, f.attempts)
	default:
		f.due = nextAttempt(f.attempts)
		c.followUps = append(c.followUps, f)
	}
}
