package sqlsink

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// A table that the job has made has the key that its source had then. Under any other, rows would overwrite each
// other, or be left behind.

// refuseChangedKeys rejects the change events whose key is not their table's.
func (w *Writer) refuseChangedKeys(ctx context.Context, units []sink.Unit) error {
	hasSourcesKey := func(t *target) bool { return t.inferred && t.OwnKey && t.key != nil }
	if !slices.ContainsFunc(w.touched, hasSourcesKey) {
		return nil
	}
	samples, targets := w.samplesOf(units, hasSourcesKey)
	for _, t := range targets {
		// Reading a key takes time, so each partition is read backwards only until a key fits.
		var fits *sink.Unit
		for _, s := range slices.Backward(samples[t]) {
			if s.unit.Event == nil || fits != nil && fits.Partition == s.unit.Partition && fits.Topic == s.unit.Topic {
				continue
			}
			names, _, err := w.sourceKeyOf(ctx, t, s)
			if err != nil {
				return err
			}
			if t.fitsKey(names) {
				fits = s.unit
				continue
			}
			s.unit.Rejection = row.Reject(row.MissingKey, "", fmt.Sprintf("the source's key is now (%s), and table %s has "+
				"the key (%s); give the table the source's key, or set primary_keys",
				strings.Join(names, ", "), t, strings.Join(t.table.Names(t.key), ", ")))
		}
	}
	return nil
}

// fitsKey is also true of a key that is unknown, or has a field whose column is yet to be added or renamed.
func (t *target) fitsKey(names []string) bool {
	columns := make([]int, len(names))
	for i, name := range names {
		columns[i] = t.columnBehind(row.Field{Name: name})
	}
	slices.Sort(columns)
	return len(columns) == 0 || columns[0] < 0 || slices.Equal(columns, slices.Sorted(slices.Values(t.key)))
}
