package pipeline

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/row"
)

// In the record that stands for a total, these name its window and its table.
const (
	windowHeader = "spillway.window"
	tableHeader  = "spillway.table"
)

// Load returns those of some items of state that are stored.
type Load func(context.Context, []chain.StateKey) (map[chain.StateKey]chain.Cell, error)

// Recall loads the items of state that rows have asked for and that were not in memory. It reports whether any of them
// is stored, in which case those rows saw a wrong answer and must run again. A nil load stands for an empty store.
func (r *Reader) Recall(ctx context.Context, load Load) (bool, error) {
	if r.Memory == nil || len(r.Memory.Missed()) == 0 {
		return false, nil
	}
	var found map[chain.StateKey]chain.Cell
	if load != nil {
		var err error
		found, err = load(ctx, r.Memory.Missed())
		if err != nil {
			return false, fmt.Errorf("read state: %w", err)
		}
	}
	r.Memory.Learn(found)
	return len(found) > 0, nil
}

// Finish runs some source rows as one, with all the fetching and loading that they need. The outcome is that of
// the first to fail, else the last's with the rows of all. Its trace is for the caller to keep or not.
func (r *Reader) Finish(
	ctx context.Context, load Load, sources ...Source,
) (outcome Outcome, trace chain.Trace, err error) {
	if err := r.Open(ctx); err != nil {
		return outcome, trace, err
	}
	for again := true; again && err == nil; {
		err = r.Settle(ctx, func() bool {
			outcome = r.transformAll(ctx, sources)
			trace = r.TakeTrace()
			return outcome.IsWaiting()
		})
		if err == nil {
			again, err = r.Recall(ctx, load)
		}
	}
	return outcome, trace, err
}

func (r *Reader) transformAll(ctx context.Context, sources []Source) (outcome Outcome) {
	var rows []chain.Output
	aggregated := false
	for _, source := range sources {
		outcome, rows = r.Transform(ctx, source, rows)
		if outcome.Failure != nil {
			return outcome
		}
		aggregated = aggregated || outcome.Aggregated
	}
	outcome.Aggregated = aggregated
	outcome.Rows = rows
	if len(rows) > 0 {
		outcome.Reached = row.Sink
	}
	return outcome
}

// TakeTrace returns what the rows since the last call have done with the state.
func (r *Reader) TakeTrace() chain.Trace {
	if r.Memory == nil {
		return chain.Trace{}
	}
	return r.Memory.TakeTrace()
}

// TotalOf returns a closed window's total, as a source row of a record that holds it in JSON.
func (r *Reader) TotalOf(key chain.StateKey, window []byte, offset int64) (Source, error) {
	total, err := r.aggregators[key.Name].Total(window)
	if err != nil {
		return Source{}, fmt.Errorf("read a stored window of %s: %w", key.Name, err)
	}
	source := Source{Feed: r.options.Source.FeedOf(key.Topic), Window: key.Name, Record: &kgo.Record{
		Topic:     key.Topic,
		Partition: key.Partition,
		Offset:    offset,
		Timestamp: time.Now(),
		Value:     total.AppendJSON(nil),
		Headers: []kgo.RecordHeader{
			{Key: windowHeader, Value: []byte(key.Name)},
			{Key: tableHeader, Value: []byte(total.Table)},
		},
	}}
	source.Row = total
	return source, nil
}

// WindowOf returns the name and the shape of the window whose total a record from TotalOf holds. The shape is nil
// if the job no longer has that window.
func (r *Reader) WindowOf(record *kgo.Record) (name string, shape *row.Schema) {
	name = headerOf(record, windowHeader)
	if aggregator := r.aggregators[name]; aggregator != nil {
		shape = aggregator.TotalShape()
	}
	return name, shape
}

func headerOf(record *kgo.Record, key string) string {
	if i := slices.IndexFunc(record.Headers, func(h kgo.RecordHeader) bool { return h.Key == key }); i >= 0 {
		return string(record.Headers[i].Value)
	}
	return ""
}
