package sqlsink

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/schema"
	"github.com/spillway/spillway/row"
)

// maxGrownColumns is as wide as unknown_fields = add_column lets a table get. InnoDB's row holds few
// more text columns, and a producer that uses data as names must not take the table to its limit.
const maxGrownColumns = 190

// newColumn is one that Prepare must add.
type newColumn struct {
	to *target
	row.Field
}

// AddNoColumns makes the sink leave out the fields that it would add a column for. It is for a dry run, and
// must be called before the first Write.
func (s *Sink) AddNoColumns() { s.unknown.dryRun = true }

// whyNoNewColumn is empty if the table may get columns for the fields of a shape.
func (t *target) whyNoNewColumn(shape *row.Schema) string {
	switch {
	case !shape.Open():
		return "a declared schema adds none"
	case t.query != nil:
		return "the sink's query writes only the fields that it names"
	case t.table.View:
		return "it is a view, which cannot get one"
	case t.sink.options.AllOrNothing:
		return "ALL_OR_NOTHING could not undo a new one"
	}
	return t.sink.unknown.refusals.Reason(t.Table)
}

// askForColumns notes the columns that a row needs, or rejects it. A null tells no type, and needs none.
func (w *Writer) askForColumns(t *target, b *binding, r row.Row) *row.Rejection {
	var fields []row.Field
	for _, position := range b.addable {
		field := r.Schema.Field(position)
		v := r.Values[position]
		if v.IsMissing() {
			continue
		}
		if field.Type.Kind == row.Absent {
			var untold *row.Rejection
			field.Type, untold = typeForValue(field.Name, v, field.Type)
			if untold != nil {
				return t.unknownField([]string{field.Name}, ", and "+untold.Message)
			}
		}
		fields = append(fields, field)
	}
	if fields == nil {
		return nil
	}
	if why := t.whyNoNewColumn(r.Schema); why != "" {
		return t.unknownField(namesOf(fields), ", and "+why)
	}
	return w.queueColumns(t, fields)
}

// typeForValue returns a type that takes the later values of a field with no type too.
func typeForValue(name string, v row.Value, field row.Type) (row.Type, *row.Rejection) {
	told, untold := format.NewColumn(name, v, field.Reader)
	switch {
	case untold != nil || told.Kind != row.Absent:
		return told, untold
	case v.Kind() == row.Int: // JSON writes 10.0 as 10
		return row.Type{Kind: row.Decimal, Reader: field.Reader}, nil
	default:
		return row.Type{Kind: v.Kind(), Bits: 64, Reader: field.Reader}, nil
	}
}

// queueColumns queues all of a row's new columns, or none.
func (w *Writer) queueColumns(t *target, fields []row.Field) *row.Rejection {
	isOurs := func(c newColumn) bool { return c.to.Table == t.Table }
	wanted := slices.Clip(w.newColumns)
	for _, field := range fields {
		isAsked := func(c newColumn) bool { return isOurs(c) && strings.EqualFold(c.Name, field.Name) }
		switch {
		case slices.ContainsFunc(wanted, isAsked):
			continue
		case !schema.CanAdd(t.table, field.Name):
			return t.unknownField([]string{field.Name},
				", and a new column's name must be its own, of up to 63 ASCII letters, digits and underscores")
		case len(t.table.Columns)+len(wanted) >= maxGrownColumns:
			if slices.ContainsFunc(w.newColumns, func(c newColumn) bool { return !isOurs(c) }) {
				return nil // the count is exact once the other tables have had their turn
			}
			return t.unknownField([]string{field.Name}, fmt.Sprintf(", and is not widened past %d columns", maxGrownColumns))
		}
		wanted = append(wanted, newColumn{to: t, Field: field})
	}
	if t.sink.unknown.dryRun {
		t.sink.unknown.warn(t.String(), namesOf(fields),
			"a dry run adds no column, so it leaves out a field that would get one")
		return nil
	}
	w.newColumns = wanted
	return nil
}

func namesOf(fields []row.Field) []string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	return names
}

// addColumns takes a refusal for an outage only if the job file asks for add_column. Where that is just the
// default, nobody has promised the right to alter the table, and the rows become letters.
func (s *Sink) addColumns(ctx context.Context, pool *db.Pool, columns []newColumn) error {
	for _, column := range columns {
		table := column.to.Table
		if s.unknown.refusals.Reason(table) != "" {
			continue
		}
		err := s.addColumn(ctx, pool, column)
		if err == nil {
			continue
		}
		refused := s.dialect.Refused(err) || s.dialect.RowError(err) != nil
		if !refused || s.options.Source.UnknownFields == pipeline.AddUnknown {
			return err
		}
		// A refused login or a missing table looks the same, and is an outage.
		if _, err := s.dialect.Describe(ctx, pool, table); err != nil {
			return err
		}
		s.log.Warn("a column cannot be added, so rows that need it are rejected", "table", table, "error", err)
		s.unknown.refusals.Add(table, err)
	}
	return nil
}

func (s *Sink) addColumn(ctx context.Context, pool *db.Pool, c newColumn) error {
	table := c.to.Table
	column := db.ColumnFor(c.Field, 0, nil)
	added, err := s.catalog.AddColumn(ctx, pool, table, column)
	if !added {
		return err
	}
	s.log.Info("column added", "table", table, "column", c.Name, "type", cmp.Or(column.Type, s.dialect.SpellType(column)))
	if format.IsUnexplained(c.Type) && c.Type.Kind != row.Bool {
		s.log.Warn("the events have no schema, so the new column holds its values as Debezium sends them: "+
			"a date as a count, a decimal as base64; "+
			"for such a column, add it yourself first or turn the converter's schemas on", "table", table, "column", c.Name)
	}
	return err
}
