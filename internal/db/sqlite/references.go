package sqlite

import (
	"context"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

func (dialect) References(ctx context.Context, q db.Querier, _ []string) ([]db.Reference, error) {
	return db.SelectReferences(ctx, q, `SELECT 'main', t.name, 'main', f."table",
			f.on_delete NOT IN ('RESTRICT', 'NO ACTION'), f.on_update NOT IN ('RESTRICT', 'NO ACTION')
		FROM sqlite_schema t, pragma_foreign_key_list(t.name, 'main') f WHERE t.type = 'table' AND f.seq = 0`)
}

// SuspendKeys leaves that to Begin, as the pragma does nothing inside a transaction.
func (d dialect) SuspendKeys(context.Context, *db.Tx) error {
	if !d.keysOff.Swap(true) {
		return db.ErrKeysOffFromNow
	}
	return nil
}

func (dialect) ResumeKeys(context.Context, *db.Tx, bool) error { return nil }

func (d dialect) KeysStayOff() bool { return d.keysOff.Load() }

func (dialect) SilencesTriggers(context.Context, db.Querier, row.TableName) (bool, error) {
	return false, nil
}
