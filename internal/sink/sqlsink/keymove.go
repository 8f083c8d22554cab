package sqlsink

import (
	"context"
	"fmt"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// Debezium sends a change of a key as a delete and an insert. Where the target's foreign keys must repeat the source's
// cascades, that would delete the row's children. So the delete only saves the old key, and the insert moves the row.

// movesWithChildren reports whether the op is half of such a change.
func (r *tableWrite) movesWithChildren(o *op) bool {
	return o.keyChange != "" && o.unit.HidesCascades && o.to.cascades != nil && o.to.key != nil && r.store != nil
}

func (r *tableWrite) leftKey(o *op) sink.MovedValues {
	return r.sink.options.Store.MovedValues(digestOf([]byte("key " + moveID(o))))
}

func (r *tableWrite) moveWithChildren(ctx context.Context, o *op) (*db.RowError, error) {
	if o.action == remove && !o.details().Retraction {
		return r.saveLeftKey(ctx, o)
	}
	saved, err := r.leftKey(o).Load(ctx, r.store)
	if err != nil {
		return nil, fmt.Errorf("read spillway_moved_values: %w", err)
	}
	if len(saved) == 0 {
		return r.applyChange(ctx, o)
	}
	t := o.to
	moving := *o
	moving.old = make([]row.Value, t.width())
	for _, position := range t.key {
		column := &t.table.Columns[position]
		moving.old[position] = storedValue(string(saved[column.Name]), column)
	}
	if o.action == remove { // the row does not pass the transforms under its new key
		moving.values = moving.old
		moving.old = nil
	}
	rowErr, err := r.atomically(ctx, true, func() (*db.RowError, error) { return r.applyChange(ctx, &moving) })
	o.filtered = moving.filtered
	if rowErr != nil || err != nil {
		return rowErr, err
	}
	if err := r.leftKey(o).Forget(ctx, r.store); err != nil {
		return nil, fmt.Errorf("write spillway_moved_values: %w", err)
	}
	return nil, nil
}

func (r *tableWrite) saveLeftKey(ctx context.Context, o *op) (*db.RowError, error) {
	t := o.to
	stored, rowErr, err := r.readStored(ctx, o)
	if rowErr != nil || err != nil {
		return rowErr, err
	}
	if stored == nil {
		return r.refuseOrphans(ctx, o, o.values)
	}
	key := map[string][]byte{}
	for _, position := range t.key {
		key[t.table.Columns[position].Name] = []byte(stored[0][position].Text())
	}
	if err := r.leftKey(o).Save(ctx, r.store, key, t.owner.RememberDeletes); err != nil {
		return nil, fmt.Errorf("write spillway_moved_values: %w", err)
	}
	return nil, nil
}
