package postgres

import (
	"fmt"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// Holds compares texts, as many types have no equality or a loose one.
func (d dialect) Holds(column *db.Column, v row.Value) string {
	name := d.Quote(column.Name)
	stored := fmt.Sprintf("CAST(%s AS %s)", d.AppendLiteral(nil, v), column.Type)
	switch column.Class {
	case db.Integer, db.Decimal, db.Float, db.Boolean, db.UUID, db.Binary, db.Date, db.DateTime, db.Instant:
		return name + " = " + stored
	case db.JSON:
		return fmt.Sprintf("CAST(%s AS jsonb) = CAST(%s AS jsonb)", name, stored)
	default:
		return fmt.Sprintf(`CAST(%s AS text) COLLATE "C" = CAST(%s AS text)`, name, stored)
	}
}

// oneRow locks the row as it finds it, so that another writer goes on to the next. Partitions repeat ctids.
func (d dialect) oneRow(table row.TableName, condition string) string {
	return fmt.Sprintf("(tableoid, ctid) = (SELECT tableoid, ctid FROM %s WHERE %s LIMIT 1 FOR UPDATE)",
		db.QuoteTable(d, table), condition)
}

func (d dialect) UpdateOne(table row.TableName, assignments, condition string) string {
	return "UPDATE " + db.QuoteTable(d, table) + " SET " + assignments + " WHERE " + d.oneRow(table, condition)
}

func (d dialect) DeleteOne(table row.TableName, condition string) string {
	return "DELETE FROM " + db.QuoteTable(d, table) + " WHERE " + d.oneRow(table, condition)
}

func (d dialect) FindOne(table row.TableName, condition string) string {
	return d.Exists(db.QuoteTable(d, table), d.oneRow(table, condition))
}
