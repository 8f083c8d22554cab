package budget

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/redisdb"
	"github.com/spillway/spillway/offsets"
)

// ErrRebuild asks for a rollback, a call of Prepare, and another try.
var ErrRebuild = fmt.Errorf("the budget's counts must be rebuilt: %w", db.ErrRollback)

// reportInterval paces the reports of batches that needed no allowance.
const reportInterval = 200 * time.Millisecond

// Gate is one member's access to the group's budgets. A job without limits never touches the counter.
type Gate struct {
	db      *db.Pool
	store   Store
	counter counter
	log     *slog.Logger
	// rebuilding lets one worker rebuild for all.
	rebuilding sync.Mutex

	mu sync.Mutex
	// built is the key under which the counter is known to hold all that SQL does.
	built counterKey
	// warmUntil is how long each scope is taken to be past its warm-up, by the clock.
	warmUntil map[Scope]int64
	clock     clock
	// down lets batches that need no allowance pass without waiting for a timeout.
	down bool
	// unreported are committed counts, of the generation of reportFor, that the counter may not have. Each is
	// replaced and never changed, since a call in flight may hold it.
	unreported map[kafka.Partition]*PartitionCounts
	reportFor  Policy
}

// NewGate returns a gate that counts in Redis, or in the process if settings is nil.
func NewGate(pool *db.Pool, store Store, j offsets.Job, settings *redisdb.Settings, log *slog.Logger) *Gate {
	if settings == nil {
		return newGate(pool, store, &localCounter{now: time.Now}, log)
	}
	return newGate(pool, store, newRedisCounter(settings, j), log)
}

func newGate(pool *db.Pool, store Store, c counter, log *slog.Logger) *Gate {
	return &Gate{
		db:         pool,
		store:      store,
		counter:    c,
		log:        log,
		warmUntil:  map[Scope]int64{},
		unreported: map[kafka.Partition]*PartitionCounts{},
	}
}

// Now returns the time at which windows end, in milliseconds since 1970.
func (g *Gate) Now() int64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.clock.now()
}

// IsDown reports whether the last call of the counter failed.
func (g *Gate) IsDown() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.down
}

// Close releases the counter.
func (g *Gate) Close() { g.counter.close() }

// Prepare rebuilds the counter from SQL if that is needed and possible. The caller must hold no transaction.
func (g *Gate) Prepare(ctx context.Context, policy Policy) error {
	g.rebuilding.Lock()
	defer g.rebuilding.Unlock()
	g.mu.Lock()
	needless := !policy.UsesCounter() || g.built == policy.counterKey() || g.down
	g.mu.Unlock()
	if needless {
		return nil
	}
	return g.db.InTx(ctx, func(tx *db.Tx) error {
		// A transaction in flight may hold a reservation that the counter has lost. Locking the positions waits for
		// it, so that its rejections are in the counts that are read next.
		positions, err := g.store.LockPositions(ctx, tx)
		if err != nil {
			return err
		}
		counts, err := g.store.Load(ctx, tx, policy.Generation)
		if err != nil {
			return err
		}
		partitions := make([]PartitionCounts, len(positions))
		for i, position := range positions {
			partitions[i] = PartitionCounts{
				Partition: position.Partition,
				Epoch:     position.Epoch,
				Consumed:  position.Rows(),
				Counts:    counts[position.Partition],
			}
		}
		if _, err := g.apply(ctx, call{policy: policy, rebuild: true, reports: partitions}); err != nil {
			// The first batch that needs allowance will say that the counter is down.
			return g.borrowClock(ctx, tx)
		}
		return nil
	})
}

// borrowClock takes the database's time until the counter has told its own.
func (g *Gate) borrowClock(ctx context.Context, q db.Querier) error {
	now, err := g.store.Now(ctx, q)
	g.mu.Lock()
	defer g.mu.Unlock()
	if err == nil && !g.clock.isSet() {
		g.clock.set(now.UnixMilli())
	}
	return err
}

