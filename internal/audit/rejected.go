package audit

import (
	"context"
	"slices"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/store"
)

// noteRejectedRows keeps "all agree" from being read as "the copy is complete".
func (v *verification) noteRejectedRows(ctx context.Context) error {
	pendingByTable, err := v.before.PendingByTarget(ctx, v.dbs.Store)
	if err != nil {
		return err
	}
	counts, err := v.before.TableCounts(ctx, v.dbs.Store)
	if err != nil {
		return err
	}
	logs := slices.ContainsFunc(v.job.Letters.Handlers[:], func(h dlq.Handler) bool { return h.Mode == dlq.Log })
	var pending, rejected int64
	for table, letters := range pendingByTable {
		if v.mayConcern(table) {
			pending += letters
		}
	}
	for _, count := range counts {
		if logs && v.mayConcern(count.Table) {
			rejected += count.Rejections
		}
	}
	if pending > 0 {
		v.notes.add("Pending dead letters: %d. Their rows are not expected in the tables until you replay them.", pending)
	}
	if rejected > 0 {
		v.notes.add("Rejected rows: %d. Under mode = LOG they have no dead letter, and are not expected in the tables.",
			rejected)
	}
	v.lacksRejectedRows = pending+rejected > 0
	v.hasPendingLetters = pending > 0
	return nil
}

// mayConcern reports whether what is counted under a name may be for a table that is being verified.
func (v *verification) mayConcern(counted string) bool {
	isIt := func(t *table) bool { return t.String() == counted }
	return len(v.request.Tables) == 0 || counted == store.NoTable || slices.ContainsFunc(v.tables, isIt)
}
