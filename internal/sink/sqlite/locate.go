package sqlite

import (
	"context"

	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/sqldb"
)

// Locate leaves folding to SQLite, whose lower knows only ASCII, as its names do.
func (dialect) Locate(ctx context.Context, q sqldb.Querier, name job.TableName) (sqldb.Location, error) {
	at := sqldb.Location{Table: job.TableName{Schema: "main"}}
	err := sqldb.Select(ctx, q, sqldb.Into(&at.Table.Name, &at.Exists),
		"SELECT lower(?1), COUNT(*) > 0 FROM pragma_table_xinfo(?1, 'main')", name.Name)
	return at, err
}
