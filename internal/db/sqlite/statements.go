package sqlite

import (
	"github.com/spillway/spillway/internal/db"

	"github.com/spillway/spillway/row"
)

// Select leaves out the lock, as a transaction holds the whole file.
func (d dialect) Select(query db.Query) string {
	query.Lock = db.NoLock
	return d.Standard.Select(query)
}

func (d dialect) EmptyTable(table row.TableName) string {
	return "DELETE FROM " + db.QuoteTable(d, table)
}
