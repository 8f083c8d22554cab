package sqlite

import (
	"fmt"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

func (d dialect) Holds(column *db.Column, v row.Value) string {
	return fmt.Sprintf("%s COLLATE BINARY = %s", d.Quote(column.Name), d.AppendLiteral(nil, v))
}

// oneRow can count on a rowid, since only a table with a key may do without.
func (d dialect) oneRow(table row.TableName, condition string) string {
	return fmt.Sprintf("_rowid_ = (SELECT _rowid_ FROM %s WHERE %s LIMIT 1)",
		db.QuoteTable(d, table), condition)
}

func (d dialect) UpdateOne(table row.TableName, assignments, condition string) string {
	return "UPDATE " + db.QuoteTable(d, table) + " SET " + assignments + " WHERE " + d.oneRow(table, condition)
}

func (d dialect) DeleteOne(table row.TableName, condition string) string {
	return "DELETE FROM " + db.QuoteTable(d, table) + " WHERE " + d.oneRow(table, condition)
}

func (d dialect) FindOne(table row.TableName, condition string) string {
	return d.Exists(db.QuoteTable(d, table), condition)
}
