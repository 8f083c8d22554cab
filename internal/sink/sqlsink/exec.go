package sqlsink

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/retry"
)

// carriedRowError carries a row error out of a query, to the call of atomically around it.
type carriedRowError struct{ *db.RowError }

func (e carriedRowError) Error() string { return "a row was refused with error " + e.Native }

// exec runs one statement, with no savepoint. It marks as filtered the ops that a trigger drops.
func (r *tableWrite) exec(ctx context.Context, act action, ops []*op) (matched int64, rowErr *db.RowError, err error) {
	if rowErr, err := r.purgeMarked(ctx, act, ops); rowErr != nil || err != nil {
		return 0, rowErr, err
	}
	if ops[0].to.mayDropRows() {
		return r.execWatched(ctx, act, ops)
	}
	return r.execOps(ctx, act, ops)
}

func (r *tableWrite) execOps(
	ctx context.Context, act action, ops []*op,
) (matched int64, rowErr *db.RowError, err error) {
	t := ops[0].to
	r.lastAction = act
	statement := string(r.statement(act, ops))
	matched, err = t.dialect.Exec(ctx, r.tx, statement)
	rowErr, err = r.rowErrorOf(ctx, err, statement)
	switch {
	case rowErr != nil:
		t.resolveNames(rowErr, statement, ops[0])
	case err == nil && (matched > 0 || t.templated()):
		r.accepting[abilityOf(t, act)] = true
	}
	return matched, rowErr, r.sink.blame(err, t)
}

// rowErrorOf returns a statement's error as a row error if a row may have caused it.
func (r *tableWrite) rowErrorOf(ctx context.Context, err error, statement string) (*db.RowError, error) {
	if err == nil || db.IsEarlier(err) {
		return nil, err
	}
	d := r.sink.dialect
	if rowErr := d.RowError(err); rowErr != nil {
		return rowErr, nil
	}
	rowErr := d.Unexplained(err, statement)
	if rowErr == nil || !r.isStillInTransaction(ctx) {
		return nil, err
	}
	return rowErr, nil
}

// isStillInTransaction is for after an error that we do not know. Had MySQL rolled everything back, the next
// statement would commit by itself. A savepoint outlives its statement only in a transaction.
func (r *tableWrite) isStillInTransaction(ctx context.Context) bool {
	if !r.sink.dialect.Syntax().FailureUndoesStatement {
		return true // if it is not, the rollback to the savepoint will fail
	}
	if err := r.tx.Savepoint(ctx, "spillway_check"); err != nil {
		return false
	}
	err := r.tx.Release(ctx, "spillway_check")
	return err == nil
}

// query is for a query that holds values of rows, inside atomically. An error that a value may have caused
// is a carriedRowError.
func (r *tableWrite) query(ctx context.Context, scan func(*sql.Rows) error, query string) error {
	rowErr, err := r.rowErrorOf(ctx, db.Select(ctx, r.tx, scan, query), query)
	if rowErr != nil {
		return carriedRowError{rowErr}
	}
	return err
}

// needsSavepoint reports whether a statement that fails may leave a trace, or end the transaction.
func (t *target) needsSavepoint() bool {
	return !t.dialect.Syntax().FailureUndoesStatement || t.query != nil && t.query.procedure || t.deletedAt >= 0
}

// errTransactionLost comes with a row error that took the whole transaction with it, as SQLite's
// RAISE(ROLLBACK) does.
var errTransactionLost = errors.New("a bad row rolled the transaction back")

var errCommits = errors.New("the sink's query commits by itself, so its rows cannot be written exactly once; " +
	"take START TRANSACTION, COMMIT and DDL out of the procedure")

// atomically calls do, and undoes its work if it ends in a row error. That takes a savepoint, unless the caller
// says that none is needed. Calls may nest.
func (r *tableWrite) atomically(
	ctx context.Context, needed bool, do func() (*db.RowError, error),
) (*db.RowError, error) {
	savepoint := fmt.Sprint("spillway_", r.depth)
	if needed {
		if err := r.tx.Later(ctx, db.Request{SQL: r.sink.dialect.Savepoint(savepoint)}); err != nil {
			return nil, err
		}
	}
	mark := r.deletes.mark()
	r.depth++
	rowErr, err := do()
	r.depth--
	if carried, ok := errors.AsType[carriedRowError](err); ok {
		rowErr = carried.RowError
		err = nil
	}
	if rowErr != nil {
		r.deletes.undo(mark)
	}
	if err != nil || !needed {
		return rowErr, err
	}
	if rowErr != nil {
		if err := r.tx.RollbackTo(ctx, savepoint); err != nil {
			return rowErr, fmt.Errorf("%w: %w", errTransactionLost, err)
		}
	}
	if release := r.sink.dialect.Release(savepoint); release != "" {
		err = r.tx.Later(ctx, db.Request{SQL: release})
	}
	if err != nil && !db.IsEarlier(err) && r.sink.dialect.Refused(err) {
		return nil, retry.Permanent(errCommits)
	}
	return rowErr, err
}
