// Package trial is the try command: it shows what a job would do with some messages, and keeps nothing.
package trial

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/cli/datafile"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/row"
)

// These bound the rows that wait to be written together.
const (
	batchRows  = 2000
	batchBytes = 8 << 20
)

// Options says what to try, and how to show it.
type Options struct {
	// Topic is the one that the messages are taken to come from.
	Topic    string
	Messages iter.Seq2[datafile.Message, error]
	// Framed says that the messages bring a schema registry's frame if the topic's do.
	Framed      bool
	AgainstSink bool
	JSON        bool
	Out         io.Writer
	Log         *slog.Logger
}

// entry is one source row.
type entry struct {
	line, index int
	// shared is set if its message holds other rows too.
	shared bool
	// window is set for a total, which is no source row.
	window string
	trace  chain.Trace
	record *kgo.Record
	pipeline.Outcome
}

type run struct {
	Options
	job    *config.Job
	feed   int
	reader *pipeline.Reader
	router *sqlsink.Writer
	// trial is nil unless rows are written.
	trial    *sqlsink.Trial
	out      *bufio.Writer
	accounts accounts

	entries []entry
	bytes   int
}

// Run prints the outcome of every source row, and then the ledger. If one of the rows would have stopped the
// job, it returns the error that the job would have ended with.
func Run(ctx context.Context, j *config.Job, o Options) error {
	j = adapted(j, o)
	database := j.Database
	database.KeepTransaction = true
	writes := o.AgainstSink && j.HasSQL()
	pool, err := db.Open(database, 1, !writes)
	if err != nil {
		return err
	}
	defer pool.Close()
	tables, err := sqlsink.New(j.SQLSink(), pool.Dialect(), o.Log)
	if err != nil {
		return err
	}
	tables.AlterNothing()
	r := &run{
		Options: o, job: j, feed: j.Source.FeedOf(o.Topic), reader: pipeline.New(j.Pipeline()), router: tables.NewWriter(),
		out: bufio.NewWriter(o.Out), accounts: newAccounts(j),
	}
	if r.reader.Memory != nil {
		r.reader.Memory.AnyKey = true
	}
	if !writes {
		return r.readAll(ctx)
	}
	return tables.Try(ctx, pool, func(trial *sqlsink.Trial) error {
		for _, warning := range trial.Warnings {
			o.Log.Warn(warning)
		}
		r.trial = trial
		return r.readAll(ctx)
	})
}

// adapted returns the job without what a trial cannot do.
func adapted(j *config.Job, o Options) *config.Job {
	own := *j
	own.Source.Feeds = slices.Clone(j.Source.Feeds)
	if !o.Framed {
		own.Source.Feeds[j.Source.FeedOf(o.Topic)].Format.Framing = format.Unframed
	}
	return &own
}

func (r *run) readAll(ctx context.Context) error {
	var offset int64
	for message, err := range r.Messages {
		if err == nil {
			err = r.add(ctx, message, offset)
		}
		if err != nil {
			// The rows before it are shown, and no ledger, which would pass for the whole file's.
			return cmp.Or(ctx.Err(), errors.Join(err, r.settle(ctx)))
		}
		offset++
		if r.trial == nil || len(r.entries) >= batchRows || r.bytes >= batchBytes {
			if err := r.settle(ctx); err != nil {
				return err
			}
		}
	}
	if err := cmp.Or(r.settle(ctx), r.closeWindows(ctx)); err != nil {
		return err
	}
	r.printLedger()
	return cmp.Or(r.out.Flush(), r.accounts.stop)
}

