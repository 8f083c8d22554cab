package sink

import (
	"context"
	"slices"
	"strings"
)

// sendItems writes the converted items of the batch, one table after another where their order allows it.
func (w *Writer) sendItems(ctx context.Context, txs Txs) error {
	if len(w.touched) > 1 {
		if !w.targetsAreIndependent() {
			return (&run{Writer: w, pace: &w.mixed, tx: txs.Rows, items: w.items}).split(ctx)
		}
		// One order for all workers, so that they do not lock tables against each other.
		slices.SortStableFunc(w.items, func(a, b item) int { return compareTargets(a.ops[0].to, b.ops[0].to) })
	}
	for rest := w.items; len(rest) > 0; {
		t, length, insertsOnly := rest[0].ops[0].to, 0, true
		for ; length < len(rest) && rest[length].ops[0].to == t; length++ {
			for i := range rest[length].ops {
				insertsOnly = insertsOnly && rest[length].ops[i].action == insert
			}
		}
		r := &run{Writer: w, pace: &t.pace, tx: txs.Rows, items: rest[:length]}
		write := r.split
		if insertsOnly {
			r.into, write = t, r.insertAll
		}
		if err := write(ctx); err != nil {
			return err
		}
		rest = rest[length:]
	}
	return nil
}

func compareTargets(a, b *target) int { return strings.Compare(a.Table.Name, b.Table.Name) }

// targetsAreIndependent reports whether each target's rows can be written without regard to the others'.
func (w *Writer) targetsAreIndependent() bool {
	for _, t := range w.touched {
		if t.isOpaque() || slices.ContainsFunc(w.touched, func(other *target) bool { return other != t && (t.refersTo(other) || t.isSameTable(other)) }) {
			return false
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
