package sqlsink

import (
	"context"
	"database/sql"
	"errors"
	"slices"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// sendAlone writes one item or gives it its verdict. A write of several items must have the same result as
// a call of this for each.
func (r *tableWrite) sendAlone(ctx context.Context, it *item) error {
	if it.DeletedAt != 0 {
		done := it.lookBeforeDelete()
		defer done()
	}
	failedOp, rowErr, err := r.tryAlone(ctx, it)
	if isUnproven(rowErr) && err == nil {
		failedOp, rowErr, err = r.tryAgain(ctx, it, rowErr)
	}
	if isUnproven(rowErr) && err != nil {
		return rowErr.Unproven
	}
	if rowErr == nil {
		r.trustSuspicion = r.trustSuspicion && !it.suspect
		r.window = max(r.window, 2)
		return err
	}
	if err != nil && !errors.Is(err, errTransactionLost) {
		return err
	}
	rejection, failure := failedOp.to.serverRejection(ctx, r.tx, rowErr, failedOp.values)
	if failure != nil {
		return failure
	}
	failedOp.to.reject(it, rejection)
	r.trustSuspicion = true
	if !it.suspect {
		r.loadPause = max(r.loadPause, 1) // nothing foretold this, so the next bulk load would likely fail
	}
	r.releaseDuplicates(it)
	return err
}

// tryAlone writes all of an item, or else none of it and says which op failed.
func (r *tableWrite) tryAlone(ctx context.Context, it *item) (failedOp *op, rowErr *db.RowError, err error) {
	rowErr, err = r.atomically(ctx, len(it.ops) > 1 || it.ops[0].old != nil, func() (*db.RowError, error) {
		return r.applyEach(ctx, it, &failedOp)
	})
	return failedOp, rowErr, err
}

// applyEach does the ops of one item until one fails, and points failedOp at that one.
func (r *tableWrite) applyEach(ctx context.Context, it *item, failedOp **op) (*db.RowError, error) {
	var skipped *db.RowError
	landed := false
	for i := range it.ops {
		o := &it.ops[i]
		o.overwrites = nil
		rowErr, err := r.apply(ctx, o)
		if rowErr == nil && err == nil {
			landed = landed || !o.filtered
			continue
		}
		*failedOp = o
		if rowErr == nil {
			return nil, err
		}
		if err := o.to.blameRow(ctx, r.tx, rowErr, o.values); err != nil {
			return nil, err
		}
		skip := rowErr.Code == row.DuplicateKey && o.to.skipDuplicates
		if skip && len(it.ops) > 1 && errors.Is(err, errTransactionLost) {
			// The other rows must still land, so the next try goes without this one.
			it.Rows = slices.Delete(slices.Clone(it.Rows), int(o.source), int(o.source)+1)
			return nil, err
		}
		if err != nil || !skip {
			return rowErr, err
		}
		skipped = rowErr
	}
	if landed {
		return nil, nil
	}
	it.Skipped = skipped == nil
	return skipped, nil
}

// try runs one statement for one op, unless the op is too old. A row error means that it left no trace.
func (r *tableWrite) try(ctx context.Context, act action, o *op) (matched int64, rowErr *db.RowError, err error) {
	rowErr, err = r.atomically(ctx, o.to.needsSavepoint(), func() (rowErr *db.RowError, err error) {
		ops, err := r.withoutOlder(ctx, []*op{o})
		if err == nil && len(ops) > 0 {
			matched, rowErr, err = r.exec(ctx, act, ops)
		}
		return rowErr, err
	})
	return matched, rowErr, err
}

func (r *tableWrite) apply(ctx context.Context, o *op) (*db.RowError, error) {
	r.lastAction = o.action
	if o.keyChange == "" {
		return r.applyChange(ctx, o)
	}
	if r.movesWithChildren(o) {
		return r.moveWithChildren(ctx, o)
	}
	if o.unit.Rows[o.source].Change == row.Delete && !o.details().Retraction {
		if rowErr, err := r.saveLargeValues(ctx, o); rowErr != nil || err != nil {
			return rowErr, err
		}
		return r.applyChange(ctx, o)
	}
	if rowErr, err := r.applyChange(ctx, o); rowErr != nil || err != nil {
		return rowErr, err
	}
	return nil, r.forgetLargeValues(ctx, o)
}

func (r *tableWrite) applyChange(ctx context.Context, o *op) (*db.RowError, error) {
	switch {
	case o.to.WriteMode == History && o.details().Retraction:
		return r.appendRetraction(ctx, o)
	case o.action == insert:
		return r.insertWhole(ctx, o)
	case o.to.key == nil:
		return r.changeOneRow(ctx, o)
	case o.sure != nil:
		return r.removeConfirmed(ctx, o)
	case o.old != nil:
		return r.move(ctx, o)
	case o.action == remove:
		matched, rowErr, err := r.try(ctx, o.action, o)
		if rowErr == nil && err == nil && matched == 0 && !o.filtered {
			return r.refuseOrphans(ctx, o, o.values)
		}
		return rowErr, err
	case o.action == upsert && o.to.hasUniqueKey:
		// The server's own upsert also judges the row as an insert, and on MySQL may meet another unique
		// key first. So only a trigger's refusal is final.
		_, rowErr, err := r.try(ctx, upsert, o)
		if rowErr == nil || err != nil || rowErr.Code == row.CheckFailed && rowErr.Constraint == "" {
			return rowErr, err
		}
	}
	return r.updateOrInsert(ctx, o)
}

func (r *tableWrite) updateOrInsert(ctx context.Context, o *op) (rowErr *db.RowError, err error) {
	// The second round is for a row that another worker inserts between our two statements.
	for round := range 2 {
		matched, updateErr, err := r.try(ctx, update, o)
		if updateErr != nil || err != nil || matched > 0 || o.filtered {
			return updateErr, err
		}
		o.filtered = o.action == update
		if o.filtered || round == 1 {
			break
		}
		rowErr, err = r.insertWhole(ctx, o)
		if rowErr == nil || err != nil || rowErr.Code != row.DuplicateKey {
			return rowErr, err
		}
	}
	return rowErr, nil
}

// move gives a stored row its new key, so that it keeps what the change does not mention. If the new key
// is another row's, that row is overwritten and the old one deleted.
func (r *tableWrite) move(ctx context.Context, o *op) (*db.RowError, error) {
	t := o.to
	former := op{to: t, unit: o.unit, change: row.UpdateBefore, action: remove, values: slices.Clone(o.old)}
	o.moved = true
	if t.version >= 0 {
		former.values[t.version] = o.values[t.version]
	}
	hasOld := false
	newIsTaken := false
	rowErr, err := r.atomically(ctx, t.needsSavepoint(), func() (*db.RowError, error) {
		if _, err := r.withoutOlder(ctx, []*op{&former}); err != nil {
			return nil, err
		}
		isOld := t.matches(o.old)
		query := db.Query{Columns: isOld, From: t.quotedName(), Where: isOld + " OR " + t.matches(o.values)}
		return nil, r.query(ctx, func(rows *sql.Rows) error {
			var old bool
			err := rows.Scan(&old)
			hasOld = hasOld || old
			newIsTaken = newIsTaken || !old
			return err
		}, t.dialect.Select(query))
	})
	o.filtered = former.filtered
	if rowErr != nil || err != nil || o.filtered {
		return rowErr, err
	}
	keyIsFrozen := slices.ContainsFunc(t.key, func(column int) bool { return t.table.Columns[column].Frozen })
	switch {
	case !r.repeatsCascade(o):
	case !hasOld:
		rowErr, err = r.refuseOrphans(ctx, o, o.old)
	case keyIsFrozen:
		rowErr = cascadeError("the row's key changes, which must cascade to its children, and the key's column cannot be " +
			"updated; make it GENERATED BY DEFAULT")
	case newIsTaken:
		rowErr, err = r.clearNewKey(ctx, o)
		newIsTaken = false
	}
	if rowErr != nil || err != nil {
		return rowErr, err
	}
	if hasOld && !newIsTaken && !keyIsFrozen {
		_, rowErr, err := r.try(ctx, update, o)
		// If the new key has been deleted since, the row is gone under both.
		if rowErr != nil || err != nil || !o.wasDeleted {
			return rowErr, err
		}
	}
	if _, rowErr, err := r.try(ctx, remove, &former); rowErr != nil || err != nil {
		return rowErr, err
	}
	successor := *o
	successor.old = nil
	rowErr, err = r.applyChange(ctx, &successor)
	o.filtered = successor.filtered && !hasOld
	return rowErr, err
}
