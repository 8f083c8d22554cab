package db

import (
	"fmt"
	"slices"

	"github.com/spillway/spillway/row"
)

// AppendKey appends the condition that a stored row has the key among some values, which are one for each column.
func AppendKey(dst []byte, d Dialect, table *Table, key []int, values []row.Value) []byte {
	for i, column := range key {
		if i > 0 {
			dst = append(dst, " AND "...)
		}
		dst = append(dst, d.Quote(table.Columns[column].Name)+" = "...)
		dst = d.AppendLiteral(dst, values[column])
	}
	return dst
}

// AppendAnyKey appends the condition that a stored row has the key of one of some rows.
func AppendAnyKey(dst []byte, d Dialect, table *Table, key []int, rows [][]row.Value) []byte {
	if len(key) == 1 {
		dst = append(dst, d.Quote(table.Columns[key[0]].Name)+" IN ("...)
		for _, values := range rows {
			dst = append(d.AppendLiteral(dst, values[key[0]]), ',')
		}
		return append(dst[:len(dst)-1], ')')
	}
	dst = append(dst, '(')
	for i, values := range rows {
		if i > 0 {
			dst = append(dst, " OR "...)
		}
		dst = AppendKey(dst, d, table, key, values)
	}
	return append(dst, ')')
}

// AppendAssignments appends what follows SET. It chooses each row's values with CASE. Unlike a join, that compares keys
// and converts values exactly as a statement for one row does.
func AppendAssignments(dst []byte, d Dialect, table *Table, rows [][]row.Value, how RowUpdate) []byte {
	if len(how.Set) == 0 {
		idle := max(0, slices.IndexFunc(table.Columns, func(c Column) bool { return !c.Frozen && !c.Generated }))
		return fmt.Appendf(dst, "%s = %[1]s", d.Quote(table.Columns[idle].Name))
	}
	for _, column := range how.Set {
		name := d.Quote(table.Columns[column].Name)
		dst = append(dst, name+" = "...)
		if len(rows) == 1 {
			dst = append(d.AppendLiteral(dst, rows[0][column]), ',')
			continue
		}
		dst = append(dst, "CASE"...)
		for _, values := range rows {
			dst = AppendKey(append(dst, " WHEN "...), d, table, how.Key, values)
			dst = d.AppendLiteral(append(dst, " THEN "...), values[column])
		}
		if d.Syntax().UntypedLiterals {
			dst = append(dst, " ELSE "+name...)
		}
		dst = append(dst, " END,"...)
	}
	return dst[:len(dst)-1]
}

// AppendUpdate implements Statements.
func (s Standard) AppendUpdate(dst []byte, table *Table, rows [][]row.Value, how RowUpdate) []byte {
	assignments := AppendAssignments(nil, s.Dialect, table, rows, how)
	return append(dst, s.Dialect.Update(table.Name, string(assignments), how.Where)...)
}
