package sqlsink

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// Key names the stored row that one row of a unit would overwrite or delete.
type Key struct {
	// Row is a position in the unit.
	Row   int
	to    *target
	parts []keyPart
	// values is the row that sets columns, and binding its binding. For the old key of a move it is the new image.
	values  row.Row
	binding *binding
	effect  Effect
	// markedAt is the time of a soft delete, in milliseconds.
	markedAt int64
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
	column *db.Column
	text   string
	// value is absent if it does not fit the column.
	value row.Value
	// identity, unless empty, is the server's word for all the texts that equal this one.
	identity string
}

// Overwrites reports whether any row of the job may change a stored one, and whether any can only be inserted.
func (w *Writer) Overwrites() (some, notAll bool) {
	for _, owner := range w.sink.options.Sinks {
		if owner == nil {
			continue
		}
		keyed, unkeyed := owner.Keyed(w.sink.options.Source)
		if owner.QueryAt != "" {
			keyed = slices.ContainsFunc(w.sink.allQueries(), func(q *query) bool { return q.overwrites })
			unkeyed = slices.ContainsFunc(w.sink.allQueries(), func(q *query) bool { return !q.overwrites })
		}
		some = some || keyed
		notAll = notAll || unkeyed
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
// An update's old image has one only if the update leaves that key.
func (w *Writer) Keys(ctx context.Context, tx *db.Tx, unit *sink.Unit) (keys []Key, inserts bool, err error) {
	for i := range unit.Rows {
		out := &unit.Rows[i]
		if w.sink.options.Sinks[out.Sink] == nil {
			continue
		}
		t := w.router.route(unit.Topic, out).target
		key, err := w.keyOf(ctx, tx, t, unit, out)
		if err != nil {
			return nil, false, err
		}
		key.Row = i
		b := key.binding
		if unit.Skipped {
			// A skipped row keeps its key if a trigger dropped it, or if its UPDATE may have found nothing because the
			// row's insert is a letter.
			if !unit.Dropped && !w.sink.options.Sinks[out.Sink].NoUpsert {
				continue
			}
			key.effect = Computes
		}
		switch {
		case b != nil && !t.overwrites():
			inserts = true
			continue
		case b != nil:
			key.parts = w.keyParts(t, b, key.values)
			if err := key.askIdentities(ctx, tx); err != nil {
				return nil, false, err
			}
		}
		// An old image without its key names no row, and the sink passes over it.
		if key.Known() || out.Change != row.UpdateBefore {
			keys = append(keys, key)
		}
	}
	keys, err = followOldImages(ctx, tx, keys)
	return keys, inserts, err
}

// keyOf returns a row as its target takes it, with no parts yet. It has no binding if it has no table.
func (w *Writer) keyOf(
	ctx context.Context, tx *db.Tx, t *target, unit *sink.Unit, out *chain.Output,
) (key Key, err error) {
	key = Key{to: t, values: out.Row, effect: effectOf(t, out.Change)}
	key.binding, err = w.bindingIfPresent(ctx, tx, t, out.Schema)
	if key.binding == nil || err != nil {
		return key, err
	}
	key.values = t.withCurrentNames(t.withRecordKey(out), unit.Event)
	key.values.Change, _ = t.changeOf(out)
	key.effect = effectOf(t, key.values.Change)
	if key.effect == Removes && out.Details != nil && out.Details.KeyChange != "" {
		key.effect = Moves
	}
	if key.effect == Removes && t.WriteMode == SoftDelete {
		key.markedAt = timeOf(unit).Time().UnixMilli()
	}
	key.binding, err = t.currentBinding(ctx, tx, key.values.Schema)
	return key, err
}

// followOldImages is followKeys for Keys. It leaves out an old image whose key stays, and marks one whose row moves.
func followOldImages(ctx context.Context, tx *db.Tx, keys []Key) ([]Key, error) {
	isOld := func(k Key) bool { return k.values.Change == row.UpdateBefore }
	if !slices.ContainsFunc(keys, isOld) {
		return keys, nil
	}
	var followed []Key
	for _, key := range keys {
		if !isOld(key) {
			followed = append(followed, key)
			continue
		}
		successors := slices.DeleteFunc(slices.Clone(keys), func(k Key) bool {
			return isOld(k) || k.to != nil && k.to.owner != key.to.owner
		})
		stays, err := key.isAmong(ctx, tx, successors)
		if err != nil {
			return nil, err
		}
		if stays || len(successors) == 0 {
			continue
		}
		if successor := successors[0]; len(successors) == 1 && successor.to == key.to {
			key.effect = Moves
			key.values = successor.values
			key.binding = successor.binding
		}
		followed = append(followed, key)
	}
	return followed, nil
}

func (k Key) isAmong(ctx context.Context, tx *db.Tx, others []Key) (bool, error) {
	for _, other := range others {
		if other.to != k.to || !other.Known() {
			continue
		}
		if slices.Equal(k.parts, other.parts) {
			return true, nil
		}
		if k.BucketKey() != other.BucketKey() {
			continue
		}
		own, err := k.CollationDigests(ctx, tx)
		if err != nil {
			return false, err
		}
		theirs, err := other.CollationDigests(ctx, tx)
		if err != nil || SameKey(own, theirs) {
			return err == nil, err
		}
	}
	return false, nil
}

// bindingIfPresent returns nil for a row that has no table.
func (w *Writer) bindingIfPresent(ctx context.Context, tx *db.Tx, t *target, shape *row.Schema) (*binding, error) {
	if t == nil {
		return nil, nil
	}
	absent, err := w.isAbsent(ctx, tx, t)
	if absent || err != nil {
		return nil, err
	}
	b, err := t.currentBinding(ctx, tx, shape)
	if db.IsNoTable(err) {
		return nil, nil
	}
	return b, err
}

func (t *target) currentBinding(ctx context.Context, tx *db.Tx, shape *row.Schema) (*binding, error) {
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
		part := keyPart{column: slot.Column}
		if converted, rejection := w.converter.Convert(v, &slot.Target); rejection == nil {
			v = converted
			part.value = converted
		}
		part.text = storedText(v, slot.Column)
		parts = append(parts, part)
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
				if b.slots[place].Column == &t.table.Columns[column] && t.query.params[place].use != assigned {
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
