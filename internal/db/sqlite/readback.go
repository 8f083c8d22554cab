package sqlite

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// exactDigits is how many a float is sure to keep.
const exactDigits = 15

// ReadText hides the column's declared type, by which the driver would parse times.
func (dialect) ReadText(quoted string, _ *db.Column) string { return "+" + quoted }

// StoredText is for the numbers that SQLite may not read as we do.
func (d dialect) StoredText(v row.Value, column *db.Column) string {
	switch {
	case v.Kind() == row.Float && v.Float() != 0 && math.Abs(math.Log10(math.Abs(v.Float()))) > exactDigits:
		return string(d.AppendLiteral(nil, v))
	case v.Kind() == row.Decimal && len(v.Text()) > exactDigits:
		return "CAST(" + v.Text() + " AS NUMERIC)"
	case v.Kind() == row.String && column.Class == db.Other && column.Type != "" && len(v.Text()) > exactDigits:
		// Such a column makes a number of any text that is one.
		return fmt.Sprintf("CASE WHEN CAST(%s AS NUMERIC) = %[1]s THEN CAST(%[1]s AS NUMERIC) ELSE %[1]s END",
			d.AppendLiteral(nil, v))
	default:
		return ""
	}
}

func (d dialect) TriggerTexts(ctx context.Context, q db.Querier, table row.TableName) ([]string, error) {
	catalog := d.Quote(cmp.Or(table.Schema, "main")) + ".sqlite_master"
	return db.Texts(
		ctx,
		q,
		"SELECT sql FROM "+catalog+" WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE",
		table.Name,
	)
}
