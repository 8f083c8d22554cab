package sqlsink

import (
	"fmt"
	"slices"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/schema/convert"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

const (
	nullInNotNull    = "is null, and its column is NOT NULL"
	missingInNotNull = "is missing, and its column is NOT NULL with no default"
)

// actionFor says what a change comes to. An old image is given as a delete, which it may turn out to be.
func (t *target) actionFor(change row.Change) (action, *row.Rejection) {
	options := t.owner
	switch {
	case t.query != nil && (change == row.UpdateBefore || change == row.Delete && !t.query.mayDelete):
		return 0, row.Reject(row.NoRoute, "",
			"the row is a delete, which the sink's query cannot do; use table with primary_keys")
	case t.query != nil, t.key == nil && change == row.Insert:
		return insert, nil
	case t.key == nil && !t.takesOldImages():
		return 0, t.lacksKey("; set primary_keys")
	case change.Retracts():
		return remove, nil
	case t.key == nil:
		return update, nil
	case options.InsertOnly, options.NoUpsert && change == row.Insert:
		return insert, nil
	case options.NoUpsert:
		return update, nil
	default:
		return upsert, nil
	}
}

// rowToWrite returns a row as its table takes it, with its key, its columns' names and its kind of change.
func (t *target) rowToWrite(unit *sink.Unit, out *chain.Output) (r row.Row, rejection *row.Rejection) {
	r = t.withCurrentNames(t.withRecordKey(out), unit.Event)
	r.Change, rejection = t.changeOf(out)
	switch {
	case rejection != nil:
		return r, rejection
	case t.WriteMode == History:
		return t.historyRow(unit, out, r)
	case r.Change == row.UpdateAfter && out.Details != nil && out.Details.Doubtful:
		return t.onlyMark(r, out.Details), nil
	default:
		return r, nil
	}
}

// convertRow fills in an op, or returns a rejection that lists all that is wrong with the row.
func (w *Writer) convertRow(it *item, o *op, out *chain.Output) (rejections *row.Rejection, err error) {
	t := o.to
	r, rejections := t.rowToWrite(it.Unit, out)
	if rejections != nil {
		return rejections, nil
	}
	o.unit = it.Unit
	o.change = r.Change
	if out.Details != nil && t.rowKey != nil {
		o.keyChange = out.Details.KeyChange
	}
	o.action, rejections = t.actionFor(r.Change)
	if rejections != nil {
		return rejections, nil
	}
	if it.InsertOnly && t.overwrites() {
		if o.action == update || o.action == remove || t.query != nil {
			return row.Reject(row.MissingKey, "", "the row changes a stored one"), nil
		}
		o.action = insert
	}
	b, err := t.binding(r.Schema)
	if err != nil {
		return nil, err
	}
	o.binding = b
	o.values = w.takeValues(t.width())
	if w.askForHistory(o, out.Schema, r.Schema) {
		return nil, nil
	}
	if rejection := t.refuseOtherLife(it.Event); rejection != nil {
		return rejection, nil
	}
	if err := t.refuseOtherMode(o, b); err != nil {
		return nil, err
	}
	if mustWait, rejection := w.followRenames(o, out.Schema); mustWait || rejection != nil {
		return rejection, nil
	}
	var size int
	if out.Details != nil && out.Details.Incomplete && o.action != remove {
		rejections = o.noteUnavailable(b, r)
		if rejections != nil {
			return rejections, nil
		}
	}
	switch {
	case o.action != remove:
		size, rejections = w.convertValues(it, o, b, r)
	case t.key == nil:
		size, rejections = w.convertOldImage(o, b, r)
	default:
		size, rejections = w.convertKey(o, b, r)
	}
	isDoubtfulDelete := o.action == remove && out.Details != nil && out.Details.Doubtful
	if rejections == nil && isDoubtfulDelete && t.key != nil {
		rejections = w.confirmKey(o, b, r, *out.Details.Key)
	}
	if o.action != insert && o.sure == nil && (rejections == nil || rejections.Code == row.NullNotAllowed) {
		if missing := t.missingKey(o.values, rejections); missing != nil {
			rejections = missing
		}
	}
	if len(b.addable) > 0 && o.action != remove {
		rejections = rejections.And(w.askForColumns(o, b, r))
	}
	if rejections != nil {
		return t.explainKeyRejection(out, rejections), nil
	}
	if o.precedesDelete() && o.action != remove {
		o.values[t.deletedAt] = o.laterMark()
	}
	if t.version >= 0 {
		rejections = w.convertVersion(o, b, r)
	}
	if rejections == nil && size > db.StatementSize(t.dialect) {
		rejections = w.checkSize(o)
	}
	it.size += size
	it.alone = it.alone || o.needsOwnStatement()
	return rejections, nil
}

func (o *op) needsOwnStatement() bool {
	t := o.to
	takesOneRow := t.table.RowByRow || t.templated() && !t.query.manyRows
	hasNoIndex := o.action == upsert && !t.hasUniqueKey || t.key == nil && o.action != insert
	readsHistory := t.WriteMode == History && (o.unavailable != nil || o.details().Retraction)
	readsFirst := o.keyChange != "" || o.sure != nil || readsHistory
	return takesOneRow || hasNoIndex || readsFirst || o.precedesDelete()
}

// A value takes at most twice its text, as hex or fully escaped, or this much if it has no text.
const perValue = 40

func sizeOf(v row.Value) int {
	if kind := v.Kind(); kind >= row.Decimal && kind <= row.Bytes || kind >= row.Array {
		return perValue + 2*len(v.Text())
	}
	return perValue
}

// convertKey takes only the key of a delete. The rest of an old image may be made up.
func (w *Writer) convertKey(o *op, b *binding, r row.Row) (size int, rejections *row.Rejection) {
	rejections = b.keyRejection
	for _, column := range o.to.key {
		slot := &b.slots[column]
		if v := r.At(slot.field); !v.IsMissing() {
			var rejection *row.Rejection
			o.values[column], rejection = w.convert(o, slot, v)
			size += sizeOf(o.values[column])
			rejections = rejections.And(rejection.About(slot.Column.Name))
		}
	}
	return size, rejections
}

func (w *Writer) convertValues(it *item, o *op, b *binding, r row.Row) (size int, rejections *row.Rejection) {
	t := o.to
	rejections = b.rejection
	templated := t.templated()
	if templated {
		size = t.query.rowSize
	}
	for i := range b.slots {
		slot := &b.slots[i]
		column := slot.Column
		v := r.At(slot.field)
		var rejection *row.Rejection
		switch {
		case column.Generated && !templated:
			v = row.Value{}
		case convert.FitsAsItIs(v, column):
		case !v.IsMissing():
			v, rejection = w.convert(o, slot, v)
		case v.Kind() == row.Null && column.NullIsNow && !slot.indirect:
			rejection = row.Reject(row.NullNotAllowed, "", nullInNotNull)
		case templated:
		case v.Kind() == row.Null && column.NullIsIdentity:
			if o.action != insert { // an update would store the null
				v = row.Value{}
				o.omitted = withColumn(o.omitted, i)
			}
		case v.Kind() == row.Null && !column.Nullable:
			rejection = w.missingValue(it, o, slot, nullInNotNull)
		case v.Kind() == row.Null:
		case o.action != insert || slices.Contains(o.unavailable, i):
			o.omitted = withColumn(o.omitted, i)
			if column.Default == db.NoDefault && o.action == upsert {
				o.action = patch
			}
			if column.Default == db.NoDefault && slot.mayBeNull && slot.field < 0 && o.change == row.Insert {
				rejection = w.missingValue(it, o, slot, missingInNotNull)
			}
		case column.Default == db.NoDefault || column.Default == db.ComputedDefault:
			o.omitted = withColumn(o.omitted, i)
			if column.Default == db.NoDefault && b.rejection == nil {
				rejection = w.missingValue(it, o, slot, missingInNotNull)
			}
		}
		if rejection != nil {
			rejections = rejections.And(rejection.About(column.Name))
		}
		o.values[i] = v
		size += sizeOf(v)
	}
	// Not every server can say "all defaults" for several rows at once.
	it.alone = it.alone || !slices.ContainsFunc(o.values, func(v row.Value) bool { return v.Kind() != row.Absent })
	return size, rejections
}

// withColumn adds a column to the hash of a set of them.
func withColumn(hash uint64, column int) uint64 {
	hash = (hash + uint64(column) + 1) * 0x9E3779B97F4A7C15
	return hash ^ hash>>32
}

// missingKey passes over a key column that has been rejected for something other than being null.
func (t *target) missingKey(values []row.Value, rejections *row.Rejection) (missing *row.Rejection) {
	for _, column := range t.key {
		name := t.table.Columns[column].Name
		kind := values[column].Kind()
		wasRejected := rejections != nil && slices.Contains(rejections.Fields, name)
		if kind == row.Null || kind == row.Absent && !wasRejected {
			missing = missing.And(row.Reject(row.MissingKey, name, name+" has no value, and it is part of the key"))
		}
	}
	return missing
}

// checkSize rejects a row whose own statement would make the server hang up.
func (w *Writer) checkSize(o *op) *row.Rejection {
	size := len(w.statement(o.action, []*op{o}))
	limit := w.sink.dialect.MaxStatement()
	if size <= limit {
		return nil
	}
	return row.Reject(row.TooLarge, "",
		fmt.Sprintf("the row takes %d bytes to send, and the server accepts at most %d (max_allowed_packet)", size, limit))
}
