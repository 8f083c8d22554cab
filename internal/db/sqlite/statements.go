package sqlite

import (
	"cmp"
	"strings"

	"github.com/spillway/spillway/internal/db"

	"github.com/spillway/spillway/row"
)

// Select leaves out the lock, as a transaction holds the whole file.
func (d dialect) Select(query db.Query) string {
	query.Lock = db.NoLock
	return d.Standard.Select(query)
}

func (d dialect) EmptyTable(table row.TableName) string {
	return "DELETE FROM " + db.QuoteTable(d, table)
}

// ListKeys needs no types, as SQLite takes them and the collations from the left side of a comparison.
func (dialect) ListKeys(_ *db.Table, columns []int, keys [][]byte) string {
	return db.ValuesList(strings.Repeat(", NULL", len(columns)), keys)
}

// typeNames leaves decimals to be text, since a NUMERIC column would round them through a float.
var typeNames = map[db.Class]string{
	db.Boolean: "BOOLEAN", db.Integer: "INTEGER", db.Float: "REAL", db.Binary: "BLOB",
	db.Date: "DATE", db.Time: "TIME", db.DateTime: "TIMESTAMP", db.Instant: "TIMESTAMP",
}

func (dialect) SpellType(column db.Column) string { return cmp.Or(typeNames[column.Class], "TEXT") }
