package chain

import (
	"context"
	"errors"
	"fmt"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

const (
	// maxFanOut is the most rows that a link may make of one source row.
	maxFanOut = 100_000
	// slabValues is how many values are allocated at once.
	slabValues = 1024
)

var errFanOut = row.Reject(row.TooLarge, "", fmt.Sprintf("the row fans out to more than %d rows", maxFanOut))

// fanOutPanic unwinds a step that has passed maxFanOut: it might otherwise emit until memory runs out.
type fanOutPanic struct{}

// emitter collects what one link makes of one source row.
type emitter struct {
	rows []row.Row
	// slab is the unused end of a block of values. A block is never reused, so emitted rows stay valid.
	slab       []row.Value
	input      row.Row
	output     *row.Schema
	overflowed bool
}

func (e *emitter) apply(ctx context.Context, step transforms.Step, in row.Row) error {
	e.input, e.output, e.overflowed = in, step.Output, false
	first := len(e.rows)
	err := step.Apply(ctx, in, e)
	if e.overflowed { // The step has recovered the fanOutPanic itself.
		return errFanOut
	}
	if failed(err) {
		return err
	}
	for _, emitted := range e.rows[first:] {
		if emitted.Schema != step.Output || len(emitted.Values) != step.Output.Len() {
			return errors.New("the step emitted a row that does not have the shape of its Output")
		}
	}
	return nil
}

func (e *emitter) Pass() {
	e.checkFanOut()
	e.rows = append(e.rows, e.input)
}

func (e *emitter) Add() *row.Row {
	e.checkFanOut()
	width := e.output.Len()
	if len(e.slab) < width {
		e.slab = make([]row.Value, max(width, slabValues))
	}
	added := e.input
	added.Schema, added.Values = e.output, e.slab[:width:width]
	e.slab = e.slab[width:]
	e.rows = append(e.rows, added)
	return &e.rows[len(e.rows)-1]
}

func (e *emitter) checkFanOut() {
	if len(e.rows) == maxFanOut {
		e.overflowed = true
		panic(fanOutPanic{})
	}
}
