package mysql

import (
	"cmp"
	"context"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// Locate folds the name where the server does.
func (d *dialect) Locate(ctx context.Context, q db.Querier, name row.TableName) (db.Location, error) {
	var at db.Location
	var current string
	var foldsCase bool
	err := db.Select(ctx, q, db.Into(&current, &foldsCase, &at.Exists),
		`SELECT COALESCE(DATABASE(), ''), @@lower_case_table_names > 0, COUNT(*) > 0
		FROM information_schema.tables WHERE `+d.isTable("table_schema", "table_name", name))
	at.Table = row.TableName{Schema: cmp.Or(name.Schema, current), Name: name.Name}
	if foldsCase {
		at.Table.Schema = strings.ToLower(at.Table.Schema)
		at.Table.Name = strings.ToLower(at.Table.Name)
	}
	return at, err
}

// isTable returns the condition that two columns of the information schema name a table.
func (d *dialect) isTable(schemaColumn, nameColumn string, name row.TableName) string {
	return schemaColumn + " = " + d.schemaOf(name) + " AND " + nameColumn + " = " + db.Literal(d, name.Name)
}

func (d *dialect) schemaOf(name row.TableName) string {
	if name.Schema == "" {
		return "DATABASE()"
	}
	return db.Literal(d, name.Schema)
}
