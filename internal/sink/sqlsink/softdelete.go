package sqlsink

import (
	"context"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/schema/convert"
	"github.com/spillway/spillway/row"
)

// Under SOFT_DELETE a delete only marks its row. All else sees just the rows with no mark, so those equal what MIRROR
// would hold. A marked row is removed when its key is inserted again.

// appendLive ends a condition so that it passes over marked rows. For an event from before a delete or a truncate,
// the rows with that mark count instead.
func (t *target) appendLive(dst []byte) []byte {
	switch {
	case t.deletedAt < 0:
		return dst
	case t.markedAt.IsMissing():
		return append(dst, " AND "+t.quoted(t.deletedAt)+" IS NULL"...)
	default:
		return t.dialect.AppendLiteral(append(dst, " AND "+t.quoted(t.deletedAt)+" = "...), t.markedAt)
	}
}

// markOf returns a moment as the table's mark holds it.
func (t *target) markOf(moment row.Value) row.Value {
	column := &t.table.Columns[t.deletedAt]
	mark, _ := convert.ForColumn(t.sink.options.Coercer, moment, column) // if it does not fit, the server will say so
	return roundTime(mark, column)
}

// marksOf returns the ops' values, each with the mark of its delete.
func (t *target) marksOf(ops []*op) [][]row.Value {
	rows := make([][]row.Value, len(ops))
	for i, o := range ops {
		rows[i] = slices.Clone(o.values)
		rows[i][t.deletedAt] = t.markOf(timeOf(o.unit))
	}
	return rows
}

// purgeMarked removes the marked rows whose keys some ops are about to take. It must share their savepoint.
func (r *tableWrite) purgeMarked(ctx context.Context, act action, ops []*op) (*db.RowError, error) {
	t := ops[0].to
	takesKey := act == insert || act == upsert || ops[0].old != nil
	if t.deletedAt < 0 || t.key == nil || !takesKey {
		return nil, nil
	}
	mark := t.quoted(t.deletedAt)
	condition := db.AppendAnyKey(nil, t.dialect, t.table, t.key, valuesOf(ops))
	condition = append(condition, " AND "+mark+" IS NOT NULL"...)
	if !t.markedAt.IsMissing() {
		condition = t.dialect.AppendLiteral(append(condition, " AND "+mark+" <> "...), t.markedAt)
	}
	statement := t.dialect.Delete(t.Table, string(condition))
	_, err := t.dialect.Exec(ctx, r.tx, statement)
	return r.rowErrorOf(ctx, err, statement)
}

// precedesDelete reports whether an op's row is to be written with the mark of a delete that came after it.
func (o *op) precedesDelete() bool { return o.unit.DeletedAt != 0 && o.to.deletedAt >= 0 }

func (o *op) laterMark() row.Value {
	return o.to.markOf(row.InstantValue(time.UnixMilli(o.unit.DeletedAt)))
}

// lookBeforeDelete makes an item's statements see the rows that a later delete has marked, until done is called.
func (it *item) lookBeforeDelete() (done func()) {
	for i := range it.ops {
		if o := &it.ops[i]; o.precedesDelete() {
			o.to.markedAt = o.laterMark()
		}
	}
	return func() {
		for i := range it.ops {
			it.ops[i].to.markedAt = row.Value{}
		}
	}
}
