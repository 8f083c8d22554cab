package mysql

import (
	"context"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// References asks for one schema at a time, as MariaDB would otherwise open every table of the server.
func (d *dialect) References(ctx context.Context, q db.Querier, schemas []string) ([]db.Reference, error) {
	var all []db.Reference
	for _, schema := range schemas {
		found, err := db.SelectReferences(
			ctx,
			q,
			`SELECT constraint_schema, table_name, unique_constraint_schema, referenced_table_name,
				delete_rule NOT IN ('RESTRICT', 'NO ACTION'), update_rule NOT IN ('RESTRICT', 'NO ACTION')
			FROM information_schema.referential_constraints
			WHERE @@foreign_key_checks AND constraint_schema = `+db.Literal(d, schema),
		)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

func (*dialect) SuspendKeys(ctx context.Context, tx *db.Tx) error {
	return db.ExecAll(ctx, tx, "SET foreign_key_checks = 0")
}

func (*dialect) ResumeKeys(ctx context.Context, tx *db.Tx, _ bool) error {
	return db.ExecAll(ctx, tx, "SET foreign_key_checks = 1")
}

func (*dialect) KeysStayOff() bool { return false }

func (*dialect) SilencesTriggers(context.Context, db.Querier, row.TableName) (bool, error) {
	return false, nil
}
