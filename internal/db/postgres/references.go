package postgres

import (
	"context"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

func (d dialect) References(ctx context.Context, q db.Querier, schemas []string) ([]db.Reference, error) {
	return db.SelectReferences(ctx, q, `SELECT cs.nspname::text, c.relname::text, ps.nspname::text, p.relname::text,
			k.confdeltype NOT IN ('a', 'r'), k.confupdtype NOT IN ('a', 'r')
		FROM pg_constraint k
		JOIN pg_class c ON c.oid = k.conrelid JOIN pg_namespace cs ON cs.oid = c.relnamespace
		JOIN pg_class p ON p.oid = k.confrelid JOIN pg_namespace ps ON ps.oid = p.relnamespace
		WHERE k.contype = 'f' AND current_setting('session_replication_role') <> 'replica'
			AND (`+db.In(d, "cs.nspname", schemas)+" OR "+db.In(d, "ps.nspname", schemas)+")")
}

// SuspendKeys takes the role of the server's own replication, which needs a privilege.
func (dialect) SuspendKeys(ctx context.Context, tx *db.Tx) error {
	_, err := tx.ExecContext(ctx, "SET LOCAL session_replication_role = replica")
	return err
}

func (dialect) ResumeKeys(ctx context.Context, tx *db.Tx, hasFailed bool) error {
	if hasFailed {
		return nil // the transaction may take no statement, and its rollback undoes the setting
	}
	_, err := tx.ExecContext(ctx, "SET LOCAL session_replication_role = origin")
	return err
}

func (dialect) KeysStayOff() bool { return false }

// SilencesTriggers looks for those that are enabled in the ordinary way, and not ALWAYS or for a REPLICA.
func (d dialect) SilencesTriggers(ctx context.Context, q db.Querier, table row.TableName) (bool, error) {
	var silences bool
	err := db.Select(ctx, q, db.Into(&silences), `SELECT
			EXISTS (SELECT 1 FROM pg_trigger WHERE NOT tgisinternal AND tgenabled = 'O'
				AND (tgrelid = asked.oid OR tgrelid IN (SELECT relid FROM pg_partition_tree(asked.oid))))
			OR EXISTS (SELECT 1 FROM pg_rewrite WHERE ev_class = asked.oid AND ev_enabled = 'O' AND ev_type <> '1')
		FROM to_regclass(?) AS asked (oid)`, db.QuoteTable(d, table))
	return silences, err
}
