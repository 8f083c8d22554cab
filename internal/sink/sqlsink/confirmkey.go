package sqlsink

import (
	"context"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/row"
)

// A delete may carry made-up values outside the record's key. If the table has another key, such a value could delete
// the wrong row. So the stored row must have the record's key too.

// confirmKey gives a delete the record's key to check, if its own key needs that.
func (w *Writer) confirmKey(o *op, b *binding, r row.Row, recordKey row.Row) *row.Rejection {
	t := o.to
	sure := make([]row.Value, t.width())
	complete := true
	for i, sent := range recordKey.Values {
		position := t.table.Find(recordKey.Schema.Field(i).Name)
		if position < 0 || r.At(b.slots[position].field).Text() != sent.Text() {
			complete = complete && event.IsAddedField(recordKey.Schema.Field(i).Name)
			continue
		}
		sure[position], _ = w.converter.Convert(r.At(b.slots[position].field), &b.slots[position].Target)
	}
	isInRecordKey := func(column int) bool {
		position, _ := recordKey.Schema.Find(t.table.Columns[column].Name)
		return position >= 0
	}
	doubtful := slices.DeleteFunc(slices.Clone(t.key), isInRecordKey)
	if len(doubtful) == 0 {
		return nil
	}
	if complete && slices.ContainsFunc(sure, func(v row.Value) bool { return !v.IsMissing() }) {
		o.sure = sure
		return nil
	}
	if slices.ContainsFunc(doubtful, func(column int) bool { return format.IsBlank(r.At(b.slots[column].field)) }) {
		return t.unknownOldKey(doubtful)
	}
	return nil
}

func (t *target) unknownOldKey(columns []int) *row.Rejection {
	names := t.table.Names(columns)
	return &row.Rejection{
		Code:   row.MissingKey,
		Fields: names,
		Message: "the row must be deleted, and its event does not have its " +
			strings.Join(names, ", ") + "; use the source's key as primary_keys, or have the source send whole old rows, " +
			"as with REPLICA IDENTITY FULL",
	}
}

// removeConfirmed deletes the row that has both the op's key and the record's. If only the record's key is there,
// the op's was made up. If neither is, there is nothing to delete.
func (r *tableWrite) removeConfirmed(ctx context.Context, o *op) (*db.RowError, error) {
	t := o.to
	both := slices.Clone(o.sure)
	for _, column := range t.key {
		both[column] = o.values[column]
	}
	if t.missingKey(both, nil) == nil {
		found, rowErr, err := r.holdsRow(ctx, t, both)
		if found {
			_, rowErr, err = r.try(ctx, remove, o)
		}
		if found || rowErr != nil || err != nil {
			return rowErr, err
		}
	}
	found, rowErr, err := r.holdsRow(ctx, t, o.sure)
	if !found {
		return rowErr, err
	}
	rejection := t.unknownOldKey(
		slices.DeleteFunc(slices.Clone(t.key), func(column int) bool { return !o.sure[column].IsMissing() }),
	)
	return &db.RowError{Code: rejection.Code, Rejection: rejection}, nil
}

func (r *tableWrite) holdsRow(
	ctx context.Context, t *target, values []row.Value,
) (found bool, rowErr *db.RowError, err error) {
	var conditions []string
	for column, v := range values {
		if !v.IsMissing() {
			conditions = append(conditions, t.quoted(column)+" = "+string(t.dialect.AppendLiteral(nil, v)))
		}
	}
	query := t.dialect.Exists(t.quotedName(), string(t.appendLive([]byte(strings.Join(conditions, " AND ")))))
	rowErr, err = r.atomically(ctx, t.needsSavepoint(),
		func() (*db.RowError, error) { return nil, r.query(ctx, db.Into(&found), query) })
	return found, rowErr, err
}
