package chain

import (
	"context"
	"slices"

	"github.com/spillway/spillway/row"
)

// retraction is what a run of Retract knows of its row.
type retraction uint8

const (
	notRetracting retraction = iota
	// byOldImage has the values that the row had, and byNewImage those that were filtered.
	byOldImage
	byNewImage
)

// noteFiltered records that a link has emitted nothing for a row, so that an update can be followed by a delete of the
// stored row. A stateful link is left out: Deduplicate, for one, drops a row because of earlier rows, which does not
// mean that the stored row should go.
func (s *stage) noteFiltered(in *row.Row) {
	if s.state == nil && !s.diverts {
		s.filtered = true
		s.filteredChange = in.Change
	}
}

// FilteredBefore reports whether a link that leads to one of some streams has filtered the last row that was routed.
func (r *Runner) FilteredBefore(streams []int) bool {
	return slices.ContainsFunc(streams, func(stream int) bool {
		return stream > 0 && (r.stages[stream-1].filtered || r.FilteredBefore(r.stages[stream-1].Inputs))
	})
}

// Retract follows a Route that has filtered an update, and appends the deletes of what the row used to become.
// It takes the update's old image, or else its new one. It changes no state.
func (r *Runner) Retract(ctx context.Context, image row.Row, sinks [][]int, out []Output) (_ []Output, waiting bool) {
	r.retracting = byNewImage
	if image.Change == row.UpdateBefore {
		r.retracting = byOldImage
	}
	image.Change = row.Delete
	out, waiting = r.RouteOldImage(ctx, image, sinks, out)
	r.retracting = notRetracting
	return out, waiting
}

// applyTo gives a step a row in the way that the run calls for.
func (r *Runner) applyTo(ctx context.Context, s *stage, bound *binding, in *row.Row) error {
	apply := bound.step.Apply
	given := *in
	switch {
	case r.retracting == byNewImage && bound.step.Retract != nil:
		apply = bound.step.Retract
	case r.retracting != notRetracting && bound.step.Retract == nil && s.filtered:
		// This step has filtered the update. Give it the old values as the same kind of change, and not as a delete.
		// If it passes them, it filters by value and the delete goes on. If it filters by kind, as FilterRowKind does,
		// it stops them too, and no delete is made.
		given.Change = s.filteredChange
	}
	emitted := len(r.emitter.rows)
	err := r.emitter.apply(ctx, s, bound, in, apply, given)
	if r.retracting == notRetracting && len(r.emitter.rows) == emitted {
		s.noteFiltered(in)
	}
	return err
}
