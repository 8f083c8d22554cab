package sqlsink

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// readRows returns the rows that a query selects, as values that the server can read back. It fills in the query's
// columns and table, and must be called inside atomically.
func (r *tableWrite) readRows(ctx context.Context, t *target, query db.Query) ([][]row.Value, error) {
	columns := t.table.Columns
	selected := make([]string, len(columns))
	texts := make([]sql.NullString, len(columns))
	targets := make([]any, len(columns))
	for i := range columns {
		targets[i] = &texts[i]
		selected[i] = t.quoted(i)
		if columns[i].Class != db.Binary {
			selected[i] = fmt.Sprintf("CASE WHEN %s IS NULL THEN NULL ELSE CONCAT(%[1]s) END", t.quoted(i))
		}
	}
	var stored [][]row.Value
	scan := func(rows *sql.Rows) error {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		values := make([]row.Value, len(columns))
		for i, text := range texts {
			switch {
			case columns[i].Generated:
			case text.Valid:
				values[i] = storedValue(text.String, &columns[i])
			default:
				values[i] = row.NullValue()
			}
		}
		stored = append(stored, values)
		return nil
	}
	query.Columns = strings.Join(selected, ", ")
	query.From = db.QuoteTable(t.dialect, t.Table)
	err := r.query(ctx, scan, t.dialect.Select(query))
	return stored, err
}

// storedValue returns what the server has given for a column as the value that writes it again.
func storedValue(content string, column *db.Column) row.Value {
	isBinary := !utf8.ValidString(content) || column.Class != db.Text && strings.Contains(content, "\x00")
	if column.Class == db.Binary || isBinary {
		return row.BytesValue([]byte(content))
	}
	return row.StringValue(content)
}

// readStored returns the rows that have the op's key.
func (r *tableWrite) readStored(ctx context.Context, o *op) (stored [][]row.Value, rowErr *db.RowError, err error) {
	t := o.to
	if t.WriteMode == History {
		return r.readLatest(ctx, o)
	}
	rowErr, err = r.atomically(ctx, t.needsSavepoint(), func() (_ *db.RowError, err error) {
		stored, err = r.readRows(ctx, t, db.Query{Where: t.matches(o.values)})
		return nil, err
	})
	return stored, rowErr, err
}
