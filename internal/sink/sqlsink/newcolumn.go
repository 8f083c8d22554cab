package sqlsink

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/schema"
	"github.com/spillway/spillway/internal/schema/convert"
	"github.com/spillway/spillway/row"
)

const (
	defaultMaxColumns = 1000
	// maxUntypedColumns is lower, as fields with no schema are more often data used as names. InnoDB's row holds few
	// more text columns.
	maxUntypedColumns = 190
)

func (t *target) maxColumns(field row.Field) int {
	if _, isDeclared := schema.DeclaredColumn(field, nil); isDeclared && field.Type.Source != nil {
		return cmp.Or(t.owner.MaxColumns, defaultMaxColumns)
	}
	return cmp.Or(t.owner.MaxColumns, maxUntypedColumns)
}

// columnFor returns the column to make for a field. It returns none if the field has no type and the value, which may
// be missing, tells none.
func (w *Writer) columnFor(
	t *target, field row.Field, v row.Value, origin *event.Origin, isKey bool,
) (*db.Column, *row.Rejection) {
	column, isDeclared := schema.DeclaredColumn(field, origin)
	if !isDeclared {
		if v.IsMissing() {
			return nil, nil
		}
		told, rejection := format.NewColumn(field.Name, v, field.Type.Reader)
		switch {
		case rejection != nil:
			return nil, rejection
		case told.Kind != row.Absent:
			column, _ = schema.DeclaredColumn(row.Field{Type: told}, origin)
		case v.Kind() == row.Int && t.table != nil && !t.inferred:
			// JSON writes 10.0 as 10, and in the user's own table the column will not be widened for 10.5.
			column = schema.ColumnForValue(field.Name, row.DecimalValue(v.Text()))
		default:
			column = schema.ColumnForValue(field.Name, v)
		}
	}
	column.Name = t.owner.Route.inCase(cmp.Or(field.Alias, field.Name))
	column.Nullable = !isKey
	column.Hints.Indexed = isKey
	if field.SinkType != "" {
		return &column, nil
	}
	column = t.dialect.Fit(column)
	if source := field.Type.Source; source != nil && !isKey && isRealDefault(source) {
		w.setDefault(t, &column, field.Type, source.Default)
	}
	return &column, nil
}

// isRealDefault is false for what Debezium sends in the place of a function, such as now() or nextval().
func isRealDefault(source *row.SourceColumn) bool {
	preset := source.Default
	isTime := preset.Kind() >= row.Date && preset.Kind() <= row.Instant
	isComputed := isTime || source.Type == "uuid" || strings.HasSuffix(source.Type, "serial")
	return !preset.IsMissing() && (!isComputed || !format.IsBlank(preset))
}

// setDefault gives the rows from before the source had the column the value that they have there.
func (w *Writer) setDefault(t *target, column *db.Column, from row.Type, preset row.Value) {
	if t.WriteMode == History || column.Class == db.Other || column.Class == db.Array {
		return
	}
	converted, rejection := w.converter.Convert(preset, &convert.Target{Column: column, From: from})
	if rejection != nil {
		return
	}
	if converted.Kind() == row.Instant && !t.dialect.Abilities().Instants {
		converted = row.TimestampValue(converted.Time())
	}
	column.Hints.Default = converted
}

// implicitDefault returns what MySQL gives the stored rows when a NOT NULL column with no default is added.
func implicitDefault(t row.Type) row.Value {
	switch {
	case t.Kind == row.Bool, t.Kind == row.Int, t.Kind == row.Float, t.Kind == row.Decimal:
		return row.IntValue(0)
	case t.Kind == row.String && !t.Wire.Document && t.Source.Type != "decimal":
		return row.StringValue(t.Source.FirstMember)
	default:
		return row.Value{}
	}
}

// whyNoNewColumn is empty if the table is of a kind that may get columns for the fields of a shape.
func (t *target) whyNoNewColumn(shape *row.Schema) string {
	switch {
	case !shape.Open() && !t.followsMessages():
		return "a job with a declared schema adds no column"
	case t.query != nil:
		return "the sink's query writes only the fields that it names"
	case t.table.View:
		return "it is a view, to which no column can be added"
	default:
		return ""
	}
}

// followsMessages reports whether the table gets columns even for the fixed list of fields that a transform selects.
func (t *target) followsMessages() bool {
	return t.isDescribedByMessages() && t.unknownPolicy() == pipeline.AddUnknown
}

