// Package sink is what all sinks have in common. Each kind has a folder here.
//
// The SQL sink writes inside a batch's transaction, so its delivery is exactly once. The others get only the rows
// that SQL has accepted, and acknowledge them before the transaction commits, so theirs is at least once.
package sink

import "context"

// Writer takes one worker's batches to a sink. A transaction calls Write, then Flush, and once it has committed,
// Committed. It may be rolled back and repeated at any point before that.
type Writer interface {
	// Write takes the units in order, and gives a verdict on each that cannot land. It passes over those that have one.
	Write(ctx context.Context, txs Txs, units []Unit) error
	// Flush returns once the sink has acknowledged the rows of those units that have no verdict.
	// They may be only the first of the units that Write had.
	Flush(ctx context.Context, units []Unit) error
	// Committed says that the rows which were last flushed will not come again.
	Committed()
}

// Writers is several writers as one. They take their turns in order, so the SQL sink's must be the last:
// its rows cannot be taken back for a verdict that another sink gives later.
type Writers []Writer

// Write implements Writer.
func (all Writers) Write(ctx context.Context, txs Txs, units []Unit) error {
	for _, writer := range all {
		if err := writer.Write(ctx, txs, units); err != nil {
			return err
		}
	}
	return nil
}

// Flush implements Writer.
func (all Writers) Flush(ctx context.Context, units []Unit) error {
	for _, writer := range all {
		if err := writer.Flush(ctx, units); err != nil {
			return err
		}
	}
	return nil
}

// Committed implements Writer.
func (all Writers) Committed() {
	for _, writer := range all {
		writer.Committed()
	}
}
