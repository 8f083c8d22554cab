package schema

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/row"
)

const maxFraction = 6

// DeclaredColumn returns a column that holds every value of a field's declared type, before any dialect has fitted it.
// It reports false if the field has no type. The origin is nil unless the field is from a change event.
func DeclaredColumn(field row.Field, origin *event.Origin) (db.Column, bool) {
	source := cmp.Or(field.Type.Source, &row.SourceColumn{})
	var column db.Column
	switch {
	case field.SinkType != "":
		return db.ColumnFor(field, 0, nil), true
	case field.Type.Kind != row.Absent:
		column = typedColumn(field.Type, source, origin)
	case source.Type != "":
		column = canalColumn(field.Type, source)
	default:
		return db.Column{}, false
	}
	column.Name = field.Name
	column.Nullable = true
	return column, true
}

func typedColumn(t row.Type, source *row.SourceColumn, origin *event.Origin) db.Column {
	column := db.ColumnFor(row.Field{Type: t}, 0, nil)
	isDecimal := source.Type == "decimal" || source.Type == "numeric"
	switch {
	case t.Wire.Bits > 0:
		column = db.Column{Class: db.Bits, Precision: t.Wire.Bits}
	case t.Wire.Document || t.Wire.JSONValue:
		column = db.Column{Class: db.JSON}
		column.Hints.Verbatim = t.Wire.Document && source.Type != "jsonb" && origin != nil && !origin.MayBeMySQL()
	case source.Unsigned && source.Type == "bigint":
		column = db.Column{Class: db.Integer, Max: math.MaxUint64}
	case t.Kind == row.Decimal, t.Kind == row.String && isDecimal:
		column = decimalColumn(t, source)
	case t.Kind == row.String && source.Type == "uuid":
		column = db.Column{Class: db.UUID}
	case t.Kind == row.String && slices.Contains(boundedTexts, source.Type):
		column.MaxChars = boundOf(source)
	case t.Kind == row.Bytes && (source.Type == "binary" || source.Type == "varbinary"):
		column.MaxBytes = boundOf(source)
	case t.Kind >= row.Time && t.Kind <= row.Instant:
		column = timeColumn(column, t.Wire.Unit)
		column.Hints.Elapsed = source.Type == "time" && origin.MayBeMySQL()
	case t.Kind == row.Object && origin.IsMySQL() && source.Type != "":
		column = db.Column{Class: db.Other} // MySQL's only structs are geometries
	case column.Class == db.Array && t.Element.Kind == row.Absent:
		column = db.Column{Class: db.JSON}
	case column.Class == db.Array:
		column.Element = new(typedColumn(*t.Element, cmp.Or(t.Element.Source, &row.SourceColumn{}), origin))
	}
	// Other databases have types of the same names, with other values.
	if origin != nil && (origin.Connector == "postgresql" || origin.Connector == "") {
		column.Hints.SourceType = source.Type
	}
	return column
}

var boundedTexts = []string{"char", "varchar", "bpchar", "nchar", "nvarchar"}

// boundOf returns 0 for the huge length that a driver reports for a column with no limit.
func boundOf(source *row.SourceColumn) int64 {
	if source.Length > math.MaxUint16 {
		return 0
	}
	return int64(max(source.Length, 0))
}

func decimalColumn(t row.Type, source *row.SourceColumn) db.Column {
	column := db.Column{Class: db.Decimal, Precision: t.Precision, Scale: t.Scale}
	if t.Kind == row.String && source.Length <= maxDeclaredDigits {
		column.Precision = source.Length
		column.Scale = source.Scale
	}
	switch {
	case column.Precision > 0:
		// PostgreSQL's scale may be negative, or greater than the precision.
		column.Precision = max(column.Precision-min(column.Scale, 0), column.Scale)
		column.Scale = max(column.Scale, 0)
	case source.Type == "numeric":
		column.Scale = 0
	case source.Type != "" && t.Kind == row.Decimal && column.Scale == 0:
		column.Precision = roomyDigits
	default:
		column.Hints.Guessed = true
		column.Scale = max(column.Scale, 0)
	}
	return column
}

const (
	// maxDeclaredDigits is the most that PostgreSQL lets a column declare. A greater length means no limit.
	maxDeclaredDigits = 1000
	// roomyDigits is for a whole number of which no precision is known. Every database has such a decimal.
	roomyDigits = 65
)

// timeColumn makes text for nanoseconds, which no database here keeps.
func timeColumn(column db.Column, unit time.Duration) db.Column {
	switch unit {
	case time.Nanosecond:
		return db.Column{Class: db.Text}
	case time.Millisecond:
		column.Scale = 3
	}
	return column
}

var integerBits = map[string]int{
	"tinyint": 8, "smallint": 16, "year": 16, "mediumint": 24, "int": 32, "integer": 32, "bigint": 64,
}

// canalColumn goes by MySQL's name for the type, as the values are text.
func canalColumn(t row.Type, source *row.SourceColumn) db.Column {
	if bits := integerBits[source.Type]; bits > 0 {
		if source.Unsigned {
			return integerFor(0, math.MaxUint64>>(64-bits))
		}
		return integerFor(math.MinInt64>>(64-bits), math.MaxInt64>>(64-bits))
	}
	fraction := min(source.Length, maxFraction)
	switch source.Type {
	case "decimal", "numeric":
		column := db.Column{Class: db.Decimal, Precision: source.Length, Scale: min(source.Scale, source.Length)}
		column.Hints.Guessed = source.Length == 0
		return column
	case "float", "double", "real":
		return db.Column{Class: db.Float, Precision: 64}
	case "bit":
		return db.Column{Class: db.Bits, Precision: cmp.Or(source.Length, 64)}
	case "date":
		return db.Column{Class: db.Date}
	case "time":
		return db.Column{Class: db.Time, Scale: fraction, Hints: db.Hints{Elapsed: true}}
	case "datetime", "timestamp":
		return db.Column{Class: db.DateTime, Scale: fraction}
	case "json":
		return db.Column{Class: db.JSON}
	case "char", "varchar":
		return db.Column{Class: db.Text, MaxChars: boundOf(source)}
	case "enum", "set":
		if t.Reader != nil { // the type lists no members, so only their numbers are known
			return db.SignedInteger(64)
		}
	}
	return db.Column{Class: db.Text}
}

// integerFor returns the narrowest column for a range.
func integerFor(lowest int64, highest uint64) db.Column {
	for _, bits := range []int{8, 16, 32, 64} {
		if column := db.SignedInteger(bits); column.Min <= lowest && column.Max >= highest {
			return column
		}
	}
	if lowest >= 0 {
		return db.Column{Class: db.Integer, Max: math.MaxUint64}
	}
	return db.Column{Class: db.Decimal, Precision: 20}
}

// ColumnForValue returns a roomy column for a field that has no type, from one of its values.
func ColumnForValue(name string, v row.Value) db.Column {
	column := db.ColumnFor(row.Field{Name: name, Type: row.Type{Kind: v.Kind()}}, 0, nil)
	column.Hints.Guessed = column.Class == db.Decimal
	return column
}
