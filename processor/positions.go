package processor

import (
	"context"
	"fmt"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/notify"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
)

// After an unclean leader election a log may lack messages that the job has read, and give their offsets to others.
// Whoever notices ends its session, and the next one moves the position back to where the logs part. That raises the
// job's generation, as a reset does, so that the letters of the new messages have new ids and sort after those of the
// old.

// positionChecker holds the positions in SQL against Kafka's logs. It gives a new partition its first position.
type positionChecker struct {
	*services
	registration *registration
	batchRun     *batchRun
}

// findPositions gives every partition a position at once, so that "latest" means the job's start for all.
func (c *positionChecker) findPositions(ctx context.Context) error {
	topics, err := offsets.Topics(ctx, c.admin, c.job.Pipeline.Source.Subscription)
	if err != nil {
		return err
	}
	snapshot, err := c.snapshot(ctx, topics, !c.registration.started)
	if err != nil {
		return err
	}
	// With no database, a position is the group's offset, and is verified when it is claimed.
	if !c.db.Settings.InMemory() {
		if err := c.verifyPositions(ctx, snapshot); err != nil {
			return err
		}
	}
	if c.job.Streaming {
		return nil
	}
	positions, err := c.positions.List(ctx, c.db)
	if err != nil {
		return err
	}
	c.journal.addPositions(positions)
	c.batchRun.ends = map[kafka.Partition]int64{}
	byTime := map[time.Time]map[kafka.Partition]int64{}
	for partition, log := range snapshot.Logs {
		end := c.job.Pipeline.Source.StartOf(partition.Topic).End
		c.batchRun.ends[partition] = log.End
		if end.IsZero() {
			continue
		}
		if byTime[end] == nil {
			byTime[end], err = snapshot.Logs.After(ctx, c.admin, end)
			if err != nil {
				return err
			}
		}
		c.batchRun.ends[partition] = byTime[end][partition]
	}
	return nil
}

// snapshot reads Kafka's side of some topics, and gives a position to each partition that lacks one.
func (c *positionChecker) snapshot(ctx context.Context, topics []string, atStart bool) (*offsets.KafkaSnapshot, error) {
	snapshot, err := c.registration.group.Snapshot(ctx, topics)
	if err != nil {
		return nil, err
	}
	c.sink.NotePartitions(snapshot.Logs.Partitions())
	if err := c.checkPartitionCounts(ctx, snapshot.Logs); err != nil {
		return nil, err
	}
	known, err := c.positions.List(ctx, c.db)
	if err != nil {
		return nil, fmt.Errorf("read positions: %w", err)
	}
	missing, err := snapshot.Missing(ctx, known, c.job.Pipeline.Source.StartOf, atStart)
	if err != nil || len(missing) == 0 {
		return snapshot, err
	}
	// A database that is restored from before this moment cannot tell these offsets.
	c.log.Info("the job has no position in some partitions, and begins there", "at", offsets.DescribeStarts(missing))
	return snapshot, c.db.InTx(ctx, func(tx *db.Tx) error { return c.positions.Create(ctx, tx, missing) })
}

func truncated(p *partition) error { return rejoin("the log of %s may have been cut back", p.id) }

// verifyPositions moves positions back where their logs have been cut, and fails on any other outside change.
func (c *positionChecker) verifyPositions(ctx context.Context, snapshot *offsets.KafkaSnapshot) error {
	positions, err := c.positions.List(ctx, c.db)
	if err != nil {
		return fmt.Errorf("read positions: %w", err)
	}
	rewound, truncations, err := snapshot.Rewind(ctx, positions)
	if err != nil {
		return err
	}
	if err := c.registration.unlessMoved(ctx, snapshot.Verify(ctx, rewound)); err != nil || len(truncations) == 0 {
		return err
	}
	err = c.db.InTx(ctx, func(tx *db.Tx) (err error) {
		truncations, err = c.rewind(ctx, tx, snapshot)
		return err
	})
	if err != nil {
		return fmt.Errorf("move positions back: %w", err)
	}
	c.logTruncations(truncations)
	return rejoin("the job's positions have been moved")
}

// rewind looks again under the lock, as other members may be writing, or may have been first.
func (c *positionChecker) rewind(
	ctx context.Context, tx *db.Tx, snapshot *offsets.KafkaSnapshot,
) ([]offsets.Truncation, error) {
	positions, err := c.positions.Lock(ctx, tx)
	if err != nil {
		return nil, err
	}
	if _, err := c.registration.readState(ctx, tx); err != nil {
		return nil, err
	}
	rewound, truncations, err := snapshot.Rewind(ctx, positions)
	if err != nil || len(truncations) == 0 {
		return nil, err
	}
	// Moving them all fences every owner out, so that none commits in the old generation.
	if err := c.positions.Move(ctx, tx, rewound); err != nil {
		return nil, err
	}
	owner, err := c.registration.jobState.RaiseGeneration(ctx, tx)
	if err != nil {
		return nil, err
	}
	return truncations, c.recordTruncations(ctx, tx, owner, truncations)
}

func (c *positionChecker) recordTruncations(
	ctx context.Context, tx *db.Tx, owner store.Job, truncations []offsets.Truncation,
) error {
	for _, truncation := range truncations {
		if err := owner.AddTruncation(ctx, tx, truncation); err != nil {
			return err
		}
		if err := notify.Truncated(ctx, tx, c.job.Notify, owner, truncation); err != nil {
			return err
		}
	}
	return nil
}

func (c *positionChecker) logTruncations(truncations []offsets.Truncation) {
	for _, truncation := range truncations {
		c.log.Error(truncation.String())
	}
}

// reconcile checks claimed positions against their logs, and stores what they lacked. With mayRewind it also moves
// them back, which only a job that has no database may do here: it makes no letters, and shares no generation.
func (c *positionChecker) reconcile(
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
		if log, inSnapshot := snapshot.Logs[position.Partition]; inSnapshot {
			completed, lacked := log.Complete(position)
			positions[i] = completed
			changed = changed || lacked
		}
	}
	if !changed {
		return positions, nil
	}
	err = c.db.InTx(ctx, func(tx *db.Tx) error {
		if err := c.positions.Fence(ctx, tx, claimed); err != nil {
			return err
		}
		if err := c.positions.Save(ctx, tx, positions); err != nil {
			return err
		}
		return c.recordTruncations(ctx, tx, c.registration.jobState.Job, truncations)
	})
	if err != nil {
		return nil, fmt.Errorf("update positions: %w", err)
	}
	c.logTruncations(truncations)
	return positions, nil
}

// enterEpoch is called before the first record of a new leader. It fails unless that leader's log has all that was
// read so far. The consumer checks this too, but neither before its first record nor across two elections.
func (d *decoder) enterEpoch(ctx context.Context, p *partition, epoch int32) error {
	if p.leaderEpoch != offsets.NoEpoch {
		err := d.retryKafka(ctx, "compare logs after an election", func(ctx context.Context) error {
			end, err := offsets.CommonEnd(ctx, d.admin, p.id, p.epochs, p.decoded)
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
func (w *topicWatcher) checkEpoch(ctx context.Context, p *partition, log offsets.Log) error {
	if log.LeaderEpoch == p.checkedEpoch {
		return nil
	}
	_, found, err := log.FindTruncation(ctx, w.admin, p.progress().Position)
	if err != nil {
		return err
	}
	if found {
		return truncated(p)
	}
	p.checkedEpoch = log.LeaderEpoch
	return nil
}
