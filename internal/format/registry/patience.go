package registry

import (
	"sync"
	"time"
)

const (
	// At most savedWaits full waits can be spent in a row. After that, waits that end in vain take a tenth of the time.
	savedWaits   = 2
	refillFactor = 10
)

// patience is the time that may be spent waiting for ids that the registry does not know. Without a limit, a topic
// of garbage would cost a full wait for each message.
type patience struct {
	full time.Duration

	mu sync.Mutex
	// spent is as of the time at.
	spent time.Duration
	at    time.Time
}

// allowance returns how long one wait may last.
func (p *patience) allowance(now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spent = max(p.spent-now.Sub(p.at)/refillFactor, 0)
	p.at = now
	return min(p.full, savedWaits*p.full-p.spent)
}

// spend counts a wait after which the id was still unknown. A wait that found its schema is free, so a replica that
// lags behind on many ids does not use up the allowance.
func (p *patience) spend(waited time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spent = min(p.spent+waited, savedWaits*p.full)
}
