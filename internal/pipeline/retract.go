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

// retract appends a delete for each sink whose filter an update no longer passes. The update's rows are those from
// first on.
func (r *Reader) retract(
	ctx context.Context, source *Source, rows []chain.Output, first int,
) (_ []chain.Output, waiting bool) {
	var sinks [][]int
	for sink, inputs := range r.sinks {
		if r.takesRetraction(sink, source.Before != nil) && !reaches(rows[first:], sink) && r.FilteredBefore(inputs) {
			sinks = append(sinks, make([][]int, sink+1-len(sinks))...)
			sinks[sink] = inputs
		}
	}
	if sinks == nil {
		return rows, false
	}
	routed := len(rows)
	rows, waiting = r.routeRetraction(ctx, source, sinks, rows)
	// Keep only the deletes. A transform that turns changes into inserts is writing a log of changes, and that log
	// must not show a delete that the source never made.
	deletes := slices.DeleteFunc(rows[routed:], func(out chain.Output) bool { return out.Change != row.Delete })
	details := &event.Details{Retraction: true, Doubtful: source.Key != nil, Key: source.Key}
	if source.Details != nil {
		details.KeyChange = source.Details.KeyChange
	}
	for i := range deletes {
		deletes[i].Details = details
	}
	return rows[:routed+len(deletes)], waiting
}

// routeRetraction sends a delete through the chain to find the row that a sink may hold. It uses the update's old
// image if there is one, else the record's key, else the new values.
func (r *Reader) routeRetraction(
	ctx context.Context, source *Source, sinks [][]int, rows []chain.Output,
) (_ []chain.Output, waiting bool) {
	if source.Before != nil {
		rows, waiting = r.Retract(ctx, *source.Before, sinks, rows)
	}
	if source.Displaces != nil && !waiting {
		source.Displaces.Table = source.Row.Table
		return r.Retract(ctx, *source.Displaces, sinks, rows)
	}
	if source.Before != nil || waiting {
		return rows, waiting
	}
	// With no old image, try the key alone first. If a sink's filter stops even that, it filters by key or by table,
	// which an update does not change. The row has then never reached that sink, and there is nothing to delete.
	key := source.KeyOnly()
	key.Change = row.UpdateBefore
	routed := len(rows)
	rows, waiting = r.Retract(ctx, key, sinks, rows)
	if waiting || source.Key != nil {
		return rows, waiting
	}
	reached := make([][]int, len(sinks))
	for _, out := range rows[routed:] {
		reached[out.Sink] = sinks[out.Sink]
	}
	return r.Retract(ctx, source.Row, reached, rows[:routed])
}

func (r *Reader) takesRetraction(sink int, hasOldImage bool) bool {
	takes := r.options.Sinks[sink].Retractions
	return takes == RetractAll || takes == RetractOldImages && hasOldImage
}

// deleteByKey is for a delete whose values outside its key may have been made up by the connector. If those values
// kept it from a sink, because a transform filtered or rejected them, the key alone is sent to that sink.
func (r *Reader) deleteByKey(
	ctx context.Context, source *Source, rows []chain.Output, first int,
) ([]chain.Output, *chain.StepRejection) {
	sinks := make([][]int, len(r.sinks))
	missed := false
	for sink, inputs := range r.sinks {
		if !reaches(rows[first:], sink) {
			sinks[sink] = inputs
			missed = true
		}
	}
	if !missed {
		return rows, nil
	}
	return r.Route(ctx, source.KeyOnly(), sinks, rows)
}

// enteringFilter returns the details with EntersFilter set. It copies them, because a row that waits for a fetch is
// transformed again and must then start from the original.
func enteringFilter(details *event.Details) *event.Details {
	var entering event.Details
	if details != nil {
		entering = *details
	}
	entering.EntersFilter = true
	return &entering
}
