package sqlite

import (
	"context"

	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/sqldb"
)

func (dialect) References(ctx context.Context, q sqldb.Querier, _ []string) ([]sqldb.Reference, error) {
	return sqldb.SelectReferences(ctx, q, `SELECT 'main', t.name, 'main', f."table",
			f.on_delete NOT IN ('RESTRICT', 'NO ACTION'), f.on_update NOT IN ('RESTRICT', 'NO ACTION')
		FROM sqlite_schema t, pragma_foreign_key_list(t.name, 'main') f WHERE t.type = 'table' AND f.seq = 0`)
}

// SuspendKeys leaves that to Begin, as the pragma does nothing inside a transaction.
func (d dialect) SuspendKeys(context.Context, *sqldb.Tx) error {
	if !d.keysOff.Swap(true) {
		return sqldb.ErrKeysOffFromNow
	}
	return nil
}

func (dialect) ResumeKeys(context.Context, *sqldb.Tx, bool) error { return nil }

func (d dialect) KeysStayOff() bool { return d.keysOff.Load() }

func (dialect) SilencesTriggers(context.Context, sqldb.Querier, job.TableName) (bool, error) {
	return false, nil
}
