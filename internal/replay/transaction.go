package replay

import (
	"context"
	"fmt"
	"slices"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/telemetry/step"
	"github.com/spillway/spillway/processor/commit"
)

// transaction writes a batch of letters and settles them. It implements commit.Transaction.
type transaction struct {
	*replayer
	batch []candidate
	// done is the latest try.
	done *round
}

// commit replays the first letters of a batch, as many as can share a transaction.
func (r *replayer) commit(ctx context.Context, batch []candidate) (*round, error) {
	t := &transaction{replayer: r, batch: batch, done: &round{}}
	if err := commit.Run(ctx, r.dbs, t); err != nil {
		return nil, err
	}
	return t.done, nil
}

// Size counts source rows, since a message that was one bad row may have become several.
func (t *transaction) Size() (rows int) {
	for i := range t.batch {
		rows += max(len(t.batch[i].sources), 1)
	}
	return rows
}

// Prepare makes missing tables, and reads what it must of the source topic while nothing is locked.
func (t *transaction) Prepare(ctx context.Context) error {
	if err := t.writer.Prepare(ctx, t.dbs); err != nil {
		return err
	}
	return t.readHistory(ctx, briefly(ctx, t.dbs), t.batch)
}

// Lock holds the partition's position, as its owner's transactions and all other actions do. So no letter changes
// between Write, which reads their states, and Record. The owner is not fenced; it only waits.
func (t *transaction) Lock(ctx context.Context, txs sink.Txs) error {
	if err := t.store.HoldPartition(ctx, txs.Store, t.batch[0].Partition); err != nil {
		return err
	}
	step.Reached(step.ReplayLocked)
	return nil
}

// Write writes the letters that are still eligible, less what newer rows have overwritten. If the answer to an earlier
// COMMIT was lost, its letters are no longer eligible, so none is applied twice.
func (t *transaction) Write(ctx context.Context, txs sink.Txs) error {
	t.forgetState()
	earlier := *t.done
	if err := t.admit(ctx, txs.Store, txs.Rows, t.batch, t.done); err != nil {
		return err
	}
	t.done.keepVerdicts(&earlier)
	if err := t.writer.Write(ctx, txs, t.done.units); err != nil {
		return err
	}
	step.Reached(step.ReplayWritten)
	return nil
}

// Reserve does nothing, because a replay spends no budget.
func (*transaction) Reserve(context.Context, sink.Txs) error { return nil }

// Record settles the letters, supersedes the older ones that they have overwritten, and counts both in the activity
// log.
func (t *transaction) Record(ctx context.Context, txs sink.Txs) error {
	done := t.done
	t.judge(done)
	if err := t.saveState(ctx, txs.Store, done); err != nil {
		return err
	}
	if err := t.settle(ctx, txs.Store); err != nil {
		return fmt.Errorf("update letters: %w", err)
	}
	if err := t.keyIndex.RecordReplayed(ctx, txs, done.written); err != nil {
		return fmt.Errorf("record what the replay has written: %w", err)
	}
	if err := t.saveReplays(ctx, txs.Store); err != nil {
		return err
	}
	partitions := []kafka.Partition{t.batch[0].Partition}
	superseded, err := t.keyIndex.SupersedeByKey(ctx, txs, partitions, func() []dlq.Written { return done.written })
	if err != nil {
		return err
	}
	for _, l := range superseded {
		failedInThisReplay := l.ActionID == t.action && !t.automatic
		if failedInThisReplay {
			done.recount(l.Cause())
		}
	}
	if err := t.saveTableCounts(ctx, txs.Store); err != nil {
		return err
	}
	if err := t.store.AddTally(ctx, txs.Store, t.action, done.tally); err != nil {
		return fmt.Errorf("write the activity log: %w", err)
	}
	step.Reached(step.ReplaySettled)
	return nil
}

// saveTableCounts counts what the replay has written. A letter that fails again was counted when it was made.
func (t *transaction) saveTableCounts(ctx context.Context, tx *db.Tx) error {
	var tally sink.Tally
	for i := range t.done.units {
		t.writer.CountWritten(&tally, &t.done.units[i])
	}
	return t.counter.Save(ctx, tx, t.store.Name, &tally)
}

// Flush waits for the sinks outside the database.
func (t *transaction) Flush(ctx context.Context) error { return t.externals.Flush(ctx, t.done.units) }

// Publish has nothing to hand over, because a replay makes no new letter and moves no position.
func (*transaction) Publish() { step.Reached(step.ReplayCommitted) }

func (t *transaction) settle(ctx context.Context, tx *db.Tx) error {
	done := t.done
	if t.hasRepair {
		if err := t.store.SaveNoted(ctx, tx, t.action, candidateIDs(t.batch[:done.length])); err != nil {
			return err
		}
	}
	if err := t.store.AddAttempts(ctx, tx, done.history); err != nil {
		return err
	}
	if err := t.store.Settle(ctx, tx, done.replayed, dlq.Replayed, t.action); err != nil {
		return err
	}
	if err := t.store.Settle(ctx, tx, done.superseded, dlq.Superseded, t.action); err != nil {
		return err
	}
	if err := t.store.FailAgain(ctx, tx, done.failed); err != nil {
		return err
	}
	if t.keyIndex.Active {
		if err := t.store.DeleteKeys(ctx, tx, slices.Concat(done.replayed, done.superseded)); err != nil {
			return err
		}
		if err := t.store.MarkFiltered(ctx, tx, done.filtered); err != nil {
			return err
		}
	}
	if t.automatic {
		return t.store.CancelRetries(ctx, tx, done.skipped)
	}
	return nil
}
