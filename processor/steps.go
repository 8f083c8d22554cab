package processor

import (
	"context"
	"fmt"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/telemetry/step"
)

// This file is what a worker's transaction does at each step of the protocol in commit/commit.go.

// Size implements commit.Transaction.
func (t *transaction) Size() int { return len(t.entries) }

// Prepare implements commit.Transaction.
func (t *transaction) Prepare(ctx context.Context) error {
	if t.statefulRun != nil {
		if err := t.statefulRun.fetch(ctx); err != nil {
			return err
		}
	}
	if err := t.writer.Prepare(ctx, t.databases()); err != nil {
		return err
	}
	if err := t.gate.Prepare(ctx, t.policy); err != nil {
		return fmt.Errorf("rebuild the budget's counts: %w", err)
	}
	return nil
}

// Lock is the fence: an update of each position row that matches only our epoch and the position that we last knew.
// A former owner fails here, and so does a repeat of rows that are already stored.
func (t *transaction) Lock(ctx context.Context, txs sink.Txs) (err error) {
	t.heldTopic, err = t.holdTopic(ctx, txs.Store)
	if err != nil {
		return fmt.Errorf("lock the topic's positions: %w", err)
	}
	if err := t.positions.FenceLater(ctx, txs.Store, t.oldPositions(), func() { step.Reached(step.Fenced) }); err != nil {
		return err
	}
	if err := t.keyIndex.LookAhead(ctx, txs.Store, t.partitionIDs()); err != nil {
		return err
	}
	return t.refreshCounts(ctx, txs.Store)
}

// Write implements commit.Transaction.
func (t *transaction) Write(ctx context.Context, txs sink.Txs) (err error) {
	if t.isTruncate() {
		err = t.truncate(ctx, txs, t.heldTopic)
	} else {
		err = t.writeRows(ctx, txs)
	}
	if err != nil {
		return err
	}
	step.Reached(step.RowsWritten)
	return nil
}

func (t *transaction) writeRows(ctx context.Context, txs sink.Txs) error {
	if err := t.markReadAgain(ctx, txs.Store); err != nil {
		return err
	}
	if err := t.markRedeliveries(ctx, txs.Store); err != nil {
		return err
	}
	if err := t.dropTruncated(ctx, txs.Store); err != nil {
		return err
	}
	if t.statefulRun == nil {
		return t.sinks.Write(ctx, txs, t.units)
	}
	if err := t.statefulRun.write(ctx, txs); err != nil {
		return err
	}
	return t.dropWindows(ctx, txs.Store)
}

// markReadAgain marks the rows that the job had passed before a reset, since the table may hold later ones.
func (t *transaction) markReadAgain(ctx context.Context, tx *db.Tx) (err error) {
	for i := range t.entries {
		if record := t.entries[i].record; record != nil {
			t.units[i].ReadAgain, err = t.keyIndex.IsReadAgain(ctx, tx, record)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Reserve implements commit.Transaction.
func (t *transaction) Reserve(ctx context.Context, txs sink.Txs) error {
	if err := t.admit(ctx, txs.Store); err != nil {
		return err
	}
	step.Reached(step.BudgetReserved)
	return nil
}

// Record implements commit.Transaction.
func (t *transaction) Record(ctx context.Context, txs sink.Txs) (err error) {
	t.tally()
	t.outboxRefs, err = t.letters.Store(ctx, txs.Store, t.routed)
	if err != nil {
		return err
	}
	if err := t.keyIndex.Note(ctx, txs, t.routed); err != nil {
		return err
	}
	if err := t.keyIndex.Supersede(ctx, txs, t.partitionIDs(), t.written); err != nil {
		return err
	}
	step.Reached(step.LettersStored)

	if err := t.noteSources(ctx, txs); err != nil {
		return err
	}
	if err := t.counts.Save(ctx, txs.Store, t.grant); err != nil {
		return fmt.Errorf("save budget counts: %w", err)
	}
	if err := t.saveTableCounts(ctx, txs.Store); err != nil {
		return err
	}
	if err := t.saveTrail(ctx, txs.Store); err != nil {
		return err
	}
	if err := t.positions.Save(ctx, txs.Store, t.newPositions()); err != nil {
		return fmt.Errorf("save positions: %w", err)
	}
	if err := t.recordStop(ctx, txs.Store); err != nil {
		return fmt.Errorf("record why the job stops: %w", err)
	}
	step.Reached(step.PositionSaved)
	return nil
}

// saveTableCounts adds the transaction's rows to the counts of their tables. A truncate has none.
func (t *transaction) saveTableCounts(ctx context.Context, tx *db.Tx) error {
	if !t.job.SQL.HasTables() || t.isTruncate() {
		return nil
	}
	var tally sink.Tally
	for i := range t.entries {
		if t.isRejected(i) {
			t.writer.CountRejected(&tally, &t.units[i])
		} else {
			t.writer.CountWritten(&tally, &t.units[i])
		}
	}
	return t.counter.Save(ctx, tx, t.job.JobName, &tally)
}

// Flush also logs the rejected rows that get no letter, as the log is their only destination.
func (t *transaction) Flush(ctx context.Context) error {
	if t.isTruncate() {
		return nil // it has given the sinks no rows
	}
	if err := t.sinks.Flush(ctx, t.units); err != nil {
		return err
	}
	t.logRows()
	return nil
}

// Publish implements commit.Transaction.
func (t *transaction) Publish() {
	t.metrics.CountCommit(time.Since(t.began))
	step.Reached(step.Committed)
	t.sinks.Committed()
	// The letters come first. The offsetCommitter may commit a position as soon as it sees it, and only the queued
	// letters hold it back.
	t.letters.Enqueue(t.outboxRefs)
	t.advance()
}
