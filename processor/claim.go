package processor

import (
	"context"
	"fmt"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/telemetry/step"
	"github.com/spillway/spillway/offsets"
)

// claimer makes partitions this member's in SQL.
type claimer struct {
	*services
	registration *registration
	checker      *positionChecker
	letters      *dlq.Publisher
	gate         *budget.Gate
	client       *groupClient
	offsetsDue   signal
}

// claim makes partitions ours in SQL, and is the one recovery path. It serves a new assignment, being fenced, a lost
// connection and a COMMIT that was never answered, by trusting nothing in memory. It raises the epoch in each position
// row. That update waits for any transaction that still holds the row, so the position that it then reads is final,
// and every former owner is fenced out. Last, it queues the letters that SQL holds unpublished.
func (c *claimer) claim(ctx context.Context, partitions []*partition) error {
	ids := idsOf(partitions)
	snapshot, err := c.checker.snapshot(ctx, kafka.TopicsOf(ids), false)
	if err != nil {
		return err
	}
	policy := *c.registration.policy.Load()
	var claimed map[kafka.Partition]offsets.Position
	var counts map[kafka.Partition]budget.Counts
	isNew := partitions[0].worker == nil
	// With no database to share, the group's offsets are all that a new owner knows of the others' work.
	followsGroup := isNew && c.db.Settings.InMemory()
	err = c.db.InTx(ctx, func(tx *db.Tx) (err error) {
		if followsGroup {
			if err := c.positions.Move(ctx, tx, snapshot.Resumed(ids, c.job.Pipeline.Source.StartOf)); err != nil {
				return err
			}
		}
		claimed, err = c.positions.Claim(ctx, tx, c.id, ids)
		if err != nil {
			return err
		}
		if err := c.registration.confirmSession(ctx, tx); err != nil {
			return err
		}
		counts, err = c.counts.Load(ctx, tx, policy.Generation)
		return err
	})
	if err != nil {
		return fmt.Errorf("claim positions: %w", err)
	}
	step.Reached(step.Claimed)

	positions := make([]offsets.Position, len(partitions))
	var lost *offsets.LostCommitsError
	for i, p := range partitions {
		position, found := claimed[p.id]
		if !found {
			return fmt.Errorf("kafka does not list %s yet", p.id)
		}
		lost = lost.With(offsets.LostBefore(position, p.progress().Next))
		positions[i] = position
	}
	if lost != nil {
		return lost.Err()
	}
	positions, err = c.checker.reconcile(ctx, snapshot, positions, followsGroup)
	if err != nil {
		return err
	}
	// Letters first: the group's offset may follow a position as soon as it is visible.
	if err := c.letters.Resume(ctx, ids); err != nil {
		return fmt.Errorf("read unpublished letters: %w", err)
	}
	shares := make([]budget.PartitionCounts, len(partitions))
	for i, p := range partitions {
		fresh := progress{Position: positions[i], counts: counts[p.id], countsFor: policy.Generation}
		p.update(func(state *progress) { *state = fresh })
		p.committedOffset.Store(-1)
		if isNew {
			p.begin(positions[i], snapshot.Logs[p.id])
		}
		shares[i] = fresh.partitionCounts()
	}
	c.gate.ReportClaim(policy, shares)
	c.offsetsDue.raise()
	return nil
}

// reclaim claims partitions again after a failed transaction. We may have been fenced because the group has given them
// to another member, and claiming them back would then fence the rightful owner. So it first asks the group whether
// our assignment still stands.
func (c *claimer) reclaim(ctx context.Context, partitions []*partition) error {
	if err := c.registration.group.Confirm(ctx, c.client.membership); err != nil {
		return err
	}
	var ours []*partition
	for _, p := range partitions {
		if !p.revoked.Load() {
			ours = append(ours, p)
		}
	}
	if len(ours) == 0 {
		return nil
	}
	return c.claim(ctx, ours)
}

// reclaimIdle claims a partition outside any transaction. A former owner that was frozen can claim it after us. A
// worker with rows would notice that at its next fence, but an idle one never would.
func (c *claimer) reclaimIdle(ctx context.Context, p *partition) error {
	if !p.worker.takeTurn(ctx) {
		return ctx.Err()
	}
	defer p.worker.endTurn()
	if p.isHeld() { // it has rows, and so is not idle
		return nil
	}
	return c.reclaim(ctx, []*partition{p})
}
