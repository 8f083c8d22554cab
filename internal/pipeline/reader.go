// Package pipeline takes a job's messages through decoding and the chain, to the rows that reach its sinks.
package pipeline

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/format/event"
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

// Outcome is what has become of one source row. With no rows and no failure, it was filtered or aggregated.
type Outcome struct {
	Table string
	// Event is nil unless the row is from a change event.
	Event *event.Origin
	// Reached is the last stage that the row entered.
	Reached row.Stage
	// Aggregated is set for a row that has gone into a window.
	Aggregated bool
	Rows       []chain.Output
	// Failure is set for a row that the source or a transform refused.
	Failure *chain.StepRejection
	// FilterReason is set for a row that was filtered. It quotes no data.
	FilterReason string
}

// SkippedMalformed is the reason for a row that format_error_handle_way = skip has filtered.
const SkippedMalformed = "it could not be decoded, and format_error_handle_way is skip"

// IsWaiting reports whether the row must be transformed again, after Fetch.
func (o *Outcome) IsWaiting() bool { return o.Failure == chain.Waiting }

// Reader decodes messages and runs their rows through the chain. One goroutine uses it at a time.
type Reader struct {
	*chain.Runner
	options *Options
	// feeds has an entry for each of the source's.
	feeds       []feedReader
	aggregators map[string]transforms.Aggregator
	// sinks holds the streams that each sink reads.
	sinks   [][]int
	decoded []format.Decoded
	// hasRules is set if any sink has table_options.
	hasRules bool
	rules    map[ruleAddress]boundRule
}

// feedReader is what a Reader has for one feed.
type feedReader struct {
	decoder format.Decoder
	// tombstoneSinks is Reader.sinks with no streams for the sinks that do not take the feed's tombstones.
	tombstoneSinks [][]int
}

// New returns a Reader of a job's messages.
func New(options *Options) *Reader {
	r := &Reader{Runner: chain.New(options.Chain), options: options, aggregators: chain.Aggregators(options.Chain)}
	if r.Memory != nil {
		r.Memory.AnyKey = options.Source.IsFake() // each of its tables has one partition
	}
	for i, feed := range options.Source.Feeds {
		r.feeds = append(r.feeds, feedReader{format.New(feed.Format), tombstoneSinks(options.Sinks, i)})
	}
	for _, sink := range options.Sinks {
		r.sinks = append(r.sinks, sink.Inputs)
		r.hasRules = r.hasRules || sink.RuleOf != nil
	}
	return r
}

func tombstoneSinks(sinks []Sink, feed int) [][]int {
	streams := make([][]int, len(sinks))
	for i, sink := range sinks {
		if sink.TakesTombstones[feed] {
			streams[i] = sink.Inputs
		}
	}
	return streams
}

// Open opens the job's transforms, unless another Reader has already done so.
func (r *Reader) Open(ctx context.Context) error { return r.options.OpenChain(ctx) }

// Decode returns a record's source rows, which are good until the next call. Its error is an outage.
func (r *Reader) Decode(ctx context.Context, feed int, record *kgo.Record) (sources []format.Decoded, err error) {
	r.decoded, err = r.feeds[feed].decoder.DecodeRecord(ctx, record, r.decoded[:0])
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
	return cmp.Or(r.options.Source.Feeds[source.Feed].Table, row.ReadableTable(source.Row.Table), source.Record.Topic)
}

func (r *Reader) originOf(source *Source) *event.Origin {
	config := &r.options.Source.Feeds[source.Feed].Format
	if !config.HasChanges() {
		return nil
	}
	origin := eventOf(&source.Decoded, source.Record)
	origin.HasDDLAmongRows = config.Name.IsMySQL()
	return origin
}

func eventOf(decoded *format.Decoded, record *kgo.Record) *event.Origin {
	position := decoded.Origin.Position
	position.ChangedAt = cmp.Or(position.ChangedAt, decoded.EventTime)
	return &event.Origin{
		Table:     decoded.Row.Table,
		Connector: decoded.Origin.Connector,
		Server:    decoded.Origin.ServerName,
		Time:      decoded.EventTime,
		Place:     event.Place{Position: position, Topic: record.Topic, Partition: record.Partition, Offset: record.Offset},
		Renames:   decoded.Renames,
		Effect:    decoded.Effect,
	}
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
	if feed.Table == "" && source.Row.Table == topic && feed.Format.HasChanges() && feed.Format.Connect == nil {
		// Debezium's topic has its table's name if topic.prefix is the database's. Its dots still part that name.
		return row.ParseTablePath(topic, "").Spell(topic)
	}
	if feed.Table == "" {
		return cmp.Or(source.Row.Table, topic)
	}
	return feed.RowTable(topic)
}

// standsAlone reports whether a row is a change in its own right. An old image is not: it only goes with the new image
// that follows it. A transform such as RowKindExtractor can make it one, by turning it into an insert.
func standsAlone(out chain.Output) bool { return out.Change != row.UpdateBefore }

