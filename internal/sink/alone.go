package sink

import (
	"context"
	"database/sql"
	"errors"
	"slices"

	"github.com/spillway/spillway/internal/sqldb"
	"github.com/spillway/spillway/row"
)

// sendAlone writes one item or gives it its verdict. It defines what sending several must come to.
func (r *run) sendAlone(ctx context.Context, it *item) error {
	culprit, fault, err := r.tryAlone(ctx, it)
	if isUnproven(fault) && err == nil {
		culprit, fault, err = r.tryAgain(ctx, it, fault)
	}
	if isUnproven(fault) && err != nil {
		return fault.Unproven
	}
	if fault == nil {
		r.trustSuspicion = r.trustSuspicion && !it.suspect
		r.window = max(r.window, 2)
		return err
	}
	if err != nil && !errors.Is(err, errTransactionLost) {
		return err
	}
	rejection, failure := culprit.to.serverRejection(ctx, r.tx, fault, culprit.values)
	if failure != nil {
		return failure
	}
	culprit.to.condemn(it, rejection)
	r.trustSuspicion = true
	if !it.suspect {
		r.loadPause = max(r.loadPause, 1) // nothing foretold this, so the next bulk load would likely fail
	}
	r.releaseTwins(it)
	return err
}

// tryAlone writes all of an item, or else none of it and says which op failed.
func (r *run) tryAlone(ctx context.Context, it *item) (culprit *op, fault *sqldb.Fault, err error) {
	fault, err = r.guardIf(ctx, len(it.ops) > 1 || it.ops[0].old != nil, func() (*sqldb.Fault, error) {
		return r.applyEach(ctx, it, &culprit)
	})
	return culprit, fault, err
}

// applyEach does the ops of one item until one fails, and points culprit at that one.
func (r *run) applyEach(ctx context.Context, it *item, culprit **op) (*sqldb.Fault, error) {
	var skipped *sqldb.Fault
	landed := false
	for i := range it.ops {
		o := &it.ops[i]
		fault, err := r.apply(ctx, o)
		if fault == nil && err == nil {
			landed = landed || !o.filtered
			continue
		}
		*culprit = o
		if fault == nil {
			return nil, err
		}
		if err := o.to.blameRow(ctx, r.tx, fault, o.values); err != nil {
			return nil, err
		}
		skip := fault.Code == row.DuplicateKey && o.to.skipDuplicates
		if skip && len(it.ops) > 1 && errors.Is(err, errTransactionLost) {
			// The other rows must still land, so the next try goes without this one.
			it.Rows = slices.Delete(slices.Clone(it.Rows), int(o.source), int(o.source)+1)
			return nil, err
		}
		if err != nil || !skip {
			return fault, err
		}
		skipped = fault
	}
	if landed {
		return nil, nil
	}
	it.Skipped = skipped == nil
	return skipped, nil
}

// try runs one statement for one op, unless the op is too old. A fault means that it left no trace.
func (r *run) try(ctx context.Context, act action, o *op) (matched int64, fault *sqldb.Fault, err error) {
	fault, err = r.guardIf(ctx, o.to.needsGuard(), func() (fault *sqldb.Fault, err error) {
		ops, err := r.withoutOlder(ctx, []*op{o})
		if err == nil && len(ops) > 0 {
			matched, fault, err = r.exec(ctx, act, ops)
		}
		return fault, err
	})
	return matched, fault, err
}

func (r *run) apply(ctx context.Context, o *op) (*sqldb.Fault, error) {
	r.lastAction = o.action
	if o.keyChange == "" {
		return r.applyChange(ctx, o)
	}
	if r.movesWithChildren(o) {
		return r.moveWithChildren(ctx, o)
	}
	if o.unit.Rows[o.source].Change == row.Delete && !o.details().Retraction {
		if fault, err := r.saveLargeValues(ctx, o); fault != nil || err != nil {
			return fault, err
		}
		return r.applyChange(ctx, o)
	}
	if fault, err := r.applyChange(ctx, o); fault != nil || err != nil {
		return fault, err
	}
	return nil, r.forgetLargeValues(ctx, o)
}

func (r *run) applyChange(ctx context.Context, o *op) (*sqldb.Fault, error) {
	switch {
	case o.action == insert:
		return r.insertWhole(ctx, o)
	case o.to.key == nil:
		return r.changeOneRow(ctx, o)
	case o.sure != nil:
		return r.removeConfirmed(ctx, o)
	case o.old != nil:
		return r.move(ctx, o)
	case o.action == remove:
		_, fault, err := r.try(ctx, o.action, o)
		return fault, err
	case o.action == upsert && o.to.hasArbiter:
		// The server's own upsert also judges the row as an insert, and on MySQL may meet another unique
		// key first. So only a trigger's refusal is final.
		_, fault, err := r.try(ctx, upsert, o)
		if fault == nil || err != nil || fault.Code == row.CheckFailed && fault.Constraint == "" {
			return fault, err
		}
	}
	return r.updateOrInsert(ctx, o)
}

func (r *run) updateOrInsert(ctx context.Context, o *op) (fault *sqldb.Fault, err error) {
	// The second round is for a row that another worker inserts between our two statements.
	for round := range 2 {
		matched, updateFault, err := r.try(ctx, update, o)
		if updateFault != nil || err != nil || matched > 0 || o.filtered {
			return updateFault, err
		}
		o.filtered = o.action == update
		if o.filtered || round == 1 {
			break
		}
		fault, err = r.insertWhole(ctx, o)
		if fault == nil || err != nil || fault.Code != row.DuplicateKey {
			return fault, err
		}
	}
	return fault, nil
}

// move gives a stored row its new key, so that it keeps what the change does not mention. If the new key
// is another row's, that row is overwritten and the old one deleted.
func (r *run) move(ctx context.Context, o *op) (*sqldb.Fault, error) {
	t := o.to
	former := op{to: t, unit: o.unit, change: row.UpdateBefore, action: remove, values: slices.Clone(o.old)}
	o.moved = true
	if t.version >= 0 {
		former.values[t.version] = o.values[t.version]
	}
	hasOld := false
	newIsTaken := false
	fault, err := r.guardIf(ctx, t.needsGuard(), func() (*sqldb.Fault, error) {
		if _, err := r.withoutOlder(ctx, []*op{&former}); err != nil {
			return nil, err
		}
		isOld := string(t.appendMatch(nil, o.old))
		return nil, r.query(ctx, func(rows *sql.Rows) error {
			var old bool
			err := rows.Scan(&old)
			hasOld = hasOld || old
			newIsTaken = newIsTaken || !old
			return err
		}, "SELECT "+isOld+" FROM "+sqldb.QuoteTable(t.dialect, t.Table)+" WHERE "+isOld+" OR "+string(t.appendMatch(nil, o.values)))
	})
	o.filtered = former.filtered
	if fault != nil || err != nil || o.filtered {
		return fault, err
	}
	keyIsFrozen := slices.ContainsFunc(t.key, func(column int) bool { return t.table.Columns[column].Frozen })
	if hasOld && !newIsTaken && !keyIsFrozen {
		_, fault, err := r.try(ctx, update, o)
		// If the new key has been deleted since, the row is gone under both.
		if fault != nil || err != nil || !o.buried {
			return fault, err
		}
	}
	if _, fault, err := r.try(ctx, remove, &former); fault != nil || err != nil {
		return fault, err
	}
	successor := *o
	successor.old = nil
	fault, err = r.apply(ctx, &successor)
	o.filtered = successor.filtered && !hasOld
	return fault, err
}
