package sqlsink

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spillway/spillway/internal/db"
)

// An error that is on no list is a row's fault if the row fails alone and in the same way twice, while the
// table lets the same be done with another row. That row, the witness, comes from the batch or from the table,
// or is made up (witnesses.go).
// An experiment is always rolled back.

// ErrNoWitness is an outage that may be one bad row after all. A batch with more rows may tell.
var ErrNoWitness = errors.New("no other row can be written either")

// ability is what a table has been seen to do: insert, update or remove. Each has triggers of its own.
type ability struct {
	to     *target
	action action
}

// abilityOf returns what a statement needs of its table. That of an upsert is none of the three, as its
// success does not say which it did.
func abilityOf(t *target, act action) ability {
	switch {
	case t.templated():
		return ability{t, insert}
	case act == patch:
		return ability{t, update}
	default:
		return ability{t, act}
	}
}

// maxWitnesses is how many other rows of the batch are tried.
const maxWitnesses = 16

func isUnproven(rowErr *db.RowError) bool { return rowErr != nil && rowErr.Unproven != nil }

// tryAgain is tryAlone for an item that has failed with an unproven error. It returns such an error only if
// the row is to blame.
func (r *tableWrite) tryAgain(ctx context.Context, it *item, first *db.RowError) (*op, *db.RowError, error) {
	failedOp, rowErr, err := r.tryAlone(ctx, it)
	if err != nil || !isUnproven(rowErr) {
		return failedOp, rowErr, err
	}
	if rowErr.Native != first.Native {
		return nil, nil, rowErr.Unproven
	}
	needed, err := r.neededBy(ctx, failedOp)
	if err != nil {
		return nil, nil, err
	}
	if err := r.tryOtherRows(ctx, it, needed); err != nil {
		return nil, nil, err
	}
	if err := r.tryWitnesses(ctx, failedOp, needed); err != nil {
		return nil, nil, err
	}
	if !r.accepting[needed] {
		return nil, nil, fmt.Errorf("%w: %w", ErrNoWitness, rowErr.Unproven)
	}
	return failedOp, rowErr, nil
}

// neededBy returns what the op that has just failed was doing. An upsert was updating if an update fails too.
func (r *tableWrite) neededBy(ctx context.Context, failedOp *op) (ability, error) {
	needed := abilityOf(failedOp.to, r.lastAction)
	if needed.action != upsert {
		return needed, nil
	}
	rowErr, err := r.experiment(ctx, func() (*db.RowError, error) {
		_, rowErr, err := r.try(ctx, update, detached(failedOp))
		return rowErr, err
	})
	needed.action = insert
	if isUnproven(rowErr) {
		needed.action = update
	}
	return needed, err
}

// detached returns a copy of an op with a unit of its own, so that what happens to it leaves the real unit alone.
func detached(o *op) *op {
	copied := *o
	unit := *o.unit
	copied.unit = &unit
	return &copied
}

// tryOtherRows tries rows from all over the batch until the table has shown the ability.
func (r *tableWrite) tryOtherRows(ctx context.Context, failed *item, needed ability) error {
	stride := len(r.items)/maxWitnesses + 1
	for i := len(r.items) - 1; i >= 0 && !r.accepting[needed]; i -= stride {
		it := &r.items[i]
		place := slices.IndexFunc(it.ops, func(o op) bool { return o.to == needed.to })
		if it == failed || !it.live() || place < 0 {
			continue
		}
		witness := detached(&it.ops[place])
		_, err := r.experiment(ctx, func() (*db.RowError, error) {
			if witness.action == upsert && witness.old == nil {
				return r.updateOrInsert(ctx, witness)
			}
			return r.apply(ctx, witness)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// experiment calls do and always undoes its work. It returns missed if the user may not do that.
func (r *tableWrite) experiment(
	ctx context.Context, do func() (*db.RowError, error),
) (outcome *db.RowError, err error) {
	_, err = r.atomically(ctx, true, func() (*db.RowError, error) {
		rowErr, err := do()
		if err != nil && r.sink.dialect.Refused(err) {
			outcome = missed
			return missed, nil
		}
		outcome = rowErr
		return missed, err
	})
	return outcome, err
}
