package pipeline

import (
	"context"
	"slices"

	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/row"
)

// mayLeaveFilter reports whether a sink may hold the row from a time when it passed the transforms.
func mayLeaveFilter(source *Source) bool {
	return source.Row.Change == row.UpdateAfter || source.Key != nil
}

func reaches(rows []chain.Output, sink int) bool {
	return slices.ContainsFunc(rows, func(out chain.Output) bool { return out.Sink == sink && standsAlone(out) })
}

// retract appends a delete for each sink whose filter an update no longer passes. The update's rows are those from first on.
func (r *Reader) retract(ctx context.Context, source *Source, slab []chain.Output, first int) (_ []chain.Output, waiting bool) {
	var sinks [][]int
	for sink, inputs := range r.sinks {
		if r.takesRetraction(sink, source.Before != nil) && !reaches(slab[first:], sink) && r.FilteredBefore(inputs) {
			sinks = append(sinks, make([][]int, sink+1-len(sinks))...)
			sinks[sink] = inputs
		}
	}
	if sinks == nil {
		return slab, false
	}
	routed := len(slab)
	slab, waiting = r.routeRetraction(ctx, source, sinks, slab)
	// A transform that turns changes into inserts keeps a log, and nothing was deleted.
	deletes := slices.DeleteFunc(slab[routed:], func(out chain.Output) bool { return out.Change != row.Delete })
	details := &event.Details{Retraction: true, Doubtful: source.Key != nil, Key: source.Key}
	if source.Details != nil {
		details.KeyChange = source.Details.KeyChange
	}
	for i := range deletes {
		deletes[i].Details = details
	}
	return slab[:routed+len(deletes)], waiting
}

// routeRetraction goes by the best image that there is of the stored row.
func (r *Reader) routeRetraction(ctx context.Context, source *Source, sinks [][]int, slab []chain.Output) (_ []chain.Output, waiting bool) {
	if source.Before != nil {
		slab, waiting = r.Retract(ctx, *source.Before, sinks, slab)
	}
	if source.Displaces != nil && !waiting {
		source.Displaces.Table = source.Row.Table
		return r.Retract(ctx, *source.Displaces, sinks, slab)
	}
	if source.Before != nil || waiting {
		return slab, waiting
	}
	// A filter that stops the key alone, or the table, has never let this row pass.
	key := source.KeyOnly()
	key.Change = row.UpdateBefore
	routed := len(slab)
	slab, waiting = r.Retract(ctx, key, sinks, slab)
	if waiting || source.Key != nil {
		return slab, waiting
	}
	reached := make([][]int, len(sinks))
	for _, out := range slab[routed:] {
		reached[out.Sink] = sinks[out.Sink]
	}
	return r.Retract(ctx, source.Row, reached, slab[:routed])
}

func (r *Reader) takesRetraction(sink int, hasOldImage bool) bool {
	takes := r.options.Sinks[sink].Retractions
	return takes == RetractAll || takes == RetractOldImages && hasOldImage
}

// deleteByKey routes a delete's key to the sinks that its other values, which may be made up, have kept it from.
func (r *Reader) deleteByKey(ctx context.Context, source *Source, slab []chain.Output, first int) ([]chain.Output, *chain.StepRejection) {
	sinks := make([][]int, len(r.sinks))
	missed := false
	for sink, inputs := range r.sinks {
		if !reaches(slab[first:], sink) {
			sinks[sink] = inputs
			missed = true
		}
	}
	if !missed {
		return slab, nil
	}
	return r.Route(ctx, source.KeyOnly(), sinks, slab)
}

// enteringFilter returns a copy, as a row that waits is transformed again.
func enteringFilter(details *event.Details) *event.Details {
	var entering event.Details
	if details != nil {
		entering = *details
	}
	entering.EntersFilter = true
	return &entering
}
