package sqlite

import (
	"context"
	"slices"

	"github.com/spillway/spillway/internal/db"
)

// LockTables has nothing to lock, as every transaction holds the whole file. Any DDL raises the file's one counter.
func (dialect) LockTables(ctx context.Context, tx *db.Tx, tables []*db.Table) ([]string, error) {
	var version string
	err := db.Select(ctx, tx, db.Into(&version), "PRAGMA schema_version")
	return slices.Repeat([]string{version}, len(tables)), err
}
