// Package transforms is the contract between Spillway and the steps of a job's chain.
package transforms

import (
	"context"
	"errors"
	"time"

	"github.com/spillway/spillway/row"
)

// Transform is one configured step of a chain. A process makes one and shares it among its workers.
// It may also be an Opener, an io.Closer, Stateful, an Aggregator, a TableRouter, a Diverter, a DeleteHider or a
// Concealer.
type Transform interface {
	// Bind resolves field names against a shape of input. It is called at start, where an error is a
	// mistake in the job file, and by each worker for each shape that it is given, so it must be cheap and
	// safe to call concurrently. With schema = auto the first shape is open and empty, and a
	// *row.Rejection from Bind rejects the rows of that shape. An *OptionError points at an option.
	Bind(in *row.Schema) (Step, error)
}

// Opener is a Transform that connects to something. Commands that only read the job file never open it,
// and one that is an io.Closer too is closed only if it has opened.
type Opener interface {
	// Open is called before the first row, and after Bind has checked the job. It is called again after an
	// *OutageError; any other error stops the job. The context lasts only for the call.
	Open(ctx context.Context) error
}

// Step is a Transform bound to one shape of input. One goroutine uses it at a time.
type Step struct {
	// Output is the shape of the rows that Apply emits.
	Output *row.Schema
	// Apply handles one row. Emitting one row maps, none filters, and several fan out. It may be given a row
	// more than once. It must not change the input, nor keep the Values of any row: their memory is used again.
	//
	// A *row.Rejection takes the source row, with all that it has fanned out to, out of the chain.
	// After ErrFetch or an *OutageError the row comes again. Any other error, and a panic, is a bug: the
	// handler's on_panic decides.
	Apply func(ctx context.Context, in row.Row, out Emitter) error
	// Retract, which may be nil, is for a step that filters rows by their values. When an update no longer passes
	// and has neither an old image nor a record key, its new values come here as a delete. Retract emits them as Apply
	// would if they passed, so that the stored row is found and deleted.
	Retract func(ctx context.Context, in row.Row, out Emitter) error
	// Fetch, which may be nil, gets at once what Apply lacked for all the rows of a batch that it gave
	// ErrFetch. Apply must have that until EndBatch. After an *OutageError the rows come again, and so does
	// Fetch; any other error stops the job.
	Fetch func(ctx context.Context) error
	// EndBatch, which may be nil, is called once the rows that Apply has been given will not come again soon.
	EndBatch func()
}

// ErrFetch puts a row aside until the Step's Fetch has run.
var ErrFetch = errors.New("the row waits for the step's Fetch")

// OutageError is a failure of a service, and no fault of the row. It is retried for the job's outage_timeout,
// makes no dead letter and spends no budget. Its text is logged, so it must not quote the row.
type OutageError struct{ Err error }

func (e *OutageError) Error() string { return e.Err.Error() }

func (e *OutageError) Unwrap() error { return e.Err }

// Emitter collects the rows that a Step makes of one input. Only Spillway implements it. A worker gives the same
// one to all its steps.
//
// A step that makes more than 100,000 rows of one source row is interrupted, and the row is TOO_LARGE.
type Emitter interface {
	// Pass emits the input as it is. The step's Output must be its input schema.
	Pass()
	// Add emits a row of the step's Output, with the input's table and change and every value absent, and
	// returns it to be filled in. The pointer is good until the next call.
	Add() *row.Row
	// Message says where the input came from.
	Message() Message
	// State returns that of the input's key. It is nil unless the transform is Stateful.
	State() State
	// Windows returns the open windows of the input's key. It is nil unless the transform is an Aggregator.
	Windows() Windows
}

// Message is the Kafka record that a row came from. Its bytes must not be changed.
type Message struct {
	Topic     string
	Partition int32
	Offset    int64
	// Index counts the record's source rows from 0.
	Index     int
	Timestamp time.Time
	// EventTime is when a change event says that its change was made, else zero.
	EventTime time.Time
	Key       []byte
	Headers   []Header
}

// Header is one of a Message's.
type Header struct {
	Key   string
	Value []byte
}

// Concealer is a Transform that says whether it hides any of its input. A dead letter holds its message as it came,
// so a job whose chain encrypts, masks or drops a field must set include_original_data one way or the other.
// A transform that is no Concealer is assumed to hide something.
type Concealer interface {
	// Conceals reports whether a value in rows of this shape may be missing from the output.
	Conceals(in *row.Schema) bool
}

// Filter is a Transform that says why it filters rows, for trace and status.
type Filter interface {
	// FilterReason completes "the row was filtered, because". It must always answer the same.
	FilterReason() string
}

// Volatile is a Transform that may make something else of a row when that comes again, as one does that reads the
// clock or asks a service. Verify leaves such fields out. For any other transform, a field is volatile if it was so in
// the input, or if it is new and any field of the input is.
type Volatile interface {
	// IsVolatile is asked about a field of the output, for a shape of input. An empty name asks whether the choice of
	// rows is volatile. The function answers the same about the fields of the input.
	IsVolatile(in *row.Schema, field string, input func(field string) bool) bool
}

// Unchanged is the Transform that passes every row. A TableRouter embeds it if it does nothing but route.
type Unchanged struct{}

// Bind implements Transform.
func (Unchanged) Bind(in *row.Schema) (Step, error) {
	pass := func(_ context.Context, _ row.Row, out Emitter) error {
		out.Pass()
		return nil
	}
	return Step{Output: in, Apply: pass}, nil
}

// Conceals implements Concealer.
func (Unchanged) Conceals(*row.Schema) bool { return false }
