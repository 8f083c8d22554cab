package sqlsink

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// Debezium leaves a large value out of an event that did not change it. Such a row needs the stored one. If its
// key has changed, the delete of the old key saves the values, and the insert of the new one takes them.

// noteUnavailable makes sure that an op whose row lacks values is not inserted without them.
func (o *op) noteUnavailable(b *binding, r row.Row) *row.Rejection {
	t := o.to
	for i, s := range b.slots {
		keepsStored := t.templated() && t.query.params[i].use == assigned
		if s.field >= 0 && r.Values[s.field].Kind() == row.Absent && !s.Column.Generated && !keepsStored {
			o.unavailable = append(o.unavailable, i)
		}
	}
	switch {
	case o.unavailable == nil || t.WriteMode == History:
	case o.action == insert && (t.key == nil || o.keyChange == ""):
		return unavailableValues(b, o.unavailable)
	case o.action == upsert:
		o.action = patch
	}
	return nil
}

func unavailableValues(b *binding, slots []int) *row.Rejection {
	names := make([]string, len(slots))
	for i, position := range slots {
		names[i] = b.slots[position].Column.Name
	}
	return &row.Rejection{
		Code:   row.BadValue,
		Fields: names,
		Message: "the event has a placeholder for " + strings.Join(names, ", ") +
			", and no stored row has the value; replay it once the earlier row is written, or have the source send the whole " +
			"row, as with REPLICA IDENTITY FULL",
	}
}

// moveID is the same for the delete and the insert that change a row's key.
func moveID(o *op) string { return digestOf(fmt.Appendf(nil, "%q %q", o.to.Table, o.keyChange)) }

func (r *tableWrite) movedRow(o *op) sink.MovedValues {
	return r.sink.options.Store.MovedValues(moveID(o))
}

// saveLargeValues comes before the delete of a key that a row has left. Any column may be computed from a large value.
func (r *tableWrite) saveLargeValues(ctx context.Context, o *op) (*db.RowError, error) {
	t := o.to
	if r.store == nil {
		return nil, nil
	}
	stored, rowErr, err := r.readStored(ctx, o)
	if rowErr != nil || err != nil || stored == nil {
		return rowErr, err
	}
	if err := r.movedRow(o).Save(ctx, r.store, t.byColumn(stored[0]), t.owner.RememberDeletes); err != nil {
		return nil, fmt.Errorf("write spillway_moved_values: %w", err)
	}
	return nil, nil
}

// byColumn leaves out the values that are missing.
func (t *target) byColumn(stored []row.Value) map[string][]byte {
	values := map[string][]byte{}
	for i, v := range stored {
		if !v.IsMissing() {
			values[t.table.Columns[i].Name] = []byte(v.Text())
		}
	}
	return values
}

// insertWhole inserts an op with the values that were saved for it, if it lacks any.
func (r *tableWrite) insertWhole(ctx context.Context, o *op) (*db.RowError, error) {
	if o.unavailable == nil {
		_, rowErr, err := r.try(ctx, insert, o)
		return rowErr, err
	}
	var saved map[string][]byte
	if o.keyChange != "" && r.store != nil {
		var err error
		saved, err = r.movedRow(o).Load(ctx, r.store)
		if err != nil {
			return nil, fmt.Errorf("read spillway_moved_values: %w", err)
		}
	}
	if o.keyChange == "" && o.to.WriteMode == History {
		stored, rowErr, err := r.readLatest(ctx, o)
		if rowErr != nil || err != nil {
			return rowErr, err
		}
		isLatest, err := r.isLatestChange(ctx, o, stored)
		if err != nil {
			return nil, err
		}
		if isLatest {
			saved = o.to.byColumn(stored[0])
		}
	}
	whole := *o
	whole.values = slices.Clone(o.values)
	for _, position := range o.unavailable {
		column := &o.to.table.Columns[position]
		content, found := saved[column.Name]
		if !found {
			rejection := unavailableValues(o.binding, o.unavailable)
			return &db.RowError{Code: rejection.Code, Rejection: rejection}, nil
		}
		whole.values[position] = storedValue(string(content), column)
	}
	_, rowErr, err := r.try(ctx, insert, &whole)
	o.filtered = whole.filtered
	return rowErr, err
}

// forgetLargeValues follows the row's arrival at its new key. Values that it has used stay until they expire, since
// a truncate may have it written again.
func (r *tableWrite) forgetLargeValues(ctx context.Context, o *op) error {
	if r.store == nil || o.unavailable != nil && o.details().HasPosition {
		return nil
	}
	if err := r.movedRow(o).Forget(ctx, r.store); err != nil {
		return fmt.Errorf("write spillway_moved_values: %w", err)
	}
	return nil
}
