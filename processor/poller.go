package processor

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
)

// All the members of a process that share a pool have one poller. It sends their heartbeats in one statement, and reads
// a summary of all their jobs in one query. A member asks for more only when its summary changes. If the poller fails
// or is late, each member does everything for itself, and so sees and reports the outage.

const (
	pollTimeout = db.LockTimeout
	// summaryLifetime is for how long a summary is trusted.
	summaryLifetime = 1500 * time.Millisecond
)

// pollers has those of a process. Its zero value is ready.
type pollers struct {
	mu     sync.Mutex
	byPool map[db.PoolID][]*subscription
}

// subscription is what the poller knows for one session. Its zero value knows nothing.
type subscription struct {
	job, member string
	pool        *db.Pool
	changed     signal

	mu                               sync.Mutex
	summary                          store.Summary
	polledAt, changedAt, heartbeatAt time.Time
}

// serve polls for a subscription until ctx ends.
func (p *pollers) serve(ctx context.Context, s *subscription, interval time.Duration) {
	id := s.pool.ID()
	p.edit(id, func(all []*subscription) []*subscription { return append(all, s) })
	defer s.learn(store.Summary{}, time.Time{})
	defer p.edit(id, func(all []*subscription) []*subscription {
		return slices.DeleteFunc(all, func(other *subscription) bool { return other == s })
	})
	// The oldest subscription's goroutine polls for all.
	var heartbeatAt time.Time
	for sleep(ctx, interval) {
		all := p.servedBy(s)
		if len(all) == 0 {
			continue
		}
		if time.Since(heartbeatAt) >= offsets.Heartbeat-interval/2 {
			heartbeatAt = time.Now()
			sendHeartbeats(ctx, s.pool, all)
		}
		readSummaries(ctx, s.pool, all)
	}
}

func (p *pollers) edit(id db.PoolID, change func([]*subscription) []*subscription) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byPool == nil {
		p.byPool = map[db.PoolID][]*subscription{}
	}
	p.byPool[id] = change(p.byPool[id])
	if len(p.byPool[id]) == 0 {
		delete(p.byPool, id)
	}
}

// servedBy returns all the subscriptions of a pool to the oldest of them, and none to the others.
func (p *pollers) servedBy(s *subscription) []*subscription {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := p.byPool[s.pool.ID()]
	if all[0] != s {
		return nil
	}
	return slices.Clone(all)
}

func sendHeartbeats(ctx context.Context, pool *db.Pool, all []*subscription) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	var jobs, members []string
	for _, s := range all {
		jobs = append(jobs, s.job)
		members = append(members, s.member)
	}
	began := time.Now()
	if allEnrolled, err := store.Heartbeats(ctx, pool, jobs, members); err != nil || !allEnrolled {
		return
	}
	for _, s := range all {
		s.mu.Lock()
		s.heartbeatAt = began
		s.mu.Unlock()
	}
}

func readSummaries(ctx context.Context, pool *db.Pool, all []*subscription) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	jobs := make([]string, len(all))
	for i, s := range all {
		jobs[i] = s.job
	}
	began := time.Now()
	summaries, err := store.Summaries(ctx, pool, jobs)
	for _, s := range all {
		if summary, found := summaries[s.job]; found && err == nil {
			s.learn(summary, began)
		} else {
			s.learn(store.Summary{}, time.Time{})
		}
	}
}

func (s *subscription) learn(summary store.Summary, at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if summary != s.summary {
		s.changedAt = time.Now()
	}
	if summary.State != s.summary.State {
		s.changed.raise()
	}
	s.summary = summary
	s.polledAt = at
}

// current returns the latest summary, and whether it can be trusted.
func (s *subscription) current() (store.Summary, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.summary, time.Since(s.polledAt) < summaryLifetime
}

// sendsHeartbeats reports whether the poller has lately sent this member's.
func (s *subscription) sendsHeartbeats() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.heartbeatAt) < offsets.Heartbeat*3/2
}

// unchangedFor is zero while the summary cannot be trusted, or the job has something to see to.
func (s *subscription) unchangedFor() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.summary.IsBusy || time.Since(s.polledAt) >= summaryLifetime {
		return 0
	}
	return time.Since(s.changedAt)
}
