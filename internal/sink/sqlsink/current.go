package sqlsink

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// noCatalog stands in for the table of a query that names none, such as a CALL.
var noCatalog = &db.Table{Triggers: db.HasTriggers}

// enterTables finds the batch's targets, and locks their tables before any row is converted. So a row is
// converted for, and judged by, the very table that it is written to.
func (w *Writer) enterTables(ctx context.Context, tx *db.Tx, units []sink.Unit) error {
	w.writes++
	mayLackTable := false
	for t := range w.routedRows(units) {
		if t.enteredBy == w.writes {
			continue
		}
		if err := w.enter(ctx, tx, t); err != nil {
			return err
		}
		mayLackTable = mayLackTable || t.absentIn != nil || len(w.unprepared) > 0
	}
	if mayLackTable {
		if err := w.draftMissing(ctx, units); err != nil {
			return err
		}
	}
	if w.needsPrepare() {
		return ErrRestart
	}
	if err := w.lockTargets(ctx, tx, w.touched); err != nil {
		return err
	}
	if err := w.findRowKeys(ctx, units); err != nil {
		return err
	}
	if err := w.readTextInJobZone(ctx, tx, units); err != nil {
		return err
	}
	return w.keepLooseMomentsExact(ctx, tx, units)
}

// lockTargets locks tables, which must have the columns that their write modes need.
func (w *Writer) lockTargets(ctx context.Context, tx *db.Tx, targets []*target) error {
	if err := w.sink.lock(ctx, tx, targets...); err != nil {
		return w.sink.blame(err, targets...)
	}
	for _, t := range targets {
		if err := w.askForModeColumns(t); err != nil {
			return err
		}
	}
	if len(w.changes) > 0 {
		return ErrRestart
	}
	return nil
}

// routedRows yields each row that has a target, of the units that have no verdict yet.
func (w *Writer) routedRows(units []sink.Unit) iter.Seq2[*target, routedRow] {
	return func(yield func(*target, routedRow) bool) {
		for i := range units {
			unit := &units[i]
			if unit.Rejection != nil || unit.Skipped {
				continue
			}
			for k := range unit.Rows {
				out := &unit.Rows[k]
				if w.sink.options.Sinks[out.Sink] == nil {
					continue
				}
				t := w.router.route(unit.Topic, out).target
				if t != nil && !yield(t, routedRow{unit, out}) {
					return
				}
			}
		}
	}
}

// enter notes a target as touched, as waiting for Prepare, or as having no table.
func (w *Writer) enter(ctx context.Context, tx *db.Tx, t *target) error {
	t.enteredBy = w.writes
	// A rollback to a savepoint may have given up what an earlier Write of this transaction held.
	t.lockedIn = nil
	t.absentIn = nil
	absent, err := w.isAbsent(ctx, tx, t)
	if absent || err != nil {
		return err
	}
	if !t.Unlisted && !t.isMadeFromRows() || w.sink.isPrepared(t.Table) {
		w.touched = append(w.touched, t)
	} else if !slices.Contains(w.unprepared, t) {
		w.unprepared = append(w.unprepared, t)
	}
	return nil
}

// isAbsent reports whether an unlisted table that Prepare did not find is still missing. It asks once in
// each transaction.
func (w *Writer) isAbsent(ctx context.Context, tx *db.Tx, t *target) (bool, error) {
	if t.absentIn != nil && t.absentIn == tx {
		return true, nil
	}
	if !w.absent[t.Table] {
		return false, nil
	}
	at, err := w.sink.dialect.Locate(ctx, tx, t.Table)
	if err != nil {
		return false, err
	}
	if at.Exists || w.sink.isPrepared(t.Table) {
		delete(w.absent, t.Table)
		return false, nil
	}
	t.absentIn = tx
	return true, nil
}

// limitAbsent bounds memory when messages name ever new tables.
func (w *Writer) limitAbsent() {
	if len(w.absent) < maxRoutes {
		return
	}
	maps.DeleteFunc(w.router.targets, func(id targetID, _ *target) bool { return w.absent[id.table] })
	clear(w.router.routes)
	clear(w.absent)
	w.router.last = destination{}
}

// lock locks the targets' tables against DDL until the transaction ends, and refreshes their descriptions.
func (s *Sink) lock(ctx context.Context, tx *db.Tx, targets ...*target) error {
	blame := func(err error) error { return s.blame(err, targets...) }
	var names []row.TableName
	for _, t := range targets {
		if t.Table.Name != "" {
			names = append(names, t.Table)
		}
	}
	// One order for all workers, and the one in which MySQL's RENAME TABLE takes its locks.
	slices.SortFunc(names, compareNames)
	names = slices.Compact(names)
	var tables []*db.Table
	if len(names) > 0 {
		var err error
		tables, err = s.catalog.LockLater(ctx, tx, blame, names...)
		if err != nil {
			return err
		}
	}
	for _, t := range targets {
		table := noCatalog
		if place, found := slices.BinarySearchFunc(names, t.Table, compareNames); found {
			table = tables[place]
		}
		if err := t.follow(table); err != nil {
			return err
		}
		t.lockedIn = tx
	}
	return nil
}

func compareNames(a, b row.TableName) int {
	return cmp.Or(strings.Compare(a.Schema, b.Schema), strings.Compare(a.Name, b.Name))
}

// refresh renews the target's description. In a transaction it also locks the table, and so asks only once.
func (t *target) refresh(ctx context.Context, q db.Querier) error {
	if tx, inTransaction := q.(*db.Tx); inTransaction {
		if t.table != nil && t.lockedIn == tx {
			return nil
		}
		return t.sink.lock(ctx, tx, t)
	}
	if t.Table.Name == "" {
		return t.follow(noCatalog)
	}
	table, err := t.sink.catalog.Describe(ctx, q, t.Table)
	if err != nil {
		return err
	}
	return t.follow(table)
}
