package pipeline

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/row"
)

// Reach is where a source table's rows go: a bare key for each sink and table. Its Change is Delete unless a
// transform on the way keeps deleted rows.
type Reach []chain.Output

// Reach follows the table of a source row through the chain. It returns what a truncate of it empties, and whether
// it also reaches a sink that is not SQL.
func (r *Reader) Reach(source Source) (emptied Reach, goesElsewhere bool) {
	for _, out := range r.follow(source) {
		switch sink := &r.options.Sinks[out.Sink]; {
		case !sink.IsSQL:
			goesElsewhere = true
		case !sink.SkipsTruncates:
			emptied = append(emptied, out)
		}
	}
	return emptied, goesElsewhere
}

// Split parts rows into those that go where the reach does, and the others.
func (reach Reach) Split(rows []chain.Output) (inside, outside []chain.Output) {
	for _, out := range rows {
		if slices.ContainsFunc(reach, func(key chain.Output) bool { return key.Sink == out.Sink && key.Table == out.Table }) {
			inside = append(inside, out)
		} else {
			outside = append(outside, out)
		}
	}
	return inside, outside
}

// ReachOfTopic is the reach, in all sinks, of a topic's rows that name no table.
func (r *Reader) ReachOfTopic(topic string) Reach {
	return r.follow(Source{Feed: r.options.Source.FeedOf(topic), Record: &kgo.Record{Topic: topic}})
}

func (r *Reader) follow(source Source) Reach {
	isExcluded := func(key chain.Output) bool { return r.ruleFor(&source, &key).Excluded }
	return slices.DeleteFunc(r.routeTable(source), isExcluded)
}

// routeTable returns a bare key for each sink and table that the chain leads a source row's table to.
func (r *Reader) routeTable(source Source) []chain.Output {
	r.Begin(source.Record, source.Index, source.EventTime)
	return r.RouteTruncate(row.Row{Schema: format.BareKey, Table: r.rowTableOf(&source), Change: row.Delete}, r.sinks)
}
