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
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/offsets"
)

// A run that fails reports its newest rejected rows, within these bounds.
const (
	maxCulprits     = 10_000
	maxCulpritBytes = 32 << 20
)

// wholeRun is commit = ALL_OR_NOTHING: the lane's batches, positions and letters are one transaction.
type wholeRun struct {
	*worker
	partitions []*partition
	// culprits are kept outside the transaction, which would take their letters with it.
	culprits     []dlq.RejectedRow
	culpritBytes int
}

func (l *worker) writeWhole(pollCtx, work context.Context, batches <-chan *batch) error {
	m := l.m
	w := &wholeRun{worker: l}
	for len(w.partitions) < len(m.ends) {
		if !sleep(pollCtx, 20*time.Millisecond) {
			return nil
		}
		w.partitions = m.ownedPartitions()
	}
	if err := m.gate.Prepare(work, *m.policy.Load()); err != nil {
		return err
	}
	complete := false
	err := m.db.InTx(work, func(tx *db.Tx) error {
		err := w.writeAll(pollCtx, work, tx, batches)
		complete = err == nil
		return err
	})
	if err == nil {
		err = m.watch.Retry(work, "read unpublished letters", func(ctx context.Context) error { return m.letters.Resume(ctx, idsOf(w.partitions)) })
		m.undecided.Store(err != nil)
		m.offsetsDue.raise()
		return err
	}
	m.mu.Lock()
	m.ledger = offsets.Ledger{}
	m.mu.Unlock()
	if complete {
		return fmt.Errorf("the run is either stored whole or not at all; run it again to find out, which repeats nothing: %w", err)
	}
	m.log.Warn("commit = ALL_OR_NOTHING: the run is undone, and the next one starts where this one did")
	if halt, ok := errors.AsType[*HaltError](err); ok {
		return errors.Join(err, m.watch.Retry(work, "report the rejected rows", func(ctx context.Context) error { return w.report(ctx, halt) }))
	}
	return err
}

func (w *wholeRun) writeAll(pollCtx, work context.Context, tx *db.Tx, batches <-chan *batch) error {
	for slices.ContainsFunc(w.partitions, func(p *partition) bool { return p.progress().Next.Offset < w.m.ends[p.id] }) {
		if slices.ContainsFunc(w.partitions, func(p *partition) bool { return p.revoked.Load() }) {
			return errors.New("the group has taken partitions away from the run's only member")
		}
		var err error
		next := batches
		if w.m.pause.isOn() {
			next = nil
		}
		select {
		case b := <-next:
			for b.dropSettled(); len(b.entries) > 0 && err == nil; {
				t := newTransaction(w.m, b.nextEntries(w.m.job.BatchSize))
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

func (w *wholeRun) writePart(ctx context.Context, tx *db.Tx, t *transaction) error {
	_, err := tx.ExecContext(ctx, "SAVEPOINT spillway_part")
	for err == nil {
		if err = w.transact(ctx, tx, tx, t); !errors.Is(err, sqlsink.ErrRestart) {
			break
		}
		_, err = tx.ExecContext(ctx, "ROLLBACK TO SAVEPOINT spillway_part")
	}
	if errors.Is(err, errCut) {
		t.tally()
		t.logRows()
		w.remember(append(t.routed, t.stoppedBy...))
		return t.stop
	} else if err != nil {
		return err
	}
	t.advance()
	w.remember(t.routed)
	_, err = tx.ExecContext(ctx, "RELEASE SAVEPOINT spillway_part")
	return err
}

func (w *wholeRun) remember(rejectedRows []dlq.RejectedRow) {
	for _, rejected := range rejectedRows {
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
		w.culprits = append(w.culprits, rejected)
		w.culpritBytes = w.culpritBytes + recordSize(&own)
		for len(w.culprits) > maxCulprits || w.culpritBytes > maxCulpritBytes && len(w.culprits) > 1 {
			w.culpritBytes -= recordSize(w.culprits[0].Record)
			w.culprits[0] = dlq.RejectedRow{}
			w.culprits = w.culprits[1:]
		}
	}
}

func (w *wholeRun) report(ctx context.Context, halt *HaltError) error {
	var outboxRefs []dlq.OutboxRef
	err := w.m.db.InTx(ctx, func(tx *db.Tx) (err error) {
		outboxRefs, err = w.m.letters.StoreRolledBack(ctx, tx, w.culprits)
		if err != nil {
			return err
		}
		return w.m.halt(ctx, tx, halt)
	})
	if err == nil {
		w.m.letters.Enqueue(outboxRefs)
	}
	return err
}
