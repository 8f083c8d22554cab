package sqlsink

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/schema/convert"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// Under HISTORY each change is a new row, with what was done, when, and its place in Kafka.

var operationNames = [...]string{
	row.Insert:       "insert",
	row.UpdateAfter:  "update",
	row.Delete:       "delete",
	row.UpdateBefore: "delete", // only an old image whose key has changed is written
}

// historyRow returns the row that records a change.
func (t *target) historyRow(unit *sink.Unit, out *chain.Output, r row.Row) (row.Row, *row.Rejection) {
	if r.Schema == format.BareKey {
		if len(t.rowKey) != 1 {
			return r, row.Reject(row.MissingKey, "", "the tombstone's key is one value with no name; set primary_keys")
		}
		name := t.table.Columns[t.rowKey[0]].Name
		r.Schema = t.derive(derivation{from: r.Schema},
			func() *row.Schema { return row.NewOpenSchema(row.Field{Name: name}) })
	}
	if rejection := t.refuseModeFields(r.Schema); rejection != nil {
		return r, rejection
	}
	shape := r.Schema
	history := row.Row{Table: r.Table, Change: row.Insert}
	history.Schema = t.derive(derivation{from: shape, forHistory: true}, func() *row.Schema {
		extended := shape
		for _, field := range modeFields[History] {
			extended, _ = extended.With(field)
		}
		return extended
	})
	history.Values = make([]row.Value, history.Schema.Len())
	copy(history.Values, r.Values)
	if out.Details != nil && out.Details.Doubtful && t.rowKey != nil {
		for position := range shape.Len() {
			name := shape.Field(position).Name
			if !slices.Contains(t.rowKey, t.table.Find(name)) && !event.IsAddedField(name) {
				history.Values[position] = row.Value{} // the connector may have made it up
			}
		}
	}
	for i, v := range historyValues(unit, operationNames[r.Change]) {
		position, _ := history.Schema.Find(modeFields[History][i].Name)
		history.Values[position] = v
	}
	return history, nil
}

// historyValues follows modeFields.
func historyValues(unit *sink.Unit, operation string) []row.Value {
	offset := row.NullValue()
	if unit.Record != nil {
		offset = row.IntValue(unit.Record.Offset)
	}
	return []row.Value{row.StringValue(operation), row.IntValue(int64(unit.Partition)), offset, timeOf(unit)}
}

// findRowKeys learns the source's key from the rows, for the histories whose key the job file does not name.
func (w *Writer) findRowKeys(ctx context.Context, units []sink.Unit) error {
	isUnknown := func(t *target) bool { return t.WriteMode == History && !t.knowsRowKey && t.lockedIn != nil }
	if !slices.ContainsFunc(w.touched, isUnknown) {
		return nil
	}
	return w.learnRowKeys(ctx, units, isUnknown)
}

func (w *Writer) learnRowKeys(ctx context.Context, units []sink.Unit, wanted func(*target) bool) error {
	samples, targets := w.samplesOf(units, wanted)
	for _, t := range targets {
		_, names, _, err := w.findKey(ctx, t, samples[t])
		if err != nil {
			return err
		}
		t.rowKey = nil
		for _, name := range names {
			t.rowKey = append(t.rowKey, t.columnBehind(row.Field{Name: name}))
		}
		if slices.Contains(t.rowKey, -1) {
			t.rowKey = nil
		}
		t.knowsRowKey = t.rowKey != nil
	}
	return nil
}

// leavesKey reports whether an old image has a key that the update's new image does not.
func (t *target) leavesKey(unit *sink.Unit, old *chain.Output) bool {
	textOf := func(r row.Row, column int) string {
		position, _ := openCopy(r.Schema).Find(t.table.Columns[column].Name)
		return r.At(position).Text()
	}
	return slices.ContainsFunc(unit.Rows, func(out chain.Output) bool {
		differs := func(column int) bool {
			return textOf(old.Row, column) != "" && textOf(out.Row, column) != textOf(old.Row, column)
		}
		return out.Sink == old.Sink && out.Change == row.UpdateAfter && slices.ContainsFunc(t.rowKey, differs)
	})
}

