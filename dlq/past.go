package dlq

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/store"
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

// Past tells the fates of the rows in a stretch of a partition.
type Past struct {
	owner             store.Job
	open              map[sourceRow][]string
	settled           map[string]bool
	repaired          map[string]bool
	skipped, repeated []offsetRange
}

// ReadPast is for a transaction that holds the partition.
func (g *KeyIndex) ReadPast(ctx context.Context, q db.Querier, partition kafka.Partition, first, last int64) (*Past, error) {
	p := &Past{owner: g.owner}
	var err error
	p.open, err = g.earlier.openLetters(ctx, q, partition, g.owner.Generation, first, last)
	if err != nil {
		return nil, err
	}
	p.settled, err = settledRows(ctx, q, g.owner, partition, first, last)
	if err != nil {
		return nil, err
	}
	prefix := idPrefix(g.owner, partition)
	p.repaired, err = repairedRows(ctx, q, g.owner, prefix, first, last)
	if err != nil {
		return nil, err
	}
	p.skipped, err = markedRanges(ctx, q, prefix, skippedPlace)
	if err != nil {
		return nil, err
	}
	p.repeated, err = markedRanges(ctx, q, prefix, repeatedPlace)
	return p, err
}

// repairedRows has the rowOf each letter whose replay the activity log notes a repair for.
func repairedRows(ctx context.Context, q db.Querier, owner store.Job, prefix string, first, last int64) (map[string]bool, error) {
	among := idsBetween(q.Dialect(), offsetID(prefix, owner.Generation, first), offsetID(prefix, owner.Generation, last))
	ids, err := db.Texts(ctx, q, fmt.Sprintf("SELECT error_id FROM spillway_letters l JOIN spillway_activity a "+
		"ON a.job = l.job AND a.action_id = l.action_id WHERE %s AND l.status = 'replayed' AND a.note NOT IN ('', '%s')", among, forcedNote))
	repaired := map[string]bool{}
	for _, id := range ids {
		repaired[rowOf(id)] = true
	}
	return repaired, err
}

// OutcomeOf is for a row of the stretch.
func (p *Past) OutcomeOf(record *kgo.Record, index int32) Outcome {
	place := rowOf(letterID(p.owner, record, index))
	holds := func(r offsetRange) bool { return r.from <= record.Offset && record.Offset < r.to }
	written, isSettled := p.settled[place]
	switch {
	case p.repaired[place]:
		return Repaired
	case p.open[sourceRowOf(record, index)] != nil, isSettled && !written:
		return LeftOut
	case slices.ContainsFunc(p.skipped, holds) && !slices.ContainsFunc(p.repeated, holds):
		return LeftOut
	default:
		return Taken
	}
}
