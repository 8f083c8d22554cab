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

// insertInto starts an insert of whole rows, whose values follow the table's definition.
func insertInto(q db.Querier, table db.TableDef) *db.Insert {
	return db.NewInsert(q, table.Name, table.ColumnNames(), "")
}

// upsert is insertInto, but overwrites some columns of a row with the same key. With none, it leaves that row alone.
func upsert(q db.Querier, table db.TableDef, overwrite ...string) *db.Insert {
	return db.NewInsert(q, table.Name, table.ColumnNames(), q.Dialect().OnConflict(table.PrimaryKey, overwrite))
}

// addOne writes a single row.
func addOne(ctx context.Context, insert *db.Insert, values ...row.Value) error {
	if err := insert.Add(ctx, values...); err != nil {
		return err
	}
	return insert.Flush(ctx)
}
