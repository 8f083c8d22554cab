package mysql

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/db"
)

const (
	maxPrecision = 65
	maxScale     = 30
	maxBits      = 64
	uuidLength   = 36
	// longestVarchar is what fits a row, at four bytes a character.
	longestVarchar = 16383
)

var spatialTypes = []string{
	"geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon",
	"geometrycollection", "geomcollection",
}

func (*dialect) Fit(column db.Column) db.Column {
	switch column.Class {
	case db.Decimal:
		return fitDecimal(column)
	case db.Bits:
		if column.Precision > maxBits {
			return column.As(db.Text)
		}
	case db.UUID:
		column = column.As(db.Text)
		column.MaxChars = uuidLength
	case db.Array, db.JSON:
		if column.Hints.Indexed {
			return column.As(db.Text)
		}
		return column.As(db.JSON)
	case db.Other:
		column.Type = "GEOMETRY"
		column.Structure = db.Spatial
	default:
	}
	return column
}

func fitDecimal(column db.Column) db.Column {
	if column.Hints.Guessed {
		column.Precision = maxPrecision
		column.Scale = cmp.Or(column.Scale, maxScale)
	}
	if column.Precision == 0 || column.Precision > maxPrecision || column.Scale > maxScale {
		return column.As(db.Text)
	}
	return column
}

// DefaultClause makes an expression of the default for a type that takes no literal.
func (d *dialect) DefaultClause(column db.Column) string {
	clause := d.Standard.DefaultClause(column)
	if spelt := d.SpellType(column); clause != "" && (strings.HasPrefix(spelt, "LONG") || spelt == "JSON") {
		return " DEFAULT (" + strings.TrimPrefix(clause, " DEFAULT ") + ")"
	}
	return clause
}

func (d *dialect) Alter(ctx context.Context, conn *db.Tx, statements []string) error {
	limit := func(wait time.Duration) string { return fmt.Sprintf("SET lock_wait_timeout = %.0f", wait.Seconds()) }
	if err := db.ExecAll(ctx, conn, append([]string{limit(db.AlterWait)}, statements...)...); err != nil {
		return err // the connection ends, and its setting with it
	}
	return db.ExecAll(ctx, conn, limit(db.LockTimeout))
}

var (
	// notNull skips the words that may come before NOT NULL, so that it matches nothing in a comment or a default.
	notNull        = regexp.MustCompile(`^((?: (?:CHARACTER SET|COLLATE) \w+)*) NOT NULL`)
	literalDefault = regexp.MustCompile(`^([\w ]*) DEFAULT ('(?:[^'\\]|''|\\.)*'|-?[\d.]+)`)
)

// AlterColumn repeats the column's attributes, which MODIFY would otherwise drop. Where the class changes, only a
// default can be kept, as text.
func (d *dialect) AlterColumn(table *db.Table, from *db.Column, to db.Column) []string {
	modify := "ALTER TABLE " + db.QuoteTable(d, table.Name) + " MODIFY COLUMN " + d.Quote(from.Name) + " "
	attributes := from.Attributes
	nullness := ""
	if !from.Nullable && !to.Nullable {
		nullness = " NOT NULL"
	}
	isNumber := func(class db.Class) bool { return class == db.Integer || class == db.Decimal }
	switch {
	case attributes == "" && (!from.Nullable || from.Default != db.NullDefault):
		return nil // the user may not see the definition
	case to.Class == db.Other:
		return []string{modify + from.Type + notNull.ReplaceAllString(attributes, "$1 NULL")}
	case from.Class == db.Text && to.Class == db.Text && !from.HoldsJSON && !from.IsSet:
		if length := cmp.Or(to.MaxChars, to.Hints.KeyRoom); length > from.MaxChars && length <= longestVarchar {
			return []string{fmt.Sprintf("%sVARCHAR(%d)%s", modify, length, attributes)}
		}
		if !to.Hints.Indexed {
			return []string{modify + "LONGTEXT" + literalDefault.ReplaceAllString(attributes, "$1 DEFAULT ($2)")}
		}
		return nil
	case from.Class == db.Instant && to.Class == db.Instant:
		return []string{fmt.Sprintf("%sTIMESTAMP(%d)%s", modify, to.Scale, withFraction(attributes, to.Scale))}
	case from.InUTC && to.Class == db.Instant:
		return []string{fmt.Sprintf("%sDATETIME(%d)%s", modify, to.Scale, attributes)}
	case from.Class == to.Class && to.Class != db.Text, isNumber(from.Class) && isNumber(to.Class):
		return []string{modify + d.SpellType(to) + withFraction(attributes, to.Scale)}
	}
	// As text, a FLOAT would keep only six digits, and a BIT would be its bytes.
	var statements []string
	if between := map[db.Class]string{db.Float: "DOUBLE", db.Bits: "BIGINT UNSIGNED"}[from.Class]; between != "" {
		statements = append(statements, modify+between+nullness)
	}
	if preset := literalDefault.FindStringSubmatch(attributes); preset != nil && to.Class == db.Text {
		nullness += " DEFAULT (" + preset[2] + ")"
	}
	return append(statements, modify+d.SpellType(to)+nullness)
}

var currentTimestamp = regexp.MustCompile(`(?i)( DEFAULT| ON UPDATE) current_timestamp(\(\d?\))?`)

// withFraction gives CURRENT_TIMESTAMP the digits of its column, as the server demands.
func withFraction(attributes string, digits int) string {
	return currentTimestamp.ReplaceAllString(attributes, fmt.Sprintf("$1 CURRENT_TIMESTAMP(%d)", digits))
}

// readAttributes takes what follows each column's type from the table's definition, which has a line for each.
func (d *dialect) readAttributes(definition string, table *db.Table) {
	for i := range table.Columns {
		column := &table.Columns[i]
		for _, name := range []string{d.Quote(column.Name), db.DoubleQuote(column.Name)} {
			if _, rest, found := strings.Cut(definition, "\n  "+name+" "+column.Type); found {
				line, _, _ := strings.Cut(rest, "\n")
				column.Attributes = strings.TrimSuffix(line, ",")
			}
		}
	}
}
