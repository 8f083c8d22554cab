package processor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/processor/commit"
)

// A run that fails reports its newest rejected rows, within these bounds.
const (
	maxRejectedRows     = 10_000
	maxRejectedRowBytes = 32 << 20
)

// allOrNothingRun is commit = ALL_OR_NOTHING: the worker's batches, positions and letters are one transaction.
type allOrNothingRun struct {
	*worker
	partitions []*partition
	// rejectedRows are kept outside the transaction, which would take their letters with it.
	rejectedRows     []dlq.RejectedRow
	rejectedRowBytes int
}

func (w *worker) runAllOrNothing(pollCtx, work context.Context, batches <-chan *batch) error {
	whole := &allOrNothingRun{worker: w}
	for len(whole.partitions) < len(w.batchRun.ends) {
		if !sleep(pollCtx, 20*time.Millisecond) {
			return nil
		}
		whole.partitions = w.assignment.partitions()
	}
	if err := w.gate.Prepare(work, *w.registration.policy.Load()); err != nil {
		return err
	}
	complete := false
	err := w.db.InTx(work, func(tx *db.Tx) error {
		err := whole.writeAll(pollCtx, work, tx, batches)
		complete = err == nil
		return err
	})
	if err == nil {
		err = w.watch.Retry(work, "read unpublished letters",
			func(ctx context.Context) error { return w.letters.Resume(ctx, idsOf(whole.partitions)) })
		w.batchRun.undecided.Store(err != nil)
		w.offsetsDue.raise()
		return err
	}
	w.journal.clearLedger()
	if complete {
		return fmt.Errorf(
			"the run is either stored whole or not at all; run the job again, which writes no row twice: %w", err)
	}
	w.log.Warn("commit = ALL_OR_NOTHING: the run is undone, and the next one starts where this one did")
	if halt, ok := errors.AsType[*HaltError](err); ok {
		return errors.Join(err,
			w.watch.Retry(work, "report the rejected rows", func(ctx context.Context) error { return whole.report(ctx, halt) }))
	}
	return err
}

func (w *allOrNothingRun) writeAll(pollCtx, work context.Context, tx *db.Tx, batches <-chan *batch) error {
	isUnfinished := func(p *partition) bool { return p.progress().Next.Offset < w.batchRun.ends[p.id] }
	for slices.ContainsFunc(w.partitions, isUnfinished) {
		if slices.ContainsFunc(w.partitions, func(p *partition) bool { return p.revoked.Load() }) {
			return errors.New("the group has taken partitions away from the run's only member")
		}
		var err error
		next := batches
		if w.registration.pause.isOn() {
			next = nil
		}
		select {
		case b := <-next:
			b.dropSettled()
			for len(b.entries) > 0 && err == nil {
				t := newTransaction(w.worker, b.nextEntries(w.job.BatchSize))
				b.entries = b.entries[len(t.entries):]
				err = w.writePart(work, tx, t)
			}
		case <-time.After(time.Second):
			_, err = tx.ExecContext(work, "SELECT 1") // the server ends a transaction that stays silent
		case <-pollCtx.Done():
			err = pollCtx.Err()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *allOrNothingRun) writePart(ctx context.Context, tx *db.Tx, t *transaction) error {
	err := commit.RunPart(ctx, tx, t)
	if errors.Is(err, commit.ErrCutShort) {
		t.tally()
		t.logRows()
		w.remember(append(t.routed, t.stoppedBy...))
		return t.stopsWith
	}
	if err != nil {
		return err
	}
	t.advance()
	w.remember(t.routed)
	return nil
}

func (w *allOrNothingRun) remember(rows []dlq.RejectedRow) {
	for _, rejected := range rows {
		// A record would keep its whole fetch in memory.
		own := *rejected.Record
		own.Key = bytes.Clone(own.Key)
		own.Value = bytes.Clone(own.Value)
		own.Headers = slices.Clone(own.Headers)
		for i := range own.Headers {
			own.Headers[i].Value = bytes.Clone(own.Headers[i].Value)
		}
		rejected.Record = &own
		rejected.Unit = nil
		w.rejectedRows = append(w.rejectedRows, rejected)
		w.rejectedRowBytes += recordSize(&own)
		for w.remembersTooMuch() {
			w.rejectedRowBytes -= recordSize(w.rejectedRows[0].Record)
			w.rejectedRows[0] = dlq.RejectedRow{}
			w.rejectedRows = w.rejectedRows[1:]
		}
	}
}

func (w *allOrNothingRun) remembersTooMuch() bool {
	tooLarge := w.rejectedRowBytes > maxRejectedRowBytes && len(w.rejectedRows) > 1
	return tooLarge || len(w.rejectedRows) > maxRejectedRows
}

func (w *allOrNothingRun) report(ctx context.Context, halt *HaltError) error {
	var outboxRefs []dlq.OutboxRef
	err := w.db.InTx(ctx, func(tx *db.Tx) (err error) {
		outboxRefs, err = w.letters.StoreRolledBack(ctx, tx, w.rejectedRows)
		if err != nil {
			return err
		}
		return w.halt(ctx, tx, halt)
	})
	if err == nil {
		w.letters.Enqueue(outboxRefs)
	}
	return err
}
