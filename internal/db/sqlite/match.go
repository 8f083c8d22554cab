package sqlite

import (
	"fmt"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

func (d dialect) Holds(column *db.Column, v row.Value) string {
	return fmt.Sprintf("%s COLLATE BINARY = %s", d.Quote(column.Name), d.AppendLiteral(nil, v))
}

// OneRow can count on a rowid, since only a table with a key may do without.
func (dialect) OneRow(table, condition string) string {
	return fmt.Sprintf("_rowid_ = (SELECT _rowid_ FROM %s WHERE %s LIMIT 1)", table, condition)
}
