package sqlsink

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/schema/convert"
	"github.com/spillway/spillway/row"
)

// Effect is what a row does to the stored row under a Key. Its numbers are stored.
type Effect uint8

// The effects.
const (
	// Sets overwrites the columns that the row has values for.
	Sets Effect = iota
	Removes
	// Moves gives the stored row another key. It takes along the columns that the row has no values for.
	Moves
	// Computes is a query, or a row that was skipped, whose result may depend on what was stored.
	Computes
)

func effectOf(t *target, change row.Change) Effect {
	switch {
	case t != nil && t.query != nil:
		return t.query.effect
	case change.Retracts():
		return Removes
	default:
		return Sets
	}
}

// Effect returns what the row does under the key.
func (k Key) Effect() Effect { return k.effect }

// MarkedAt returns the time of a delete that only marks its row, in milliseconds, and otherwise 0.
func (k Key) MarkedAt() int64 { return k.markedAt }

// KeepsDeleted reports whether the table keeps the values of its deleted rows.
func (k Key) KeepsDeleted() bool { return k.to != nil && k.to.WriteMode == SoftDelete }

// ByQuery reports whether the row goes to a user's query, which cannot be asked to write only some columns.
func (k Key) ByQuery() bool { return k.to != nil && k.to.query != nil }

// RoutedByField reports whether rows with this key may go to several tables.
func (k Key) RoutedByField() bool { return k.to.owner.RouteFields != nil }

// Columns returns the columns, besides the key's, that the row has values for.
func (k Key) Columns() []string {
	var names []string
	for _, s := range k.valueSlots() {
		if k.values.At(s.field).Kind() != row.Absent {
			names = append(names, s.Column.Name)
		}
	}
	return names
}

// FieldsWithoutColumn returns the row's fields that the table has no column for yet, and that the job does not drop.
func (k Key) FieldsWithoutColumn() []string {
	var names []string
	for _, position := range k.binding.addable {
		names = append(names, k.values.Schema.Field(position).Name)
	}
	if rejection := k.binding.rejection; rejection != nil {
		names = append(names, rejection.Fields...)
	}
	return names
}

// AllColumns returns the columns, besides the key's, that a row which is deleted and inserted again has anew.
func (k Key) AllColumns() []string {
	var names []string
	for _, s := range k.valueSlots() {
		if !s.Column.Identity {
			names = append(names, s.Column.Name)
		}
	}
	return names
}

func (k Key) valueSlots() []slot {
	return slices.DeleteFunc(slices.Clone(k.binding.slots), func(s slot) bool {
		isKey := slices.ContainsFunc(k.parts, func(part keyPart) bool { return part.column == s.Column })
		return isKey || s.Column.Generated
	})
}

// Without returns the row with no values for some columns.
func (k Key) Without(leftOut func(column string) bool) row.Row {
	rest := k.values
	rest.Values = slices.Clone(rest.Values)
	// The stored row is there by now, even if this one was its insert.
	rest.Change = row.UpdateAfter
	for _, s := range k.valueSlots() {
		if s.field >= 0 && leftOut(s.Column.Name) {
			rest.Values[s.field] = row.Value{}
		}
	}
	return rest
}

// ResetColumns gives the stored row's columns their defaults, but for those that are kept. It is for a delete that
// is replayed after later writes to its key: the row stays, and loses only what those did not set.
func (k Key) ResetColumns(ctx context.Context, tx *db.Tx, kept func(column string) bool) (*row.Rejection, error) {
	t := k.to
	var assignments []string
	for _, s := range k.valueSlots() {
		if column := s.Column; !kept(column.Name) && !column.Identity && column.Default != db.NoDefault {
			assignments = append(assignments, t.dialect.Quote(column.Name)+" = "+column.DefaultSQL)
		}
	}
	if len(assignments) == 0 {
		return nil, nil
	}
	statement := t.dialect.Update(t.table.Name, strings.Join(assignments, ", "), k.condition())
	if err := tx.Savepoint(ctx, "spillway_reset"); err != nil {
		return nil, err
	}
	_, err := t.dialect.Exec(ctx, tx, statement)
	rowErr := t.dialect.RowError(err)
	if rowErr == nil {
		return nil, err
	}
	err = tx.RollbackTo(ctx, "spillway_reset")
	message := "a later row has set only some columns after this delete, and the table refuses the defaults of the " +
		"other columns"
	return &row.Rejection{Code: rowErr.Code, NativeCode: rowErr.Native, Message: message, Detail: rowErr.Text}, err
}

func (t *target) quotedName() string { return db.QuoteTable(t.dialect, t.table.Name) }

// condition matches the stored row. Every part of the key must fit its column.
func (k Key) condition() string {
	values := make([]row.Value, len(k.to.table.Columns))
	for i, column := range k.to.key {
		values[column] = k.parts[i].value
	}
	return k.to.matches(values)
}

// Version is the value of version_field in a form that can be stored and compared. Its first letter says
// whether a number or a text follows.
type Version string

// The versions that are no value.
const (
	NoVersion Version = ""
	// UnknownVersion is that of a row which could not be read.
	UnknownVersion Version = "?"
)

// Compare is 0 unless both are values of one kind.
func (v Version) Compare(other Version) int {
	switch {
	case v == NoVersion || other == NoVersion || v[0] != other[0]:
		return 0
	case v[0] == 'n':
		return row.CompareNumbers(string(v[1:]), string(other[1:]))
	default:
		return strings.Compare(string(v), string(other))
	}
}

// VersionColumn returns the name of the column of version_field, or nothing.
func (k Key) VersionColumn() string {
	if k.ByQuery() || k.to.version < 0 {
		return ""
	}
	return k.to.table.Columns[k.to.version].Name
}

// Version returns the row's version.
func (k Key) Version() Version {
	v, fits := k.versionValue()
	if !fits {
		return UnknownVersion
	}
	switch v.Kind() {
	case row.Absent, row.Null:
		return NoVersion
	case row.Int, row.Decimal, row.Float:
		return Version("n" + v.Text())
	case row.Date, row.Time, row.Timestamp, row.Instant:
		return Version("t" + v.Time().UTC().Format("2006-01-02"+time.TimeOnly+".000000000"))
	default:
		return Version("t" + db.Storable(v.Text(), maxVersionChars))
	}
}

const maxVersionChars = 1000

func (k Key) versionValue() (v row.Value, fits bool) {
	if k.VersionColumn() == "" {
		return row.Value{}, true
	}
	t := k.to
	w := Writer{converter: convert.Converter{Coercer: t.sink.options.Coercer}}
	s := &k.binding.slots[t.version]
	v = k.values.At(s.field)
	if v.IsMissing() || k.effect == Removes && w.lacksVersion(t, k.binding, k.values) {
		return row.Value{}, true
	}
	v, rejection := w.converter.Convert(v, &s.Target)
	if rejection != nil {
		return row.Value{}, false
	}
	return roundTime(v, s.Column), true
}

// isOlderThanStored reports whether the table has the row in a newer version.
func (k Key) isOlderThanStored(ctx context.Context, tx *db.Tx) (bool, error) {
	version, fits := k.versionValue()
	misfit := slices.ContainsFunc(k.parts, func(part keyPart) bool { return part.value.IsMissing() })
	if !k.Known() || misfit || !fits || version.IsMissing() {
		return false, nil
	}
	t := k.to
	isNewer := fmt.Sprintf("%s > %s", t.quoted(t.version), t.dialect.AppendLiteral(nil, version))
	return db.Exists(ctx, tx, t.quotedName(), k.condition()+" AND "+isNewer)
}
