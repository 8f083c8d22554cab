package processor

import (
	"context"
	"fmt"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/telemetry/step"
	"github.com/spillway/spillway/offsets"
)

// claim is the one recovery path. It serves a new assignment, being fenced, a lost connection and a
// COMMIT that was never answered, by trusting nothing in memory: it takes the position rows, which waits
// out any transaction in doubt, and queues the letters that SQL holds unpublished.
func (m *Member) claim(ctx context.Context, partitions []*partition) error {
	ids := idsOf(partitions)
	snapshot, err := m.snapshot(ctx, kafka.TopicsOf(ids), false)
	if err != nil {
		return err
	}
	policy := *m.policy.Load()
	var claimed map[kafka.Partition]offsets.Position
	var counts map[kafka.Partition]budget.Counts
	isNew := partitions[0].worker == nil
	// With no database to share, the group's offsets are all that a new owner knows of the others' work.
	followsGroup := isNew && m.db.Settings.InMemory()
	err = m.db.InTx(ctx, func(tx *db.Tx) (err error) {
		if followsGroup {
			if err := m.positions.Move(ctx, tx, snapshot.Resumed(ids, m.job.Pipeline.Source.StartOf)); err != nil {
				return err
			}
		}
		claimed, err = m.positions.Claim(ctx, tx, m.id, ids)
		if err != nil {
			return err
		}
		if err := m.confirmSession(ctx, tx); err != nil {
			return err
		}
		counts, err = m.counts.Load(ctx, tx, policy.Generation)
		return err
	})
	if err != nil {
		return fmt.Errorf("claim positions: %w", err)
	}
	step.Reached(step.Claimed)

	positions := make([]offsets.Position, len(partitions))
	for i, p := range partitions {
		position, found := claimed[p.id]
		if !found {
			return fmt.Errorf("kafka does not list %s yet", p.id)
		}
		if known := p.progress().Next; position.Next.Before(known) {
			return offsets.OutsideChange(offsets.Restored(position, known.Offset))
		}
		positions[i] = position
	}
	positions, err = m.reconcile(ctx, snapshot, positions, followsGroup)
	if err != nil {
		return err
	}
	// Letters first: the group's offset may follow a position as soon as it is visible.
	if err := m.letters.Resume(ctx, ids); err != nil {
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
	m.gate.ReportClaim(policy, shares)
	m.offsetsDue.raise()
	return nil
}

// confirmSession comes after the positions are locked, as whoever moves them or evicts a member locks them first.
func (m *Member) confirmSession(ctx context.Context, tx *db.Tx) error {
	if _, err := m.readState(ctx, tx); err != nil {
		return err
	}
	enrolled, err := m.jobState.HasMember(ctx, tx, m.id)
	if err == nil && !enrolled {
		return evicted()
	}
	return err
}

// reclaim claims partitions again after a failed transaction. Being fenced may mean that they are no
// longer ours, so it asks the group first.
func (m *Member) reclaim(ctx context.Context, partitions []*partition) error {
	if err := m.group.Confirm(ctx, m.membership); err != nil {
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
	return m.claim(ctx, ours)
}

// snapshot reads Kafka's side of some topics, and gives a position to each partition that lacks one.
func (m *Member) snapshot(ctx context.Context, topics []string, atStart bool) (*offsets.KafkaSnapshot, error) {
	snapshot, err := m.group.Snapshot(ctx, topics)
	if err != nil {
		return nil, err
	}
	m.sink.NotePartitions(snapshot.Logs.Partitions())
	if err := m.checkPartitionCounts(ctx, snapshot.Logs); err != nil {
		return nil, err
	}
	known, err := m.positions.List(ctx, m.db)
	if err != nil {
		return nil, fmt.Errorf("read positions: %w", err)
	}
	missing, err := snapshot.Missing(ctx, known, m.job.Pipeline.Source.StartOf, atStart)
	if err != nil || len(missing) == 0 {
		return snapshot, err
	}
	return snapshot, m.db.InTx(ctx, func(tx *db.Tx) error { return m.positions.Create(ctx, tx, missing) })
}