// readLatest returns the last change of an op's key before the op, unless that was its delete.
func (r *tableWrite) readLatest(ctx context.Context, o *op) (stored [][]row.Value, rowErr *db.RowError, err error) {
	t := o.to
	if t.rowKey == nil {
		return nil, nil, nil
	}
	offset := t.table.Find(offsetColumn)
	earlier := t.quoted(offset) + " < " + string(t.dialect.AppendLiteral(nil, o.values[offset]))
	for _, column := range append(slices.Clone(t.rowKey), t.table.Find(partitionColumn)) {
		earlier += " AND " + t.quoted(column) + " = " + string(t.dialect.AppendLiteral(nil, o.values[column]))
	}
	rowErr, err = r.atomically(ctx, t.needsSavepoint(), func() (_ *db.RowError, err error) {
		last := db.Query{Where: earlier, OrderBy: db.QuoteTable(t.dialect, t.Table) + "." + t.quoted(offset) + " DESC",
			Limit: 1}
		stored, err = r.readRows(ctx, t, last)
		return nil, err
	})
	if len(stored) > 0 && stored[0][t.table.Find(opColumn)].Text() == operationNames[row.Delete] {
		stored = nil
	}
	return stored, rowErr, err
}

// isLatestChange reports whether readLatest has found a row, and no letter holds a change between that and the op.
func (r *tableWrite) isLatestChange(ctx context.Context, o *op, stored [][]row.Value) (bool, error) {
	own := o.unit.Record
	if stored == nil || own == nil || r.store == nil {
		return stored != nil, nil
	}
	offset, err := strconv.ParseInt(stored[0][o.to.table.Find(offsetColumn)].Text(), 10, 64)
	if err != nil || offset == own.Offset-1 {
		return true, err
	}
	failsBetween := func(unit sink.Unit) bool {
		other := unit.Record
		hasFailed := other != nil && other.Value != nil && (unit.Rejection != nil || len(unit.Rows) == 0)
		return hasFailed && other.Topic == own.Topic && other.Partition == own.Partition &&
			offset < other.Offset && other.Offset < own.Offset && bytes.Equal(other.Key, own.Key)
	}
	if slices.ContainsFunc(r.units, failsBetween) {
		return false, nil
	}
	isPending, err := r.sink.options.Store.HasPendingLetter(ctx, r.store, own, offset)
	return !isPending, err
}

// appendRetraction records that a row no longer passes the transforms, unless it never did.
func (r *tableWrite) appendRetraction(ctx context.Context, o *op) (*db.RowError, error) {
	stored, rowErr, err := r.readLatest(ctx, o)
	if rowErr != nil || err != nil {
		return rowErr, err
	}
	if stored == nil && o.to.rowKey != nil {
		o.filtered = true
		return nil, nil
	}
	return r.insertWhole(ctx, o)
}

// LogTruncate appends a truncate to the histories that some bare keys lead to, and reports whether there was any.
func (w *Writer) LogTruncate(ctx context.Context, tx *db.Tx, unit *sink.Unit, keys []chain.Output) (bool, error) {
	targets, err := w.lockForTruncate(ctx, tx, unit.Topic, keys)
	if err != nil {
		return false, err
	}
	for _, t := range targets {
		values, columns := w.truncateRow(t, unit)
		_, err := t.dialect.Exec(ctx, tx, string(t.dialect.AppendInsert(nil, t.table, columns, [][]row.Value{values})))
		if rowErr := t.dialect.RowError(err); rowErr != nil {
			why := fmt.Sprintf("table %s refuses a row with no values (%s, error %s)", t, rowErr.Code, rowErr.Native)
			return false, &TruncateError{Why: why, Choice: "alter its columns to allow null"}
		}
		if err != nil {
			return false, fmt.Errorf("append a truncate to %s: %w", t, err)
		}
	}
	return len(targets) > 0, nil
}

// truncateRow returns the row that records a truncate, and the columns that it has values for.
func (w *Writer) truncateRow(t *target, unit *sink.Unit) (values []row.Value, columns []int) {
	values = make([]row.Value, len(t.table.Columns))
	for i, v := range historyValues(unit, "truncate") {
		position := t.table.Find(modeFields[History][i].Name)
		values[position], _ = convert.ForColumn(w.converter.Coercer, v, &t.table.Columns[position])
		columns = append(columns, position)
	}
	return values, columns
}

// derivation names a shape that a history makes of another: with its own columns, or with a name for a bare key.
type derivation struct {
	from       *row.Schema
	forHistory bool
}

func (t *target) derive(id derivation, build func() *row.Schema) *row.Schema {
	if t.derived[id] == nil {
		if t.derived == nil || len(t.derived) >= maxBindings {
			t.derived = map[derivation]*row.Schema{}
		}
		t.derived[id] = build()
	}
	return t.derived[id]
}
