package sqlsink

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// maxStoredWitnesses is how many of a table's own rows are tried.
const maxStoredWitnesses = 4

// plainNumbers are what made-up rows are made of.
var plainNumbers = []int64{1, 100, 0}

// witness is a write that shows, if it succeeds, that a table has an ability.
type witness func() (*db.RowError, error)

// tryWitnesses tries made-up and stored rows until the table has shown the ability.
func (r *tableWrite) tryWitnesses(ctx context.Context, failedOp *op, needed ability) error {
	if r.accepting[needed] {
		return nil
	}
	t := failedOp.to
	witnesses := r.madeUpWitnesses(ctx, failedOp, needed.action)
	if !t.templated() {
		stored, err := r.readStoredRows(ctx, t)
		if err != nil {
			return err
		}
		for _, values := range stored {
			witnesses = append(witnesses, func() (*db.RowError, error) {
				return r.rewrite(ctx, failedOp, needed.action, values)
			})
		}
	}
	for i, try := range witnesses {
		rowErr, err := r.experiment(ctx, try)
		if err != nil {
			return err
		}
		// The made-up row passes nulls to the query's functions. On a table without triggers, a NOT NULL error
		// still shows that the query runs.
		queryWorks := i == 0 && t.templated() && t.table.Triggers == db.NoTriggers &&
			rowErr != nil && rowErr.Code == row.NullNotAllowed
		if rowErr == nil || queryWorks {
			r.accepting[needed] = true
			return nil
		}
	}
	return nil
}

func (r *tableWrite) madeUpWitnesses(ctx context.Context, failedOp *op, act action) []witness {
	if act == remove {
		return nil
	}
	t := failedOp.to
	var witnesses []witness
	if act == insert && !t.templated() {
		for _, borrows := range []bool{true, false} {
			witnesses = append(witnesses, func() (*db.RowError, error) { return r.copyStoredRow(ctx, failedOp, borrows) })
		}
	}
	add := func(values []row.Value) {
		if act == update {
			for _, column := range t.key {
				values[column] = failedOp.formerKey()[column]
			}
		}
		witnesses = append(witnesses, func() (*db.RowError, error) { return r.execWitness(ctx, t, act, values) })
	}
	for _, number := range plainNumbers {
		add(plainRow(failedOp, number))
	}
	// Where a check refuses simple values, the failed row may do with only one of its values replaced.
	plain := plainRow(failedOp, 1)
	for _, column := range presentColumns([]*op{failedOp}) {
		if len(witnesses) < 2*maxWitnesses && !t.templated() {
			values := slices.Clone(failedOp.values)
			values[column] = plain[column]
			add(values)
		}
	}
	return witnesses
}

// execWitness writes one row. It returns missed if an update or a delete finds none.
func (r *tableWrite) execWitness(ctx context.Context, t *target, act action, values []row.Value) (*db.RowError, error) {
	matched, rowErr, err := r.exec(ctx, act, []*op{{to: t, unit: &sink.Unit{}, action: act, values: values}})
	if rowErr == nil && err == nil && matched == 0 && act != insert {
		return missed, nil
	}
	return rowErr, err
}

// readStoredRows returns a few rows of a table. It returns none if the user may not see them.
func (r *tableWrite) readStoredRows(ctx context.Context, t *target) (stored [][]row.Value, err error) {
	_, err = r.experiment(ctx, func() (_ *db.RowError, err error) {
		stored, err = r.readRows(ctx, t, db.Query{Limit: maxStoredWitnesses})
		return nil, err
	})
	return stored, err
}

// rewrite deletes a stored row, updates it to what it is, or deletes it and inserts it again.
func (r *tableWrite) rewrite(ctx context.Context, failedOp *op, act action, stored []row.Value) (*db.RowError, error) {
	t := failedOp.to
	if act != insert {
		for i, v := range failedOp.values {
			if v.Kind() == row.Absent && !slices.Contains(t.key, i) {
				stored[i] = v
			}
		}
		return r.execWitness(ctx, t, act, stored)
	}
	place := slices.IndexFunc(t.table.UniqueKeys, func(key db.Key) bool {
		return !slices.ContainsFunc(key.Columns, func(column int) bool { return stored[column].IsMissing() })
	})
	if place >= 0 {
		condition := db.AppendKey(nil, t.dialect, t.table, t.table.UniqueKeys[place].Columns, stored)
		statement := t.dialect.Delete(t.Table, string(condition))
		if _, err := t.dialect.Exec(ctx, r.tx, statement); err != nil {
			return r.rowErrorOf(ctx, err, statement)
		}
	}
	return r.execWitness(ctx, t, insert, stored)
}

