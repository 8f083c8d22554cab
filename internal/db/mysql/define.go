package mysql

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

func (d *dialect) CreateTable(def db.TableDef) []string {
	clauses := def.Clauses(d, func(column db.ColumnDef) string {
		if column.Comment == "" || holdsMoments(column) {
			return ""
		}
		return " COMMENT " + db.Literal(d, column.Comment)
	})
	for _, index := range def.Indexes {
		if !index.Unique {
			clauses = append(clauses, "KEY "+d.Quote(index.Suffix)+" ("+db.QuoteAll(d, index.Columns)+")")
		}
	}
	return []string{def.CreateStatement(d, clauses) + " ENGINE = InnoDB ROW_FORMAT = DYNAMIC DEFAULT CHARSET = utf8mb4"}
}

// utcMark ends the comment of a DATETIME that holds moments, for which TIMESTAMP has too few years.
const utcMark = "spillway:utc"

func holdsMoments(column db.ColumnDef) bool {
	return column.Type == db.Declared && column.Declared.Kind == row.Instant && column.SinkType == ""
}

// exactCollation tells all texts apart, where utf8mb4_bin overlooks trailing spaces. The two servers have
// different names for it, and each reads only the comment that is meant for it.
const exactCollation = "/*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */"

func (d *dialect) SpellType(column db.ColumnDef) string {
	if holdsMoments(column) {
		comment := strings.TrimSpace(column.Comment + " " + utcMark)
		return fmt.Sprintf("DATETIME(%d) COMMENT %s", column.Fraction(), db.Literal(d, comment))
	}
	switch column.Type {
	case db.Declared:
		return spellDeclared(column)
	case db.Name:
		if column.Opaque {
			return fmt.Sprintf("VARBINARY(%d)", column.Size)
		}
		return fmt.Sprintf("VARCHAR(%d) COLLATE utf8mb4_bin", column.Size)
	case db.Varchar:
		return fmt.Sprintf("VARCHAR(%d)", column.Size)
	default:
		return [...]string{
			db.Int32: "INT", db.Int64: "BIGINT", db.LongText: "TEXT", db.Blob: "MEDIUMBLOB",
			db.Timestamp: "TIMESTAMP", db.DateTimeMillis: "DATETIME(3)",
		}[column.Type]
	}
}

func spellDeclared(column db.ColumnDef) string {
	// Longer text is kept off the row, and an index needs a length.
	const longestInline = 255
	declared := column.Declared
	inline := column.Indexed || column.Size > 0 && column.Size <= longestInline
	switch declared.Kind {
	case row.Bool:
		return "TINYINT(1)"
	case row.Int:
		return map[int]string{0: "BIGINT", 8: "TINYINT", 16: "SMALLINT", 32: "INT", 64: "BIGINT"}[declared.Bits]
	case row.Float:
		return map[int]string{0: "DOUBLE", 32: "FLOAT", 64: "DOUBLE"}[declared.Bits]
	case row.Decimal:
		if declared.Precision == 0 {
			return "DECIMAL(65,30)"
		}
		return fmt.Sprintf("DECIMAL(%d,%d)", min(declared.Precision, 65), min(declared.Scale, 30))
	case row.Date:
		return "DATE"
	case row.Time:
		return fmt.Sprintf("TIME(%d)", column.Fraction())
	case row.Timestamp, row.Instant:
		return fmt.Sprintf("DATETIME(%d)", column.Fraction())
	case row.Array, row.Object:
		return "JSON"
	case row.Bytes:
		if inline {
			return fmt.Sprintf("VARBINARY(%d)", cmp.Or(column.Size, longestInline))
		}
		return "LONGBLOB"
	}
	spelt := "LONGTEXT CHARACTER SET utf8mb4"
	if inline {
		spelt = fmt.Sprintf("VARCHAR(%d) CHARACTER SET utf8mb4", cmp.Or(column.Size, longestInline))
	}
	if column.Indexed || column.Matched { // the default collation would merge keys that differ in case or accents
		spelt += " " + exactCollation
	}
	return spelt
}
