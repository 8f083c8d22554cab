package budget

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/spillway/spillway/internal/books"
	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/sqldb"
	"github.com/spillway/spillway/offsets"
)

// ErrRebuild asks for a rollback, a call of Prepare, and another try.
var ErrRebuild = fmt.Errorf("the budget's counts must be rebuilt: %w", sqldb.ErrRollback)

// reportInterval paces the reports of batches that needed no allowance.
const reportInterval = 200 * time.Millisecond

// Gate is one member's access to the group's budgets. A job without limits never touches the counter.
type Gate struct {
	db      *sqldb.DB
	store   Store
	counter counter
	log     *slog.Logger
	// rebuilding lets one worker rebuild for all.
	rebuilding sync.Mutex

	mu sync.Mutex
	// built is the policy for which the counter is known to hold all that SQL does.
	built  Policy
	totals Counts
	// down lets batches that need no allowance pass without waiting for a timeout.
	down bool
	// unreported are committed shares, of generation reportFor, that the counter may not have.
	unreported map[job.Partition]Share
	reportFor  Policy
}

// NewGate returns a gate that counts in Redis, or in the process if settings is nil.
func NewGate(db *sqldb.DB, j books.Job, settings *redis.Options, log *slog.Logger) *Gate {
	g := &Gate{db: db, store: Store{Job: j.Name}, counter: &localCounter{}, log: log, unreported: map[job.Partition]Share{}}
	if settings != nil {
		g.counter = newRedisCounter(settings, j)
	}
	return g
}

// Close releases the counter.
func (g *Gate) Close() { g.counter.close() }

// Prepare rebuilds the counter from SQL if that is needed and possible. The caller must hold no transaction.
func (g *Gate) Prepare(ctx context.Context, policy Policy) error {
	g.rebuilding.Lock()
	defer g.rebuilding.Unlock()
	g.mu.Lock()
	needless := !policy.Limits.Any() || g.built == policy || g.down
	g.mu.Unlock()
	if needless {
		return nil
	}
	return g.db.InTx(ctx, func(tx *sqldb.Tx) error {
		// A transaction in flight may hold a reservation that the counter has lost.
		positions, err := offsets.Store{Job: g.store.Job}.Lock(ctx, tx)
		if err != nil {
			return err
		}
		counts, err := g.store.Load(ctx, tx, policy.Generation)
		if err != nil {
			return err
		}
		shares := make([]Share, len(positions))
		for i, position := range positions {
			shares[i] = Share{Partition: position.Partition, Epoch: position.Epoch, Counts: counts[position.Partition]}
		}
		// If the counter is down, the first batch that needs allowance will say so.
		_, _ = g.apply(ctx, call{policy: policy, rebuild: true, reports: shares})
		return nil
	})
}

// Admit reserves a request's rows up to the first that a limit refuses, in place of whatever its
// partitions had reserved and not committed.
func (g *Gate) Admit(ctx context.Context, policy Policy, request Request) (*Refusal, error) {
	needsAllowance := request.limitsRejection(policy.Limits)
	g.mu.Lock()
	built := g.built == policy
	mayEndWarmUp := false
	for stage, limit := range policy.Limits {
		mayEndWarmUp = mayEndWarmUp || limit.MaxRatio > 0 && (!built || g.totals[stage].Entered < limit.MinRecords)
	}
	passes := !needsAllowance && (!mayEndWarmUp || g.down)
	g.mu.Unlock()
	if passes {
		return nil, nil
	}
	if !built {
		request = Request{} // only ask whether the counter is up
	}
	result, err := g.apply(ctx, call{policy: policy, request: request})
	switch {
	case errors.Is(err, errUnbuilt), err == nil && !built:
		return nil, ErrRebuild
	case err != nil && (needsAllowance || errors.Is(err, offsets.ErrFenced)):
		return nil, fmt.Errorf("reserve error budget: %w", err)
	}
	return result.refusal, nil
}

// Report tells the counter, soon, of shares that have been committed or claimed.
func (g *Gate) Report(policy Policy, shares []Share) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !policy.Limits.Any() || policy.Generation < g.reportFor.Generation {
		return
	}
	if policy.Generation > g.reportFor.Generation {
		clear(g.unreported)
	}
	g.reportFor = policy
	for _, share := range shares {
		g.unreported[share.Partition] = merge(g.unreported[share.Partition], share)
	}
}

// Run sends reports until ctx ends.
func (g *Gate) Run(ctx context.Context) {
	ticker := time.NewTicker(reportInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		g.mu.Lock()
		policy, due := g.reportFor, len(g.unreported) > 0
		g.mu.Unlock()
		if due {
			_, _ = g.apply(ctx, call{policy: policy}) // a failure is logged, and the reports stay
		}
	}
}

// apply makes a call, with the reports that are due, and learns the counter's state from its answer.
func (g *Gate) apply(ctx context.Context, c call) (outcome, error) {
	var due []Share
	g.mu.Lock()
	if g.reportFor.Generation == c.policy.Generation {
		due = slices.Collect(maps.Values(g.unreported))
	}
	g.mu.Unlock()
	c.reports = append(c.reports, due...)

	result, err := g.counter.apply(ctx, c)

	g.mu.Lock()
	defer g.mu.Unlock()
	down := err != nil && !errors.Is(err, errUnbuilt) && !errors.Is(err, offsets.ErrFenced)
	if down && !g.down && ctx.Err() == nil {
		g.log.Warn("the budget's counter is down: clean rows flow, and a bad row waits for it", "error", err)
	} else if g.down && !down {
		g.log.Info("the budget's counter is back")
	}
	if g.down = down; down {
		return result, err
	}
	// After errUnbuilt the rebuild reads these from SQL.
	for _, share := range due {
		if g.unreported[share.Partition] == share {
			delete(g.unreported, share.Partition)
		}
	}
	switch {
	case errors.Is(err, errUnbuilt):
		g.built = Policy{}
	case err == nil && (c.rebuild || g.built == c.policy):
		g.built, g.totals = c.policy, result.totals
	}
	return result, err
}