// copyStoredRow inserts a row that the table once took, with the next number in a key. If it borrows, the other
// unique columns get the failed row's values. It returns missed if there is no such row.
func (r *tableWrite) copyStoredRow(ctx context.Context, failedOp *op, borrows bool) (*db.RowError, error) {
	t := failedOp.to
	var names, values []string
	order := ""
	for i := range t.table.Columns {
		column := &t.table.Columns[i]
		if column.Generated || column.Identity && failedOp.values[i].IsMissing() {
			continue
		}
		leadsKey := func(key db.Key) bool { return key.Columns[0] == i }
		isInKey := func(key db.Key) bool { return slices.Contains(key.Columns, i) }
		value := t.quoted(i)
		switch {
		case order == "" && column.Class == db.Integer && slices.ContainsFunc(t.table.UniqueKeys, leadsKey):
			order = value + " DESC"
			value += " + 1"
		case borrows && !failedOp.values[i].IsMissing() && slices.ContainsFunc(t.table.UniqueKeys, isInKey):
			value = string(t.dialect.AppendLiteral(nil, failedOp.values[i]))
		}
		names = append(names, column.Name)
		values = append(values, value)
	}
	source := db.Query{Columns: strings.Join(values, ", "), From: t.quotedName(), OrderBy: order, Limit: 1}
	statement := t.dialect.InsertFrom(t.table.Name, names, source)
	copied, err := t.dialect.Exec(ctx, r.tx, statement)
	if err == nil && copied == 0 {
		return missed, nil
	}
	return r.rowErrorOf(ctx, err, statement)
}

// plainRow returns a row with the failed row's parents, and otherwise only the simplest values.
func plainRow(failedOp *op, number int64) []row.Value {
	t := failedOp.to
	plain := make([]row.Value, len(failedOp.values))
	for i, slot := range t.lastBinding.slots {
		hasColumn := func(key db.ForeignKey) bool { return slices.Contains(key.Columns, i) }
		isRequired := slot.Column.Default == db.NoDefault && !slot.Column.Generated
		switch {
		case !t.templated() && slices.ContainsFunc(t.table.ForeignKeys, hasColumn):
			plain[i] = failedOp.values[i]
		case failedOp.values[i].Kind() != row.Absent || isRequired:
			plain[i] = plainValue(slot.Column, number)
		}
	}
	return plain
}

func plainValue(column *db.Column, number int64) row.Value {
	switch column.Class {
	case db.Integer, db.Decimal, db.Float, db.Bits:
		return row.IntValue(number)
	case db.Boolean:
		return row.BoolValue(number == 1)
	case db.Date:
		return row.DateValue(time.Now())
	case db.DateTime, db.Instant:
		return row.TimestampValue(time.Now())
	case db.UUID:
		return row.StringValue(fmt.Sprintf("%032d", number))
	default:
	}
	if column.Nullable {
		return row.NullValue()
	}
	return plainText(column, number)
}

// plainText is for a column that must have a value.
func plainText(column *db.Column, number int64) row.Value {
	isText := column.Class == db.Text || column.Class == db.Binary
	switch {
	case isText && number == 0:
		return row.StringValue("")
	case isText:
		return row.StringValue(strconv.FormatInt(number, 10))
	case column.Class == db.JSON && number == 1:
		return row.StringValue("[]")
	case column.Class == db.JSON, column.Class == db.Array:
		return row.StringValue("{}")
	case column.Class == db.Time:
		return row.StringValue("00:00:00")
	case len(column.Members) > 0:
		return row.StringValue(column.Members[0])
	default:
		return row.NullValue()
	}
}
