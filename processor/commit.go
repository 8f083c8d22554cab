package processor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/telemetry/step"
)

// write commits batches until intake ends. The batch in hand is finished under work.
func (l *worker) write(pollCtx, work context.Context, batches <-chan *batch) error {
	if l.m.job.AllOrNothing {
		return l.writeWhole(pollCtx, work, batches)
	}
	var windowsDue <-chan time.Time
	if len(l.m.aggregators) > 0 {
		windowsDue = time.Tick(windowInterval)
	}
	for {
		b := &batch{}
		select {
		case b = <-batches:
		case <-windowsDue:
			if err := l.closeWindows(pollCtx, work); err != nil {
				return err
			}
		case <-pollCtx.Done():
			return nil
		}
		// A message of many rows can make a batch longer than one transaction may be.
		for len(b.entries) > 0 {
			l.m.pause.await(pollCtx)
			if err := l.m.letters.AwaitRoom(pollCtx); err != nil || pollCtx.Err() != nil {
				return err
			}
			if err := l.commit(work, b, batches); err != nil {
				return err
			}
		}
	}
}

// commit commits rows from the start of a batch, and takes them off it. After any failure it claims the
// partitions again, which tells whether the rows landed after all.
func (l *worker) commit(ctx context.Context, b *batch, next <-chan *batch) error {
	var stop error
	var inDoubt *transaction
	err := l.m.watch.Retry(ctx, "write a batch", func(ctx context.Context) error {
		if !l.takeTurn(ctx) {
			return ctx.Err()
		}
		defer l.endTurn()
		b.dropSettled()
		if inDoubt != nil && len(b.entries) > 0 {
			if err := l.m.reclaim(ctx, b.partitions); err != nil {
				return err
			}
			if inDoubt.isCommitted() {
				l.externals.Committed()
				inDoubt.count()
			}
			inDoubt = nil
			b.dropSettled()
		}
		if len(b.entries) == 0 || l.m.pause.isOn() {
			return nil
		}
		if err := l.markStamped(ctx); err != nil {
			return err
		}
		t := newTransaction(l.m, b.nextEntries(l.limit))
		inDoubt = t
		for _, p := range t.partitions {
			p.activeAt = time.Now()
		}
		err := l.land(ctx, t)
		if err == nil {
			b.entries = b.entries[len(t.entries):]
			stop = t.stop
		}
		if errors.Is(err, sqlsink.ErrNoWitness) {
			b.takeWaiting(next, l.limit)
		}
		return err
	})
	return l.stopReason(stop, err)
}

// land commits a transaction, which may have been cut short by then.
func (l *worker) land(ctx context.Context, t *transaction) error {
	began := time.Now()
	step.Reached(step.Batched)
	if t.isTruncate() {
		// It must hold every partition of its topic, and a new one may have no position yet.
		if _, err := l.m.snapshot(ctx, []string{t.entries[0].record.Topic}, false); err != nil {
			return err
		}
	}
	if l.reader.Memory != nil {
		t.statefulRun = l.newStatefulRun(t)
		defer l.reader.DrainMeters(l.m.metrics.CountTransform)
		defer l.reader.EndBatch()
	}
	err := l.run(ctx, t)
	l.adjustLimit(len(t.entries), time.Since(began))
	if err != nil {
		return err
	}
	l.m.metrics.CountCommit(time.Since(began))
	step.Reached(step.Committed)
	l.externals.Committed()
	t.publish()
	return nil
}

// stopReason returns what stops the member, of a row that has cut a transaction short and of a failure.
func (l *worker) stopReason(stop, err error) error {
	if pause, ok := errors.AsType[*pauseError](stop); ok {
		l.m.pause.begin(pause.reason, l.m.log)
		return nil
	}
	return cmp.Or(err, stop)
}

// adjustLimit keeps transactions short where rows are slow, as under a heavy trigger, so that no timeout
// takes a healthy server for a dead one.
func (l *worker) adjustLimit(rows int, took time.Duration) {
	const brisk, aim, slow = time.Second, 2 * time.Second, 4 * time.Second
	switch {
	case took > slow:
		l.limit = max(1, int(time.Duration(rows)*aim/took))
	case took < brisk && rows == l.limit:
		l.limit = min(2*l.limit, l.m.job.BatchSize)
	}
}

// maxRebuilds is how often in a row a budget's counts may be lost before that is an outage.
const maxRebuilds = 5

