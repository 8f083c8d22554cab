// Package assertion is the rules of the Assert sink.
package assertion

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spillway/spillway/row"
)

// Error is a rule that has been broken.
type Error struct {
	// Rule is its place in the job file, and Problem what was found.
	Rule, Problem string
}

func (e *Error) Error() string { return "assertion failed: " + e.Rule + ": " + e.Problem }

// Rules are all of one sink's.
type Rules struct {
	Tables []Table
	// Names is nil, or all the tables that rows must come from.
	Names *Expected[[]string]
}

// Expected is a value with its place in the job file.
type Expected[T any] struct {
	Value T
	At    string
}

// Table is the rules for the rows of one table, or of each if Path is empty.
type Table struct {
	Path             string
	MinRows, MaxRows []Expected[int64]
	Fields           []Field
	// These are catalog_table_rule's, and nil unless it has them. A key is spelt as Key spells it.
	Name                    *Expected[string]
	Columns                 *Expected[[]row.Field]
	PrimaryKey, Constraints *Expected[[]string]
	Details                 []Expected[Detail]
}

// Detail is one thing that is said of a column besides its type, under its key in column_rule.
type Detail struct{ Column, Key, Value string }

// Key spells an index.
func Key(unique bool, columns []string) string {
	kind := "INDEX_KEY"
	if unique {
		kind = "UNIQUE_KEY"
	}
	return kind + "(" + strings.Join(columns, ", ") + ")"
}

// Declared is what the source says of a table.
type Declared struct {
	Shape                   *row.Schema
	PrimaryKey, Constraints []string
	// Details has each key of each of its columns.
	Details []Detail
}

// CheckRow returns the first rule that a row breaks, or nil. Its problem quotes none of the row's values.
func (rules *Rules) CheckRow(r row.Row, source Declared, coercer row.Coercer) *Error {
	for i := range rules.Tables {
		table := &rules.Tables[i]
		if table.Path != "" && table.Path != r.Table {
			continue
		}
		if broken := table.checkCatalog(r, source); broken != nil {
			return broken
		}
		for k := range table.Fields {
			if broken := table.Fields[k].check(r, source.Shape, coercer); broken != nil {
				return broken
			}
		}
	}
	return nil
}

func (t *Table) checkCatalog(r row.Row, source Declared) *Error {
	switch {
	case t.Name != nil && t.Name.Value != r.Table:
		return &Error{t.Name.At, "the table is not " + t.Name.Value}
	case t.PrimaryKey != nil && !slices.Equal(t.PrimaryKey.Value, source.PrimaryKey):
		return &Error{t.PrimaryKey.At, fmt.Sprintf("the primary key is %v, not %v", source.PrimaryKey, t.PrimaryKey.Value)}
	case t.Constraints != nil && !slices.Equal(t.Constraints.Value, source.Constraints):
		return &Error{t.Constraints.At, fmt.Sprintf("the keys are %v, not %v", source.Constraints, t.Constraints.Value)}
	case t.Columns == nil:
		return nil
	}
	columns := make([]row.Field, r.Schema.Len())
	for i := range columns {
		columns[i] = r.Schema.Field(i)
	}
	if !sameFields(columns, t.Columns.Value) {
		spell := func(fields []row.Field) row.Type { return row.Type{Kind: row.Object, Fields: fields} }
		return &Error{t.Columns.At, fmt.Sprintf("the columns are %s, not %s", spell(columns), spell(t.Columns.Value))}
	}
	for _, want := range t.Details {
		for _, got := range source.Details {
			if got.Column == want.Value.Column && got.Key == want.Value.Key && got != want.Value {
				return &Error{want.At, fmt.Sprintf("%s has %s %q, not %q", got.Column, got.Key, got.Value, want.Value.Value)}
			}
		}
	}
	return nil
}

// CheckCounts returns the first rule that is broken by the numbers of rows that have come from each table, or nil.
func (rules *Rules) CheckCounts(counts map[string]int64) *Error {
	seen := slices.Sorted(maps.Keys(counts))
	if names := rules.Names; names != nil &&
		!slices.Equal(seen, slices.Compact(slices.Sorted(slices.Values(names.Value)))) {
		return &Error{names.At, fmt.Sprintf("rows came from the tables %v, not %v", seen, names.Value)}
	}
	for _, table := range rules.Tables {
		names := seen
		if table.Path != "" || len(seen) == 0 {
			names = []string{table.Path}
		}
		for _, name := range names {
			if broken := table.checkCount(name, counts[name]); broken != nil {
				return broken
			}
		}
	}
	return nil
}

func (t *Table) checkCount(name string, count int64) *Error {
	found := fmt.Sprintf("the count of rows is %d", count)
	if name != "" {
		found += " in table " + name
	}
	for _, least := range t.MinRows {
		if count < least.Value {
			return &Error{least.At, fmt.Sprintf("%s, below MIN_ROW %d", found, least.Value)}
		}
	}
	for _, most := range t.MaxRows {
		if count > most.Value {
			return &Error{most.At, fmt.Sprintf("%s, above MAX_ROW %d", found, most.Value)}
		}
	}
	return nil
}
