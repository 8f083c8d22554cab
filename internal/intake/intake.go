// Package intake takes a job's messages through decoding and the chain, to the rows that reach its sinks.
package intake

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/chain"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/row"
)

// Outcome is what has become of one source row. With no rows and no failure, it was filtered.
type Outcome struct {
	Table string
	// Reached is the last stage that the row entered.
	Reached row.Stage
	Rows    []chain.Output
	// Failure is set for a row that the source or a transform refused.
	Failure *chain.Failure
}

// Reader is for one goroutine.
type Reader struct {
	job *job.Job
	// formats follows the source's feeds.
	formats []format.Decoder
	chain   *chain.Runner
	// sinks holds the streams that each sink reads, and deleters the same for the sinks that take tombstones.
	sinks, deleters [][]int
	decoded         []format.Decoded
}

// New returns a Reader of a job's messages.
func New(j *job.Job) *Reader {
	r := &Reader{job: j, chain: chain.New(j.Chain), deleters: make([][]int, len(j.Sinks))}
	for _, feed := range j.Source.Feeds {
		r.formats = append(r.formats, format.New(feed.Format))
	}
	for i, sink := range j.Sinks {
		if r.sinks = append(r.sinks, sink.Inputs); sink.Jdbc != nil && sink.Jdbc.DeleteOnTombstone {
			r.deleters[i] = sink.Inputs
		}
	}
	return r
}

// Decode returns a record's source rows, which are good until the next call. Its error is an outage.
func (r *Reader) Decode(ctx context.Context, feed int, record *kgo.Record) (sources []format.Decoded, err error) {
	r.decoded, err = r.formats[feed].DecodeRecord(ctx, record, r.decoded[:0])
	return r.decoded, err
}

// Transform runs one source row through the chain. The outcome's rows are appended to slab, which it returns.
func (r *Reader) Transform(ctx context.Context, feed int, topic string, source *format.Decoded, slab []chain.Output) (Outcome, []chain.Output) {
	outcome := Outcome{Table: cmp.Or(r.job.Source.Feeds[feed].Table, source.Row.Table, topic)}
	if source.Rejection != nil {
		outcome.Failure = &chain.Failure{Plugin: "Kafka", Rejection: source.Rejection}
	}
	if source.Rejection != nil || source.Filtered {
		return outcome, slab
	}
	first, sinks := len(slab), r.sinks
	if source.Row.Table = outcome.Table; source.Tombstone {
		sinks = r.deleters
	}
	if source.Before != nil {
		// An old image that the chain refuses was never written, and must not hold up the update that mends it.
		source.Before.Table = outcome.Table
		slab, _ = r.chain.Route(ctx, *source.Before, sinks, slab)
	}
	oldImages := len(slab)
	if source.Row.Schema == format.BareKey {
		slab = chain.Deliver(source.Row, sinks, slab)
	} else {
		slab, outcome.Failure = r.chain.Route(ctx, source.Row, sinks, slab)
	}
	switch outcome.Reached = row.Transform; {
	case outcome.Failure == nil && len(slab) > oldImages:
		outcome.Reached, outcome.Rows = row.Sink, slab[first:len(slab):len(slab)]
		return outcome, slab
	case outcome.Failure != nil && outcome.Failure.Bug != nil:
		outcome.Failure = judgeBug(r.job.Handlers[row.Transform], outcome.Failure, source.Row)
	}
	return outcome, slab[:first]
}

// DrainMeters hands over what each transform has done since the last call.
func (r *Reader) DrainMeters(take func(link int, meter chain.Meter)) { r.chain.DrainMeters(take) }
