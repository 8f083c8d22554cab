package sink

import (
	"context"
	"database/sql"
	"strings"

	"github.com/spillway/spillway/internal/sqldb"
)

// mayDropRows reports whether a statement that writes fewer rows than it has may have lost them to a trigger.
// Of a user's queries, only an INSERT with no conflict clause must write each of its rows.
func (t *target) mayDropRows() bool {
	return t.table.MayDrop && (!t.templated() || t.query.manyRows && strings.TrimSpace(t.query.tail) == "")
}

// execWatched is exec where a trigger may take a row. If it writes the row to a child table instead, the row
// counts as matched. The statement must be guarded.
func (r *run) execWatched(ctx context.Context, act action, ops []*op) (int64, *sqldb.Fault, error) {
	t := ops[0].to
	count := int64(len(ops))
	before, err := r.countWrites(ctx, t)
	if err != nil {
		return 0, nil, err
	}
	matched, fault, err := r.execOps(ctx, act, ops)
	if fault != nil || err != nil || matched >= count {
		return matched, fault, err
	}
	after, err := r.countWrites(ctx, t)
	if err != nil {
		return 0, nil, err
	}
	written := after.Int64 - before.Int64
	// These write a row whether or not the table has it already.
	mustWrite := act == insert || act == upsert && len(t.settable(ops[0])) > 0
	switch {
	case matched == 0 && (written == count || written > 0 && count == 1):
		r.accepting[t] = true
		return count, nil, nil
	case !after.Valid && mustWrite: // moved or dropped, the server does not say
		return count, nil, nil
	case matched == 0 && written == 0 && mustWrite:
		for _, o := range ops {
			o.filtered = true
			o.unit.Dropped = true
		}
		return 0, nil, nil
	case count > 1:
		return 0, missed, nil
	}
	isThere := false
	query := "SELECT TRUE FROM " + sqldb.QuoteTable(t.dialect, t.Table) + " WHERE " + string(t.appendMatch(nil, ops[0].formerKey()))
	err = r.query(ctx, sqldb.Into(&isThere), query)
	// An upsert of nothing but a key should have left a row. The others should have changed any that is there.
	ops[0].filtered = isThere != (act == upsert)
	ops[0].unit.Dropped = ops[0].filtered
	return 0, nil, err
}

func (r *run) countWrites(ctx context.Context, t *target) (count sql.NullInt64, err error) {
	err = sqldb.Select(ctx, r.tx, sqldb.Into(&count), t.table.WriteCount)
	return count, err
}
