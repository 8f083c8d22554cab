package sqlsink

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// withoutOlder marks and leaves out the ops of one statement that are older than their stored rows, or than the
// deletes of those. It notes the deletes among the rest, so it must be called inside the same call of atomically as the
// statement. The ops' keys must differ, unless they are inserts.
func (r *tableWrite) withoutOlder(ctx context.Context, ops []*op) ([]*op, error) {
	t := ops[0].to
	for _, o := range ops {
		o.filtered = false
		o.wasDeleted = false
	}
	if t.version < 0 {
		return ops, nil
	}
	if ops[0].action != remove && !slices.ContainsFunc(ops, (*op).hasVersion) {
		return ops, nil
	}
	stored, err := r.meetStoredRows(ctx, ops)
	if err != nil {
		return nil, err
	}
	if ops[0].action == remove {
		err = r.rememberDeletes(ctx, ops, stored)
	} else if r.deletes.hasAny(t) {
		err = r.meetDeletes(ctx, ops, stored)
	}
	return slices.DeleteFunc(slices.Clone(ops), func(o *op) bool { return o.filtered }), err
}

func (o *op) version() row.Value { return o.values[o.to.version] }

func (o *op) hasVersion() bool { return !o.version().IsMissing() }

func (o *op) partition() kafka.Partition {
	return kafka.Partition{Topic: o.unit.Topic, Number: o.unit.Partition}
}

// meetStoredRows filters the ops that are older than their rows, and returns the version of each row that is there.
func (r *tableWrite) meetStoredRows(ctx context.Context, ops []*op) (map[*op]sql.NullString, error) {
	stored := map[*op]sql.NullString{}
	if ops[0].action == insert { // it is a duplicate of any stored row
		return stored, nil
	}
	scan := func(rows *sql.Rows) error {
		var place int
		var version sql.NullString
		if err := rows.Scan(&place, &version); err != nil {
			return err
		}
		o := ops[max(place, -place)-1]
		o.filtered = o.filtered || place < 0
		stored[o] = version
		if version.Valid {
			o.filterOverwritten(version.String)
		}
		return nil
	}
	if err := r.query(ctx, scan, ops[0].to.storedQuery(ops)); err != nil {
		return nil, err
	}
	for _, o := range ops {
		if o.filtered && o.change == row.Delete && r.mayBeFilledIn(o) {
			return nil, o.to.olderOrFilledIn()
		}
	}
	return stored, nil
}

// mayBeFilledIn also holds for a counter's first value, which may be the default of the source's column.
func (r *tableWrite) mayBeFilledIn(o *op) bool {
	isFirst := o.details().FromPostgres && o.version().Text() == "1" && !o.unit.ReadAgain
	return isFirst || r.isFiller(o.unit.Rows[o.source].Row, o.to, o.to.version)
}

// olderOrFilledIn is the row error of a delete whose version looks filled in, while the rest of its old image does not.
func (t *target) olderOrFilledIn() error {
	name := t.table.Columns[t.version].Name
	rejection := row.Reject(
		row.BadValue,
		name,
		name+" is lower than the stored row's, and may be only a default that the "+
			"producer filled in; to delete the row, replay this with "+name+" set to null",
	)
	return carriedRowError{&db.RowError{Code: rejection.Code, Rejection: rejection}}
}

// keyHistory is an op beside what is remembered of its key.
type keyHistory struct {
	*op
	key string
	// deleted is nil if no delete is remembered. Otherwise order compares the op's version, if any, with that one's.
	deleted *sink.Delete
	order   int
}

func (r *tableWrite) historiesOf(ctx context.Context, ops []*op) ([]keyHistory, error) {
	if len(ops) == 0 {
		return nil, nil
	}
	keys, err := r.keyDigests(ctx, ops)
	if err != nil {
		return nil, err
	}
	deletes, err := r.deletes.find(ctx, ops[0].to, keys)
	if err != nil {
		return nil, err
	}
	histories := make([]keyHistory, len(ops))
	for i, o := range ops {
		histories[i] = keyHistory{op: o, key: keys[i], deleted: deletes[i]}
	}
	return histories, r.compareVersions(ctx, histories)
}

func (r *tableWrite) rememberDeletes(ctx context.Context, ops []*op, stored map[*op]sql.NullString) error {
	histories, err := r.historiesOf(ctx, slices.DeleteFunc(slices.Clone(ops), func(o *op) bool { return o.filtered }))
	if err != nil {
		return err
	}
	for _, h := range histories {
		if h.unit.ReadAgain && !h.hasVersion() {
			continue // the row that it removes may be a later one, which is about to be written again
		}
		version, foundRow := stored[h.op]
		if h.hasVersion() {
			version = sql.NullString{String: strings.Clone(h.version().Text()), Valid: true}
		}
		// A row that was there came after any earlier delete, whatever their versions.
		if version.Valid && (foundRow || h.deleted == nil || h.order > 0) {
			r.deletes.set(h.to, h.key, &sink.Delete{Version: version.String, From: h.partition(), FoundRow: foundRow})
		}
	}
	return nil
}

// meetDeletes filters the ops that would bring back a row which was deleted after them.
func (r *tableWrite) meetDeletes(ctx context.Context, ops []*op, stored map[*op]sql.NullString) error {
	histories, err := r.historiesOf(ctx, slices.DeleteFunc(slices.Clone(ops), func(o *op) bool {
		_, isThere := stored[o]
		return isThere || !o.hasVersion() || o.precedesDelete()
	}))
	if err != nil {
		return err
	}
	for _, h := range histories {
		if h.deleted == nil || h.order > 0 {
			continue
		}
		// Only within a partition does an insert's place say that it came after the delete.
		follows := h.change == row.Insert && h.partition() == h.deleted.From
		startsAgain := follows && h.saysItIsNew()
		switch {
		case h.order == 0 && (follows || h.moved), startsAgain && h.deleted.FoundRow:
			r.deletes.set(h.to, h.key, nil)
		case startsAgain:
			return h.to.newOrLate()
		default:
			h.filtered = true
			h.wasDeleted = true
		}
	}
	return nil
}

// saysItIsNew reports whether an insert is the start of a row. Only a counter starts again, and from its first
// value: any other lower version is that of a late message or snapshot.
func (o *op) saysItIsNew() bool {
	return o.version().Kind() == row.Int && (o.version().Int() == 0 || o.version().Int() == 1)
}

// newOrLate is the row error of an insert that follows the delete of a row which was never seen.
func (t *target) newOrLate() error {
	name := t.table.Columns[t.version].Name
	rejection := row.Reject(row.BadValue, name, name+" is lower than that of an earlier delete which found no row, so "+
		"this insert may be a late copy of the deleted row, or a new row; to write it, replay it with a higher "+name)
	return carriedRowError{&db.RowError{Code: rejection.Code, Rejection: rejection}}
}
