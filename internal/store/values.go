package store

import (
	"context"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

func textValue[T ~string](text T) row.Value { return row.StringValue(string(text)) }

func intValue[T ~int | ~int32 | ~int64 | ~uint8](number T) row.Value {
	return row.IntValue(int64(number))
}

// blobValue stores nil as NULL.
func blobValue(content []byte) row.Value {
	if content == nil {
		return row.NullValue()
	}
	return row.BytesValue(content)
}

// insertOne writes one row. Its values are SQL, parted by commas, and may have question marks for the arguments.
func insertOne(ctx context.Context, q db.Querier, into db.Insertion, values string, args ...any) error {
	_, err := q.ExecContext(ctx, insertSQL(q.Dialect(), into, "("+values+")"), args...)
	return err
}

// insertValues writes one row.
func insertValues(ctx context.Context, q db.Querier, into db.Insertion, values ...row.Value) error {
	_, err := q.ExecContext(ctx, insertSQL(q.Dialect(), into, string(db.AppendTuple(nil, q.Dialect(), values))))
	return err
}

// overwriteAll writes a whole row in place of the one that has its primary key, which must be the first columns.
func overwriteAll(table db.TableDef) db.Insertion {
	return table.Upsert(table.ColumnNames()[len(table.PrimaryKey):]...)
}

// selectTexts runs a query for one column of text.
func selectTexts(ctx context.Context, q db.Querier, query db.Query, args ...any) ([]string, error) {
	return db.Texts(ctx, q, q.Dialect().Select(query), args...)
}
