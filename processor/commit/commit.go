// Package commit is the commit protocol. Batches, window totals and replays all go through Run.
//
//	Prepare ─▶ BEGIN ─▶ Lock ─▶ Write ─▶ Reserve ─▶ Record ─▶ Flush ─▶ COMMIT ─▶ Publish ─▶ the group's offset
//	   ▲                          │         │
//	   └──────── ROLLBACK ◀───────┴─────────┘  for one of the reasons below
//
// Rows, letters, counts and positions are in one transaction, so they are stored together or not at all. The position
// in SQL is the truth. The group's offset only follows it, and never passes a letter that is not yet published.
//
// Any other error ends Run. If it came from COMMIT, nobody knows yet whether the transaction is stored. So after every
// error the caller trusts nothing in memory, and reads what SQL holds before it tries again. A member does that in
// processor/claim.go, and a replay in Lock and Write.
package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/telemetry/step"
)

// Transaction is some work to commit. Its methods are called in this order. All but Publish may be called again
// after a rollback.
type Transaction interface {
	// Size is the number of source rows, which bounds how often the work may be repeated.
	Size() int
	// Prepare does what must not happen inside a transaction: DDL, and calls to slow services.
	Prepare(ctx context.Context) error
	// Lock locks the position rows of the work's partitions. For a member it fails if another has claimed one.
	Lock(ctx context.Context, txs sink.Txs) error
	// Write writes the rows, and gives a verdict on each that is bad.
	Write(ctx context.Context, txs sink.Txs) error
	// Reserve takes the bad rows out of the group's error budget.
	Reserve(ctx context.Context, txs sink.Txs) error
	// Record stores the letters, the counts and the new positions.
	Record(ctx context.Context, txs sink.Txs) error
	// Flush waits until the sinks outside the database have acknowledged their rows.
	Flush(ctx context.Context) error
	// Publish follows the COMMIT. It hands the letters to their publisher, and only then shows the new positions to
	// the goroutine that commits the group's offsets.
	Publish()
}

// The reasons for which a Transaction itself may ask to be repeated.
var (
	ErrCutShort   = fmt.Errorf("a row stops the job, so only the rows before it are committed: %w", db.ErrRollback)
	ErrMustFetch  = fmt.Errorf("a transform must fetch something first: %w", db.ErrRollback)
	ErrWrongGuess = fmt.Errorf("a rejected row has changed the state that later rows read: %w", db.ErrRollback)
)

// reason is an error after which the work is rolled back and repeated, at most so many times.
type reason struct {
	err     error
	repeats int
}

// reasonsToRepeat lists them all.
func reasonsToRepeat(rows int) []reason {
	// Each of these repeats makes progress: it settles a row, a table or a column.
	perRow := 100 + 4*rows
	return []reason{
		{sqlsink.ErrRestart, perRow}, // a table must be made or altered, a bulk load has failed, or a deadlock was lost
		{ErrCutShort, perRow},        // the budget has refused a row, or its stage tolerates none
		{ErrMustFetch, perRow},       // a stateful chain has led a row to a Lookup
		{ErrWrongGuess, perRow},      // a stateful chain had counted on a row that the sink rejected
		{budget.ErrRebuild, 4},       // Redis has lost the counts, which Prepare rebuilds from SQL
	}
}

// Run commits a transaction.
func Run(ctx context.Context, dbs sink.Databases, t Transaction) error {
	err := repeat(reasonsToRepeat(t.Size()), func() error {
		if err := t.Prepare(ctx); err != nil {
			return err
		}
		return inTransaction(ctx, dbs, func(txs sink.Txs) error { return runSteps(ctx, txs, t) })
	})
	if err != nil {
		return err
	}
	t.Publish()
	return nil
}

// RunPart adds work to a transaction that the caller commits, as commit = ALL_OR_NOTHING does. It calls neither
// Prepare nor Publish, and leaves ErrCutShort to the caller.
func RunPart(ctx context.Context, tx *db.Tx, t Transaction) error {
	const savepoint = "spillway_part"
	onlyRestarts := reasonsToRepeat(t.Size())[:1]
	if err := tx.Savepoint(ctx, savepoint); err != nil {
		return err
	}
	err := repeat(onlyRestarts, func() error {
		err := runSteps(ctx, sink.Txs{Store: tx, Rows: tx}, t)
		if errors.Is(err, sqlsink.ErrRestart) {
			if err := tx.RollbackTo(ctx, savepoint); err != nil {
				return err
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	return tx.Release(ctx, savepoint)
}

// runSteps is all that happens between BEGIN and COMMIT.
func runSteps(ctx context.Context, txs sink.Txs, t Transaction) error {
	if err := t.Lock(ctx, txs); err != nil {
		return err
	}
	err := t.Write(ctx, txs)
	// The fence goes to the server with Write's first statement. If there was none, it must go now.
	if err == nil || errors.Is(err, db.ErrRollback) {
		err = cmp.Or(txs.Store.Confirm(ctx), err)
	}
	if err != nil {
		return err
	}
	if err := t.Reserve(ctx, txs); err != nil {
		return err
	}
	if err := t.Record(ctx, txs); err != nil {
		return err
	}
	return t.Flush(ctx)
}

// inTransaction runs body between BEGIN and COMMIT.
func inTransaction(ctx context.Context, dbs sink.Databases, body func(sink.Txs) error) error {
	if dbs.Rows == dbs.Store {
		return dbs.Store.InPipelinedTx(ctx, func(tx *db.Tx) error { return body(sink.Txs{Store: tx, Rows: tx}) })
	}
	// The bookkeeping is in another database. The rows commit first, so that a crash between the two commits repeats
	// them and loses none.
	return dbs.Store.InTx(ctx, func(store *db.Tx) error {
		err := dbs.Rows.InTx(ctx, func(rows *db.Tx) error { return body(sink.Txs{Store: store, Rows: rows}) })
		if err == nil {
			step.Reached(step.SinkCommitted)
		}
		return err
	})
}

// repeat calls try until it succeeds, fails for no listed reason, or has used up the repeats of one.
func repeat(reasons []reason, try func() error) error {
	for tries := 1; ; tries++ {
		err := try()
		i := slices.IndexFunc(reasons, func(r reason) bool { return errors.Is(err, r.err) })
		if i < 0 {
			return err
		}
		if reasons[i].repeats == 0 {
			// The cause is not wrapped, so that callers treat this as an outage and not as one more request to repeat.
			return fmt.Errorf("gave up on a transaction after %d tries: %s", tries, err.Error())
		}
		reasons[i].repeats--
	}
}
