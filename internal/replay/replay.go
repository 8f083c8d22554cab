// Package replay writes dead letters again: on request, with a repair, as a dry run, and as the job's own automatic
// retries. A letter goes through today's decoder, chain and sinks (reread.go), loses what newer rows have overwritten
// (screen.go, history.go), and is written and settled in one transaction (transaction.go).
package replay

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/offsets"
)

// Params says how to replay.
type Params struct {
	// DryRun writes and rolls back.
	DryRun bool
	// Force replays superseded letters too, and overwrites stored rows that may be newer.
	Force bool
	// Rate, unless zero, is the most letters a second. A dry run ignores it.
	Rate float64
	// Set holds field=value for fields of the source row, as parseAssignment reads it.
	Set []string
	// Patch, unless empty, is a list of "SQL expression AS field", computed from the source row.
	Patch string
	// Payload, unless nil, takes the place of one letter's message.
	Payload []byte
}

// note describes the repair, and quotes no data unless the job keeps that.
func (o Params) note(patch *patch, keepsData bool) string {
	var parts []string
	if patch != nil && keepsData {
		parts = append(parts, "patch "+o.Patch)
	} else if patch != nil {
		parts = append(parts, "patch "+strings.Join(patch.targets(), ", "))
	}
	for _, assignment := range o.Set {
		if !keepsData {
			assignment, _, _ = strings.Cut(assignment, "=")
		}
		parts = append(parts, "set "+assignment)
	}
	if o.Payload != nil {
		parts = append(parts, "payload replaced")
	}
	if o.Force {
		parts = append(parts, dlq.ForcedNote)
	}
	return strings.Join(parts, "; ")
}

// Queue is a job's letters, with the means to replay them.
type Queue struct {
	*dlq.Queue
	job *Options
	log *slog.Logger
}

// OpenQueue returns a queue that connects to nothing yet.
func OpenQueue(j *Options, log *slog.Logger) (*Queue, error) {
	finder, err := store.NewLetterFinder(j.Store, j.Letters.JobName)
	if err != nil {
		return nil, err
	}
	options := dlq.QueueOptions{Letters: j.Letters, Pipeline: j.Pipeline, OutageTimeout: j.OutageTimeout}
	return &Queue{Queue: dlq.NewQueue(options, finder, log), job: j, log: log}, nil
}

// Replay sends letters through today's decoder, chain and sinks. Each is applied at most once, and never over
// newer data from its partition. It spends no budget, and waits out an outage as the job would.
func (q *Queue) Replay(ctx context.Context, request dlq.Request, options Params) (*dlq.Result, error) {
	isTooSlow := options.Rate != 0 && options.Rate < 0.01
	if isTooSlow || math.IsNaN(options.Rate) {
		return nil, usage.Errorf("rate must be at least 0.01 letters a second")
	}
	repair, err := newRepair(q.job, options)
	if err != nil {
		return nil, err
	}
	if options.Payload != nil {
		options.Payload, err = q.messageFrom(ctx, request.Filter.IDs, options.Payload)
		if err != nil {
			return nil, err
		}
	}
	request.Filter = request.Filter.AsSeen()
	applies := request.Filter.Only(dlq.Pending, dlq.Ignored, dlq.Superseded)
	applies.OnlyDoubtful = !options.Force && slices.Contains(applies.Statuses, dlq.Superseded)
	applies.Unerased = !slices.Equal(applies.Statuses, []dlq.Status{dlq.Pending}) // no pending letter is erased
	keepsData := !slices.ContainsFunc(q.job.Letters.Handlers[:],
		func(h dlq.Handler) bool { return h.Mode == dlq.Route && !h.IncludeOriginalData })
	entry := dlq.Action{Action: dlq.ActionReplay, Note: options.note(repair.patch, keepsData)}
	if keepsData {
		entry.Payload = options.Payload
	}
	dropsMessages := func(h dlq.Handler) bool { return h.Mode == dlq.Route && !h.KeepsMessage }
	keepsRepair := options.repairs() && !slices.ContainsFunc(q.job.Letters.Handlers[:], dropsMessages)
	if keepsRepair {
		entry.Repair = options.encodeRepair()
	}
	r := &run{queue: q, options: options, showsRows: keepsRepair}
	defer r.close()
	return q.Act(ctx, request, dlq.Plan{Entry: entry, DryRun: options.DryRun, Applies: applies, Check: r.open, Run: r.run})
}

