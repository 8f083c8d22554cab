package kafka

import (
	"time"

	"golang.org/x/time/rate"
)

// ReadLimit is the most that one worker reads in a second. Zero is no limit.
type ReadLimit struct{ Rows, Bytes int }

// Throttle keeps one reader to a ReadLimit. After a pause it lets one second's worth through at once.
type Throttle struct {
	limit       ReadLimit
	rows, bytes *rate.Limiter
	// readyAt is when all that has been read is paid for.
	readyAt time.Time
}

// NewThrottle returns a Throttle that has nothing saved up.
func NewThrottle(limit ReadLimit) *Throttle { return &Throttle{limit: limit} }

// Count notes a message that has been read. It may be larger than the limit.
func (t *Throttle) Count(now time.Time, rows, bytes int) {
	if t.rows == nil {
		t.rows = emptyLimiter(now, t.limit.Rows)
		t.bytes = emptyLimiter(now, t.limit.Bytes)
	}
	t.readyAt = now.Add(max(spend(t.rows, now, rows), spend(t.bytes, now, bytes)))
}

// Wait returns how long the reader must wait before its next message.
func (t *Throttle) Wait(now time.Time) time.Duration { return max(t.readyAt.Sub(now), 0) }

func emptyLimiter(now time.Time, perSecond int) *rate.Limiter {
	limiter := rate.NewLimiter(rate.Limit(perSecond), perSecond)
	limiter.AllowN(now, perSecond)
	return limiter
}

func spend(limiter *rate.Limiter, now time.Time, amount int) (wait time.Duration) {
	for most := limiter.Burst(); most > 0 && amount > 0; amount -= most {
		wait = limiter.ReserveN(now, min(amount, most)).DelayFrom(now)
	}
	return wait
}
