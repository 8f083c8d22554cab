package sink

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/spillway/spillway/internal/sqldb"
	"github.com/spillway/spillway/row"
)

// Key names the stored row that one row of a unit would overwrite or delete.
type Key struct {
	// Row is a position in the unit.
	Row   int
	to    *target
	parts []keyPart
}

// Known is false for a row that lacks its key, has no table, or goes to a query that does not reveal one.
func (k Key) Known() bool { return k.parts != nil }

// Parts yields the name and the value of each of the key's columns.
func (k Key) Parts() iter.Seq2[string, string] {
	return func(yield func(column, text string) bool) {
		for _, part := range k.parts {
			if !yield(part.column.Name, part.text) {
				return
			}
		}
	}
}

type keyPart struct {
	column *sqldb.Column
	text   string
}

// Overwrites reports whether any row of the job may change a stored one, and whether any can only be inserted.
func (w *Writer) Overwrites() (some, notAll bool) {
	for _, owner := range w.sink.job.Sinks {
		if owner.Jdbc == nil {
			continue
		}
		keyed, unkeyed := owner.Jdbc.Keyed(&w.sink.job.Source)
		if owner.Jdbc.QueryAt != "" {
			keyed = slices.ContainsFunc(w.sink.allQueries(), func(q *query) bool { return q.overwrites })
			unkeyed = slices.ContainsFunc(w.sink.allQueries(), func(q *query) bool { return !q.overwrites })
		}
		some, notAll = some || keyed, notAll || unkeyed
	}
	return some, notAll
}

func (s *Sink) allQueries() (all []*query) {
	for _, q := range s.queries {
		all = append(all, q)
	}
	return all
}

func (t *target) overwrites() bool {
	if t.query != nil {
		return t.query.overwrites
	}
	return t.key != nil
}

// Keys returns a Key for each row of a unit that may change a stored one, and whether it has other rows for SQL.
func (w *Writer) Keys(ctx context.Context, tx *sqldb.Tx, unit *Unit) (keys []Key, inserts bool, err error) {
	for i := range unit.Rows {
		out := &unit.Rows[i]
		if w.sink.job.Sinks[out.Sink].Jdbc == nil {
			continue
		}
		t := w.router.route(unit.Topic, out).target
		var b *binding
		if t != nil && !w.absent[t.Table] {
			if b, err = t.currentBinding(ctx, tx, out.Schema); err != nil && !sqldb.IsNoTable(err) {
				return nil, false, err
			}
		}
		key := Key{Row: i, to: t}
		switch {
		case b != nil && !t.overwrites():
			inserts = true
			continue
		case b != nil:
			key.parts = w.keyParts(t, b, out.Row)
		}
		// An old image without its key names no row, and the sink passes over it.
		if key.Known() || out.Change != row.UpdateBefore {
			keys = append(keys, key)
		}
	}
	return keys, inserts, nil
}

func (t *target) currentBinding(ctx context.Context, tx *sqldb.Tx, shape *row.Schema) (*binding, error) {
	for {
		if err := t.refresh(ctx, tx); err != nil {
			return nil, err
		}
		if b, err := t.binding(shape); !errors.Is(err, ErrRestart) {
			return b, err
		}
	}
}

func (w *Writer) keyParts(t *target, b *binding, r row.Row) (parts []keyPart) {
	for _, place := range t.keySlots(b) {
		slot := &b.slots[place]
		v := r.At(slot.field)
		if v.IsMissing() {
			return nil
		}
		// A value that does not fit is kept as it is, for the day that its column is widened.
		if converted, rejection := w.converter.convert(v, slot); rejection == nil {
			v = converted
		}
		parts = append(parts, keyPart{column: slot.column, text: storedText(v, slot.column)})
	}
	return parts
}

// keySlots returns, for a query, the placeholders of the first unique key that it gives in full.
func (t *target) keySlots(b *binding) []int {
	if t.query == nil {
		return t.key
	}
	for _, key := range t.table.UniqueKeys {
		var places []int
		for _, column := range key.Columns {
			for place := range b.slots {
				if b.slots[place].column == &t.table.Columns[column] && t.query.params[place].use != assigned {
					places = append(places, place)
					break
				}
			}
		}
		if len(places) == len(key.Columns) {
			return places
		}
	}
	return nil
}
