package store

import (
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// Every statement names its tables through this file, as they may be in a schema of their own. Nothing is left to the
// session's search path, which belongs to the user's tables.

// place gives a bookkeeping table's name its schema.
func place(d db.Dialect, table row.TableName) row.TableName {
	table.Schema = d.OwnSchema()
	return table
}

// placed is place for a definition.
func placed(d db.Dialect, table db.TableDef) db.TableDef {
	table.Name = place(d, table.Name)
	return table
}

// nameIn spells a table's name for a statement.
func nameIn(d db.Dialect, table db.TableDef) string {
	if d.OwnSchema() == "" {
		return table.Name.Name
	}
	return d.Quote(d.OwnSchema()) + "." + table.Name.Name
}

func nameOf(q db.Querier, table db.TableDef) string { return nameIn(q.Dialect(), table) }

func insertSQL(d db.Dialect, into db.Insertion, rows string) string {
	into.Table = place(d, into.Table)
	return d.Insert(into, rows)
}

func newInserter(q db.Querier, into db.Insertion) *db.Inserter {
	into.Table = place(q.Dialect(), into.Table)
	return db.NewInserter(q, into)
}

// tablesIn returns the tables that a new installation gets, with their schema.
func tablesIn(d db.Dialect) []db.TableDef {
	tables := Tables()
	if d.OwnSchema() != "" {
		tables = append(tables, homes)
	}
	for i := range tables {
		tables[i] = placed(d, tables[i])
	}
	return tables
}
