package processor

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/telemetry/step"
	"github.com/spillway/spillway/offsets"
)

// offsetCommitter commits the consumer group's offsets. They only follow the positions in SQL, for lag monitors and
// for whoever takes the group over.
type offsetCommitter struct {
	*services
	registration          *registration
	assignment            *assignment
	batchRun              *batchRun
	letters               *dlq.Publisher
	client                *groupClient
	offsetsDue, reviewDue signal

	// committingOffsets is held during a commit, so that an older offset never overtakes a newer one.
	committingOffsets chan struct{}
	// holding is held while safe offsets are worked out. If a revoked partition's unpublished letters were forgotten
	// meanwhile, its offset would pass them.
	holding sync.Mutex
	// markedWait is the WaitingSince of the last commit, as Unix time.
	markedWait atomic.Int64
}

// run keeps the group's offsets at the positions in SQL, but never past an unpublished letter.
func (c *offsetCommitter) run(ctx context.Context) error {
	for {
		select {
		case <-c.offsetsDue:
		case <-time.After(offsets.Heartbeat):
			if !c.hasWaitChanged(c.waitingSince()) {
				continue
			}
		case <-ctx.Done():
			return nil
		}
		err := c.retryKafka(ctx, "commit the group's offsets",
			func(ctx context.Context) error { return c.commitOffsets(ctx, nil) })
		if err != nil {
			return err
		}
		if !c.job.Streaming && !slices.ContainsFunc(c.assignment.partitions(), c.isShortOfEnd) {
			c.reviewDue.raise()
		}
		sleep(ctx, c.job.Intervals.CommitOffsets)
	}
}

// waitingSince is zero unless the bookkeeping is failing. Then only the group's offsets can tell `status` of it.
func (c *offsetCommitter) waitingSince() time.Time {
	return c.watch.Outages().Since(c.db.Settings.Server())
}

func (c *offsetCommitter) hasWaitChanged(since time.Time) bool {
	return c.markedWait.Load() != max(since.Unix(), 0)
}

func (c *offsetCommitter) isShortOfEnd(p *partition) bool {
	return p.progress().Next.Offset < c.batchRun.ends[p.id]
}

// commitOffsets commits the safe offset of every partition that we own, and of those being given up.
func (c *offsetCommitter) commitOffsets(ctx context.Context, parting []*partition) error {
	select {
	case c.committingOffsets <- struct{}{}:
		defer func() { <-c.committingOffsets }()
	case <-ctx.Done():
		return ctx.Err()
	}
	undecided := c.batchRun.undecided.Load() // read first, so that the letters of a run that has just committed are seen
	since := c.waitingSince()
	partitions, safe := c.safeOffsets(parting, since)
	if len(safe) == 0 || undecided {
		return nil
	}
	if err := c.registration.group.Commit(ctx, c.client.membership, safe); err != nil {
		return err
	}
	step.Reached(step.OffsetCommitted)
	c.markedWait.Store(max(since.Unix(), 0))
	for _, p := range partitions {
		p.committedOffset.Store(safe[p.id].Offset)
	}
	return nil
}

// safeOffsets returns the partitions whose mark in the group should change, and to what.
func (c *offsetCommitter) safeOffsets(
	parting []*partition, waitingSince time.Time,
) ([]*partition, map[kafka.Partition]offsets.Mark) {
	c.holding.Lock()
	defer c.holding.Unlock()
	// Positions are read before holds, and written after them, so no position is seen without its letters.
	safe := map[kafka.Partition]offsets.Mark{}
	candidates := append(c.assignment.partitions(), parting...)
	for _, p := range candidates {
		state := p.progress()
		safe[p.id] = offsets.Mark{Offset: state.Next.Offset, Epoch: state.Epochs.Last(), WaitingSince: waitingSince}
	}
	holds := c.letters.Holds()
	var changed []*partition
	for _, p := range candidates {
		if held, found := holds[p.id]; found && held < safe[p.id].Offset {
			safe[p.id] = offsets.Mark{Offset: held, Epoch: offsets.NoEpoch, WaitingSince: waitingSince}
		}
		if safe[p.id].Offset == p.committedOffset.Load() && !c.hasWaitChanged(waitingSince) {
			delete(safe, p.id)
		} else {
			changed = append(changed, p)
		}
	}
	return changed, safe
}

// forgetLetters leaves the unpublished letters of revoked partitions to their next owner.
func (c *offsetCommitter) forgetLetters(ids []kafka.Partition) {
	c.holding.Lock()
	defer c.holding.Unlock()
	c.letters.Forget(ids)
}

// markStamped sets positions.stamped after our first offset commit. Before that, a group offset without our metadata
// may be from the consumer that we took over from. After it, such an offset means that another tool has moved the
// group, and the next claim stops the job. The caller has the worker's turn.
func (w *worker) markStamped(ctx context.Context) error {
	var partitions []*partition
	var positions []offsets.Position
	for _, p := range w.assignment.partitions() {
		if state := p.progress(); p.worker == w && !p.isHeld() && !state.Stamped && p.committedOffset.Load() >= 0 {
			partitions = append(partitions, p)
			positions = append(positions, state.Position)
		}
	}
	if err := w.positions.MarkStamped(ctx, w.db, positions); err != nil {
		return fmt.Errorf("update positions: %w", err)
	}
	for _, p := range partitions {
		p.update(func(state *progress) { state.Stamped = true })
	}
	return nil
}
