package chain

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

// Title names a link for people, as in "transform 2 (Sql)".
func (l *Link) Title() string { return fmt.Sprintf("transform %d (%s)", l.Position, l.Name) }

func (l *Link) filterReason() string {
	if filter, tells := l.Transform.(transforms.Filter); tells && filter.FilterReason() != "" {
		return l.Title() + ": " + filter.FilterReason()
	}
	return l.Title()
}

// noteOutput looks at what a link has just emitted.
func (r *Runner) noteOutput(s *stage) {
	if len(r.emitter.rows) == 0 && !s.diverts {
		r.filterReason = s.filterReason
	}
	if r.observe != nil {
		r.observe(s, r.emitter.rows)
	}
}

// TakeFilterReason says which link has filtered a row since the last call, and why. It is empty if none has.
func (r *Runner) TakeFilterReason() string {
	reason := r.filterReason
	r.filterReason = ""
	return reason
}

// Step is the rows that one transform has emitted, as JSON.
type Step struct {
	Transform string            `json:"transform"`
	Rows      []json.RawMessage `json:"rows"`
}

// Explain runs a row as far as it gets, and changes no state. What its steps need must have been fetched.
func (r *Runner) Explain(ctx context.Context, in row.Row) (steps []Step) {
	r.observe = func(s *stage, rows []row.Row) {
		step := Step{Transform: s.Title(), Rows: []json.RawMessage{}}
		for _, emitted := range rows {
			step.Rows = append(step.Rows, emitted.AppendJSON(nil))
		}
		steps = append(steps, step)
	}
	r.RouteOldImage(ctx, in, nil, nil)
	r.observe = nil
	return steps
}