// askForColumns notes the columns that a row needs, or rejects it. A null needs none, and gets one only if that is
// easy.
func (w *Writer) askForColumns(o *op, b *binding, r row.Row) *row.Rejection {
	t := o.to
	var lacking []string
	reason := t.whyNoNewColumn(r.Schema)
	for _, position := range b.addable {
		field := r.Schema.Field(position)
		v := r.Values[position]
		why := reason
		if why == "" {
			why = w.askForColumn(o, b, field, v)
		}
		if why != "" && !v.IsMissing() {
			lacking = append(lacking, field.Name)
			reason = why
		}
	}
	if lacking == nil {
		return nil
	}
	return t.unknownField(lacking, ", and "+reason)
}

// askForColumn returns why there will be no column for a field, or "".
func (w *Writer) askForColumn(o *op, b *binding, field row.Field, v row.Value) string {
	t := o.to
	if why := t.whyStillHidden(field.Name, b, o.unit.Event); why != "" {
		return why
	}
	if t.sink.isDryRun {
		if !v.IsMissing() {
			t.sink.unknown.warn(t.String(), []string{field.Name},
				"a dry run adds no column, so it leaves out a field that would get one")
		}
		return ""
	}
	column, rejection := w.columnFor(t, field, v, o.unit.Event, false)
	if rejection != nil {
		return rejection.Message
	}
	if column == nil {
		return ""
	}
	if slices.ContainsFunc(w.changes, func(earlier pendingChange) bool {
		return earlier.Table.Name == t.table.Name && earlier.field != field.Name &&
			strings.EqualFold(earlier.field, field.Name)
	}) {
		return "" // the column for an earlier row's field will take this one too, when the batch is written again
	}
	others := slices.Concat(t.table.Columns, w.columnsToAdd(t, field))
	if limit := t.maxColumns(field); len(others) >= limit {
		return fmt.Sprintf("max_columns allows it only %d columns", limit)
	}
	column.Name = schema.ColumnName(t.dialect.Abilities(), column.Name, others)
	change := schema.Change{Kind: schema.AddColumn, Table: t.table, To: schema.MakeFit(*column, others)}
	source := cmp.Or(field.Type.Source, &row.SourceColumn{})
	// A statement does not say in which zone its times are, and only Canal's rows are in the same.
	isInOtherZone := field.Type.Kind == row.Instant && o.unit.Event != nil && o.unit.Event.Server != ""
	// With no type, earlier rows may have had nulls and no column.
	_, isDeclared := schema.DeclaredColumn(field, nil)
	preset := t.addedWith(source.Name, o.unit.Event)
	if isDeclared && !preset.IsMissing() && change.To.Hints.Default.IsMissing() && !isInOtherZone {
		w.setDefault(t, &change.To, row.Type{}, preset)
	}
	needsImplicitDefault := source.Required && source.Default.Kind() == row.Absent && preset.IsMissing()
	switch {
	case b.unfilled != nil && o.unit.Event != nil:
		change.Remark = "The source does not send " + strings.Join(t.table.Names(b.unfilled), ", ") +
			". If the new column is one of those under another name, the older rows have their values there."
	case t.inferred && needsImplicitDefault && o.unit.Event.IsMySQL():
		if preset := implicitDefault(field.Type); !preset.IsMissing() {
			w.setDefault(t, &change.To, field.Type, preset)
		}
	}
	if format.IsUnexplained(field.Type) && v.Kind() != row.Bool {
		t.sink.unknown.warn(t.String(), []string{field.Name}, "the events have no schema, so a new column holds its "+
			"values as Debezium sends them: a date as a count, a decimal as base64; "+
			"for such a column, add it yourself first or turn the converter's schemas on")
	}
	pending := pendingChange{Change: change, field: field.Name, to: t}
	if o.unit.Event != nil {
		pending.history = t.histories[o.unit.Event.Table]
	}
	return w.askFor(t, pending, !v.IsMissing())
}

// columnsToAdd returns those that are about to be added to a table, for other fields than one.
func (w *Writer) columnsToAdd(t *target, except row.Field) (columns []db.Column) {
	for _, pending := range slices.Concat(w.changes, w.asked) {
		if pending.Kind == schema.AddColumn && pending.Table.Name == t.table.Name && pending.field != except.Name {
			columns = append(columns, pending.To)
		}
	}
	return columns
}
