package sqlsink

import (
	"cmp"
	"slices"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// prepare makes an item of each unit that has no verdict yet and may fit, and rejects those that cannot.
func (w *Writer) prepare(units []sink.Unit) error {
	w.values = w.values[:0]
	w.ops = w.ops[:0]
	w.items = slices.Grow(w.items[:0], len(units))
	for i := range units {
		unit := &units[i]
		if unit.Rejection != nil || unit.Skipped || len(unit.Rows) == 0 {
			continue
		}
		it := item{Unit: unit, position: i}
		first := len(w.ops)
		if err := w.convertUnit(&it); err != nil {
			return err
		}
		w.settleAsked(unit)
		it.ops = w.ops[first:len(w.ops):len(w.ops)]
		if unit.Rejection != nil || len(it.ops) == 0 {
			continue
		}
		if len(it.ops) > 1 {
			putParentsFirst(it.ops)
			it.alone = it.alone || it.size > db.StatementSize(w.sink.dialect)
		}
		w.items = append(w.items, it)
	}
	if len(w.changes)+len(w.lookups) > 0 {
		return ErrRestart
	}
	return nil
}

// takeValues returns values that are all absent.
func (w *Writer) takeValues(count int) []row.Value {
	if len(w.values)+count > cap(w.values) {
		w.values = make([]row.Value, 0, max(2*cap(w.values), 64*count))
	}
	w.values = w.values[:len(w.values)+count]
	return w.values[len(w.values)-count:][:count:count]
}

// convertUnit appends the unit's ops to w.ops.
func (w *Writer) convertUnit(it *item) error {
	first := len(w.ops)
	goesElsewhere := false
	var oldImages, wholeOldImages []op
	for i := range it.Rows {
		out := &it.Rows[i]
		if w.sink.options.Sinks[out.Sink] == nil {
			goesElsewhere = true
			continue
		}
		to := w.router.route(it.Topic, out)
		if to.rejection == nil && to.target.absentIn != nil {
			if to.target.isMadeFromRows() && isTombstone(out) {
				continue // there is no row to delete
			}
			absent := noRoute(to.target.owner, "does not exist", address{table: to.target.String()})
			to.rejection = cmp.Or(to.target.whyAbsent, absent)
		}
		if to.rejection == nil && to.target.isGone(it.Event) {
			continue
		}
		isHistory := to.rejection == nil && to.target.WriteMode == History
		if isHistory && out.Change == row.UpdateBefore && !to.target.leavesKey(it.Unit, out) {
			continue
		}
		if to.rejection == nil && it.Delivery != event.FirstDelivery && to.target.keepsRepeats() {
			if it.Delivery == event.Redelivery {
				continue
			}
			it.Rejection = to.target.possibleRedelivery()
			return nil
		}
		o := op{to: to.target, source: int32(i)}
		rejection := to.rejection
		if rejection == nil {
			var err error
			rejection, err = w.convertRow(it, &o, out)
			if err != nil {
				return err
			}
		}
		isOldImage := out.Change == row.UpdateBefore && !isHistory
		switch {
		case isOldImage && rejection == nil && o.to.key == nil:
			wholeOldImages = append(wholeOldImages, o)
		case isOldImage && rejection == nil:
			oldImages = append(oldImages, o)
		case isOldImage && (o.to == nil || !o.to.takesOldImages() || to.rejection != nil):
			// It names no row that could have been written.
		case rejection != nil:
			it.Rejection = rejection
			return nil //nolint:nilerr // a rejection is a verdict, not a failure
		default:
			w.ops = append(w.ops, o)
		}
	}
	if len(w.lookups)+len(w.asked) > 0 {
		return nil // the rows are converted again once their tables are ready
	}
	if len(oldImages) > 0 {
		w.ops = slices.Insert(w.ops, first, followKeys(it, oldImages, w.ops[first:])...)
	}
	deletes, rejection := pairOldImages(it.Unit, wholeOldImages, w.ops[first:])
	if rejection != nil {
		it.Rejection = rejection
		return nil //nolint:nilerr // a rejection is a verdict, not a failure
	}
	w.ops = slices.Insert(w.ops, first, deletes...)
	it.Skipped = len(w.ops) == first && !goesElsewhere
	return nil
}

// followKeys holds an update's old images against its new ones. Where one row has become one other, it
// makes that op a move; otherwise it returns a delete for each key that is gone.
func followKeys(it *item, oldImages, ops []op) (deletes []op) {
	for _, old := range oldImages {
		var successors []*op
		kept := false
		for i := range ops {
			if o := &ops[i]; o.to.owner == old.to.owner && o.action != insert {
				successors = append(successors, o)
				differs := func(column int) bool { return o.values[column] != old.values[column] }
				if o.to == old.to && !slices.ContainsFunc(o.to.key, differs) {
					kept = true
				}
			}
		}
		hasRival := slices.ContainsFunc(oldImages,
			func(other op) bool { return other.to.owner == old.to.owner && other.source != old.source })
		switch {
		case kept || len(successors) == 0: // with its new image filtered out, an update does nothing
		case len(successors) == 1 && !hasRival && successors[0].to == old.to:
			successors[0].old = old.values
			it.alone = true
		default:
			deletes = append(deletes, old)
		}
	}
	return deletes
}

// putParentsFirst orders one unit's ops so that foreign keys hold throughout: deletes from the children
// up, then writes from the parents down.
func putParentsFirst(ops []op) {
	if !slices.ContainsFunc(ops, func(o op) bool {
		return o.to != ops[0].to && len(o.to.table.ForeignKeys)+len(ops[0].to.table.ForeignKeys) > 0
	}) {
		return
	}
	depths := map[*target]int{}
	for i := range ops {
		depths[ops[i].to] = 1
	}
	for range len(depths) - 1 { // enough for any chain, and an end to a circle
		for child := range depths {
			for parent := range depths {
				if child.refersTo(parent) && !parent.refersTo(child) {
					depths[child] = max(depths[child], depths[parent]+1)
				}
			}
		}
	}
	rank := func(o op) int {
		if o.action == remove {
			return -depths[o.to]
		}
		return depths[o.to]
	}
	slices.SortStableFunc(ops, func(a, b op) int { return cmp.Compare(rank(a), rank(b)) })
}
