package sqlsink

import (
	"context"
	"database/sql"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// convertVersion gives an op the version that its column would store. A delete may have none.
func (w *Writer) convertVersion(o *op, b *binding, r row.Row) *row.Rejection {
	t := o.to
	slot := &b.slots[t.version]
	if o.action == remove {
		if w.lacksVersion(t, b, r) {
			return nil
		}
		v, rejection := w.converter.Convert(r.At(slot.field), &slot.Target)
		switch {
		case rejection != nil && r.Change == row.Delete:
			return rejection.About(slot.Column.Name)
		case rejection != nil:
			return nil //nolint:nilerr // an update's own version is in its new image
		}
		o.values[t.version] = v
	}
	o.values[t.version] = roundTime(o.version(), slot.Column)
	return nil
}

// lacksVersion reports whether an old image has no version, or one that its producer only filled in. Where a
// source logs nothing but the key, Debezium gives each NOT NULL column its default, or else a blank value.
func (w *Writer) lacksVersion(t *target, b *binding, r row.Row) bool {
	version := r.At(b.slots[t.version].field)
	fillers := 0
	values := 0
	for column, slot := range b.slots {
		switch {
		case column == t.version || slices.Contains(t.key, column) || r.At(slot.field) == row.Value{}:
		case w.isFiller(r, t, column):
			fillers++
		default:
			values++
		}
	}
	if w.isFiller(r, t, t.version) {
		return version.IsMissing() || fillers > 0 || values == 0
	}
	// Version 1 may be the source's default. It counts as filled in if the other columns hold only blanks or defaults.
	return version.Text() == "1" && fillers > 0 && values == 0
}

// isFiller reports whether a row that has been bound holds a blank or the default for a column.
func (w *Writer) isFiller(r row.Row, t *target, column int) bool {
	b, err := t.binding(r.Schema)
	if err != nil {
		return false
	}
	v := r.At(b.slots[column].field)
	return w.isBlank(v, &t.table.Columns[column]) || v.Text() == t.table.Columns[column].Preset
}

// isBlank reports whether a value is missing, empty, false, zero or the epoch.
func (w *Writer) isBlank(v row.Value, column *db.Column) bool {
	if strings.Trim(v.Text(), "0.:-") == "" || v.Kind() == row.Bool && !v.Bool() {
		return true
	}
	if column.Class != db.Date && column.Class != db.DateTime && column.Class != db.Instant && column.Class != db.Text {
		return false
	}
	// The epoch is written as a wall clock or as a moment, and may have been turned into the other.
	for _, kind := range []row.Kind{row.Timestamp, row.Instant} {
		moment, rejection := w.converter.To(v, row.Type{Kind: kind})
		if rejection == nil && moment.Time().Equal(time.Unix(0, 0)) {
			return true
		}
	}
	return false
}

// roundTime does what the server will. Otherwise a change would seem older than the row that it wrote itself.
func roundTime(v row.Value, column *db.Column) row.Value {
	if !column.RoundsTime {
		return v
	}
	rounded := v.Time().Round(time.Second / time.Duration(math.Pow10(column.Scale)))
	switch v.Kind() {
	case row.Timestamp:
		return row.TimestampValue(rounded)
	case row.Instant:
		return row.InstantValue(rounded)
	default:
		return v
	}
}

// compareVersions sets the order of each history that has both a version and a delete.
func (r *tableWrite) compareVersions(ctx context.Context, histories []keyHistory) error {
	var unordered []*keyHistory
	var texts []row.Value
	for i := range histories {
		h := &histories[i]
		switch {
		case h.deleted == nil || !h.hasVersion():
		case h.version().Kind() == row.String:
			unordered = append(unordered, h)
			texts = append(texts, h.version(), row.StringValue(h.deleted.Version))
		default:
			h.order = compareVersion(h.version(), h.deleted.Version)
		}
	}
	if len(unordered) == 0 {
		return nil
	}
	// Only the server knows the order of a collation, or of a type that we do not know.
	ranks := make([]int, len(texts))
	scan := func(rows *sql.Rows) error {
		var place, rank int
		err := rows.Scan(&place, &rank)
		ranks[place] = rank
		return err
	}
	t := unordered[0].to
	err := r.query(ctx, scan, t.selectFromValues("n, DENSE_RANK() OVER (ORDER BY k)", t.version, texts))
	if err != nil {
		return err
	}
	for i, h := range unordered {
		h.order = ranks[2*i] - ranks[2*i+1]
	}
	return nil
}

// compareVersion compares a version that is not text with a remembered one.
func compareVersion(v row.Value, remembered string) int {
	switch v.Kind() {
	case row.Bytes:
		return strings.Compare(v.Text(), remembered)
	case row.Date, row.Time, row.Timestamp, row.Instant:
		moment, rejection := row.Coercer{}.Temporal(row.StringValue(remembered))
		if rejection != nil {
			return 1
		}
		return v.Time().Compare(moment.Time())
	default:
		return row.CompareNumbers(v.Text(), remembered)
	}
}
