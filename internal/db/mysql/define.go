package mysql

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

func (d *dialect) CreateTable(def db.TableDef) []string {
	clauses := def.Clauses(d, func(column db.Column) string {
		if column.Hints.Comment == "" || holdsMoments(column) {
			return ""
		}
		return " COMMENT " + db.Literal(d, column.Hints.Comment)
	})
	for _, index := range def.Indexes {
		if !index.Unique {
			clauses = append(clauses, d.keyClause(index))
		}
	}
	return []string{def.CreateStatement(d, clauses) + " ENGINE = InnoDB ROW_FORMAT = DYNAMIC DEFAULT CHARSET = utf8mb4"}
}

func (d *dialect) keyClause(index db.IndexDef) string {
	return "KEY " + d.Quote(index.Suffix) + " (" + db.QuoteAll(d, index.Columns) + ")"
}

func (d *dialect) RebuildIndex(table row.TableName, index db.IndexDef) []string {
	change := "DROP KEY " + d.Quote(index.Suffix) + ", ADD " + d.keyClause(index)
	return []string{"ALTER TABLE " + db.QuoteTable(d, table) + " " + change}
}

// utcMark ends the comment of a DATETIME that holds moments, for which TIMESTAMP has too few years.
const utcMark = "spillway:utc"

func holdsMoments(column db.Column) bool {
	return column.Class == db.Instant && !column.Hints.Own && column.Type == ""
}

// exactCollation tells all texts apart, where utf8mb4_bin overlooks trailing spaces. The two servers have
// different names for it, and each reads only the comment that is meant for it.
const exactCollation = "/*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */"

// longestInline is the longest text or bytes to keep in the row. An index needs a length, and gets this one.
const longestInline = 255

var integerTypes = map[int]string{8: "TINYINT", 16: "SMALLINT", 32: "INT", 64: "BIGINT"}

func (d *dialect) SpellType(column db.Column) string {
	switch column.Class {
	case db.Boolean:
		return "TINYINT(1)"
	case db.Integer:
		if column.Max > math.MaxInt64 {
			return "BIGINT UNSIGNED"
		}
		return integerTypes[column.SignedBits()]
	case db.Bits:
		return fmt.Sprintf("BIT(%d)", column.Precision)
	case db.Float:
		if column.Precision == 32 {
			return "FLOAT"
		}
		return "DOUBLE"
	case db.Decimal:
		if column.Precision == 0 {
			return "DECIMAL(65,30)"
		}
		return fmt.Sprintf("DECIMAL(%d,%d)", min(column.Precision, maxPrecision), min(column.Scale, maxScale))
	case db.Date:
		return "DATE"
	case db.Time:
		return fmt.Sprintf("TIME(%d)", column.Scale)
	case db.DateTime:
		return fmt.Sprintf("DATETIME(%d)", column.Scale)
	case db.Instant:
		if column.Hints.Own {
			return "TIMESTAMP"
		}
		comment := strings.TrimSpace(column.Hints.Comment + " " + utcMark)
		return fmt.Sprintf("DATETIME(%d) COMMENT %s", column.Scale, db.Literal(d, comment))
	case db.Array, db.JSON:
		return "JSON"
	case db.Binary:
		return spellBinary(column)
	default:
		return spellText(column)
	}
}

func isInline(column db.Column, length int64) bool {
	return column.Hints.Indexed || length > 0 && length <= longestInline
}

func spellBinary(column db.Column) string {
	switch {
	case column.Hints.Own:
		return "MEDIUMBLOB"
	case isInline(column, column.MaxBytes):
		return fmt.Sprintf("VARBINARY(%d)", cmp.Or(column.MaxBytes, column.Hints.KeyRoom, longestInline))
	default:
		return "LONGBLOB"
	}
}

func spellText(column db.Column) string {
	if column.Hints.Own {
		return spellOwnText(column)
	}
	spelt := "LONGTEXT CHARACTER SET utf8mb4"
	if isInline(column, column.MaxChars) {
		length := cmp.Or(column.MaxChars, column.Hints.KeyRoom, longestInline)
		spelt = fmt.Sprintf("VARCHAR(%d) CHARACTER SET utf8mb4", length)
	}
	if column.Hints.Indexed || column.Hints.Matched {
		// The default collation would merge keys that differ in case or accents.
		spelt += " " + exactCollation
	}
	return spelt
}

func spellOwnText(column db.Column) string {
	switch {
	case column.MaxChars == 0 && column.MaxBytes > math.MaxUint16:
		return "MEDIUMTEXT"
	case column.MaxChars == 0:
		return "TEXT"
	case column.Hints.Opaque:
		return fmt.Sprintf("VARBINARY(%d)", column.MaxChars)
	case column.ExactText:
		return fmt.Sprintf("VARCHAR(%d) COLLATE utf8mb4_bin", column.MaxChars)
	default:
		return fmt.Sprintf("VARCHAR(%d)", column.MaxChars)
	}
}
