package mysql

import (
	"context"
	"fmt"
	"strings"

	"github.com/spillway/spillway/internal/db"
)

const errDatabaseDenied = 1044

// MissingGrant prepares statements on a table that need not exist, as the server checks privileges first. So it sees
// those that come from roles and patterns too. The right to create tables in a database is also the right to create it.
func (d *dialect) MissingGrant(ctx context.Context, pool *db.Pool, schema string) (string, error) {
	table := d.Quote(schema) + ".spillway_format"
	for _, trial := range []string{
		"CREATE TABLE IF NOT EXISTS " + table + " (version INT PRIMARY KEY)",
		"SELECT version FROM " + table,
		"INSERT INTO " + table + " (version) VALUES (0)",
		"UPDATE " + table + " SET version = 0",
		"DELETE FROM " + table,
	} {
		err := pool.Try(ctx, trial)
		if hasNumber(err, errDatabaseDenied, errTableDenied, errColumnDenied) {
			return d.grantOn(ctx, pool, schema)
		}
		if err != nil && !hasNumber(err, errNoTable, errNoDatabase) {
			return "", err
		}
	}
	return "", nil
}

func (d *dialect) grantOn(ctx context.Context, q db.Querier, schema string) (string, error) {
	var account string
	if err := db.Select(ctx, q, db.Into(&account), "SELECT CURRENT_USER()"); err != nil {
		return "", err
	}
	at := max(strings.LastIndexByte(account, '@'), 0)
	user := db.Literal(d, account[:at]) + "@" + db.Literal(d, strings.TrimPrefix(account[at:], "@"))
	return fmt.Sprintf("GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER ON %s.* TO %s", d.Quote(schema), user), nil
}
