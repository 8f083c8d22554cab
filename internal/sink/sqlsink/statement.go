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
	switch dst := w.text[:0]; {
	case t.templated():
		w.text = t.appendTemplate(dst, ops)
	case act == insert:
		w.text = t.dialect.AppendInsert(dst, t.table, presentColumns(ops), valuesOf(ops))
	case act == upsert:
		how := db.Upsert{Key: t.key, Set: t.settable(ops[0]), Version: t.version}
		w.text = t.dialect.AppendUpsert(dst, t.table, presentColumns(ops), valuesOf(ops), how)
	case act == remove && t.deletedAt >= 0:
		w.text = t.appendSoftDelete(dst, ops)
	case act == remove && t.key == nil:
		w.text = append(w.text[:0], t.dialect.DeleteOne(t.Table, t.holdsValues(ops[0].values))...)
	case act == remove:
		w.text = t.appendMatchAny(append(dst, "DELETE FROM "+db.QuoteTable(t.dialect, t.Table)+" WHERE "...), ops)
	default:
		w.text = t.appendUpdate(dst, ops)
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

func (t *target) appendUpdate(dst []byte, ops []*op) []byte {
	if t.key == nil {
		assignments := string(t.appendAssignments(nil, ops))
		return append(dst, t.dialect.UpdateOne(t.Table, assignments, t.holdsValues(ops[0].formerKey()))...)
	}
	dst = append(dst, "UPDATE "+db.QuoteTable(t.dialect, t.Table)+" SET "...)
	dst = append(t.appendAssignments(dst, ops), " WHERE "...)
	if ops[0].old != nil {
		return t.appendMatch(dst, ops[0].old)
	}
	return t.appendMatchAny(dst, ops)
}

// appendAssignments appends what follows SET. It chooses each row's values with CASE. Unlike a join, that
// compares keys and converts values exactly as a statement for one row does.
func (t *target) appendAssignments(dst []byte, ops []*op) []byte {
	columns := t.settable(ops[0])
	if len(columns) == 0 { // only whether the row is there matters
		idle := max(0, slices.IndexFunc(t.table.Columns, func(c db.Column) bool { return !c.Frozen && !c.Generated }))
		dst = append(dst, t.quoted(idle)+" = "+t.quoted(idle)+","...)
	}
	for _, column := range columns {
		dst = append(dst, t.quoted(column)+" = "...)
		if len(ops) == 1 {
			dst = append(t.dialect.AppendLiteral(dst, ops[0].values[column]), ',')
			continue
		}
		dst = append(dst, "CASE"...)
		for _, o := range ops {
			dst = t.dialect.AppendLiteral(append(t.appendKey(append(dst, " WHEN "...), o.values), " THEN "...),
				o.values[column])
		}
		if t.dialect.Syntax().UntypedLiterals {
			dst = append(dst, " ELSE "+t.quoted(column)...)
		}
		dst = append(dst, " END,"...)
	}
	return dst[:len(dst)-1]
}

// appendMatch appends the condition that a stored row has the key among these values.
func (t *target) appendMatch(dst []byte, values []row.Value) []byte {
	return t.appendLive(t.appendKey(dst, values))
}

func (t *target) appendMatchAny(dst []byte, ops []*op) []byte {
	return t.appendLive(t.appendAnyKey(dst, ops))
}

// appendKey is like appendMatch, but also matches a row that is marked as deleted.
func (t *target) appendKey(dst []byte, values []row.Value) []byte {
	for i, column := range t.key {
		if i > 0 {
			dst = append(dst, " AND "...)
		}
		dst = t.dialect.AppendLiteral(append(append(dst, t.quoted(column)...), " = "...), values[column])
	}
	return dst
}

func (t *target) appendAnyKey(dst []byte, ops []*op) []byte {
	if len(t.key) == 1 {
		dst = append(dst, t.quoted(t.key[0])+" IN ("...)
		for _, o := range ops {
			dst = append(t.dialect.AppendLiteral(dst, o.values[t.key[0]]), ',')
		}
		return append(dst[:len(dst)-1], ')')
	}
	dst = append(dst, '(')
	for i, o := range ops {
		if i > 0 {
			dst = append(dst, " OR "...)
		}
		dst = t.appendKey(dst, o.values)
	}
	return append(dst, ')')
}

// storedQuery returns a query that locks the ops' stored rows. For each it gives the place of its op, counted
// from 1 and negative if the op is older, and the row's version.
func (t *target) storedQuery(ops []*op) string {
	dst := []byte("CASE")
	for i, o := range ops {
		dst = t.appendKey(append(dst, " WHEN "...), o.values)
		dst = append(dst, " THEN CASE WHEN "+t.quoted(t.version)+" > "...)
		dst = t.dialect.AppendLiteral(dst, o.values[t.version])
		dst = fmt.Appendf(dst, " THEN -%d ELSE %[1]d END", i+1)
	}
	version := t.dialect.ReadColumn(t.quoted(t.version), &t.table.Columns[t.version])
	return t.dialect.Select(db.Query{
		Columns: string(dst) + " END, " + version,
		From:    db.QuoteTable(t.dialect, t.Table),
		Where:   string(t.appendMatchAny(nil, ops)),
		Lock:    db.ForUpdate,
	})
}

func (t *target) asColumn(column int, values []row.Value) string {
	return AsColumn(t.dialect, t.Table, &t.table.Columns[column], values)
}

// AsColumn returns a derived table of values that have a column's type and collation. They are in k, and
// their places in n.
func AsColumn(d db.Dialect, table row.TableName, column *db.Column, values []row.Value) string {
	dst := fmt.Appendf(nil, "(SELECT %s AS k, 0 AS n FROM %s WHERE 1 = 0", d.Quote(column.Name), db.QuoteTable(d, table))
	for i, v := range values {
		dst = d.AppendLiteral(append(dst, " UNION ALL SELECT "...), v)
		dst = fmt.Append(dst, ", ", i)
	}
	return string(dst) + ") u"
}