// run is one call of Replay.
type run struct {
	queue     *Queue
	options   Params
	dbs       sink.Databases
	sink      *sqlsink.Sink
	externals sink.Externals
	// showsRows is set if a dry run may quote the rows that it repairs.
	showsRows bool
	// mu guards bug, and the action's result.
	mu  sync.Mutex
	bug error
}

// open connects, and fails at once if the job's tables cannot be written.
func (r *run) open(ctx context.Context, a *dlq.Operation) (err error) {
	j := r.queue.job
	r.dbs = sink.Databases{Rows: a.DB, Store: a.DB}
	if j.SQL.HasTables() {
		database := j.SQL.Database
		// MySQL's driver hangs up when a bulk load fails, which would end a dry run's transaction.
		database.KeepTransaction = r.options.DryRun
		r.dbs.Rows, err = db.Open(database, r.workers(), false)
		if err != nil {
			return err
		}
		if !j.Store.IsSeparate {
			r.dbs.Store = r.dbs.Rows
		}
	}
	r.sink, err = sqlsink.New(j.SQL, r.dbs.Rows.Dialect(), r.queue.log)
	if err != nil {
		return err
	}
	if r.options.DryRun {
		r.sink.AlterNothing()
	}
	if r.options.repairs() {
		r.sink.KeepTypes()
	}
	r.externals, err = j.OpenSinks()
	if err != nil {
		return err
	}
	if _, err := r.sink.Verify(ctx, r.dbs.Rows); err != nil {
		return err
	}
	// A copy of the job file that names other tables must not take the running job's letters there.
	destinations, err := r.sink.Destinations(ctx, r.dbs.Rows)
	if err != nil {
		return err
	}
	err = offsets.RefuseRunningRival(ctx, a.DB, store.Job(a.Store.Identity()), j.Setup.WithDestinations(destinations))
	if err != nil {
		return err
	}
	if err := r.externals.Verify(ctx); err != nil {
		return err
	}
	return r.checkTargets(ctx, a)
}

func (r *run) close() {
	if r.dbs.Rows != nil && r.queue.job.SQL.HasTables() {
		r.dbs.Rows.Close()
	}
	if r.externals != nil {
		r.externals.Close()
	}
}

func (r *run) run(ctx context.Context, a *dlq.Operation) error {
	run := r.write
	if r.options.DryRun {
		run = r.rehearse
	}
	return cmp.Or(run(ctx, a), r.bug)
}

// workers returns how many partitions are replayed at once.
func (r *run) workers() int {
	j := r.queue.job
	hasSingleWriter := j.Store.Database.Abilities().SingleWriter || j.SQL.Database.Abilities().SingleWriter
	if r.options.Rate > 0 || r.options.DryRun || hasSingleWriter {
		return 1
	}
	return min(j.Parallelism, store.FinderConnections-1)
}

// write takes one topic after another, since one may hold the parents of the next.
func (r *run) write(ctx context.Context, a *dlq.Operation) error {
	for _, topic := range kafka.TopicsOf(a.Walk.Partitions) {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(r.workers())
		for _, partition := range a.Walk.Partitions {
			if partition.Topic != topic {
				continue
			}
			group.Go(func() error {
				w, err := r.newWorker(a, r.sink.NewWriter(), []kafka.Partition{partition})
				if err != nil {
					return err
				}
				return w.write(ctx)
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}