// Transform runs one source row through the chain. The outcome's rows are appended to rows, which it returns.
func (r *Reader) Transform(ctx context.Context, source Source, rows []chain.Output) (Outcome, []chain.Output) {
	outcome := Outcome{Table: r.tableOf(&source), Event: r.originOf(&source)}
	if source.Rejection != nil && !r.isExcluded(source) {
		outcome.Failure = &chain.StepRejection{Plugin: r.options.Source.Plugin(), Rejection: source.Rejection}
	}
	if source.Rejection != nil || source.Filtered {
		outcome.FilterReason = r.whyNoRow(&source)
		return outcome, rows
	}
	first := len(rows)
	source.Row.Table = r.rowTableOf(&source)
	r.Begin(source.Record, source.Index, source.EventTime)
	outcome.Reached = row.Transform
	rows = r.applyRules(&source, r.route(ctx, &source, rows, &outcome), first)
	// An update whose old image alone has passed the chain counts as filtered.
	hasRows := len(rows) > first && (source.Before == nil || slices.ContainsFunc(rows[first:], standsAlone))
	switch {
	case outcome.IsWaiting():
	case outcome.Failure == nil && hasRows:
		outcome.Reached = row.Sink
		outcome.FilterReason = ""
		outcome.Rows = rows[first:len(rows):len(rows)]
		for i := range outcome.Rows {
			outcome.Rows[i].Details = cmp.Or(outcome.Rows[i].Details, source.Details)
		}
		return outcome, rows
	case outcome.Failure != nil && outcome.Failure.Bug != nil:
		outcome.Failure = r.judgeBug(outcome.Failure, source.Row)
	case outcome.Failure != nil && r.Memory == nil && r.isExcluded(source): // with state, a failure undoes changes
		outcome.Failure = nil
	}
	outcome.FilterReason = cmp.Or(outcome.FilterReason, r.whyNoRow(&source))
	return outcome, rows[:first]
}

// whyNoRow is for a source row that reaches no sink, though no transform has filtered it.
func (r *Reader) whyNoRow(source *Source) string {
	switch config := &r.options.Source.Feeds[source.Feed].Format; {
	case source.Record.Value == nil:
		return "it is a tombstone"
	case source.Truncate:
		return "it is a truncate that no sink applies"
	case source.Filtered && source.Rejection == nil && config.Connect != nil:
		return "a transform or a rule of the connect block skips it"
	case source.Filtered && source.Rejection == nil:
		return "the message holds no row, such as a heartbeat or a change of schema"
	default:
		return "no sink takes its table"
	}
}

// Explain returns what each transform makes of a source row that has just been transformed. It changes no state.
func (r *Reader) Explain(ctx context.Context, source Source) []chain.Step {
	if source.Rejection != nil || source.Filtered || source.Row.Schema == format.BareKey {
		return nil
	}
	source.Row.Table = r.rowTableOf(&source)
	r.Begin(source.Record, source.Index, source.EventTime)
	return r.Runner.Explain(ctx, source.Row)
}

// Bypass returns a source row's own values for each table that it leads to, as if the transforms changed none.
func (r *Reader) Bypass(source Source) []chain.Output {
	outputs := r.follow(source)
	for i := range outputs {
		table := outputs[i].Table
		outputs[i].Row = source.Row
		outputs[i].Table = table
		outputs[i].Details = source.Details
	}
	return outputs
}

// route appends all that a source row brings to the sinks, and sets the outcome's Failure and Aggregated.
func (r *Reader) route(ctx context.Context, source *Source, rows []chain.Output, outcome *Outcome) []chain.Output {
	first := len(rows)
	sinks := r.sinks
	if source.IsTombstone() {
		sinks = r.feeds[source.Feed].tombstoneSinks
	}
	waiting := false
	if source.Before != nil {
		source.Before.Table = source.Row.Table
		rows, waiting = r.RouteOldImage(ctx, *source.Before, sinks, rows)
		r.TakeFilterReason()
		if len(rows) == first {
			source.Details = enteringFilter(source.Details)
		}
	}
	switch {
	case source.Window != "":
		rows, outcome.Failure = r.RouteTotal(ctx, source.Window, source.Row, sinks, rows)
	case source.Row.Schema == format.BareKey:
		rows = r.RouteKey(source.Row, sinks, rows)
	default:
		rows, outcome.Failure = r.Route(ctx, source.Row, sinks, rows)
	}
	outcome.Aggregated = outcome.Failure == nil && r.Aggregated()
	outcome.FilterReason = r.TakeFilterReason()
	switch {
	case waiting || outcome.IsWaiting() || len(r.options.Chain) == 0:
	case source.Key != nil && source.Row.Change == row.Delete:
		rows, outcome.Failure = r.deleteByKey(ctx, source, rows, first)
	case outcome.Failure == nil && mayLeaveFilter(source):
		rows, waiting = r.retract(ctx, source, rows, first)
	}
	if waiting {
		outcome.Failure = chain.Waiting
	}
	return rows
}
