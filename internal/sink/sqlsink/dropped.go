package sqlsink

import (
	"context"
	"database/sql"
	"strings"

	"github.com/spillway/spillway/internal/db"
)

// mayDropRows reports whether a statement that writes fewer rows than it has may have lost them to a trigger.
// Of a user's queries, only an INSERT with no conflict clause must write each of its rows.
func (t *target) mayDropRows() bool {
	return t.table.MayDrop && (!t.templated() || t.query.manyRows && strings.TrimSpace(t.query.tail) == "")
}

// execWatched is exec where a trigger may take a row. If it writes the row to a child table instead, the row
// counts as matched. The caller must have set a savepoint.
func (r *tableWrite) execWatched(ctx context.Context, act action, ops []*op) (int64, *db.RowError, error) {
	t := ops[0].to
	count := int64(len(ops))
	before, err := r.countWrites(ctx, t)
	if err != nil {
		return 0, nil, err
	}
	// These write a row whether or not the table has it already.
	mustWrite := act == insert || act == upsert && len(t.settable(ops[0])) > 0
	upsertsSeveral := act == upsert && mustWrite && count > 1
	if t.dropsSome && upsertsSeveral && t.dialect.Syntax().Returning != nil {
		return r.upsertReturning(ctx, ops, before)
	}
	matched, rowErr, err := r.execOps(ctx, act, ops)
	if rowErr != nil || err != nil || matched >= count {
		return matched, rowErr, err
	}
	after, err := r.countWrites(ctx, t)
	if err != nil {
		return 0, nil, err
	}
	written := after.all.Int64 - before.all.Int64
	// A trigger that deletes and inserts writes twice for one row, which could hide another that it drops.
	insertedEach := written == count && after.inserted.Int64-before.inserted.Int64 == count
	switch {
	case matched == 0 && (insertedEach || written > 0 && count == 1):
		r.accepting[abilityOf(t, act)] = true
		return count, nil, nil
	case !after.all.Valid && mustWrite: // moved or dropped, the server does not say
		return count, nil, nil
	case matched == 0 && written == 0 && mustWrite:
		for _, o := range ops {
			o.filtered = true
			o.unit.Dropped = true
		}
		return 0, nil, nil
	case count > 1:
		t.dropsSome = t.dropsSome || written == matched
		return 0, missed, nil
	}
	isThere := false
	var query string
	former := ops[0].formerKey()
	if t.key == nil {
		query = t.dialect.FindOne(t.Table, t.holdsValues(former))
	} else {
		query = t.dialect.Exists(t.quotedName(), t.matches(former))
	}
	err = r.query(ctx, db.Into(&isThere), query)
	// An upsert of nothing but a key should have left a row. The others should have changed any that is there.
	ops[0].filtered = isThere != (act == upsert)
	ops[0].unit.Dropped = ops[0].filtered
	return 0, nil, err
}

// upsertReturning upserts, and marks the ops whose keys do not come back as dropped. It returns missed if a
// trigger has changed a key or written other rows.
func (r *tableWrite) upsertReturning(ctx context.Context, ops []*op, before writeCount) (int64, *db.RowError, error) {
	t := ops[0].to
	var matched, returned int64
	cameBack := map[int]bool{}
	query := t.dialect.Syntax().Returning(string(r.statement(upsert, ops)), t.table, t.key, valuesOf(ops))
	err := db.Select(ctx, r.tx, func(rows *sql.Rows) error {
		var place int
		err := rows.Scan(&place, &matched)
		cameBack[place] = true
		returned++
		return err
	}, query)
	if err != nil {
		rowErr, err := r.rowErrorOf(ctx, err, query)
		return 0, rowErr, err
	}
	if matched == int64(len(ops)) {
		return matched, nil, nil
	}
	after, err := r.countWrites(ctx, t)
	if err != nil {
		return 0, nil, err
	}
	if cameBack[-1] || returned != matched || after.all.Int64-before.all.Int64 != matched {
		return 0, missed, nil
	}
	for i, o := range ops {
		if !cameBack[i] {
			o.filtered = true
			o.unit.Dropped = true
		}
	}
	return matched, nil, nil
}

// writeCount is the answer to a table's WriteCount.
type writeCount struct{ all, inserted sql.NullInt64 }

func (r *tableWrite) countWrites(ctx context.Context, t *target) (count writeCount, err error) {
	err = db.Select(ctx, r.tx, db.Into(&count.all, &count.inserted), t.table.WriteCount)
	return count, err
}
