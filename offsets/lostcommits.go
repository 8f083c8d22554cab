package offsets

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/retry"
)

// Span is a run of offsets. From is the first, and To the one after the last.
type Span struct{ From, To int64 }

// LostCommitsError says that the database is behind what the job had committed to it, as after a restore, or the
// promotion of a replica that lagged. Rows and positions were lost together, so the job can go on from those positions.
type LostCommitsError struct {
	// Spans may be empty, if only a reset or a recovery is known to be lost.
	Spans map[kafka.Partition]Span
	// Recovery is the newest that the job is known to have had.
	Recovery int64
}

// LostBefore returns nil unless a stored position is before a place that the job had reached.
func LostBefore(stored Position, reached Cursor) *LostCommitsError {
	if !stored.Next.Before(reached) {
		return nil
	}
	span := Span{From: stored.Next.Offset, To: reached.Reached()}
	return &LostCommitsError{Spans: map[kafka.Partition]Span{stored.Partition: span}}
}

// With joins two findings, of which either may be nil.
func (e *LostCommitsError) With(other *LostCommitsError) *LostCommitsError {
	if e == nil {
		return other
	}
	if other == nil {
		return e
	}
	both := &LostCommitsError{Spans: map[kafka.Partition]Span{}, Recovery: max(e.Recovery, other.Recovery)}
	maps.Copy(both.Spans, e.Spans)
	for partition, span := range other.Spans {
		if span.To > both.Spans[partition].To {
			both.Spans[partition] = span
		}
	}
	return both
}

// Err returns a permanent error, or nil if e is nil.
func (e *LostCommitsError) Err() error {
	if e == nil {
		return nil
	}
	return retry.Permanent(e)
}

func (e *LostCommitsError) Error() string {
	const what = "the database has lost commits, as after a restore or a failover"
	if len(e.Spans) == 0 {
		return what
	}
	var spans []string
	for _, partition := range slices.SortedFunc(maps.Keys(e.Spans), ComparePartitions) {
		span := e.Spans[partition]
		spans = append(spans, fmt.Sprintf("offsets %d to %d of %s", span.From, span.To-1, partition))
	}
	const shown = 8
	if len(spans) > shown {
		spans = append(spans[:shown], fmt.Sprintf("some of %d more partitions", len(spans)-shown))
	}
	return what + ", and lacks " + strings.Join(spans, ", ")
}

// Announcement says what has happened, once the job has gone on.
func (e *LostCommitsError) Announcement() string {
	return e.Error() + "; the job continues from the database's positions, and writes the lost rows again; " +
		"repeat any replay, ignore, erase, pause or reset that was lost too"
}

// Refusal is the error of a job whose positions are not in the transaction of its rows.
func (e *LostCommitsError) Refusal() error {
	return OutsideChange(
		e.Error() + "; env.bookkeeping keeps the positions apart from the rows, so those rows may still be there, and " +
			"the job would write them twice" + goOn + ", or --to group if the rows are there",
	)
}
