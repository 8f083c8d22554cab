package chain

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

// Output is a row that has reached a sink.
type Output struct {
	row.Row
	// Sink is a position among the job's sinks.
	Sink int
	// Details are those of the source row, and nil for most.
	Details *event.Details
}

// Runner runs rows through a chain. One goroutine uses it at a time.
type Runner struct {
	// Memory is nil unless a link keeps state.
	Memory *Memory
	// Waited is how many rows the last source row that is Waiting had fanned out to by then.
	Waited int

	stages  []stage
	emitter emitter
	// streams holds the source row, then what each link has made of it.
	streams [][]row.Row
	// renamed is a link's input under its new table.
	renamed    row.Row
	slab       slab
	stopwatch  stopwatch
	retracting retraction
	// filterReason is that of the last link that has emitted nothing for its rows.
	filterReason string
	// observe is nil outside Explain.
	observe func(*stage, []row.Row)
}

// New returns a runner of the links, which other runners may share.
func New(links []Link) *Runner {
	r := &Runner{stages: make([]stage, len(links)), streams: make([][]row.Row, len(links)+1)}
	for i, link := range links {
		link.Inputs = inputsOf(links, i)
		r.stages[i].Link = link
		r.stages[i].diverts = link.Diverts()
		r.stages[i].filterReason = link.filterReason()
		_, r.stages[i].aggregates = link.Transform.(transforms.Aggregator)
		if link.dependsOnTable() {
			r.stages[i].routes = map[rowTable]tableRoute{}
		}
		if spec, keeps := StateOf(link); keeps {
			r.stages[i].state = &spec
		}
	}
	if KeepsState(links) {
		r.Memory = newMemory()
		r.emitter.state.memory = r.Memory
	}
	return r
}

// Begin says which of a record's source rows the next calls are about. Its event's time is in milliseconds, or 0.
func (r *Runner) Begin(record *kgo.Record, index int32, eventTime int64) {
	r.emitter.record = record
	r.emitter.index = index
	r.emitter.eventTime = eventTime
	r.emitter.state.aggregated = false
	r.filterReason = ""
}

// Aggregated reports whether the source row has gone into a window.
func (r *Runner) Aggregated() bool { return r.emitter.state.aggregated }

// Run appends to out the rows that the last link makes of a source row: none if it is filtered, and none
// if it fails. They stay valid for good, but may share their values with in and with each other.
func (r *Runner) Run(ctx context.Context, in row.Row, out []row.Row) ([]row.Row, *StepRejection) {
	failure := r.flow(ctx, 0, in)
	if failure == nil {
		out = append(out, r.leaving(len(r.stages), in.Values)...)
	}
	r.drain()
	return out, failure
}

// Route is Run for sinks, each given as the streams that it reads.
func (r *Runner) Route(ctx context.Context, in row.Row, sinks [][]int, out []Output) ([]Output, *StepRejection) {
	if len(r.stages) == 0 {
		return deliver(in, sinks, out), nil
	}
	return r.route(ctx, 0, in, sinks, out)
}

// RouteOldImage is Route for the old image of an update, which changes no state. One that the chain refuses was
// never written, and must not hold up the update that mends it.
func (r *Runner) RouteOldImage(
	ctx context.Context, in row.Row, sinks [][]int, out []Output,
) (_ []Output, waiting bool) {
	var failure *StepRejection
	route := func() { out, failure = r.Route(ctx, in, sinks, out) }
	if r.Memory == nil {
		route()
	} else {
		r.Memory.Aside(route)
	}
	return out, failure == Waiting
}

// RouteTotal is Route for a total of the window whose state has a name.
func (r *Runner) RouteTotal(
	ctx context.Context, name string, total row.Row, sinks [][]int, out []Output,
) ([]Output, *StepRejection) {
	link := slices.IndexFunc(r.stages, func(s stage) bool { return s.state != nil && s.state.Name == name })
	return r.route(ctx, link+1, total, sinks, out)
}

func (r *Runner) route(
	ctx context.Context, stream int, in row.Row, sinks [][]int, out []Output,
) ([]Output, *StepRejection) {
	defer r.drain()
	if failure := r.flow(ctx, stream, in); failure != nil {
		return out, failure
	}
	for sink, inputs := range sinks {
		for _, input := range inputs {
			for _, reached := range r.leaving(input, in.Values) {
				out = append(out, Output{Row: reached, Sink: sink})
			}
		}
	}
	return out, nil
}

// deliver appends a row as it is for each sink that reads anything.
func deliver(in row.Row, sinks [][]int, out []Output) []Output {
	for sink, inputs := range sinks {
		if len(inputs) > 0 {
			out = append(out, Output{Row: in, Sink: sink})
		}
	}
	return out
}

// flow puts a row in a stream, and runs the links that come after that.
func (r *Runner) flow(ctx context.Context, stream int, in row.Row) (failure *StepRejection) {
	current := stream
	defer func() {
		if cause := recover(); cause != nil {
			failure = panicFailure(r.stages[current].Name, cause)
		}
	}()
	r.streams[stream] = append(r.streams[stream], in)
	r.stopwatch.start()
	for ; current < len(r.stages) && failure == nil; current++ {
		s := &r.stages[current]
		r.emitter.rows = r.streams[current+1]
		s.filtered = s.filtered && r.retracting != notRetracting
		var given int64
		given, failure = r.runLink(ctx, s)
		if failure != Waiting {
			s.meter.In += given
		} else {
			r.Waited = int(given)
		}
		if given == 0 { // as for all but one of a transform's links for each table
			r.emitter.rows = nil
			continue
		}
		if failure == nil {
			s.meter.Out += int64(len(r.emitter.rows))
			r.noteOutput(s)
		}
		s.meter.Time += r.stopwatch.lap()
		r.streams[current+1] = r.emitter.rows
		r.emitter.rows = nil
		s.inScratch = true
	}
	return failure
}

// runLink goes on after a row that waits, so that one fetch serves all that the source row has fanned out to.
func (r *Runner) runLink(ctx context.Context, s *stage) (given int64, failure *StepRejection) {
	for _, stream := range s.Inputs {
		for i := range r.streams[stream] {
			input := &r.streams[stream][i]
			taken := true
			passes := true
			if s.routes != nil {
				r.renamed = *input
				input = &r.renamed
				taken, passes = r.admit(s, input)
			}
			if taken {
				given++
			}
			if !passes {
				continue
			} else if s.down != nil {
				return given, Waiting
			}
			bound, err := s.bindingFor(input.Schema)
			if err == nil {
				err = r.applyTo(ctx, s, bound, input)
			}
			switch {
			case err == nil:
			case s.waits(bound, err):
				failure = Waiting
			case failure == nil: // else an earlier row may yet fail first
				return given, errorFailure(s.Name, err)
			}
		}
	}
	return given, failure
}

// drain empties the streams, and lets go of one that a large fan-out has grown.
func (r *Runner) drain() {
	const keepUpTo = 1024
	clear(r.emitter.rows)
	r.emitter.rows = nil
	r.emitter.scratch.reset()
	for i, rows := range r.streams {
		clear(rows)
		r.streams[i] = rows[:0]
		if cap(rows) > keepUpTo {
			r.streams[i] = nil
		}
	}
}
