package postgres

import (
	"fmt"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// returning implements db.Syntax.Returning.
func returning(statement string, table *db.Table, key []int, rows [][]row.Value) string {
	d := dialect{}
	names := db.QuoteAll(d, table.Names(key))
	dst := fmt.Appendf(nil, "WITH spillway_written AS (%s RETURNING %s) ", statement, names)
	dst = append(dst, "SELECT COALESCE(spillway_place, -1), (SELECT COUNT(*) FROM spillway_written) "...)
	dst = append(dst, "FROM spillway_written LEFT JOIN (VALUES "...)
	for i, values := range rows {
		dst = fmt.Appendf(dst, "(%d", i)
		for _, column := range key {
			dst = d.AppendLiteral(append(dst, ", CAST("...), values[column])
			dst = append(dst, " AS "+table.Columns[column].Type+")"...)
		}
		dst = append(dst, "),"...)
	}
	return string(fmt.Appendf(dst[:len(dst)-1], ") sent (spillway_place, %s) USING (%[1]s)", names))
}
