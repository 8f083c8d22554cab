package mysql

import (
	"context"
	"fmt"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

func (d *dialect) ReadText(quoted string, column *db.Column) string {
	switch column.Class {
	case db.Bits:
		return quoted + " + 0"
	case db.Float: // the server shows only six digits of a FLOAT
		return quoted + " + 0e0"
	case db.Date, db.DateTime, db.Instant:
		return "CONCAT(" + d.ReadColumn(quoted, column) + ")"
	default:
		return quoted
	}
}

func (d *dialect) StoredText(v row.Value, column *db.Column) string {
	switch {
	case column.Class == db.Time && (v.Kind() != row.Time || db.HasMoreDigits(v, column)):
		return fmt.Sprintf("CAST(%s AS TIME(%d))", d.AppendLiteral(nil, v), column.Scale)
	case v.Kind() == row.Int && v.Int() > 0 && v.Int() < 100 && strings.HasPrefix(column.Type, "year"):
		return fmt.Sprintf("YEAR('%02d-01-01')", v.Int())
	case column.Type == "inet4" || column.Type == "inet6":
		return fmt.Sprintf("CAST(%s AS %s)", d.AppendLiteral(nil, v), column.Type)
	default:
		return ""
	}
}

func (d *dialect) TriggerTexts(ctx context.Context, q db.Querier, table row.TableName) ([]string, error) {
	return db.Texts(ctx, q, `SELECT COALESCE(action_statement, '') FROM information_schema.triggers
		WHERE event_object_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND event_object_table = ?`, table.Schema, table.Name)
}