func (r *run) add(ctx context.Context, message datafile.Message, offset int64) error {
	record := &kgo.Record{
		Topic:     r.Topic,
		Offset:    offset,
		Key:       message.Key,
		Value:     message.Value,
		Headers:   message.Headers,
		Timestamp: message.Time,
	}
	if record.Timestamp.IsZero() {
		record.Timestamp = time.Now()
	}
	sources, err := r.reader.Decode(ctx, r.feed, record)
	for i := 0; i < len(sources) && err == nil; i++ {
		err = r.transform(ctx, entry{line: message.Line, index: i, shared: len(sources) > 1},
			pipeline.Source{Decoded: sources[i], Feed: r.feed, Record: record, Index: int32(i)})
	}
	r.bytes += len(message.Value)
	return cmp.Or(ctx.Err(), err)
}

// transform runs a row through the chain. If the chain keeps state, the row is written at once and not with a batch:
// whether the sink rejects it decides what state the next row sees.
func (r *run) transform(ctx context.Context, e entry, source pipeline.Source) (err error) {
	e.record = source.Record
	e.Outcome, e.trace, err = r.reader.Finish(ctx, nil, source)
	if err != nil {
		return err
	}
	r.entries = append(r.entries, e)
	if r.reader.Memory != nil {
		return r.settle(ctx)
	}
	return nil
}

// closeWindows shows the totals that the end of a BATCH run would write.
func (r *run) closeWindows(ctx context.Context) error {
	if r.reader.Memory == nil {
		return nil
	}
	for _, window := range r.reader.Memory.Windows() {
		total, err := r.reader.TotalOf(window, r.reader.Memory.Changes()[window].Value, 0)
		if err == nil {
			err = r.transform(ctx, entry{window: window.Name}, total)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// settle judges and prints the rows that wait.
func (r *run) settle(ctx context.Context) error {
	units := make([]sink.Unit, len(r.entries))
	for i, e := range r.entries {
		units[i] = sink.Unit{Topic: r.Topic, Record: e.record, Event: e.Event, Rows: e.Rows}
	}
	if r.trial != nil && len(units) > 0 {
		if err := r.trial.Write(ctx, units); err != nil {
			return err
		}
	}
	for i := range r.entries {
		o := r.outcomeOf(&r.entries[i], &units[i])
		r.accounts.add(o)
		if o.rejection == nil && o.verdict != failed && r.reader.Memory != nil {
			r.reader.Memory.Keep(o.trace)
		}
		r.print(o)
	}
	r.entries = r.entries[:0]
	r.bytes = 0
	r.reader.EndBatch()
	return r.out.Flush()
}

// verdict is the column of the ledger that a source row is counted in, or else failed.
type verdict string

const (
	written  verdict = "written"
	filtered verdict = "filtered"
	rejected verdict = "rejected"
	// failed is a row on which a transform has a bug.
	failed verdict = "failed"
)

// outcome is what has become of one source row.
type outcome struct {
	*entry
	verdict verdict
	// plugin and rejection are set for a bad row, even if it is filtered.
	plugin    string
	rejection *row.Rejection
	// tables has the target of each of the Rows, or "" for a sink that has no tables.
	tables []string
}

func (r *run) outcomeOf(e *entry, unit *sink.Unit) outcome {
	o := outcome{entry: e, plugin: "Jdbc", rejection: unit.Rejection, tables: make([]string, len(e.Rows))}
	for i := range e.Rows {
		if out := &e.Rows[i]; r.job.Sinks[out.Sink].Jdbc != nil {
			var noRoute *row.Rejection
			o.tables[i], noRoute = r.router.Destination(r.Topic, out)
			if out.Change != row.UpdateBefore {
				o.rejection = cmp.Or(o.rejection, noRoute)
			}
		}
	}
	if e.Failure != nil {
		o.plugin = e.Failure.Plugin
		o.rejection = e.Failure.Rejection
	}
	switch {
	case e.Failure != nil && e.Failure.Bug != nil:
		o.verdict = failed
	case o.rejection != nil && (e.Reached != row.Source || !r.job.Source.Feeds[r.feed].SkipMalformed):
		o.verdict = rejected
	case !e.Aggregated && (e.Reached != row.Sink || unit.Skipped):
		o.verdict = filtered
	default:
		o.verdict = written
	}
	return o
}