// run repeats a transaction for as long as it asks to be rolled back and done another way.
func (l *worker) run(ctx context.Context, t *transaction) error {
	if err := l.externals.Write(ctx, sink.Txs{}, t.units); err != nil {
		return err
	}
	for rebuilds := 0; rebuilds < maxRebuilds; {
		if t.statefulRun != nil {
			if err := t.statefulRun.fetch(ctx); err != nil {
				return err
			}
		}
		if err := l.writer.Prepare(ctx, sink.Databases{Rows: l.m.sinkDB, Store: l.m.db}); err != nil {
			return err
		}
		if err := l.m.gate.Prepare(ctx, t.policy); err != nil {
			return fmt.Errorf("rebuild the budget's counts: %w", err)
		}
		err := l.m.db.InTx(ctx, func(tx *db.Tx) error {
			if l.m.sinkDB == l.m.db {
				return l.transact(ctx, tx, tx, t)
			}
			// The rows commit first, so that a crash between the two commits repeats them and loses none.
			err := l.m.sinkDB.InTx(ctx, func(sinkTx *db.Tx) error { return l.transact(ctx, tx, sinkTx, t) })
			if err == nil {
				step.Reached(step.SinkCommitted)
			}
			return err
		})
		if !errors.Is(err, db.ErrRollback) {
			return err
		}
		if errors.Is(err, budget.ErrRebuild) {
			rebuilds++
		}
	}
	return errors.New("reserve error budget: the counter loses the counts as soon as they are rebuilt")
}

func (l *worker) writeRows(ctx context.Context, tx, sinkTx *db.Tx, t *transaction) error {
	if err := l.markReadAgain(ctx, tx, t); err != nil {
		return err
	}
	if err := l.markRedeliveries(ctx, tx, t); err != nil {
		return err
	}
	if err := l.dropTruncated(ctx, tx, t); err != nil {
		return err
	}
	if t.statefulRun == nil {
		return l.writer.Write(ctx, sink.Txs{Store: tx, Rows: sinkTx}, t.units)
	}
	if err := t.statefulRun.write(ctx, tx, sinkTx); err != nil {
		return err
	}
	return t.dropWindows(ctx, tx)
}

func (l *worker) markReadAgain(ctx context.Context, tx *db.Tx, t *transaction) (err error) {
	for i := range t.entries {
		if record := t.entries[i].record; record != nil {
			t.units[i].ReadAgain, err = l.keyIndex.IsReadAgain(ctx, tx, record)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// transact is the commit protocol: rows, letters, counts and positions land together or not at all.
func (l *worker) transact(ctx context.Context, tx, sinkTx *db.Tx, t *transaction) error {
	m := l.m
	txs := sink.Txs{Store: tx, Rows: sinkTx}
	held, err := t.holdTopic(ctx, tx)
	if err != nil {
		return fmt.Errorf("lock the topic's positions: %w", err)
	}
	if err := m.positions.Fence(ctx, tx, positionsOf(t.before)); err != nil {
		return fmt.Errorf("check positions: %w", err)
	}
	if err := t.refreshCounts(ctx, tx); err != nil {
		return err
	}
	step.Reached(step.Fenced)

	if t.isTruncate() {
		err = l.truncate(ctx, txs, t, held)
	} else {
		err = l.writeRows(ctx, tx, sinkTx, t)
	}
	if err != nil {
		return err
	}
	step.Reached(step.RowsWritten)

	if err := t.admit(ctx, tx); err != nil {
		return err
	}
	step.Reached(step.BudgetReserved)

	t.tally()
	t.outboxRefs, err = m.letters.Store(ctx, tx, t.routed)
	if err != nil {
		return err
	}
	if err := l.keyIndex.Note(ctx, txs, t.routed); err != nil {
		return err
	}
	if err := l.keyIndex.Supersede(ctx, txs, idsOf(t.partitions), t.written); err != nil {
		return err
	}
	step.Reached(step.LettersStored)

	if err := l.noteSources(ctx, txs, t); err != nil {
		return err
	}
	if err := m.counts.Save(ctx, tx, t.grant); err != nil {
		return fmt.Errorf("save budget counts: %w", err)
	}
	if err := m.positions.Save(ctx, tx, positionsOf(t.after)); err != nil {
		return fmt.Errorf("save positions: %w", err)
	}
	if err := t.recordStop(ctx, tx); err != nil {
		return fmt.Errorf("record why the job stops: %w", err)
	}
	step.Reached(step.PositionSaved)
	if err := l.externals.Flush(ctx, t.units); err != nil {
		return err
	}
	t.logRows()
	return nil
}
