package dlq

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/offsets"
)

// Outcome is what has become of a source row that the job has passed.
type Outcome uint8

const (
	// Taken is a row that the job or a replay has taken as its message has it.
	Taken Outcome = iota
	// LeftOut is a row whose letter was never written, or that a reset has skipped.
	LeftOut
	// Repaired is a row that a replay has written with other values than its message has.
	Repaired
)

// Past tells what became of the rows in a stretch of a partition.
type Past struct {
	owner             offsets.Job
	open              map[SourceRow][]string
	settled           map[string]bool
	repaired          map[string]bool
	skipped, repeated []OffsetRange
}

// ReadPast is for a transaction that holds the partition.
func (x *KeyIndex) ReadPast(
	ctx context.Context, q db.Querier, partition kafka.Partition, first, last int64,
) (*Past, error) {
	p := &Past{owner: x.owner}
	var err error
	span := Span{Partition: partition, First: first, Last: last}
	p.open, err = x.OpenLetters(ctx, q, span)
	if err != nil {
		return nil, err
	}
	p.settled, err = x.store.SettledRows(ctx, q, span)
	if err != nil {
		return nil, err
	}
	p.repaired, err = x.store.RepairedRows(ctx, q, span)
	if err != nil {
		return nil, err
	}
	p.skipped, err = x.store.SkippedOffsets(ctx, q, partition)
	if err != nil {
		return nil, err
	}
	p.repeated, err = x.store.RepeatedOffsets(ctx, q, partition)
	return p, err
}

// OutcomeOf is for a row of the stretch.
func (p *Past) OutcomeOf(record *kgo.Record, index int32) Outcome {
	place := RowOf(LetterID(p.owner, record, index))
	holds := func(r OffsetRange) bool { return r.From <= record.Offset && record.Offset < r.To }
	written, isSettled := p.settled[place]
	switch {
	case p.repaired[place]:
		return Repaired
	case p.open[SourceRowOf(record, index)] != nil, isSettled && !written:
		return LeftOut
	case slices.ContainsFunc(p.skipped, holds) && !slices.ContainsFunc(p.repeated, holds):
		return LeftOut
	default:
		return Taken
	}
}

// OffsetRange is the offsets from one up to, but not including, another.
type OffsetRange struct{ From, To int64 }

// Span is the offsets of a partition from First to Last, both included.
type Span struct {
	Partition   kafka.Partition
	First, Last int64
}
