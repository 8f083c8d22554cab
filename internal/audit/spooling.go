package audit

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/audit/spool"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/schema/convert"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/row"
)

// This file turns a change into records, and has the server spell the values that only it can.

// addChange fills in and spools w.record, once for each row that the change concerns.
func (w *changeWriter) addChange(to *view, change *sqlsink.Change, truncate *store.Mark) error {
	r := &w.record
	if to.identity == byPlace || w.skipsTruncates(change) {
		r.flags &^= precedesTruncate
	}
	if change.Values == nil || change.Action == sqlsink.Unknown && to.identity != byKey {
		if !r.is(mayBeUnapplied | onlyLocates) {
			to.mu.Lock()
			defer to.mu.Unlock()
			to.counts.Unchecked++
			to.hasDoubts = true
		}
		return nil
	}
	if change.Old != nil || change.Action == sqlsink.Remove {
		to.noteLostKey()
	}
	if change.IsWhole {
		r.flags |= isWhole
	}
	if change.IsPartial {
		r.flags |= isPartial
	}
	if to.identity == byContent {
		return w.addUnkeyed(to, change, truncate)
	}
	if change.Old != nil {
		r.flags |= leavesKey
		if err := w.put(to, sqlsink.Remove, change.Old); err != nil {
			return err
		}
		r.flags &^= leavesKey
	}
	if to.DeletedAt >= 0 && r.is(precedesTruncate) {
		return w.addTruncated(to, change, truncate)
	}
	return w.put(to, change.Action, change.Values)
}

func (w *changeWriter) skipsTruncates(change *sqlsink.Change) bool {
	return change.Output != nil && w.job.Pipeline.Sinks[change.Output.Sink].SkipsTruncates
}

// addTruncated is for a table of soft deletes, in which a truncate has marked whatever rows were live.
func (w *changeWriter) addTruncated(to *view, change *sqlsink.Change, truncate *store.Mark) error {
	if change.Action != sqlsink.Remove {
		change.Values[to.DeletedAt] = w.markOf(to, truncate)
	}
	return w.put(to, change.Action, change.Values)
}

func (w *changeWriter) markOf(to *view, truncate *store.Mark) row.Value {
	moment := row.InstantValue(time.UnixMilli(truncate.Time()))
	mark, _ := convert.ForColumn(w.job.Pipeline.Coercer, moment, &to.Columns[to.DeletedAt])
	return mark
}

// addUnkeyed counts a row in with Insert, and out with Remove. A soft delete does both.
func (w *changeWriter) addUnkeyed(to *view, change *sqlsink.Change, truncate *store.Mark) error {
	old := change.Old
	next := change.Values
	switch {
	case change.Action == sqlsink.Remove && to.DeletedAt >= 0:
		old = slices.Clone(next)
		old[to.DeletedAt] = row.Value{}
	case change.Action == sqlsink.Remove:
		old = next
		next = nil
	case old != nil:
		for i, v := range next {
			next[i] = cmp.Or(v, old[i])
		}
	}
	for _, values := range [][]row.Value{old, next} {
		if values != nil && to.DeletedAt >= 0 && w.record.is(precedesTruncate) {
			values[to.DeletedAt] = cmp.Or(values[to.DeletedAt], w.markOf(to, truncate))
		}
	}
	if old != nil {
		if err := w.put(to, sqlsink.Remove, old); err != nil {
			return err
		}
	}
	if next == nil {
		return nil
	}
	return w.put(to, sqlsink.Insert, next)
}

func (to *view) noteLostKey() {
	if !to.losesKeys {
		to.losesKeys = true
		to.mu.Lock()
		defer to.mu.Unlock()
		to.table.losesKeys = true
	}
}

// note takes in whether a row that is written has a value for a column.
func (to *view) note(column int, isGiven bool) {
	known := to.omitted
	shared := to.table.omitted
	if isGiven {
		known = to.seen
		shared = to.given
	}
	if !known[column] {
		known[column] = true
		to.mu.Lock()
		defer to.mu.Unlock()
		shared[column] = true
	}
}

// waitingRecord is one with cells that the server has yet to spell.
type waitingRecord struct {
	table *table
	record
}

// question is an expression for the stored text of one cell.
type question struct {
	expression string
	cell       *cell
}

