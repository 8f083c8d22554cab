package sqlite

import (
	"context"
	"math"
	"slices"

	"github.com/spillway/spillway/internal/db"
)

// Fit makes text of a moment too, as a wall clock would not tell the two hours apart at the end of summer time.
func (dialect) Fit(column db.Column) db.Column {
	_, hasType := typeNames[column.Class]
	if !hasType || column.Class == db.Instant || column.Max > math.MaxInt64 {
		return column.As(db.Text)
	}
	return column
}

func (dialect) Alter(ctx context.Context, conn *db.Tx, statements []string) error {
	return db.ExecAll(ctx, conn, statements...)
}

// AlterColumn puts a new column in the place of the old one, as SQLite cannot change a type. The server refuses that
// for a column in an index.
func (d dialect) AlterColumn(table *db.Table, from *db.Column, to db.Column) []string {
	if slices.Contains(table.PrimaryKey, table.Find(from.Name)) {
		return nil
	}
	const spare = "spillway_new"
	spelt := from.Type
	value := d.Quote(from.Name)
	if to.Class != db.Other {
		spelt = d.SpellType(to)
	}
	if from.Class == db.Float && to.Class == db.Text {
		value = "iif(" + value + " IS NULL, NULL, quote(" + value + "))" // which has all the digits
	}
	if to.Class == db.Binary {
		value = "CAST(" + value + " AS BLOB)"
	}
	name := db.QuoteTable(d, table.Name)
	return []string{
		"ALTER TABLE " + name + " ADD COLUMN " + spare + " " + spelt,
		"UPDATE " + name + " SET " + spare + " = " + value,
		"ALTER TABLE " + name + " DROP COLUMN " + d.Quote(from.Name),
		d.RenameColumn(table.Name, spare, from.Name),
	}
}
