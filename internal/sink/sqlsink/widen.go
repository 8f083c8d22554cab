package sqlsink

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/schema"
	"github.com/spillway/spillway/row"
)

// A value that does not fit its column may get a wider one. In a table that the job has made from its messages, any
// value of the source's does. In the user's own table, the message must declare a wider type of the same kind.

// evolves reports whether a value may ask for a change of its column. Under FREEZE the answer is a letter with the DDL.
func (t *target) evolves() bool {
	isWanted := t.owner.Evolution != "" || t.unknownPolicy() == pipeline.AddUnknown
	return isWanted && t.query == nil && !t.table.View
}

// convert is Convert for a value whose column may be changed. If that is asked for, the value is returned as it is.
func (w *Writer) convert(o *op, s *slot, v row.Value) (row.Value, *row.Rejection) {
	converted, rejection := w.converter.Convert(v, &s.Target)
	if s.misreads {
		rejection = row.Reject(row.BadValue, "", "has another type in the source than its column's "+s.Column.Type)
	}
	t := o.to
	if rejection == nil || s.isFixed || !t.evolves() || errors.Is(rejection, format.ErrUnsettled) {
		return converted, rejection
	}
	for _, candidate := range t.widerColumns(s, v, rejection, o.unit.Event) {
		wider := t.fitInPlaceOf(s.Column, candidate)
		if schema.HasRoom(s.Column, wider) || !t.inferred && !schema.IsWidening(s.Column, wider) {
			continue
		}
		trial := s.Target
		trial.Column = &wider
		change := schema.Change{Kind: schema.ChangeType, Table: t.table, From: s.Column, To: wider}
		if _, misfit := w.converter.Convert(v, &trial); misfit != nil || change.Statements(t.dialect) == nil {
			continue
		}
		return v, withReason(rejection, w.ask(t, change, true))
	}
	return converted, rejection
}

// withReason returns nil if there is no reason to leave the column as it is.
func withReason(rejection *row.Rejection, reason string) *row.Rejection {
	if reason == "" {
		return nil
	}
	explained := *rejection
	explained.Message += ", and " + reason
	return &explained
}

// widerColumns returns the types that a column may get for a value, the narrowest first.
func (t *target) widerColumns(s *slot, v row.Value, rejection *row.Rejection, origin *event.Origin) []db.Column {
	var wider []db.Column
	source := cmp.Or(s.From.Source, &row.SourceColumn{})
	declared, isDeclared := schema.DeclaredColumn(row.Field{Type: s.From}, origin)
	hasLength := declared.Class == db.Text || declared.Class == db.Binary
	declaresSize := s.From.Source != nil && !declared.Hints.Guessed && (!hasLength || source.Type != "")
	switch {
	case source.Unsigned && strings.HasPrefix(v.Text(), "-"):
		return nil // Debezium has wrapped the number round
	case isDeclared && (t.inferred || declaresSize):
		wider = append(wider, schema.Join(s.Column, declared))
	}
	if !t.inferred || isDeclared && !isBeyondItsType(v, rejection) {
		return wider
	}
	if told, untold := format.NewColumn(source.Name, v, s.From.Reader); untold != nil || told.Kind != row.Absent {
		return wider // as text, the value would stay encoded
	}
	return append(wider, schema.Join(s.Column, schema.ColumnForValue("", v)),
		schema.Join(s.Column, db.Column{Class: db.Text}))
}

// specialValue matches what a source's number or date may be, and not every target's.
var specialValue = regexp.MustCompile(`(?i)^(nan$|[+-]?inf(inity)?$|\d{4}-(00|\d\d-00))`)

// isBeyondItsType reports whether a value is one of its declared type that the target's nearest type cannot hold.
// Any other is a bad value.
func isBeyondItsType(v row.Value, rejection *row.Rejection) bool {
	return rejection.Code == row.OutOfRange || rejection.Code == row.TooLong || specialValue.MatchString(v.Text())
}

// fitInPlaceOf fits a column that is to take the place of a described one.
func (t *target) fitInPlaceOf(described *db.Column, column db.Column) db.Column {
	position := t.table.Find(described.Name)
	column.Hints.Indexed = slices.Contains(t.table.PrimaryKey, position) || slices.Contains(t.rowKey, position)
	switch {
	case column.Hints.Indexed:
		key := []db.Column{column}
		for _, other := range t.rowKey {
			if other != position {
				key = append(key, t.table.Columns[other])
			}
		}
		column.Hints.KeyRoom = schema.KeyRoom(key)
	case t.inferred: // once is enough
		column.MaxChars = 0
		column.MaxBytes = 0
	}
	return t.dialect.Fit(column)
}

// misreads reports whether the source's column has got a type whose values the table's column would change.
func (t *target) misreads(field row.Field, column *db.Column) bool {
	declared, isDeclared := schema.DeclaredColumn(field, nil)
	if !isDeclared {
		return false
	}
	if fitted := t.dialect.Fit(declared); fitted.Class != db.Other {
		declared = fitted
	}
	return schema.Misreads(column, declared)
}

// missingValue rejects a required value that is missing, unless a trigger might supply it or the column may allow null.
func (w *Writer) missingValue(it *item, o *op, s *slot, message string) *row.Rejection {
	t := o.to
	rejection := row.Reject(row.NullNotAllowed, "", message)
	change := schema.Change{Kind: schema.AllowNull, Table: t.table, From: s.Column, To: db.Column{Name: s.Column.Name}}
	if s.mayBeNull && t.table.Triggers != db.HasTriggers && change.Statements(t.dialect) != nil {
		return withReason(rejection, w.ask(t, change, true))
	}
	if t.table.Triggers != db.NoTriggers {
		it.suspect = true
		return nil
	}
	return rejection
}

// markNullable marks the NOT NULL columns that a change event's schema calls optional, or no longer has.
func (t *target) markNullable(b *binding, shape *row.Schema) {
	if !t.evolves() || !t.sink.options.Source.Feeds[t.Feed].Format.HasChanges() {
		return
	}
	listsColumns := false
	for position := range shape.Len() {
		source := cmp.Or(shape.Field(position).Type.Source, &row.SourceColumn{})
		listsColumns = listsColumns || source.Optional || source.Required || source.Type != ""
	}
	for i := range b.slots {
		s := &b.slots[i]
		source := cmp.Or(s.From.Source, &row.SourceColumn{})
		isOptional := source.Optional || source.Type != "" && !source.Required
		isNeeded := slices.Contains(t.key, i) || slices.Contains(t.table.PrimaryKey, i) || i == t.version
		s.mayBeNull = !isNeeded && (isOptional || s.field < 0 && listsColumns)
	}
}
