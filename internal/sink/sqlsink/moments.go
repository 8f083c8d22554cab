package sqlsink

import (
	"context"
	"slices"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// keepLooseMomentsExact puts the transaction in UTC if a query gets a moment outside any column of a known
// type. Such a value is sent as the job's wall clock, which the server may read in the session's zone. A
// wrong moment would be worse than a default in the wrong zone.
func (w *Writer) keepLooseMomentsExact(ctx context.Context, tx *db.Tx, units []sink.Unit) error {
	statement := w.sink.dialect.Syntax().UseUTC
	jobIsInUTC := slices.Contains([]string{"UTC", "Etc/UTC", "+00:00"}, w.converter.Zone.String())
	if statement == "" || !jobIsInUTC || !slices.ContainsFunc(w.touched, (*target).templated) {
		return nil
	}
	for t, r := range w.routedRows(units) {
		if !t.templated() {
			continue
		}
		b, err := t.binding(r.Schema)
		if err != nil {
			return err
		}
		if hasLooseMoment(b, &r.Row) {
			_, err := tx.ExecContext(ctx, statement)
			return err
		}
	}
	return nil
}

func hasLooseMoment(b *binding, r *row.Row) bool {
	return slices.ContainsFunc(b.slots, func(s slot) bool {
		return s.Column.Class == db.Other && r.At(s.field).Kind() == row.Instant
	})
}

// readTextInJobZone puts the transaction in the job's zone if a row has a value, such as a range of moments,
// whose times only the server reads.
func (w *Writer) readTextInJobZone(ctx context.Context, tx *db.Tx, units []sink.Unit) error {
	if !slices.ContainsFunc(w.touched, (*target).readsZone) {
		return nil
	}
	for t, r := range w.routedRows(units) {
		if t.lockedIn != tx || !t.readsZone() {
			continue
		}
		b, err := t.binding(r.Schema)
		if err != nil {
			return err
		}
		hasZonedText := slices.ContainsFunc(b.slots, func(s slot) bool {
			return s.Column.ReadsZone && s.field >= 0 && !r.At(s.field).IsMissing()
		})
		if hasZonedText {
			_, err := tx.ExecContext(ctx, w.sink.dialect.Syntax().UseZone(w.converter.Zone.String()))
			return err
		}
	}
	return nil
}

func (t *target) readsZone() bool {
	return slices.ContainsFunc(t.table.Columns, func(c db.Column) bool { return c.ReadsZone })
}
