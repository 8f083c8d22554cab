package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/spillway/spillway/internal/db"
)

func (d dialect) MissingGrant(ctx context.Context, pool *db.Pool, schema string) (string, error) {
	var user string
	var exists, allowed bool
	err := db.Select(ctx, pool, db.Into(&user, &exists, &allowed),
		`SELECT current_user::text, s.oid IS NOT NULL,
			COALESCE(has_schema_privilege(s.oid, 'USAGE') AND has_schema_privilege(s.oid, 'CREATE'),
				has_database_privilege(current_database(), 'CREATE'))
		FROM (SELECT 1) one LEFT JOIN pg_namespace s ON s.nspname = ?`, schema)
	switch {
	case err != nil || allowed:
		return "", err
	case exists:
		return fmt.Sprintf("GRANT USAGE, CREATE ON SCHEMA %s TO %s", d.Quote(schema), d.Quote(user)), nil
	default:
		return fmt.Sprintf("CREATE SCHEMA %s AUTHORIZATION %s", d.Quote(schema), d.Quote(user)), nil
	}
}

// TakesNewTables follows the search path as far as the first schema that exists.
func (dialect) TakesNewTables(ctx context.Context, q db.Querier, schema string) (bool, error) {
	var path, user, current string
	err := db.Select(ctx, q, db.Into(&path, &user, &current),
		"SELECT current_setting('search_path'), current_user::text, COALESCE(current_schema()::text, '')")
	if err != nil {
		return false, err
	}
	for entry := range strings.SplitSeq(path, ",") {
		name := Driver{SearchPath: entry}.DefaultSchema(db.Settings{})
		if name == "$user" {
			name = user
		}
		if name == schema || name == current {
			return name == schema, nil
		}
	}
	return false, nil
}