// Admit reserves all of a request's rows, or else refuses one and reserves none. In both cases it cancels what the
// request's partitions had reserved and not committed, so a batch that is tried again is not charged twice.
func (g *Gate) Admit(ctx context.Context, request *Request) (*Grant, *Refusal, error) {
	needsAllowance := request.needsAllowance()
	g.mu.Lock()
	built := g.built == request.policy.counterKey()
	passes := !needsAllowance && (g.down || !g.mayEndWarmUp(request, built))
	g.mu.Unlock()
	if passes {
		return request.grant(g.Now()), nil, nil
	}
	c := call{policy: request.policy}
	if built { // else it only asks whether the counter is up
		c.request = request
	}
	result, err := g.apply(ctx, c)
	switch {
	case errors.Is(err, errUnbuilt), err == nil && !built:
		return nil, nil, ErrRebuild
	case err != nil && (needsAllowance || errors.Is(err, offsets.ErrFenced)):
		return nil, nil, fmt.Errorf("reserve error budget: %w", err)
	case !result.refused: // also while the counter is down
		return request.grant(g.Now()), nil, nil
	}
	if refusal := request.judge(result.totals); refusal != nil {
		return nil, refusal, nil
	}
	return nil, nil, errors.New("the budget's counter refuses a batch that breaks no limit")
}

// mayEndWarmUp reports whether a request may hold the row at which a ratio first applies. That row is judged even if
// it is good, so even a clean batch must then ask the counter.
func (g *Gate) mayEndWarmUp(request *Request, built bool) bool {
	return slices.ContainsFunc(request.scopeRequests, func(d scopeRequest) bool {
		if !slices.ContainsFunc(d.rules, func(r rule) bool { return r.Ratio > 0 }) {
			return false
		}
		return !built || g.warmUntil[d.scope] <= g.clock.now()
	})
}

// Report tells the counter, soon, of a grant that has been committed.
func (g *Gate) Report(grant *Grant) {
	counts := make([]PartitionCounts, len(grant.Partitions))
	for i, granted := range grant.Partitions {
		counts[i] = granted.PartitionCounts
	}
	g.ReportClaim(grant.Policy, counts)
}

// ReportClaim tells the counter, soon, of the whole counts of partitions that have a new epoch.
func (g *Gate) ReportClaim(policy Policy, partitions []PartitionCounts) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !policy.UsesCounter() {
		g.built = counterKey{} // it misses these, should limits come back
		return
	}
	if policy.Generation < g.reportFor.Generation {
		return
	}
	if policy.Generation > g.reportFor.Generation {
		clear(g.unreported)
	}
	g.reportFor = policy
	for _, p := range partitions {
		merged := Counts{}
		merged.raise(p.Counts)
		if waiting := g.unreported[p.Partition]; waiting != nil {
			merged.raise(waiting.Counts)
			if waiting.isLaterThan(p) {
				p = *waiting
			}
		}
		if g.clock.isSet() {
			merged.expire(&policy.Limits, g.clock.now())
		}
		p.Counts = merged
		g.unreported[p.Partition] = &p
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
		policy := g.reportFor
		due := len(g.unreported) > 0
		g.mu.Unlock()
		if due {
			_, _ = g.apply(ctx, call{policy: policy}) // a failure is logged, and the reports stay
		}
	}
}

// apply makes a call, with the reports that are due, and learns the counter's state from its answer.
func (g *Gate) apply(ctx context.Context, c call) (outcome, error) {
	var due []*PartitionCounts
	g.mu.Lock()
	if g.reportFor.Generation == c.policy.Generation {
		due = slices.Collect(maps.Values(g.unreported))
	}
	g.mu.Unlock()
	for _, p := range due {
		c.reports = append(c.reports, *p)
	}

	result, err := g.counter.apply(ctx, c)

	g.mu.Lock()
	defer g.mu.Unlock()
	down := err != nil && !errors.Is(err, errUnbuilt) && !errors.Is(err, offsets.ErrFenced)
	if down && !g.down && ctx.Err() == nil {
		g.log.Warn("the budget's counter is down: clean rows flow, and a bad row waits for it", "error", err)
	} else if g.down && !down {
		g.log.Info("the budget's counter is back")
	}
	g.down = down
	if down {
		return result, err
	}
	// After errUnbuilt the rebuild reads these from SQL.
	for _, p := range due {
		if g.unreported[p.Partition] == p {
			delete(g.unreported, p.Partition)
		}
	}
	if errors.Is(err, errUnbuilt) {
		g.built = counterKey{}
	} else if err == nil {
		g.learn(c, result)
	}
	return result, err
}

func (g *Gate) learn(c call, result outcome) {
	g.clock.set(result.now)
	if c.rebuild {
		g.built = c.policy.counterKey()
		clear(g.warmUntil)
	}
	for scope, count := range result.totals {
		switch limit := c.policy.Stages[scope.Stage]; {
		case count.Entered < limit.MinRecords:
			delete(g.warmUntil, scope)
		case limit.WindowMillis == 0:
			g.warmUntil[scope] = math.MaxInt64
		default:
			g.warmUntil[scope] = result.now + limit.slotMillis()
		}
	}
}
