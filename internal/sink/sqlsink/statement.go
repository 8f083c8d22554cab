package sqlsink

import (
	"fmt"
	"slices"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// statement returns the SQL that does an action for ops of one target. It is good until the next call.
func (w *Writer) statement(act action, ops []*op) []byte {
	t := ops[0].to
	w.text = w.text[:0]
	switch {
	case t.templated():
		w.text = t.appendTemplate(w.text, ops)
	case act == insert:
		w.text = t.dialect.AppendInsert(w.text, t.table, presentColumns(ops), valuesOf(ops))
	case act == upsert:
		how := db.Upsert{Key: t.key, Set: t.settable(ops[0]), Version: t.version}
		w.text = t.dialect.AppendUpsert(w.text, t.table, presentColumns(ops), valuesOf(ops), how)
	case act == remove && t.deletedAt >= 0:
		w.text = t.appendUpdate(w.text, ops, []int{t.deletedAt}, t.marksOf(ops))
	case act == remove && t.key == nil:
		w.text = append(w.text, t.dialect.DeleteOne(t.Table, t.holdsValues(ops[0].values))...)
	case act == remove:
		w.text = append(w.text, t.dialect.Delete(t.Table, t.matchesAny(ops))...)
	default:
		w.text = t.appendUpdate(w.text, ops, t.settable(ops[0]), valuesOf(ops))
	}
	return w.text
}

func (t *target) appendTemplate(dst []byte, ops []*op) []byte {
	q := t.query
	dst = append(dst, q.head...)
	for _, o := range ops {
		for i, v := range o.values {
			// Spaces keep a literal from fusing with its neighbours, as in 1-? with a negative number.
			dst = append(append(dst, q.pieces[i]...), ' ')
			if v.Kind() == row.Absent {
				dst = append(dst, t.lastBinding.slots[i].ifAbsent...)
			} else {
				dst = t.dialect.AppendLiteral(dst, v)
			}
			dst = append(dst, ' ')
		}
		dst = append(append(dst, q.pieces[len(o.values)]...), ',')
	}
	return append(dst[:len(dst)-1], q.tail...)
}

// settable returns the columns that an op overwrites in a row that is there.
func (t *target) settable(o *op) []int {
	return slices.DeleteFunc(presentColumns([]*op{o}), func(column int) bool {
		return t.table.Columns[column].Frozen || o.old == nil && slices.Contains(t.key, column)
	})
}

func (t *target) quoted(column int) string { return t.dialect.Quote(t.table.Columns[column].Name) }

// appendUpdate appends an UPDATE that gives some columns of the ops' stored rows the values in rows.
func (t *target) appendUpdate(dst []byte, ops []*op, columns []int, rows [][]row.Value) []byte {
	how := db.RowUpdate{Key: t.key, Set: columns}
	switch {
	case t.key == nil:
		assignments := string(db.AppendAssignments(nil, t.dialect, t.table, rows, how))
		return append(dst, t.dialect.UpdateOne(t.Table, assignments, t.holdsValues(ops[0].formerKey()))...)
	case ops[0].old != nil:
		how.Where = t.matches(ops[0].old)
	default:
		how.Where = t.matchesAny(ops)
	}
	return t.dialect.AppendUpdate(dst, t.table, rows, how)
}

// matches returns the condition that a stored row has the key among these values, and is not marked as deleted.
func (t *target) matches(values []row.Value) string {
	return string(t.appendLive(db.AppendKey(nil, t.dialect, t.table, t.key, values)))
}

func (t *target) matchesAny(ops []*op) string {
	return string(t.appendLive(db.AppendAnyKey(nil, t.dialect, t.table, t.key, valuesOf(ops))))
}

// storedQuery returns a query that locks the ops' stored rows. For each it gives the place of its op, counted
// from 1 and negative if the op is older, and the row's version.
func (t *target) storedQuery(ops []*op) string {
	dst := []byte("CASE")
	for i, o := range ops {
		dst = db.AppendKey(append(dst, " WHEN "...), t.dialect, t.table, t.key, o.values)
		dst = append(dst, " THEN CASE WHEN "+t.quoted(t.version)+" > "...)
		dst = t.dialect.AppendLiteral(dst, o.values[t.version])
		dst = fmt.Appendf(dst, " THEN -%d ELSE %[1]d END", i+1)
	}
	version := t.dialect.ReadColumn(t.quoted(t.version), &t.table.Columns[t.version])
	return t.dialect.Select(db.Query{
		Columns: string(dst) + " END, " + version,
		From:    db.QuoteTable(t.dialect, t.Table),
		Where:   t.matchesAny(ops),
		Lock:    db.ForUpdate,
	})
}

// selectFromValues returns a query on values that have a column's type and collation. See db.Statements.AsColumn.
func (t *target) selectFromValues(expressions string, column int, values []row.Value) string {
	from := t.dialect.AsColumn(t.Table, &t.table.Columns[column], values)
	return t.dialect.Select(db.Query{Columns: expressions, From: from})
}
