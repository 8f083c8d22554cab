package sqlsink

import (
	"context"
	"slices"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink"
)

// markOutdated looks at the stored versions of the rows that conversion has rejected. It comes before the batch
// is sent, since a later row of it may hide that the table had a newer version already.
func (w *Writer) markOutdated(ctx context.Context, tx *db.Tx, units []sink.Unit) error {
	for i := range units {
		unit := &units[i]
		if unit.Rejection == nil || !w.hasVersions(unit) {
			continue
		}
		keys, _, err := w.Keys(ctx, tx, unit)
		if err != nil {
			return err
		}
		unit.Outdated = nil
		for _, key := range keys {
			if !key.Known() {
				continue
			}
			older, err := key.isOlderThanStored(ctx, tx)
			if err != nil {
				return err
			}
			if older {
				unit.Outdated = append(unit.Outdated, key.Row)
			}
		}
	}
	return nil
}

// HasVersions reports whether any of the job's sinks has a version_field.
func (w *Writer) HasVersions() bool {
	return slices.ContainsFunc(w.sink.options.Sinks, func(s *Settings) bool { return s != nil && s.VersionField != "" })
}

func (w *Writer) hasVersions(unit *sink.Unit) bool {
	for _, out := range unit.Rows {
		if options := w.sink.options.Sinks[out.Sink]; options != nil && options.VersionField != "" {
			return true
		}
	}
	return false
}
