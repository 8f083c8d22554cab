package processor

import (
	"context"
	"fmt"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/notify"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
)

// After an unclean leader election a log may lack messages that the job has read, and give their offsets to others.
// Whoever notices ends its session, and the next one moves the position back to where the logs part. That raises the job's
// generation, as a reset does, so that the letters of the new messages have new ids and sort after those of the old.

func truncated(p *partition) error { return rejoin("the log of %s may have been cut back", p.id) }

// verifyPositions moves positions back where their logs have been cut, and fails on any other outside change.
func (m *Member) verifyPositions(ctx context.Context, snapshot *offsets.KafkaSnapshot) error {
	positions, err := m.positions.List(ctx, m.db)
	if err != nil {
		return fmt.Errorf("read positions: %w", err)
	}
	rewound, truncations, err := snapshot.Rewind(ctx, positions)
	if err != nil {
		return err
	}
	if err := m.unlessMoved(ctx, snapshot.Verify(ctx, rewound)); err != nil || len(truncations) == 0 {
		return err
	}
	err = m.db.InTx(ctx, func(tx *db.Tx) (err error) {
		truncations, err = m.rewind(ctx, tx, snapshot)
		return err
	})
	if err != nil {
		return fmt.Errorf("move positions back: %w", err)
	}
	m.logTruncations(truncations)
	return rejoin("the job's positions have been moved")
}

// rewind looks again under the lock, as other members may be writing, or may have been first.
func (m *Member) rewind(ctx context.Context, tx *db.Tx, snapshot *offsets.KafkaSnapshot) ([]store.Truncation, error) {
	positions, err := m.positions.Lock(ctx, tx)
	if err != nil {
		return nil, err
	}
	if _, err := m.readState(ctx, tx); err != nil {
		return nil, err
	}
	rewound, truncations, err := snapshot.Rewind(ctx, positions)
	if err != nil || len(truncations) == 0 {
		return nil, err
	}
	// Moving them all fences every owner out, so that none commits in the old generation.
	if err := m.positions.Move(ctx, tx, rewound); err != nil {
		return nil, err
	}
	owner, err := m.jobState.RaiseGeneration(ctx, tx)
	if err != nil {
		return nil, err
	}
	return truncations, m.recordTruncations(ctx, tx, owner, truncations)
}

func (m *Member) recordTruncations(ctx context.Context, tx *db.Tx, owner store.Job, truncations []store.Truncation) error {
	for _, truncation := range truncations {
		if err := owner.AddTruncation(ctx, tx, truncation); err != nil {
			return err
		}
		if err := notify.Truncated(ctx, tx, m.job.Notify, owner, truncation); err != nil {
			return err
		}
	}
	return nil
}

func (m *Member) logTruncations(truncations []store.Truncation) {
	for _, truncation := range truncations {
		m.log.Error(truncation.String())
	}
}

// reconcile checks claimed positions against their logs, and stores what they lacked. With mayRewind it also moves
// them back, which only a job that has no database may do here: it makes no letters, and shares no generation.
func (m *Member) reconcile(
	ctx context.Context, snapshot *offsets.KafkaSnapshot, claimed []offsets.Position, mayRewind bool,
) ([]offsets.Position, error) {
	positions, truncations, err := snapshot.Rewind(ctx, claimed)
	if err != nil {
		return nil, err
	}
	if len(truncations) > 0 && !mayRewind {
		return nil, rejoin("the log of %s has been cut back", truncations[0].Partition)
	}
	if err := snapshot.Verify(ctx, positions); err != nil {
		return nil, err
	}
	changed := len(truncations) > 0
	for i, position := range positions {
		if log, surveyed := snapshot.Logs[position.Partition]; surveyed {
			completed, lacked := log.Complete(position)
			positions[i] = completed
			changed = changed || lacked
		}
	}
	if !changed {
		return positions, nil
	}
	err = m.db.InTx(ctx, func(tx *db.Tx) error {
		if err := m.positions.Fence(ctx, tx, claimed); err != nil {
			return err
		}
		if err := m.positions.Save(ctx, tx, positions); err != nil {
			return err
		}
		return m.recordTruncations(ctx, tx, m.jobState.Job, truncations)
	})
	if err != nil {
		return nil, fmt.Errorf("update positions: %w", err)
	}
	m.logTruncations(truncations)
	return positions, nil
}

// enterEpoch lets a record of another leader follow what has been read, once that leader is known to have all of it.
// The consumer checks this too, but neither before its first record nor across two elections.
func (d *decoder) enterEpoch(ctx context.Context, p *partition, epoch int32) error {
	if p.leaderEpoch != offsets.NoEpoch {
		err := d.m.watch.Retry(ctx, "compare logs after an election", func(ctx context.Context) error {
			end, err := offsets.CommonEnd(ctx, d.m.admin, p.id, p.epochs, p.decoded)
			if err == nil && end < p.decoded {
				return truncated(p)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	p.epochs = p.epochs.With(epoch, p.decoded)
	return nil
}

// checkEpoch notices a truncation in a partition that has no new message to show it.
func (m *Member) checkEpoch(ctx context.Context, p *partition, log offsets.Log) error {
	if log.LeaderEpoch == p.checkedEpoch {
		return nil
	}
	_, found, err := log.FindTruncation(ctx, m.admin, p.progress().Position)
	if err != nil {
		return err
	}
	if found {
		return truncated(p)
	}
	p.checkedEpoch = log.LeaderEpoch
	return nil
}
