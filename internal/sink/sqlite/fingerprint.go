package sqlite

import (
	"context"
	"slices"

	"github.com/spillway/spillway/internal/sqldb"
)

// LockTables has nothing to lock, as every transaction holds the whole file. Any DDL raises the file's one counter.
func (dialect) LockTables(ctx context.Context, tx *sqldb.Tx, tables []*sqldb.Table) ([]string, error) {
	var version string
	err := sqldb.Select(ctx, tx, sqldb.Into(&version), "PRAGMA schema_version")
	return slices.Repeat([]string{version}, len(tables)), err
}
