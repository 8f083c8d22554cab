package processor

import (
	"context"
	"log/slog"
	"sync"
)

// pause holds a member's writing while the job is paused. Polling stops by itself once the workers are full.
type pause struct {
	mu sync.Mutex
	// over is nil unless the job is paused, and is closed when it resumes.
	over chan struct{}
	// own counts the pauses that this member has begun.
	own int
}

// begin pauses at once, for a reason that has just been stored.
func (p *pause) begin(reason string, log *slog.Logger) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.own++
	p.set(reason, log)
}

// mark is taken before the group's state is read, so that a stale reading cannot end a new pause.
func (p *pause) mark() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.own
}

// follow adopts the group's state, in which an empty reason is no pause.
func (p *pause) follow(mark int, reason string, log *slog.Logger) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if mark == p.own {
		p.set(reason, log)
	}
}

func (p *pause) set(reason string, log *slog.Logger) {
	switch {
	case reason != "" && p.over == nil:
		p.over = make(chan struct{})
		log.Warn("paused until `spillway resume`", "reason", reason)
	case reason == "" && p.over != nil:
		close(p.over)
		p.over = nil
		log.Info("resumed")
	}
}

func (p *pause) isOn() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.over != nil
}

// await returns once the job is not paused, or ctx has ended.
func (p *pause) await(ctx context.Context) {
	p.mu.Lock()
	over := p.over
	p.mu.Unlock()
	if over != nil {
		select {
		case <-over:
		case <-ctx.Done():
		}
	}
}
