package mysql

import (
	"context"

	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/sqldb"
)

// References asks for one schema at a time, as MariaDB would otherwise open every table of the server.
func (d *dialect) References(ctx context.Context, q sqldb.Querier, schemas []string) ([]sqldb.Reference, error) {
	var all []sqldb.Reference
	for _, schema := range schemas {
		found, err := sqldb.SelectReferences(ctx, q, `SELECT constraint_schema, table_name, unique_constraint_schema, referenced_table_name,
				delete_rule NOT IN ('RESTRICT', 'NO ACTION'), update_rule NOT IN ('RESTRICT', 'NO ACTION')
			FROM information_schema.referential_constraints
			WHERE @@foreign_key_checks AND constraint_schema = `+sqldb.Literal(d, schema))
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

func (*dialect) SuspendKeys(ctx context.Context, tx *sqldb.Tx) error {
	return executeAll(ctx, tx, "SET foreign_key_checks = 0")
}

func (*dialect) ResumeKeys(ctx context.Context, tx *sqldb.Tx, _ bool) error {
	return executeAll(ctx, tx, "SET foreign_key_checks = 1")
}

func (*dialect) KeysStayOff() bool { return false }

func (*dialect) SilencesTriggers(context.Context, sqldb.Querier, job.TableName) (bool, error) {
	return false, nil
}
