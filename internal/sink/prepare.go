package sink

import (
	"fmt"
	"slices"

	"github.com/spillway/spillway/internal/sqldb"
	"github.com/spillway/spillway/row"
)

// maxBindings bounds the cache when messages have ever new shapes.
const maxBindings = 1024

const nullInNotNull = "is null, and its column is NOT NULL"

// item is a unit whose rows have been converted.
type item struct {
	*Unit
	// position is the unit's place in its batch.
	position int
	// rows hold one value for each slot.
	rows [][]row.Value
	size int
	// omitted identifies the columns that the rows must leave out of their statement to get a default.
	// Items share a statement only if they agree on it.
	omitted uint64
	// rowByRow is an item whose own rows cannot share a statement.
	rowByRow bool
	// suspect is an item that will probably fail, though only the server can tell.
	suspect bool
	// twin is an earlier item with the same unique key. If that one lands, this one is a duplicate.
	twin    *item
	twinKey *sqldb.Key
}

// live reports whether the item is still to be sent.
func (it *item) live() bool { return it.Rejection == nil && !it.Skipped && it.twin == nil }

// prepare converts the units that have no verdict yet, and rejects those that cannot fit.
func (w *Writer) prepare(units []Unit) error {
	width, total := len(w.table.Columns), 0
	if w.sink.templated() {
		width = len(w.sink.query.params)
	}
	for i := range units {
		total += len(units[i].Rows)
	}
	w.values = slices.Grow(w.values[:0], total*width)[:total*width]
	w.rows = slices.Grow(w.rows[:0], total)
	w.items = slices.Grow(w.items[:0], len(units))

	for i := range units {
		unit := &units[i]
		if unit.Rejection != nil || unit.Skipped || len(unit.Rows) == 0 {
			continue
		}
		first := len(w.rows)
		w.items = append(w.items, item{Unit: unit, position: i, rowByRow: w.table.RowByRow})
		it := &w.items[len(w.items)-1]
		for _, r := range unit.Rows {
			b, err := w.binding(r.Schema)
			if err != nil {
				return err
			}
			values := w.values[len(w.rows)*width:][:width:width]
			omitted := w.convertRow(it, b, r, values)
			if len(w.rows) > first && omitted != it.omitted {
				it.rowByRow = true
			}
			it.omitted = omitted
			w.rows = append(w.rows, values)
			if unit.Rejection != nil {
				break
			}
		}
		it.rows = w.rows[first:]
		if len(it.rows) > 1 && (it.size > sqldb.StatementSize(w.sink.dialect) || w.sink.templated() && !w.sink.query.manyRows) {
			it.rowByRow = true
		}
	}
	return nil
}

func (w *Writer) binding(shape *row.Schema) (*binding, error) {
	if shape == w.lastShape {
		return w.lastBinding, nil
	}
	b := w.bindings[shape]
	if b == nil {
		var err error
		if b, err = w.sink.bind(shape, w.table); err != nil {
			return nil, err
		}
		if !shape.Open() && len(b.ignored) > 0 && w.sink.query == nil {
			return nil, fmt.Errorf("table %s no longer has a column for %s", w.table.Name, b.ignored[0])
		}
		if shape.Open() && b.rejection == nil {
			w.sink.unknown.warn(w.sink.Target(), b.ignored)
		}
		if len(w.bindings) >= maxBindings {
			clear(w.bindings)
		}
		w.bindings[shape] = b
	}
	w.lastShape, w.lastBinding = shape, b
	return b, nil
}

// convertRow fills values, puts every fault of the row in the item's rejection, and returns which
// columns the row must leave out.
func (w *Writer) convertRow(it *item, b *binding, r row.Row, values []row.Value) (omitted uint64) {
	// A value takes at most twice its text, as hex or fully escaped, or this much if it has no text.
	const perValue = 40
	faults, size, templated := b.rejection, 0, w.sink.templated()
	if templated {
		size = w.sink.query.rowSize
	}
	for i := range b.slots {
		slot := &b.slots[i]
		column, v := slot.column, r.At(slot.field)
		var fault *row.Rejection
		switch {
		case column.Generated && !templated:
			v = row.Value{}
		case !v.IsMissing():
			v, fault = w.converter.convert(v, slot)
			if kind := v.Kind(); kind >= row.Decimal && kind <= row.Bytes || kind >= row.Array {
				size += 2 * len(v.Text())
			}
		case v.Kind() == row.Null && column.NullIsNow:
			fault = row.Reject(row.NullNotAllowed, "", nullInNotNull)
		case templated, column.Identity:
		case v.Kind() == row.Null && !column.Nullable:
			fault = w.missingValue(it, nullInNotNull)
		case v.Kind() == row.Absent && (column.Default == sqldb.NoDefault || column.Default == sqldb.ComputedDefault):
			omitted = (omitted + uint64(i) + 1) * 0x9E3779B97F4A7C15
			if column.Default == sqldb.NoDefault && b.rejection == nil {
				fault = w.missingValue(it, "is missing, and its column is NOT NULL with no default")
			}
		}
		if fault != nil {
			faults = faults.And(fault.About(column.Name))
		}
		values[i] = v
		size += perValue
	}
	if faults == nil && size > sqldb.StatementSize(w.sink.dialect) {
		faults = w.checkSize(values)
	}
	it.size += size
	it.Rejection = faults
	return omitted
}

// missingValue rejects a required value that is missing, unless a trigger might supply it.
func (w *Writer) missingValue(it *item, message string) *row.Rejection {
	if w.table.Triggers != sqldb.NoTriggers {
		it.suspect = true
		return nil
	}
	return row.Reject(row.NullNotAllowed, "", message)
}

// checkSize rejects a row whose own statement would make the server hang up.
func (w *Writer) checkSize(values []row.Value) *row.Rejection {
	size, limit := len(w.statement([][]row.Value{values})), w.sink.dialect.MaxStatement()
	if size <= limit {
		return nil
	}
	return row.Reject(row.TooLarge, "", fmt.Sprintf("the row takes %d bytes to send, and the server takes %d (max_allowed_packet)", size, limit))
}
