package processor

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/offsets"
)

// batchRun is what a BATCH run knows of its end. A streaming job has an empty one.
type batchRun struct {
	*services
	// ends is where the run stops in each partition.
	ends map[kafka.Partition]int64
	// undecided is set until an ALL_OR_NOTHING run has committed. Positions in memory are then ahead of SQL.
	undecided atomic.Bool
	// stopped is set once no worker is writing any more.
	stopped atomic.Bool
}

// holdsOnlyConnection reports whether an ALL_OR_NOTHING run keeps everyone else from the bookkeeping.
func (b *batchRun) holdsOnlyConnection() bool {
	return b.undecided.Load() && b.db.Abilities().SingleWriter
}

func (b *batchRun) isAtEnd(p *partition) bool {
	return !b.job.Streaming && p.progress().Next.Offset >= b.ends[p.id]
}

// finishBatchRun reports whether a BATCH run is complete on every member, and closes its budgets if so.
// A member that is done stays until then: it may inherit a dead member's partitions, or have to halt.
func (m *monitor) finishBatchRun(ctx context.Context) (bool, error) {
	if done, err := m.markOwnEnds(ctx); !done || err != nil {
		return false, err
	}
	if m.db.Settings.InMemory() {
		if done, err := m.groupIsAtEnds(ctx); !done {
			return false, err
		}
		return true, m.notifier.Finish(ctx)
	}
	positions, err := m.positions.List(ctx, m.db)
	if err != nil {
		return false, err
	}
	members, err := m.registration.jobState.Members(ctx, m.db)
	if err != nil {
		return false, err
	}
	for _, position := range positions {
		end, inRun := m.batchRun.ends[position.Partition]
		// An owner that started before us may have seen an earlier end, and will not go past it.
		ownerIsHere := slices.ContainsFunc(members,
			func(other offsets.Member) bool { return other.ID == position.Owner && other.Alive() })
		leftShort := position.Next.Offset < end && !ownerIsHere
		if inRun && (!position.AtEnd || leftShort) {
			return false, m.reclaimIfOurs(ctx, position)
		}
	}
	if err := m.notifier.Finish(ctx); err != nil {
		return false, err
	}
	return true, m.registration.jobState.CloseBudgets(ctx, m.db, m.registration.policy.Load().Generation)
}

func (m *monitor) groupIsAtEnds(ctx context.Context) (bool, error) {
	snapshot, err := m.registration.group.Snapshot(ctx, nil)
	if err != nil {
		return false, err
	}
	for partition, end := range m.batchRun.ends {
		if offset, _ := snapshot.GroupOffset(partition); offset < end {
			return false, nil
		}
	}
	return true, nil
}

// markOwnEnds marks each of our partitions that is written, published and committed to its end, and
// reports whether all are.
func (m *monitor) markOwnEnds(ctx context.Context) (bool, error) {
	done := m.assignment.isSettled() || len(m.batchRun.ends) == 0
	// Read before the holds, which the last totals' letters may add to.
	partitions := m.assignment.partitions()
	open := map[*partition]bool{}
	for _, p := range partitions {
		open[p] = len(m.aggregators) > 0 && !p.windowsClosed.Load()
	}
	holds := m.letters.Holds()
	for _, p := range partitions {
		state := p.progress()
		_, held := holds[p.id]
		isWritten := !open[p] && state.Next.Offset >= m.batchRun.ends[p.id]
		isInGroup := p.committedOffset.Load() == state.Next.Offset && state.Stamped
		if !isWritten || held || !isInGroup {
			done = false
			continue
		}
		if state.AtEnd {
			continue
		}
		err := m.positions.MarkAtEnd(ctx, m.db, []offsets.Position{state.Position})
		if errors.Is(err, offsets.ErrFenced) {
			return false, m.claimer.reclaimIdle(ctx, p)
		} else if err != nil {
			return false, err
		}
		p.update(func(now *progress) { now.AtEnd = now.Epoch == state.Epoch })
	}
	return done, nil
}

// reclaimIfOurs claims a partition of ours again if SQL shows a later claim than ours. Otherwise a BATCH run would
// wait for ever for a former owner to mark it as finished.
func (m *monitor) reclaimIfOurs(ctx context.Context, position offsets.Position) error {
	for _, p := range m.assignment.partitions() {
		if p.id == position.Partition && p.progress().Epoch < position.Epoch {
			return m.claimer.reclaimIdle(ctx, p)
		}
	}
	return nil
}
