package postgres

import (
	"context"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// Locate follows the search path. The cast cuts a name that is too long, as the server does.
func (d dialect) Locate(ctx context.Context, q db.Querier, name row.TableName) (db.Location, error) {
	var at db.Location
	err := db.Select(ctx, q, db.Into(&at.Table.Schema, &at.Table.Name, &at.Exists),
		`SELECT COALESCE(s.nspname, NULLIF(?::name, ''), current_schema(), '')::text, ?::name::text,
			COALESCE(c.relkind IN ('r', 'p', 'v', 'f'), FALSE)
		FROM to_regclass(?) AS asked (oid)
		LEFT JOIN pg_class c ON c.oid = asked.oid
		LEFT JOIN pg_namespace s ON s.oid = c.relnamespace`, name.Schema, name.Name, db.QuoteTable(d, name))
	return at, err
}
