package sqlsink

import (
	"context"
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

// appendSoftDelete appends the UPDATE that stands for a DELETE.
func (t *target) appendSoftDelete(dst []byte, ops []*op) []byte {
	assignment := []byte(t.quoted(t.deletedAt) + " = ")
	if t.key == nil {
		assignment = t.dialect.AppendLiteral(assignment, t.markOf(timeOf(ops[0].unit)))
		return append(dst, t.dialect.UpdateOne(t.Table, string(assignment), t.holdsValues(ops[0].values))...)
	}
	dst = append(dst, "UPDATE "+db.QuoteTable(t.dialect, t.Table)+" SET "+string(assignment)+"CASE"...)
	for _, o := range ops {
		dst = append(t.appendKey(append(dst, " WHEN "...), o.values), " THEN "...)
		dst = t.dialect.AppendLiteral(dst, t.markOf(timeOf(o.unit)))
	}
	return t.appendMatchAny(append(dst, " ELSE "+t.quoted(t.deletedAt)+" END WHERE "...), ops)
}

// purgeMarked removes the marked rows whose keys some ops are about to take. It must share their savepoint.
func (r *tableWrite) purgeMarked(ctx context.Context, act action, ops []*op) (*db.RowError, error) {
	t := ops[0].to
	takesKey := act == insert || act == upsert || ops[0].old != nil
	if t.deletedAt < 0 || t.key == nil || !takesKey {
		return nil, nil
	}
	mark := t.quoted(t.deletedAt)
	statement := t.appendAnyKey([]byte("DELETE FROM "+db.QuoteTable(t.dialect, t.Table)+" WHERE "), ops)
	statement = append(statement, " AND "+mark+" IS NOT NULL"...)
	if !t.markedAt.IsMissing() {
		statement = t.dialect.AppendLiteral(append(statement, " AND "+mark+" <> "...), t.markedAt)
	}
	_, err := t.dialect.Exec(ctx, r.tx, string(statement))
	return r.rowErrorOf(ctx, err, string(statement))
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
