// Package pipeline takes a job's messages through decoding and the chain, to the rows that reach its sinks.
package pipeline

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

// Source is one source row, and where it is from.
type Source struct {
	format.Decoded
	// Feed is a position among the source's feeds, and Index one among the record's rows.
	Feed   int
	Record *kgo.Record
	Index  int32
	// Window is set for a total, which enters the chain after the window of that name.
	Window string
}

// Outcome is what has become of one source row. With no rows and no failure, it was filtered or else folded.
type Outcome struct {
	Table string
	// Reached is the last stage that the row entered.
	Reached row.Stage
	// Aggregated is set for a row that has gone into a window.
	Aggregated bool
	Rows       []chain.Output
	// Failure is set for a row that the source or a transform refused.
	Failure *chain.StepRejection
}

// IsWaiting reports whether the row must be transformed again, after Fetch.
func (o *Outcome) IsWaiting() bool { return o.Failure == chain.Waiting }

// Reader is for one goroutine.
type Reader struct {
	*chain.Runner
	options *Options
	// formats follows the source's feeds.
	formats     []format.Decoder
	aggregators map[string]transforms.Aggregator
	// sinks holds the streams that each sink reads. deleters has the same, by feed, for the sinks that take tombstones.
	sinks    [][]int
	deleters [][][]int
	decoded  []format.Decoded
}

// New returns a Reader of a job's messages.
func New(options *Options) *Reader {
	r := &Reader{Runner: chain.New(options.Chain), options: options, aggregators: chain.Aggregators(options.Chain)}
	if r.Memory != nil {
		r.Memory.AnyKey = options.Source.IsFake() // each of its tables has one partition
	}
	for i, feed := range options.Source.Feeds {
		r.formats = append(r.formats, format.New(feed.Format))
		r.deleters = append(r.deleters, deletersOf(options.Sinks, i))
	}
	for _, sink := range options.Sinks {
		r.sinks = append(r.sinks, sink.Inputs)
	}
	return r
}

func deletersOf(sinks []Sink, feed int) [][]int {
	deleters := make([][]int, len(sinks))
	for i, sink := range sinks {
		if sink.TakesTombstones[feed] {
			deleters[i] = sink.Inputs
		}
	}
	return deleters
}

// Open opens the job's transforms, unless they are.
func (r *Reader) Open(ctx context.Context) error { return r.options.OpenChain(ctx) }

// Decode returns a record's source rows, which are good until the next call. Its error is an outage.
func (r *Reader) Decode(ctx context.Context, feed int, record *kgo.Record) (sources []format.Decoded, err error) {
	r.decoded, err = r.formats[feed].DecodeRecord(ctx, record, r.decoded[:0])
	return r.decoded, err
}

// Untransformed returns the outcome of a row that has yet to be transformed.
func (r *Reader) Untransformed(source *Source) Outcome {
	return Outcome{Table: r.tableOf(source), Failure: chain.Waiting}
}

func (r *Reader) tableOf(source *Source) string {
	if source.Window != "" {
		return row.ReadableTable(r.rowTableOf(source))
	}
	return cmp.Or(r.options.Source.Feeds[source.Feed].Table, source.Row.Table, source.Record.Topic)
}

// rowTableOf is tableOf as the chain and the sinks read it.
func (r *Reader) rowTableOf(source *Source) string {
	feed := &r.options.Source.Feeds[source.Feed]
	topic := source.Record.Topic
	if source.Window != "" {
		if table := headerOf(source.Record, tableHeader); table != "" {
			return table
		}
	}
	if feed.Table == "" {
		return cmp.Or(source.Row.Table, topic)
	}
	return feed.RowTable(topic)
}

// standsAlone reports whether a transform has made an old image into a row that needs no new one.
func standsAlone(out chain.Output) bool { return out.Change != row.UpdateBefore }

// Transform runs one source row through the chain. The outcome's rows are appended to slab, which it returns.
func (r *Reader) Transform(ctx context.Context, source Source, slab []chain.Output) (Outcome, []chain.Output) {
	outcome := Outcome{Table: r.tableOf(&source)}
	if source.Rejection != nil {
		outcome.Failure = &chain.StepRejection{Plugin: r.options.Source.Plugin(), Rejection: source.Rejection}
	}
	if source.Rejection != nil || source.Filtered {
		return outcome, slab
	}
	first := len(slab)
	source.Row.Table = r.rowTableOf(&source)
	r.Begin(source.Record, source.Index, source.EventTime)
	outcome.Reached = row.Transform
	slab = r.route(ctx, &source, slab, &outcome)
	switch {
	case outcome.IsWaiting():
	case outcome.Failure == nil && len(slab) > first && (source.Before == nil || slices.ContainsFunc(slab[first:], standsAlone)):
		outcome.Reached = row.Sink
		outcome.Rows = slab[first:len(slab):len(slab)]
		for i := range outcome.Rows {
			outcome.Rows[i].Details = cmp.Or(outcome.Rows[i].Details, source.Details)
		}
		return outcome, slab
	case outcome.Failure != nil && outcome.Failure.Bug != nil:
		outcome.Failure = r.judgeBug(outcome.Failure, source.Row)
	}
	return outcome, slab[:first]
}

// route appends all that a source row brings to the sinks, and sets the outcome's Failure and Folded.
func (r *Reader) route(ctx context.Context, source *Source, slab []chain.Output, outcome *Outcome) []chain.Output {
	first := len(slab)
	sinks := r.sinks
	if source.IsTombstone() {
		sinks = r.deleters[source.Feed]
	}
	waiting := false
	if source.Before != nil {
		source.Before.Table = source.Row.Table
		slab, waiting = r.RouteOldImage(ctx, *source.Before, sinks, slab)
		if len(slab) == first {
			source.Details = enteringFilter(source.Details)
		}
	}
	switch {
	case source.Window != "":
		slab, outcome.Failure = r.RouteTotal(ctx, source.Window, source.Row, sinks, slab)
	case source.Row.Schema == format.BareKey:
		slab = r.RouteKey(source.Row, sinks, slab)
	default:
		slab, outcome.Failure = r.Route(ctx, source.Row, sinks, slab)
	}
	outcome.Aggregated = outcome.Failure == nil && r.Aggregated()
	switch {
	case waiting || outcome.IsWaiting() || len(r.options.Chain) == 0:
	case source.Key != nil && source.Row.Change == row.Delete:
		slab, outcome.Failure = r.deleteByKey(ctx, source, slab, first)
	case outcome.Failure == nil && mayLeaveFilter(source):
		slab, waiting = r.retract(ctx, source, slab, first)
	}
	if waiting {
		outcome.Failure = chain.Waiting
	}
	return slab
}
