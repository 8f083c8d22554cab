package mysql

import (
	"fmt"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

func (d *dialect) Holds(column *db.Column, v row.Value) string {
	name := d.Quote(column.Name)
	if strings.HasPrefix(column.Type, "char") { // the server does not give back its trailing spaces
		v = row.StringValue(strings.TrimRight(v.Text(), " "))
	}
	literal := d.AppendLiteral(nil, v)
	switch {
	case column.Class == db.Text && !column.IsSet:
		return fmt.Sprintf("%s = %s AND CAST(CONVERT(%[1]s USING utf8mb4) AS BINARY) = CAST(%[2]s AS BINARY)", name, literal)
	case column.Class == db.JSON:
		return fmt.Sprintf("JSON_EXTRACT(%s, '$') = JSON_EXTRACT(%s, '$')", name, literal)
	case column.Class == db.Decimal:
		return fmt.Sprintf("%s = ROUND(%s, %d)", name, literal, column.Scale)
	default:
		return fmt.Sprintf("%s = %s", name, literal)
	}
}

func (d *dialect) UpdateOne(table row.TableName, assignments, condition string) string {
	return "UPDATE " + db.QuoteTable(d, table) + " SET " + assignments + " WHERE " + condition + " LIMIT 1"
}

func (d *dialect) DeleteOne(table row.TableName, condition string) string {
	return "DELETE FROM " + db.QuoteTable(d, table) + " WHERE " + condition + " LIMIT 1"
}

func (d *dialect) FindOne(table row.TableName, condition string) string {
	return d.Exists(db.QuoteTable(d, table), condition)
}
