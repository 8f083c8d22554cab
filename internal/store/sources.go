package store

import (
	"context"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// tableSources has the source table that each of the sink's tables is a copy of.
var tableSources = db.TableDef{
	Name:       row.TableName{Name: "spillway_table_sources"},
	Columns:    []db.Column{jobColumn, name("table_schema", 128), name("table_name", 255), text("source_table")},
	PrimaryKey: []string{"job", "table_schema", "table_name"},
}

// SourceOf returns the source table that a table is a copy of, or nothing.
func (j Sink) SourceOf(ctx context.Context, q db.Querier, table row.TableName) (source string, err error) {
	query := "SELECT source_table FROM " + nameOf(q, tableSources) +
		" WHERE job = ? AND table_schema = ? AND table_name = ?"
	err = db.Select(ctx, q, db.Into(&source), query, j.Job, table.Schema, table.Name)
	return source, err
}

// SetSource makes a table the copy of a source table, unless it is another's.
func (j Sink) SetSource(ctx context.Context, q db.Querier, table row.TableName, source string) error {
	return insertOne(ctx, q, tableSources.InsertIfAbsent(), "?, ?, ?, ?", j.Job, table.Schema, table.Name, source)
}
