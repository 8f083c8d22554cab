package processor

import (
	"context"
	"errors"
	"slices"

	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
)

// finishBatchRun reports whether a BATCH run is complete on every member, and closes its budgets if so.
// A member that is done stays until then: it may inherit a dead member's partitions, or have to halt.
func (m *Member) finishBatchRun(ctx context.Context) (bool, error) {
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
	members, err := m.jobState.Members(ctx, m.db)
	if err != nil {
		return false, err
	}
	for _, position := range positions {
		end, inRun := m.ends[position.Partition]
		// An owner that started before us may have seen an earlier end, and will not go past it.
		ownerIsHere := slices.ContainsFunc(members, func(other store.Member) bool { return other.ID == position.Owner && other.Alive() })
		if inRun && (!position.AtEnd || position.Next.Offset < end && !ownerIsHere) {
			return false, m.reclaimIfOurs(ctx, position)
		}
	}
	if err := m.notifier.Finish(ctx); err != nil {
		return false, err
	}
	return true, m.jobState.CloseBudgets(ctx, m.db, m.policy.Load().Generation)
}

func (m *Member) groupIsAtEnds(ctx context.Context) (bool, error) {
	snapshot, err := m.group.Snapshot(ctx, nil)
	if err != nil {
		return false, err
	}
	for partition, end := range m.ends {
		if offset, _ := snapshot.GroupOffset(partition); offset < end {
			return false, nil
		}
	}
	return true, nil
}

// markOwnEnds marks each of our partitions that is written, published and committed to its end, and
// reports whether all are.
func (m *Member) markOwnEnds(ctx context.Context) (bool, error) {
	m.mu.Lock()
	done := m.joined && len(m.unclaimed) == 0 || len(m.ends) == 0
	m.mu.Unlock()
	// Read before the holds, which the last totals' letters may add to.
	partitions := m.ownedPartitions()
	open := map[*partition]bool{}
	for _, p := range partitions {
		open[p] = len(m.aggregators) > 0 && !p.windowsClosed.Load()
	}
	holds := m.letters.Holds()
	for _, p := range partitions {
		state := p.progress()
		_, held := holds[p.id]
		if open[p] || state.Next.Offset < m.ends[p.id] || held || p.committedOffset.Load() != state.Next.Offset || !state.Stamped {
			done = false
			continue
		}
		if state.AtEnd {
			continue
		}
		err := m.positions.MarkAtEnd(ctx, m.db, []offsets.Position{state.Position})
		if errors.Is(err, offsets.ErrFenced) {
			return false, m.reclaimIdle(ctx, p)
		} else if err != nil {
			return false, err
		}
		p.update(func(now *progress) { now.AtEnd = now.Epoch == state.Epoch })
	}
	return done, nil
}

// reclaimIfOurs takes back a partition of ours whose position, which we believe finished, bears another's claim.
func (m *Member) reclaimIfOurs(ctx context.Context, position offsets.Position) error {
	for _, p := range m.ownedPartitions() {
		if p.id == position.Partition && p.progress().Epoch < position.Epoch {
			return m.reclaimIdle(ctx, p)
		}
	}
	return nil
}

// reclaimIdle takes back a partition that a former owner claimed late, when no transaction will.
func (m *Member) reclaimIdle(ctx context.Context, p *partition) error {
	if !p.worker.takeTurn(ctx) {
		return ctx.Err()
	}
	defer p.worker.endTurn()
	return m.reclaim(ctx, []*partition{p})
}
