// Package chain runs rows through a job's transforms.
package chain

import (
	"context"
	"errors"
	"fmt"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

// Link is one transform of a chain.
type Link struct {
	// Name is the plugin_name of the link's dead letters.
	Name      string
	Transform transforms.Transform
}

// LinkError is the refusal of the link at Index to bind at start.
type LinkError struct {
	Index int
	Err   error
}

func (e *LinkError) Error() string { return fmt.Sprintf("transform %d: %v", e.Index+1, e.Err) }

func (e *LinkError) Unwrap() error { return e.Err }

// Check binds the links to the source's schema and returns the schema of the rows that leave them.
// Its error is a *LinkError.
func Check(links []Link, in *row.Schema) (*row.Schema, error) {
	for i, link := range links {
		step, err := bindAtStart(link.Transform, in)
		if err != nil {
			return nil, &LinkError{Index: i, Err: err}
		}
		in = step.Output
	}
	return in, nil
}

func bindAtStart(transform transforms.Transform, in *row.Schema) (step transforms.Step, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = panicError(cause)
		}
	}()
	return bind(transform, in)
}

func bind(transform transforms.Transform, in *row.Schema) (transforms.Step, error) {
	step, err := transform.Bind(in)
	if failed(err) {
		return transforms.Step{}, err
	}
	if step.Output == nil || step.Apply == nil {
		return transforms.Step{}, errors.New("the step that Bind returned lacks its Output or its Apply")
	}
	return step, nil
}

// Runner runs rows through a chain. One goroutine uses it at a time.
type Runner struct {
	stages  []stage
	emitter emitter
	// inputs holds what the previous link emitted. It and emitter.rows swap after each link.
	inputs []row.Row
}

// New returns a runner of the links, which other runners may share.
func New(links []Link) *Runner {
	r := &Runner{stages: make([]stage, len(links))}
	for i, link := range links {
		r.stages[i].Link = link
	}
	return r
}

// Run appends to out the rows that a source row becomes: none if it is filtered, and none if it fails.
// They stay valid for good, but may share their values with in and with each other.
func (r *Runner) Run(ctx context.Context, in row.Row, out []row.Row) ([]row.Row, *Failure) {
	if len(r.stages) == 0 {
		return append(out, in), nil
	}
	failure := r.runLinks(ctx, in)
	if failure == nil {
		out = append(out, r.inputs...)
	}
	r.inputs, r.emitter.rows = recycle(r.inputs), recycle(r.emitter.rows)
	return out, failure
}

// runLinks leaves the chain's output in r.inputs.
func (r *Runner) runLinks(ctx context.Context, in row.Row) (failure *Failure) {
	var current *stage
	defer func() {
		if cause := recover(); cause != nil {
			failure = panicFailure(current.Name, cause)
		}
	}()
	r.inputs = append(r.inputs, in)
	for i := range r.stages {
		current = &r.stages[i]
		for _, input := range r.inputs {
			step, err := current.stepFor(input.Schema)
			if err == nil {
				err = r.emitter.apply(ctx, step, input)
			}
			if err != nil {
				return errorFailure(current.Name, err)
			}
		}
		r.inputs, r.emitter.rows = r.emitter.rows, recycle(r.inputs)
	}
	return nil
}

// recycle empties a scratch list, and lets go of one that a large fan-out has grown.
func recycle(rows []row.Row) []row.Row {
	const keepUpTo = 1024
	if cap(rows) > keepUpTo {
		return nil
	}
	clear(rows)
	return rows[:0]
}
