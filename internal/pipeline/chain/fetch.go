package chain

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/transforms"
)

// maxFetches is how often a step may fetch for one batch, beyond which it is taken never to be satisfied.
const maxFetches = 1000

// Waiting is returned in place of a rejection for a row that must come again after Fetch.
var Waiting = &StepRejection{Bug: transforms.ErrFetch}

// waits reports whether an error puts a row aside, and notes what Fetch is to do about it.
func (s *stage) waits(bound *binding, err error) bool {
	switch {
	case errors.Is(err, transforms.ErrFetch) && bound.step.Fetch != nil:
		bound.wantsFetch = true
	case isOutage(err):
		s.down = err
	default:
		return false
	}
	return true
}

// Fetch gets what the rows that are Waiting lack. An error that is no outage is permanent.
func (r *Runner) Fetch(ctx context.Context) error {
	var downs []error
	for i := range r.stages {
		s := &r.stages[i]
		if s.down != nil {
			downs = append(downs, fmt.Errorf("transform %s: %w", s.Name, s.down))
			s.down = nil
		}
		for _, bound := range s.inBatch {
			if !bound.wantsFetch {
				continue
			}
			bound.wantsFetch = false
			if err := call(ctx, s.Name, bound.step.Fetch); err != nil {
				return err
			}
			bound.fetches++
			if bound.fetches > maxFetches {
				return retry.Permanent(
					fmt.Errorf("transform %s still asks to fetch, after %d times for one batch", s.Name, maxFetches),
				)
			}
		}
	}
	return errors.Join(downs...)
}

// Settle repeats a pass over some rows, and Fetch, until none is Waiting.
func (r *Runner) Settle(ctx context.Context, pass func() (waiting bool)) error {
	for pass() {
		if err := r.Fetch(ctx); err != nil {
			return err
		}
	}
	return ctx.Err() // a transform may have failed only because of that
}

// EndBatch lets the steps drop what they have fetched.
func (r *Runner) EndBatch() {
	for i := range r.stages {
		s := &r.stages[i]
		for _, bound := range s.inBatch {
			bound.inBatch = false
			bound.wantsFetch = false
			bound.fetches = 0
			if bound.step.EndBatch != nil {
				bound.step.EndBatch()
			}
		}
		s.inBatch = slices.Delete(s.inBatch, 0, len(s.inBatch))
		s.down = nil
	}
}
