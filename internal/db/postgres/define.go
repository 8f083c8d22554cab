package postgres

import (
	"cmp"
	"fmt"

	"github.com/spillway/spillway/internal/db"
)

func (d dialect) CreateTable(def db.TableDef) []string {
	statements := d.Standard.CreateTable(def)
	for _, column := range def.Columns {
		if column.Hints.Comment != "" {
			statements = append(statements, fmt.Sprintf("COMMENT ON COLUMN %s.%s IS %s",
				db.QuoteTable(d, def.Name), d.Quote(column.Name), db.Literal(d, column.Hints.Comment)))
		}
	}
	return statements
}

const longestVarchar = 10485760

var integerTypes = map[int]string{8: "smallint", 16: "smallint", 32: "integer", 64: "bigint"}

func (d dialect) SpellType(column db.Column) string {
	switch column.Class {
	case db.Boolean:
		return "boolean"
	case db.Integer:
		return integerTypes[column.SignedBits()]
	case db.Float:
		if column.Precision == 32 {
			return "real"
		}
		return "double precision"
	case db.Decimal:
		if column.Precision == 0 {
			return "numeric"
		}
		return fmt.Sprintf("numeric(%d,%d)", column.Precision, column.Scale)
	case db.Binary:
		return "bytea"
	case db.Date:
		return "date"
	case db.Time:
		return fmt.Sprintf("time(%d)", column.Scale)
	case db.DateTime:
		return fmt.Sprintf("timestamp(%d)", column.Scale)
	case db.Instant:
		if column.Hints.Own {
			return "timestamp"
		}
		return fmt.Sprintf("timestamptz(%d)", column.Scale)
	case db.Array:
		return cmp.Or(column.Element.Type, d.SpellType(*column.Element)) + "[]"
	case db.UUID:
		return "uuid"
	case db.BitString:
		if column.Padded {
			return fmt.Sprintf("bit(%d)", column.Precision)
		}
		return "varbit"
	case db.JSON:
		if column.Hints.Verbatim {
			return "json"
		}
		return "jsonb"
	default:
		return spellText(column)
	}
}

func spellText(column db.Column) string {
	switch {
	case column.MaxChars <= 0 || column.MaxChars > longestVarchar:
		return "text"
	case column.ExactText:
		return fmt.Sprintf(`varchar(%d) COLLATE "C"`, column.MaxChars)
	default:
		return fmt.Sprintf("varchar(%d)", column.MaxChars)
	}
}
