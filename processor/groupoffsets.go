package processor

import (
	"context"
	"fmt"
	"time"

	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/telemetry/step"
	"github.com/spillway/spillway/offsets"
)

// offsetsInterval is the least time between two commits to the group.
const offsetsInterval = 50 * time.Millisecond

// commitOffsetsOften keeps the group's offsets at the positions in SQL, but never past an unpublished letter.
func (m *Member) commitOffsetsOften(ctx context.Context) error {
	for {
		select {
		case <-m.offsetsDue:
		case <-ctx.Done():
			return nil
		}
		err := m.watch.Retry(ctx, "commit the group's offsets", func(ctx context.Context) error { return m.commitOffsets(ctx, nil) })
		if err != nil {
			return err
		}
		if !m.job.Streaming {
			m.reviewDue.raise()
		}
		sleep(ctx, offsetsInterval)
	}
}

// commitOffsets commits the safe offset of every partition that we own, and of those being given up.
func (m *Member) commitOffsets(ctx context.Context, parting []*partition) error {
	select {
	case m.committingOffsets <- struct{}{}:
		defer func() { <-m.committingOffsets }()
	case <-ctx.Done():
		return ctx.Err()
	}
	undecided := m.undecided.Load() // read first, so that the letters of a run that has just committed are seen
	partitions, safe := m.safeOffsets(parting)
	if len(safe) == 0 || undecided {
		return nil
	}
	if err := m.group.Commit(ctx, m.membership, safe); err != nil {
		return err
	}
	step.Reached(step.OffsetCommitted)
	for _, p := range partitions {
		p.committedOffset.Store(safe[p.id].Offset)
	}
	return nil
}

// safeOffsets returns the partitions whose group offset should change, and to what.
func (m *Member) safeOffsets(parting []*partition) ([]*partition, map[kafka.Partition]offsets.Mark) {
	m.holding.Lock()
	defer m.holding.Unlock()
	// Positions are read before holds, and written after them, so no position is seen without its letters.
	safe := map[kafka.Partition]offsets.Mark{}
	candidates := append(m.ownedPartitions(), parting...)
	for _, p := range candidates {
		state := p.progress()
		safe[p.id] = offsets.Mark{Offset: state.Next.Offset, Epoch: state.Epochs.Last()}
	}
	holds := m.letters.Holds()
	var changed []*partition
	for _, p := range candidates {
		if held, found := holds[p.id]; found && held < safe[p.id].Offset {
			safe[p.id] = offsets.Mark{Offset: held, Epoch: offsets.NoEpoch}
		}
		if safe[p.id].Offset == p.committedOffset.Load() {
			delete(safe, p.id)
		} else {
			changed = append(changed, p)
		}
	}
	return changed, safe
}

// markStamped records that the group holds an offset of ours, from when one without our stamp is news.
// The caller has the lane's turn.
func (l *worker) markStamped(ctx context.Context) error {
	var partitions []*partition
	var positions []offsets.Position
	for _, p := range l.m.ownedPartitions() {
		if state := p.progress(); p.worker == l && !state.Stamped && p.committedOffset.Load() >= 0 {
			partitions = append(partitions, p)
			positions = append(positions, state.Position)
		}
	}
	if err := l.m.positions.MarkStamped(ctx, l.m.db, positions); err != nil {
		return fmt.Errorf("update positions: %w", err)
	}
	for _, p := range partitions {
		p.update(func(state *progress) { state.Stamped = true })
	}
	return nil
}
