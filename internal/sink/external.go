package sink

import (
	"context"
	"slices"

	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/row"
)

// External is a sink outside the job's database. All workers share it.
type External interface {
	// Verify checks that rows could be sent, and sends none.
	Verify(ctx context.Context) error
	// NewWriter returns a Writer for one goroutine.
	NewWriter() Writer
	// Finish checks what the sink expects of a whole run.
	Finish() error
	Close()
}

// Externals is all of a job's.
type Externals []External

// Verify verifies each.
func (all Externals) Verify(ctx context.Context) error {
	for _, each := range all {
		if err := each.Verify(ctx); err != nil {
			return err
		}
	}
	return nil
}

// NewWriters returns a writer of each.
func (all Externals) NewWriters() Writers {
	var writers Writers
	for _, each := range all {
		writers = append(writers, each.NewWriter())
	}
	return writers
}

// Finish finishes each.
func (all Externals) Finish() error {
	for _, each := range all {
		if err := each.Finish(); err != nil {
			return err
		}
	}
	return nil
}

// Close closes each.
func (all Externals) Close() {
	for _, each := range all {
		each.Close()
	}
}

// Row is one of a unit's rows for an external sink.
type Row struct {
	row.Row
	// Before is an update's old image, if it has one.
	Before *row.Row
	// Unit is a position in the batch.
	Unit      int
	Topic     string
	Partition int32
}

// EachRow gives add the rows for the sink at a position in the job file. A rejection becomes its unit's verdict,
// in the plugin's name.
func EachRow(units []Unit, position int, plugin string, add func(Row) (*row.Rejection, error)) error {
	for i := range units {
		unit := &units[i]
		for k := 0; k < len(unit.Rows) && unit.Rejection == nil; k++ {
			out := &unit.Rows[k]
			if out.Sink != position {
				continue
			}
			before := oldImage(unit.Rows[:k], out)
			rejection, err := add(Row{Row: out.Row, Before: before, Unit: i, Topic: unit.Topic, Partition: unit.Partition})
			if err != nil {
				return err
			}
			if rejection != nil {
				unit.Rejection = rejection
				unit.RejectedBy = plugin
			}
		}
	}
	return nil
}

func oldImage(earlier []chain.Output, of *chain.Output) *row.Row {
	if of.Change != row.UpdateAfter {
		return nil
	}
	found := slices.IndexFunc(earlier, func(out chain.Output) bool {
		return out.Sink == of.Sink && out.Change == row.UpdateBefore
	})
	if found < 0 {
		return nil
	}
	return &earlier[found].Row
}

// IsAccepted reports whether the unit at a position is among the units, and has no verdict.
func IsAccepted(units []Unit, position int) bool {
	return position < len(units) && units[position].Rejection == nil && !units[position].Skipped
}
