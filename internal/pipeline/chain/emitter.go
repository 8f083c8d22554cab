package chain

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

// maxFanOut is the most rows that a link may make of one source row.
const maxFanOut = 100_000

var errFanOut = row.Reject(row.TooLarge, "", fmt.Sprintf("the row fans out to more than %d rows", maxFanOut))

// overLimit unwinds a step that has passed a limit: it might otherwise go on until memory runs out.
type overLimit struct{ rejection *row.Rejection }

// emitter collects what one link makes of one source row.
type emitter struct {
	rows       []row.Row
	scratch    scratch
	input      *row.Row
	output     *row.Schema
	overflowed bool
	// record is nil for a row that came from no message.
	record    *kgo.Record
	index     int32
	eventTime int64
	state     keyState
	// stateful and aggregates describe the transform whose step is running.
	stateful, aggregates bool
}

type applyFunc = func(context.Context, row.Row, transforms.Emitter) error

// apply calls one of a step's functions with a row. What that emits has the table and the change of in.
func (e *emitter) apply(
	ctx context.Context, s *stage, bound *binding, in *row.Row, call applyFunc, given row.Row,
) error {
	step := &bound.step
	e.input = in
	e.output = step.Output
	e.overflowed = false
	e.stateful = s.state != nil
	e.aggregates = s.aggregates
	if e.stateful {
		if rejection := e.state.enter(s.state, e.Message(), in.At(bound.key)); rejection != nil {
			return rejection
		}
	}
	first := len(e.rows)
	err := call(ctx, given, e)
	if e.overflowed { // The step has recovered the panic itself.
		return errFanOut
	}
	if failed(err) {
		return err
	}
	for i := first; i < len(e.rows); i++ {
		emitted := &e.rows[i]
		if emitted.Schema != step.Output || len(emitted.Values) != step.Output.Len() {
			return errors.New("the step emitted a row that does not have the shape of its Output")
		}
		if s.diverts {
			emitted.Table = s.Into.Spell(e.Message().Topic)
		}
	}
	return nil
}

func (e *emitter) Pass() {
	e.checkFanOut()
	e.rows = append(e.rows, *e.input)
}

func (e *emitter) Add() *row.Row {
	e.checkFanOut()
	e.rows = append(e.rows,
		row.Row{Schema: e.output, Values: e.scratch.take(e.output.Len()), Table: e.input.Table, Change: e.input.Change})
	return &e.rows[len(e.rows)-1]
}

func (e *emitter) Message() transforms.Message {
	record := e.record
	if record == nil {
		return transforms.Message{}
	}
	message := transforms.Message{
		Topic:     record.Topic,
		Partition: record.Partition,
		Offset:    record.Offset,
		Index:     int(e.index),
		Timestamp: record.Timestamp,
		Key:       record.Key,
	}
	if e.eventTime != 0 {
		message.EventTime = time.UnixMilli(e.eventTime)
	}
	for _, header := range record.Headers {
		message.Headers = append(message.Headers, transforms.Header(header))
	}
	return message
}

func (e *emitter) State() transforms.State {
	if !e.stateful {
		return nil
	}
	return &e.state
}

func (e *emitter) Windows() transforms.Windows {
	if !e.aggregates {
		return nil
	}
	return &e.state
}

func (e *emitter) checkFanOut() {
	if len(e.rows) == maxFanOut {
		e.overflowed = true
		panic(overLimit{errFanOut})
	}
}
