package processor

import (
	"cmp"
	"context"
	"time"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
)

// reviewInterval is how soon a member notices another's halt or limits.
const reviewInterval = 500 * time.Millisecond

// compareInterval is how soon a member with nothing to write notices that its database was restored.
const compareInterval = 3 * time.Second

// monitor is the member's line to the rest of the group, through SQL.
func (m *Member) monitor(ctx context.Context) error {
	var reported standing
	var reportedAt, comparedAt time.Time
	for {
		finished := false
		err := m.watch.Retry(ctx, "reach the bookkeeping", func(ctx context.Context) error {
			if m.undecided.Load() && m.db.Settings.Engine == db.SQLite {
				return nil // the run has the only connection
			}
			if now := m.self(); now != reported || time.Since(reportedAt) >= store.Heartbeat {
				if err := m.report(ctx); err != nil {
					return err
				}
				reported = now
				reportedAt = time.Now()
			}
			if err := m.followState(ctx); err != nil {
				return err
			}
			if time.Since(comparedAt) >= compareInterval {
				if err := m.comparePositions(ctx); err != nil {
					return err
				}
				comparedAt = time.Now()
			}
			err := m.stampIdleWorkers(ctx)
			if err == nil && !m.job.Streaming {
				finished, err = m.finishBatchRun(ctx)
			}
			return err
		})
		if err != nil {
			return err
		}
		if finished {
			m.stopPolling()
		}
		select {
		case <-m.reviewDue:
		case <-time.After(reviewInterval):
		case <-ctx.Done():
			return nil
		}
	}
}

// standing is what a member reports of itself.
type standing struct {
	joined bool
	stall  string
}

func (m *Member) self() standing {
	m.mu.Lock()
	defer m.mu.Unlock()
	return standing{joined: m.joined, stall: m.watch.Reason()}
}

func (m *Member) report(ctx context.Context) error {
	self := m.self()
	enrolled, err := m.jobState.Report(ctx, m.db, store.Member{ID: m.id, Joined: self.joined, Stall: self.stall})
	if err == nil && !enrolled {
		return evicted()
	}
	return err
}

// followState adopts the newest member's limits and the pause, and fails if another member has halted.
func (m *Member) followState(ctx context.Context) error {
	mark := m.pause.mark()
	state, err := m.readState(ctx, m.db)
	if err != nil {
		return err
	}
	if state.Halts > m.jobState.Halts {
		return retry.Permanent(&HaltError{Reason: cmp.Or(state.HaltReason, "another member met a bad row that it may not pass")})
	}
	policy, err := budget.ParsePolicy(state.BudgetGeneration, state.Limits)
	if err != nil {
		return err
	}
	m.policy.Store(&policy)
	m.pause.follow(mark, state.PauseReason, m.log)
	return nil
}

// comparePositions reads memory first: SQL is never behind what that held, unless it has lost commits.
func (m *Member) comparePositions(ctx context.Context) error {
	if m.undecided.Load() {
		return nil
	}
	known := map[kafka.Partition]offsets.Cursor{}
	for _, p := range m.ownedPartitions() {
		known[p.id] = p.progress().Next
	}
	stored, err := m.positions.List(ctx, m.db)
	if err != nil {
		return err
	}
	m.journal.addPositions(stored)
	var changes []string
	for _, position := range stored {
		if reached := known[position.Partition]; position.Next.Before(reached) {
			changes = append(changes, offsets.Restored(position, reached.Offset))
		}
	}
	return m.unlessMoved(ctx, offsets.OutsideChange(changes...))
}

// stampIdleWorkers leaves a busy lane to do that itself, since its transaction may hold the positions for long.
func (m *Member) stampIdleWorkers(ctx context.Context) error {
	for _, l := range m.workers {
		select {
		case l.turn <- struct{}{}:
			err := l.markStamped(ctx)
			l.endTurn()
			if err != nil {
				return err
			}
		default:
		}
	}
	return nil
}
