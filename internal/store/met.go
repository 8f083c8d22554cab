package store

import (
	"context"
	"database/sql"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// MetTable is a table of the sink that a member of the job has made ready for rows.
type MetTable struct {
	// Name is spelt as the job file had it. A table has one entry for each spelling.
	Name row.TableName
	// FoundIn is the schema that the name led to. Format 1 did not record it.
	FoundIn string
	// Created is set if the job made the table. Format 1 did not record that either.
	Created bool
}

// MetTables returns the tables whose save modes have been applied.
func (j Job) MetTables(ctx context.Context, q db.Querier) ([]MetTable, error) {
	var tables []MetTable
	err := db.Select(ctx, q, func(rows *sql.Rows) error {
		var table MetTable
		err := rows.Scan(&table.Name.Schema, &table.Name.Name, &table.FoundIn, &table.Created)
		tables = append(tables, table)
		return err
	}, "SELECT table_schema, table_name, found_in, created FROM spillway_tables WHERE job = ?", j.Name)
	return tables, err
}

// Meet records that a table is ready for rows.
func (j Job) Meet(ctx context.Context, q db.Querier, table MetTable) error {
	statement := "INSERT INTO spillway_tables (job, table_schema, table_name, found_in, created) VALUES (?, ?, ?, ?, ?)" +
		q.Dialect().OnConflict(met.PrimaryKey, []string{"found_in"})
	created := db.Flag(table.Created).Int()
	_, err := q.ExecContext(ctx, statement, j.Name, table.Name.Schema, table.Name.Name, table.FoundIn, created)
	return err
}
