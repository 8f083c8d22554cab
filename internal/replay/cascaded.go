package replay

import (
	"context"
	"slices"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink"
)

// markCascades tells the sink which letters a later delete may have taken along in the source. Their parent may
// have been created again since, so its presence proves nothing.
func (r *replayer) markCascades(ctx context.Context, q db.Querier, batch []candidate, units []sink.Unit) error {
	if r.force || !slices.ContainsFunc(units, func(unit sink.Unit) bool { return unit.HidesCascades }) {
		return nil
	}
	sources, err := r.store.Sources(ctx, q)
	if err != nil {
		return err
	}
	for id, source := range sources {
		for i := range batch {
			if id.Partition == batch[i].Partition && source.LastCascade > batch[i].Offset {
				units[i].PrecedesCascade = true
			}
		}
	}
	return nil
}
