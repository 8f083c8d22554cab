package sqlite

import (
	"context"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// Locate leaves folding to SQLite, whose lower knows only ASCII, as its names do.
func (dialect) Locate(ctx context.Context, q db.Querier, name row.TableName) (db.Location, error) {
	at := db.Location{Table: row.TableName{Schema: "main"}}
	err := db.Select(ctx, q, db.Into(&at.Table.Name, &at.Exists),
		"SELECT lower(?1), COUNT(*) > 0 FROM pragma_table_xinfo(?1, 'main')", name.Name)
	return at, err
}
