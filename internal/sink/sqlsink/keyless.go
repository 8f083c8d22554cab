package sqlsink

import (
	"context"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// A table with no key takes an update or a delete by its old image: one of the rows that equal it is changed.

func (t *target) takesOldImages() bool {
	return t.key == nil && t.OwnKey && t.query == nil && !t.table.View && t.WriteMode != History
}

// keepsRepeats reports whether an event that came twice would be in the table twice.
func (t *target) keepsRepeats() bool { return t.takesOldImages() || t.WriteMode == History }

func (t *target) lacksKey(more string) *row.Rejection {
	return row.Reject(row.MissingKey, "",
		"the row is an update or a delete, and table "+t.String()+" has no primary key"+more)
}

func (t *target) possibleRedelivery() *row.Rejection {
	return row.Reject(row.MissingKey, "", "the connector may have sent this event before, and table "+t.String()+
		" has no primary key by which to check that; "+
		"ignore the letter if the table has the change, and otherwise replay it")
}

// convertOldImage takes every value of an old image, as each is needed to find the row.
func (w *Writer) convertOldImage(o *op, b *binding, r row.Row) (size int, rejections *row.Rejection) {
	for i := range b.slots {
		slot := &b.slots[i]
		v := r.At(slot.field)
		switch {
		case slot.field < 0 || slot.Column.Generated || o.details().Marked && event.IsAddedField(slot.Column.Name):
			continue
		case v.IsUnavailable():
			return 0, o.to.lacksKey(", and the event lacks the old " + slot.Column.Name + "; set primary_keys")
		case !v.IsMissing():
			var rejection *row.Rejection
			v, rejection = w.convert(o, slot, v)
			rejections = rejections.And(rejection.About(slot.Column.Name))
		}
		o.values[i] = roundTime(v, slot.Column)
		size += 2 * sizeOf(v)
	}
	if rejections == nil && len(presentColumns([]*op{o})) == 0 {
		return 0, o.to.lacksKey("; set primary_keys")
	}
	return size, rejections
}

// pairOldImages is followKeys for tables with no key. Where one row has become one other, that is an update.
// Otherwise the old rows are deleted and the new ones inserted.
func pairOldImages(unit *sink.Unit, oldImages, ops []op) (deletes []op, rejection *row.Rejection) {
	for _, old := range oldImages {
		var successors []*op
		for i := range ops {
			if o := &ops[i]; o.to.owner == old.to.owner && o.change == row.UpdateAfter {
				successors = append(successors, o)
			}
		}
		hasRival := slices.ContainsFunc(oldImages,
			func(other op) bool { return other.to.owner == old.to.owner && other.source != old.source })
		switch {
		case len(successors) == 0:
		case len(successors) == 1 && !hasRival && successors[0].to == old.to:
			successors[0].old = old.values
		default:
			deletes = append(deletes, old)
		}
	}
	for i := range ops {
		o := &ops[i]
		if o.to.key != nil || o.action != update || o.old != nil {
			continue
		}
		if !hasOldImage(unit) {
			return nil, o.to.lacksKey(", and the event has no old image; set primary_keys, or have the source send whole rows")
		}
		o.action = insert // its old image was filtered, or is among the deletes
	}
	return deletes, nil
}

// changeOneRow updates or deletes a row that equals the op's old image. If there is none, its insert may be a
// letter or in another partition, and passing over the change would leave that row for good.
func (r *tableWrite) changeOneRow(ctx context.Context, o *op) (*db.RowError, error) {
	matched, rowErr, err := r.try(ctx, o.action, o)
	if rowErr != nil || err != nil || matched > 0 || o.filtered {
		return rowErr, err
	}
	rejection := o.to.lacksKey(" and no row that equals the event's old image")
	return &db.RowError{Code: rejection.Code, Rejection: rejection}, nil
}

// holdsValues returns the condition that a row of a table with no key has these values.
func (t *target) holdsValues(values []row.Value) string {
	var conditions []string
	for i, v := range values {
		switch v.Kind() {
		case row.Absent:
		case row.Null:
			conditions = append(conditions, t.quoted(i)+" IS NULL")
		default:
			conditions = append(conditions, t.dialect.Holds(&t.table.Columns[i], v))
		}
	}
	return string(t.appendLive([]byte(strings.Join(conditions, " AND "))))
}

// hasOldImage reports whether the unit's event has one, even if a transform has filtered it.
func hasOldImage(u *sink.Unit) bool {
	return slices.ContainsFunc(u.Rows, func(out chain.Output) bool {
		return out.Change == row.UpdateBefore || out.Details != nil && out.Details.EntersFilter
	})
}
