package postgres

import (
	"context"

	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/sqldb"
)

// Locate follows the search path. The cast cuts a name that is too long, as the server does.
func (d dialect) Locate(ctx context.Context, q sqldb.Querier, name job.TableName) (sqldb.Location, error) {
	var at sqldb.Location
	err := sqldb.Select(ctx, q, sqldb.Into(&at.Table.Schema, &at.Table.Name, &at.Exists),
		`SELECT COALESCE(s.nspname, NULLIF(?::name, ''), current_schema(), '')::text, ?::name::text,
			COALESCE(c.relkind IN ('r', 'p', 'v', 'f'), FALSE)
		FROM to_regclass(?) AS asked (oid)
		LEFT JOIN pg_class c ON c.oid = asked.oid
		LEFT JOIN pg_namespace s ON s.oid = c.relnamespace`, name.Schema, name.Name, sqldb.QuoteTable(d, name))
	return at, err
}
