package postgres

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/spillway/spillway/internal/db"
)

const (
	maxPrecision = 1000
	// longestBits is the longest bit(n). Debezium gives a greater length for bits of any length.
	longestBits = 8 * longestVarchar
)

// ownTextTypes are sent as text by a source that is PostgreSQL too.
var ownTextTypes = []string{
	"inet", "cidr", "macaddr", "macaddr8", "xml", "interval", "timetz",
	"int4range", "int8range", "numrange", "tsrange", "tstzrange", "daterange",
}

func (d dialect) Fit(column db.Column) db.Column {
	switch column.Class {
	case db.Integer:
		if column.Max > math.MaxInt64 {
			column = column.As(db.Decimal)
			column.Precision = 20
		}
	case db.Decimal:
		if column.Hints.Guessed || column.Precision > maxPrecision {
			return column.As(db.Decimal)
		}
	case db.Bits:
		column.Class = db.BitString
		column.Padded = column.Hints.SourceType != "varbit" && column.Precision <= longestBits
	case db.Time:
		if column.Hints.Elapsed {
			return asType(column, "interval")
		}
	case db.Text:
		if slices.Contains(ownTextTypes, column.Hints.SourceType) {
			return asType(column, column.Hints.SourceType)
		}
	case db.JSON:
		if column.Hints.Indexed {
			column.Hints.Verbatim = false // json cannot be compared
		}
		if column.Hints.SourceType == "point" && !column.Hints.Indexed {
			column = asType(column, "point")
			column.Structure = db.Point
		}
	case db.Array:
		column.Element = new(d.Fit(*column.Element))
	case db.Other: // a geometry, whose type needs an extension
		return column.As(db.JSON)
	default:
	}
	return column
}

func asType(column db.Column, name string) db.Column {
	column = column.As(db.Other)
	column.Type = name
	return column
}

func (dialect) Alter(ctx context.Context, conn *db.Tx, statements []string) error {
	limit := fmt.Sprint("SET LOCAL lock_timeout = ", db.AlterWait.Milliseconds())
	return db.ExecAll(ctx, conn, append([]string{limit}, statements...)...)
}

func (d dialect) AlterColumn(table *db.Table, from *db.Column, to db.Column) []string {
	name := d.Quote(from.Name)
	alter := "ALTER TABLE " + db.QuoteTable(d, table.Name) + " "
	column := "ALTER COLUMN " + name + " "
	if to.Class == db.Other && to.Type == "" {
		return []string{alter + column + "DROP NOT NULL"}
	}
	spelt := cmp.Or(to.Type, d.SpellType(to))
	isNumber := func(class db.Class) bool { return class == db.Integer || class == db.Decimal }
	isSameClass := from.Class == to.Class && to.Class != db.Array && to.Class != db.Other
	if isSameClass || isNumber(from.Class) && isNumber(to.Class) {
		return []string{alter + column + "TYPE " + spelt}
	}
	// Every value has a text, and the text of a float has all its digits.
	value := name + "::text"
	switch {
	case to.Class == db.Binary:
		value = "convert_to(" + value + ", 'UTF8')"
	case from.Class == db.Boolean && to.Class != db.Text:
		value = name + "::integer"
	}
	change := column + "TYPE " + spelt + " USING " + value + "::" + spelt
	if from.Preset != "" && to.Class != db.Text { // any default can become text
		change = column + "DROP DEFAULT, " + change
	}
	return []string{alter + change}
}
