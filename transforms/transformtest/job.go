package transformtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

// Job is a started transform with a JSON source before it, and its state in memory. One goroutine uses it at a time.
type Job struct {
	decoder   format.Decoder
	links     []chain.Link
	lifecycle chain.Lifecycle
	runner    *chain.Runner
	output    *row.Schema
	// table, unless empty, is that of the input, and tables are those of the last rows that came out.
	table  string
	tables []string
}

func newJob(links []chain.Link, decoder format.Decoder, output *row.Schema) *Job {
	j := &Job{decoder: decoder, links: links, runner: chain.New(links), output: output}
	if j.runner.Memory != nil {
		j.runner.Memory.AnyKey = true
	}
	return j
}

// Output returns the shape of the rows that come out, as far as it is known at start.
func (j *Job) Output() *row.Schema { return j.output }

// Close closes the transform, which its first row has opened.
func (j *Job) Close() error { return j.lifecycle.Close(j.links) }

// Run sends one JSON object through the transform, as a batch of its own. It returns the rows that come out as
// compact JSON objects, without their absent fields. The error is a *row.Rejection only if the transform
// rejected the row, and an outage is returned at once.
func (j *Job) Run(ctx context.Context, input string) ([]string, error) {
	return j.RunMessage(ctx, transforms.Message{}, input)
}

// RunMessage is Run for a row that comes from a message. One without a key passes for one with the right key.
func (j *Job) RunMessage(ctx context.Context, from transforms.Message, input string) ([]string, error) {
	objects, trace, err := j.try(ctx, from, input)
	if err == nil && j.runner.Memory != nil {
		j.runner.Memory.Keep(trace)
	}
	return objects, err
}

// try is RunMessage with the state left as it was.
func (j *Job) try(
	ctx context.Context, from transforms.Message, input string,
) (objects []string, trace chain.Trace, err error) {
	decoded := j.decoder.Decode([]byte(input), nil)
	if rejection := decoded[0].Rejection; rejection != nil {
		return nil, trace, errors.New("the input does not reach the transform: " + rejection.Error())
	}
	if len(decoded) != 1 || decoded[0].Filtered {
		return nil, trace, errors.New("the input must be one JSON object")
	}
	if err := j.lifecycle.Open(ctx, j.links); err != nil {
		return nil, trace, err
	}
	in := decoded[0].Row
	record := recordOf(from)
	in.Table = cmp.Or(j.table, from.Topic)
	j.tables = nil
	var eventTime int64
	if !from.EventTime.IsZero() {
		eventTime = from.EventTime.UnixMilli()
	}
	before := slices.Clone(in.Values)
	defer clear(in.Values) // as a chain does, so that a transform which keeps its input fails its tests too
	var rows []row.Row
	var failure *chain.StepRejection
	defer j.runner.EndBatch()
	err = j.runner.Settle(ctx, func() bool {
		j.runner.Begin(record, int32(from.Index), eventTime)
		rows, failure = j.runner.Run(ctx, in, nil)
		if j.runner.Memory != nil {
			trace = j.runner.Memory.TakeTrace()
		}
		return failure == chain.Waiting
	})
	switch {
	case err != nil:
		return nil, trace, err
	case !slices.Equal(in.Values, before):
		return nil, trace, errors.New("the transform changed its input")
	case failure != nil && failure.Bug != nil:
		return nil, trace, fmt.Errorf("the transform has a bug: %w\n%s", failure.Bug, failure.Stack)
	case failure != nil:
		return nil, trace, failure.Rejection
	}
	for _, emitted := range rows {
		objects = append(objects, string(emitted.AppendJSON(nil)))
		j.tables = append(j.tables, row.ReadableTable(emitted.Table))
	}
	return objects, trace, nil
}

func recordOf(m transforms.Message) *kgo.Record {
	record := &kgo.Record{Topic: m.Topic, Partition: m.Partition, Offset: m.Offset, Timestamp: m.Timestamp, Key: m.Key}
	for _, header := range m.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader(header))
	}
	return record
}

// Totals returns what a Window would write if all its windows closed now.
func (j *Job) Totals() (objects []string, err error) {
	if j.runner.Memory == nil {
		return nil, nil
	}
	for _, window := range j.runner.Memory.Windows() {
		total, err := chain.Aggregators(j.links)[window.Name].Total(j.runner.Memory.Changes()[window].Value)
		if err != nil {
			return nil, err
		}
		objects = append(objects, string(total.AppendJSON(nil)))
	}
	return objects, nil
}
