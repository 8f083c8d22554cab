// Package transforms is the contract between Spillway and the steps of a job's chain.
package transforms

import (
	"context"

	"github.com/spillway/spillway/row"
)

// Transform is one configured step of a chain. A process makes one and shares it among its workers.
type Transform interface {
	// Bind resolves field names against a shape of input. It is called at start, where an error is a
	// mistake in the job file, and by each worker for each shape that it meets, so it must be cheap and
	// safe to call concurrently. With schema = auto the first shape is open and empty, and a
	// *row.Rejection from Bind rejects the rows of that shape. An *OptionError points at an option.
	Bind(in *row.Schema) (Step, error)
}

// Step is a Transform bound to one shape of input. One goroutine uses it at a time.
type Step struct {
	// Output is the shape of the rows that Apply emits.
	Output *row.Schema
	// Apply handles one row. Emitting one row maps, none filters, and several fan out. It must not
	// change the input or keep it, and it may be given a row more than once.
	//
	// A *row.Rejection takes the source row, with all that it has fanned out to, out of the chain.
	// Any other error, and a panic, is a bug: the handler's on_panic decides.
	Apply func(ctx context.Context, in row.Row, out Emitter) error
}

// Emitter collects the rows that a Step makes of one input. Only Spillway implements it.
//
// A step that makes more than 100,000 rows of one source row is interrupted, and the row is TOO_LARGE.
type Emitter interface {
	// Pass emits the input as it is. The step's Output must be its input schema.
	Pass()
	// Add emits a row of the step's Output, with the input's table and change and every value absent, and
	// returns it to be filled in. The pointer is good until the next call.
	Add() *row.Row
}
