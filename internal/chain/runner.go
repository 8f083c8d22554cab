package chain

import (
	"context"
	"time"

	"github.com/spillway/spillway/row"
)

// Output is a row that has reached a sink.
type Output struct {
	row.Row
	// Sink is a position among the job's sinks.
	Sink int
}

// Runner runs rows through a chain. One goroutine uses it at a time.
type Runner struct {
	stages  []stage
	emitter emitter
	// streams holds the source row, then what each link has made of it.
	streams [][]row.Row
}

// New returns a runner of the links, which other runners may share.
func New(links []Link) *Runner {
	r := &Runner{stages: make([]stage, len(links)), streams: make([][]row.Row, len(links)+1)}
	for i, link := range links {
		link.Inputs = inputsOf(links, i)
		r.stages[i].Link = link
	}
	return r
}

// Run appends to out the rows that the last link makes of a source row: none if it is filtered, and none
// if it fails. They stay valid for good, but may share their values with in and with each other.
func (r *Runner) Run(ctx context.Context, in row.Row, out []row.Row) ([]row.Row, *Failure) {
	failure := r.flow(ctx, in)
	if failure == nil {
		out = append(out, r.streams[len(r.stages)]...)
	}
	r.drain()
	return out, failure
}

// Route is Run for sinks, each given as the streams that it reads.
func (r *Runner) Route(ctx context.Context, in row.Row, sinks [][]int, out []Output) ([]Output, *Failure) {
	if len(r.stages) == 0 {
		return Deliver(in, sinks, out), nil
	}
	defer r.drain()
	if failure := r.flow(ctx, in); failure != nil {
		return out, failure
	}
	for sink, inputs := range sinks {
		for _, input := range inputs {
			for _, reached := range r.streams[input] {
				out = append(out, Output{Row: reached, Sink: sink})
			}
		}
	}
	return out, nil
}

// Deliver appends a row as it is for each sink that reads anything.
func Deliver(in row.Row, sinks [][]int, out []Output) []Output {
	for sink, inputs := range sinks {
		if len(inputs) > 0 {
			out = append(out, Output{Row: in, Sink: sink})
		}
	}
	return out
}

func (r *Runner) flow(ctx context.Context, in row.Row) (failure *Failure) {
	current := 0
	defer func() {
		if cause := recover(); cause != nil {
			failure = panicFailure(r.stages[current].Name, cause)
		}
	}()
	r.streams[0] = append(r.streams[0], in)
	began := time.Since(origin)
	for current = range r.stages {
		s := &r.stages[current]
		r.emitter.rows = r.streams[current+1]
		for _, stream := range s.Inputs {
			for _, input := range r.streams[stream] {
				step, err := s.stepFor(input.Schema)
				if err == nil {
					err = r.emitter.apply(ctx, step, input)
				}
				if s.meter.In++; err != nil {
					s.meter.Time += time.Since(origin) - began
					return errorFailure(s.Name, err)
				}
			}
		}
		now := time.Since(origin)
		s.meter.Out, s.meter.Time, began = s.meter.Out+int64(len(r.emitter.rows)), s.meter.Time+now-began, now
		r.streams[current+1], r.emitter.rows = r.emitter.rows, nil
	}
	return nil
}

// drain empties the streams, and lets go of one that a large fan-out has grown.
func (r *Runner) drain() {
	const keepUpTo = 1024
	clear(r.emitter.rows)
	r.emitter.rows = nil
	for i, rows := range r.streams {
		clear(rows)
		if r.streams[i] = rows[:0]; cap(rows) > keepUpTo {
			r.streams[i] = nil
		}
	}
}
