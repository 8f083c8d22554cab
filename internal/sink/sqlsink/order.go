package sqlsink

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink"
)

// attempt is what the runs of one Write share.
type attempt struct {
	tx *db.Tx
	// store is nil in a Trial.
	store   *db.Tx
	deletes *deleteLog
	// accepting are what the targets have been seen to do.
	accepting map[ability]bool
}

// sendItems writes the converted items of the batch.
func (w *Writer) sendItems(ctx context.Context, txs sink.Txs) error {
	if len(w.items) == 0 {
		return nil
	}
	independent := len(w.touched) == 1 || w.targetsAreIndependent()
	inLockOrder := independent && w.sortItems()
	waitsBriefly, err := w.takeTurn(ctx, txs, inLockOrder)
	if err != nil {
		return w.afterConflict(txs, err, true)
	}
	deletes, err := w.openDeletes(ctx, txs)
	if err != nil {
		return w.afterConflict(txs, err, waitsBriefly)
	}
	mark := deletes.mark()
	err = w.sendRuns(ctx, &attempt{tx: txs.Rows, store: txs.Store, deletes: deletes, accepting: map[ability]bool{}},
		independent)
	if err == nil {
		err = deletes.save(ctx)
	}
	if err == nil && waitsBriefly {
		err = w.sink.dialect.LimitLockWait(ctx, txs.Rows, db.LockTimeout)
	}
	if err == nil {
		return nil
	}
	deletes.undo(mark)
	w.reopenFiltered()
	return w.afterConflict(txs, err, waitsBriefly)
}

// sendRuns writes one table after another if they are independent.
func (w *Writer) sendRuns(ctx context.Context, shared *attempt, independent bool) error {
	if !independent {
		r := &tableWrite{Writer: w, pace: &w.mixed, attempt: shared, items: w.items}
		return w.sink.blame(r.split(ctx), w.touched...)
	}
	if areWritten, err := w.sendTogether(ctx, shared); areWritten || err != nil {
		return w.sink.blame(err, w.touched...)
	}
	for items := range byTarget(w.items) {
		t := items[0].ops[0].to
		r := &tableWrite{Writer: w, pace: &t.pace, attempt: shared, items: items, only: t}
		write := r.split
		mayMeetDeleted := shared.deletes.hasAny(t) || t.deletedAt >= 0 && t.key != nil
		if onlyInserts(items) && !mayMeetDeleted {
			r.into = t
			write = r.insertAll
		} else if t.areLikelyNew(items) {
			write = r.upsertNew
		}
		if err := write(ctx); err != nil {
			return w.sink.blame(err, t)
		}
	}
	return nil
}

// reopenFiltered has the next try send again what this one filtered, as a trigger's work is undone too.
func (w *Writer) reopenFiltered() {
	for i := range w.items {
		it := &w.items[i]
		if !slices.ContainsFunc(it.ops, func(o op) bool { return !o.filtered }) {
			it.Skipped = false
		}
	}
}

// byTarget yields each stretch of items that begin with a row for the same target.
func byTarget(items []item) iter.Seq[[]item] {
	return func(yield func([]item) bool) {
		for rest := items; len(rest) > 0; {
			length := 1
			for length < len(rest) && rest[length].ops[0].to == rest[0].ops[0].to {
				length++
			}
			if !yield(rest[:length]) {
				return
			}
			rest = rest[length:]
		}
	}
}

func onlyInserts(items []item) bool {
	for i := range items {
		for k := range items[i].ops {
			if o := &items[i].ops[k]; o.action != insert || o.keyChange != "" {
				return false
			}
		}
	}
	return true
}

// targetsAreIndependent reports whether each target's rows can be written without regard to the others'.
func (w *Writer) targetsAreIndependent() bool {
	byName := make(map[string]*target, len(w.touched))
	for _, t := range w.touched {
		name := strings.ToLower(t.Table.Name)
		if t.isOpaque() || byName[name] != nil {
			return false
		}
		byName[name] = t
	}
	for _, t := range w.touched {
		for _, key := range t.table.ForeignKeys {
			if parent := byName[strings.ToLower(key.Parent.Name)]; parent != nil && parent != t {
				return false
			}
		}
	}
	hasParents := slices.ContainsFunc(w.touched, func(t *target) bool { return len(t.table.ForeignKeys) > 0 })
	for i := range w.items {
		ops := w.items[i].ops
		// A delete may cascade through a table that we do not write.
		if slices.ContainsFunc(ops, func(o op) bool { return o.to != ops[0].to || hasParents && o.removesKey() }) {
			return false
		}
	}
	return true
}