func (w *changeWriter) put(to *view, action sqlsink.Action, values []row.Value) error {
	r := &w.record
	r.action = action
	r.cells = cleared(r.cells, len(values))
	writes := (action == sqlsink.Insert || action == sqlsink.Upsert) && !r.is(onlyLocates)
	for column, v := range values {
		c := &r.cells[column]
		c.value = v
		switch {
		case column == to.DeletedAt:
			c.isAnyTime = writes && c.isKnown()
		case !writes:
		case c.isKnown():
			to.note(column, true)
		default:
			// A column that no earlier row had may have been added since, and filled by hand.
			c.isImplied = to.seen[column] && to.Columns[column].Default == db.NullDefault
			to.note(column, false)
		}
	}
	var waiting []cell
	for column, v := range values {
		if v.IsMissing() {
			continue
		}
		expression := w.dialect.StoredText(v, &to.Columns[column])
		if expression == "" {
			continue
		}
		if waiting == nil {
			waiting = slices.Clone(r.cells)
		}
		w.questions = append(w.questions, question{expression, &waiting[column]})
	}
	// Once one record waits, those after it do too, so that the changes of one message stay in order.
	if waiting == nil && len(w.waiting) == 0 {
		return w.emit(to.table, r)
	}
	held := *r
	held.cells = waiting
	if waiting == nil {
		held.cells = slices.Clone(r.cells)
	}
	w.waiting = append(w.waiting, waitingRecord{table: to.table, record: held})
	return nil
}

// spool adds a record under the hash of its row. The identity of a table with no key is not known at first.
func (w *changeWriter) spool(t *table, r *record) error {
	if t.identity == byContent && !w.isSettled {
		w.scratch = r.appendTo(w.scratch[:0])
		return w.unkeyed.Add(r.key(t, 0), w.scratch)
	}
	if t.identity == byKey &&
		slices.ContainsFunc(t.key, func(column int) bool { return r.cells[column].value.IsMissing() }) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.counts.Unchecked++
		w.notes.add("A row of %s has its key from the database, so it was not checked.", t)
		return nil
	}
	return w.keyed.add(t, r)
}

func (v *verification) hashOf(t *table, cells []cell, scratch *[]byte) uint64 {
	*scratch = t.appendIdentity((*scratch)[:0], cells, false)
	return maphash.Bytes(v.seed, *scratch)
}

// endBatch must come before the rows' messages are let go of.
func (w *changeWriter) endBatch(ctx context.Context) error {
	for questions := w.questions; len(questions) > 0; {
		count := w.fitInStatement(questions)
		if err := w.ask(ctx, questions[:count]); err != nil {
			return err
		}
		questions = questions[count:]
	}
	for i := range w.waiting {
		if err := w.emit(w.waiting[i].table, &w.waiting[i].record); err != nil {
			return err
		}
	}
	w.questions = nil
	w.waiting = nil
	w.comparer.Reset()
	return nil
}

func (w *changeWriter) fitInStatement(questions []question) int {
	const maxExpressions = 1000
	size := 0
	for i := range questions {
		size += len(questions[i].expression)
		if i == maxExpressions || i > 0 && size > db.StatementSize(w.dialect) {
			return i
		}
	}
	return len(questions)
}

// ask fills in the cells of some questions. A value that the server refuses keeps its own text.
func (w *changeWriter) ask(ctx context.Context, questions []question) error {
	expressions := make([]string, len(questions))
	answers := make([]sql.NullString, len(questions))
	targets := make([]any, len(questions))
	for i := range questions {
		expressions[i] = questions[i].expression
		targets[i] = &answers[i]
	}
	err := w.query(ctx, db.Into(targets...), w.dialect.Select(db.Query{Columns: strings.Join(expressions, ", ")}))
	switch half := len(questions) / 2; {
	case err == nil:
		for i, q := range questions {
			q.cell.stored = answers[i].String
			q.cell.hasStored = true
		}
	case w.dialect.RowError(err) == nil:
		return fmt.Errorf("ask how values are stored: %w", err)
	case half > 0:
		return cmp.Or(w.ask(ctx, questions[:half]), w.ask(ctx, questions[half:]))
	}
	return nil
}

func (w *changeWriter) flush(ctx context.Context) error {
	return cmp.Or(w.endBatch(ctx), w.keyed.flush(), w.unkeyed.Flush())
}

// keyByContent spools the changes of the tables with no key again, now that their columns are settled.
func (w *changeWriter) keyByContent() error {
	var r record
	err := w.verification.unkeyed.Each(func(key spool.Key, value []byte) error {
		t := w.tables[key[0]]
		if !t.isComparable() {
			return nil
		}
		r.read(key, value)
		return w.spool(t, &r)
	})
	return cmp.Or(err, w.keyed.flush())
}
