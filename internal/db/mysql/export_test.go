package mysql

import (
	"context"
	"io"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// Serverless knows one table of orders, and counts the rows that it has encoded for a bulk load.
type Serverless struct {
	dialect
	Loaded int
}

func (*Serverless) MaxStatement() int { return 64 << 20 }

func (*Serverless) Describe(_ context.Context, _ db.Querier, name row.TableName) (*db.Table, error) {
	text := func(name string, chars int64) columnEntry {
		return columnEntry{name: name, dataType: "varchar", chars: chars, bytes: 4 * chars, charset: "utf8mb4"}
	}
	table := &db.Table{Name: name}
	for _, entry := range []columnEntry{
		{name: "id", dataType: "bigint"}, text("customer", 32), text("sku", 16), text("city", 32), text("status", 16),
		text("note", 64),
		{name: "quantity", dataType: "int"}, {name: "amount", dataType: "decimal", precision: 12, scale: 2},
		{name: "ordered_at", dataType: "datetime", scale: 3},
	} {
		table.Columns = append(table.Columns, entry.column(false))
	}
	return table, nil
}

func (*Serverless) LockTables(context.Context, *db.Tx, []*db.Table) ([]string, error) {
	return []string{"always the same"}, nil
}

func (s *Serverless) Load(_ context.Context, _ *db.Tx, table *db.Table, columns []int, rows [][]row.Value) error {
	if !db.Loadable(table, columns, rows) {
		return db.ErrNoLoad
	}
	s.Loaded += len(rows)
	_, err := io.Copy(io.Discard, newLineReader(columns, rows))
	return err
}
