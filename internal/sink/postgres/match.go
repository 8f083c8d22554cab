package postgres

import (
	"fmt"

	"github.com/spillway/spillway/internal/sqldb"
	"github.com/spillway/spillway/row"
)

// Holds compares texts, as many types have no equality or a loose one.
func (d dialect) Holds(column *sqldb.Column, v row.Value) string {
	name := d.Quote(column.Name)
	stored := fmt.Sprintf("CAST(%s AS %s)", d.AppendLiteral(nil, v), column.Type)
	switch column.Class {
	case sqldb.Integer, sqldb.Decimal, sqldb.Float, sqldb.Boolean, sqldb.UUID, sqldb.Binary, sqldb.Date, sqldb.DateTime, sqldb.Instant:
		return name + " = " + stored
	case sqldb.JSON:
		return fmt.Sprintf("CAST(%s AS jsonb) = CAST(%s AS jsonb)", name, stored)
	default:
		return fmt.Sprintf(`CAST(%s AS text) COLLATE "C" = CAST(%s AS text)`, name, stored)
	}
}

// OneRow locks the row as it finds it, so that another writer goes on to the next. Partitions repeat ctids.
func (dialect) OneRow(table, condition string) string {
	return fmt.Sprintf("(tableoid, ctid) = (SELECT tableoid, ctid FROM %s WHERE %s LIMIT 1 FOR UPDATE)", table, condition)
}
