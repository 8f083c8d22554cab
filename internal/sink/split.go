package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spillway/spillway/internal/sqldb"
	"github.com/spillway/spillway/row"
)

const (
	minWindow = 8
	maxWindow = 1 << 14
)

// insert sends the live items in order, in windows that grow while they succeed. A window that fails
// is searched for its first bad item, so an item is only ever rejected for failing alone.
func (w *Writer) insert(ctx context.Context, tx *sqldb.Tx) error {
	for rest := w.items; ; {
		for len(rest) > 0 && !rest[0].live() {
			rest = rest[1:]
		}
		if len(rest) == 0 {
			return nil
		}
		settled, err := w.insertWindow(ctx, tx, rest)
		if errors.Is(err, errTransactionLost) {
			w.careful, w.proven = true, rest[0].position
			return ErrRestart
		} else if err != nil {
			return err
		}
		rest = rest[settled:]
	}
}

// insertWindow settles some items from the start of rest, and returns how many.
func (w *Writer) insertWindow(ctx context.Context, tx *sqldb.Tx, rest []item) (int, error) {
	window := rest[:w.windowLength(rest)]
	if len(window) == 1 {
		return 1, w.insertAlone(ctx, tx, &window[0])
	}
	fault, err := w.send(ctx, tx, window)
	switch {
	case err != nil:
		return 0, err
	case fault == nil:
		if len(window) >= w.window {
			w.window = min(w.window+w.window/4+1, maxWindow)
		}
		return len(window), nil
	case (fault.Code == row.DuplicateKey || fault.Code == row.ForeignKey) && !w.probed && w.canProbe():
		return 0, w.probe(ctx, tx, rest)
	}

	// Halve the part that is known to fail: a first half that goes in leaves the fault in the second.
	good, failing := 0, len(window)
	for failing-good > 1 {
		middle := (good + failing) / 2
		if fault, err = w.send(ctx, tx, window[good:middle]); err != nil {
			return 0, err
		} else if fault == nil {
			good = middle
		} else {
			failing = middle
		}
	}
	w.window = max(minWindow, (min(w.window, len(window))+good)/3)
	if !window[good].live() {
		return failing, nil
	}
	return failing, w.insertAlone(ctx, tx, &window[good])
}

// windowLength returns how many items, live or not, one statement can take from the start of rest.
func (w *Writer) windowLength(rest []item) int {
	if w.sink.templated() && !w.sink.query.manyRows {
		return 1
	}
	room := sqldb.StatementSize(w.sink.dialect)
	length := min(len(rest), w.window)
	for i := range length {
		it := &rest[i]
		if !it.live() {
			continue
		}
		if w.careful && it.position >= w.proven {
			return max(i, 1)
		}
		room -= it.size
		if room < 0 || it.omitted != rest[0].omitted || it.rowByRow || it.suspect && w.trustSuspicion || isBlank(it.rows[0]) {
			return max(i, 1)
		}
	}
	return length
}

// isBlank reports whether a row is all defaults, which not every server can say for several rows at once.
func isBlank(values []row.Value) bool {
	return !slices.ContainsFunc(values, func(v row.Value) bool { return v.Kind() != row.Absent })
}

// send writes the live ones among items with one statement, or none of them.
func (w *Writer) send(ctx context.Context, tx *sqldb.Tx, items []item) (*sqldb.Fault, error) {
	rows := w.liveRows(items)
	if len(rows) == 0 {
		return nil, nil
	}
	return w.exec(ctx, tx, rows)
}

// insertAlone writes one item or gives it its verdict.
func (w *Writer) insertAlone(ctx context.Context, tx *sqldb.Tx, it *item) error {
	var fault *sqldb.Fault
	var culprit []row.Value
	var err error
	if len(it.rows) == 1 {
		culprit = it.rows[0]
		fault, err = w.exec(ctx, tx, it.rows)
	} else {
		fault, err = guard(ctx, tx, "spillway_unit", func() (*sqldb.Fault, error) {
			return w.insertEachRow(ctx, tx, it, &culprit)
		})
	}
	if fault == nil {
		w.trustSuspicion = w.trustSuspicion && !it.suspect
		w.window = max(w.window, 2)
		return err
	}
	if err != nil && !errors.Is(err, errTransactionLost) {
		return err
	}
	if len(it.rows) == 1 {
		if err := w.blameRow(ctx, tx, fault, culprit); err != nil {
			return err
		}
	}
	rejection, failure := w.serverRejection(ctx, tx, fault, culprit)
	if failure != nil {
		return failure
	}
	w.condemn(it, rejection)
	w.trustSuspicion = true
	if !it.suspect {
		w.loadPause = max(w.loadPause, 1) // nothing foretold this, so the next bulk load would likely fail
	}
	w.releaseTwins(it)
	return err
}

// insertEachRow writes the rows of one item until one fails, and points culprit at that one.
func (w *Writer) insertEachRow(ctx context.Context, tx *sqldb.Tx, it *item, culprit *[]row.Value) (*sqldb.Fault, error) {
	var skipped *sqldb.Fault
	landed := false
	for i, values := range it.rows {
		fault, err := w.exec(ctx, tx, it.rows[i:i+1])
		if fault == nil && err == nil {
			landed = true
			continue
		}
		*culprit = values
		if fault == nil {
			return nil, err
		}
		if err := w.blameRow(ctx, tx, fault, values); err != nil {
			return nil, err
		}
		skip := fault.Code == row.DuplicateKey && w.sink.settings.SkipDuplicates
		if skip && errors.Is(err, errTransactionLost) {
			// The other rows must still land, so the next try goes without this one.
			it.Rows = slices.Delete(slices.Clone(it.Rows), i, i+1)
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
	return skipped, nil
}

// exec runs one statement. A fault means that it left no trace.
func (w *Writer) exec(ctx context.Context, tx *sqldb.Tx, rows [][]row.Value) (*sqldb.Fault, error) {
	d := w.sink.dialect
	run := func() (*sqldb.Fault, error) {
		err := d.Exec(ctx, tx, string(w.statement(rows)))
		if fault := d.Fault(err); fault != nil {
			w.resolveNames(fault)
			return fault, nil
		}
		return nil, err
	}
	if d.Syntax().FailureUndoesStatement && (w.sink.query == nil || !w.sink.query.procedure) {
		return run()
	}
	return guard(ctx, tx, "spillway_rows", run)
}

// errTransactionLost comes with a fault that took the whole transaction with it, as SQLite's
// RAISE(ROLLBACK) does.
var errTransactionLost = errors.New("a bad row rolled the transaction back")

// guard undoes what run did if it ends in a fault.
func guard(ctx context.Context, tx *sqldb.Tx, savepoint string, run func() (*sqldb.Fault, error)) (*sqldb.Fault, error) {
	if _, err := tx.ExecContext(ctx, "SAVEPOINT "+savepoint); err != nil {
		return nil, err
	}
	fault, err := run()
	if err != nil {
		return fault, err
	}
	if fault != nil {
		if _, err := tx.ExecContext(ctx, "ROLLBACK TO SAVEPOINT "+savepoint); err != nil {
			return fault, fmt.Errorf("%w: %w", errTransactionLost, err)
		}
	}
	_, err = tx.ExecContext(ctx, "RELEASE SAVEPOINT "+savepoint)
	return fault, err
}
