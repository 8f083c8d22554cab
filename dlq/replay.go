package dlq

import (
	"cmp"
	"context"
	"errors"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/books"
	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/outlet"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sqldb"
)

// rehearsalTime bounds one transaction of a dry run, whose locks the running job may be waiting for.
const rehearsalTime = sqldb.LockTimeout / 2

// ReplayOptions says how to replay.
type ReplayOptions struct {
	// DryRun writes and rolls back.
	DryRun bool
	// Force replays superseded letters too, and overwrites stored rows that may be newer.
	Force bool
	// Rate, unless zero, is the most letters a second. A dry run ignores it.
	Rate float64
	// Set holds field=value for fields of the source row. A value that is not JSON is text.
	Set []string
	// Patch, unless empty, is a list of "SQL expression AS field", computed from the source row.
	Patch string
	// Payload, unless nil, takes the place of one letter's message.
	Payload []byte
}

// note describes the repair, and quotes no data unless the job keeps that.
func (o ReplayOptions) note(patch *patch, keepsData bool) string {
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
		parts = append(parts, "forced")
	}
	return strings.Join(parts, "; ")
}

// Replay sends letters through today's decoder, chain and sinks. Each is applied at most once, and never over
// newer data from its partition. It spends no budget, and waits out an outage as the job would.
func (q *Queue) Replay(ctx context.Context, request Request, options ReplayOptions) (*Result, error) {
	if options.Rate < 0 || math.IsNaN(options.Rate) || options.Rate > 0 && options.Rate < 0.01 {
		return nil, refuse("rate must be at least 0.01 letters a second")
	}
	repair, err := newRepair(q.job, options)
	if err != nil {
		return nil, err
	}
	if options.Payload != nil {
		if options.Payload, err = q.messageFrom(ctx, request.Filter.ids, options.Payload); err != nil {
			return nil, err
		}
	}
	allowed := []Status{Pending, Ignored}
	if options.Force {
		allowed = append(allowed, Superseded)
	}
	keepsData := !slices.ContainsFunc(q.job.Handlers[:], func(h job.Handler) bool { return h.Mode == job.Route && !h.IncludeOriginalData })
	entry := books.Action{Action: replaying, Note: options.note(repair.patch, keepsData)}
	if keepsData {
		entry.Payload = options.Payload
	}
	r := &replay{queue: q, options: options, rereader: newRereader(repair, q.fetcher, options)}
	defer r.close()
	return q.act(ctx, request, plan{entry: entry, dryRun: options.DryRun, applies: request.Filter.only(allowed...), check: r.open, run: r.run})
}

// replay is one call of Replay.
type replay struct {
	queue    *Queue
	options  ReplayOptions
	rereader *rereader
	dbs      sink.Databases
	sink     *sink.Sink
	outlets  *outlet.Outlets
	bug      error
}

// open connects, and fails at once if the job's tables cannot be written.
func (r *replay) open(ctx context.Context, a *action) (err error) {
	j := r.queue.job
	if r.dbs = (sink.Databases{Rows: a.db, Books: a.db}); j.HasSQL() {
		database := j.Database
		// MySQL's driver hangs up when a bulk load fails, which would end a dry run's transaction.
		database.NoLocalInfile = database.NoLocalInfile || r.options.DryRun
		if r.dbs.Rows, err = sink.Connect(database, 1, false); err != nil {
			return err
		}
		if !j.BooksApart {
			r.dbs.Books = r.dbs.Rows
		}
	}
	if r.options.DryRun && j.Source.UnknownFields == job.AddUnknown {
		r.queue.log.Warn("a dry run adds no column, so it leaves out the fields that the replay would add one for")
		j = new(*j)
		j.Source.UnknownFields = job.IgnoreUnknown
	}
	if r.sink, err = sink.New(j, r.dbs.Rows.Dialect(), r.queue.log); err != nil {
		return err
	}
	if r.outlets, err = outlet.Open(j, os.Stdout); err != nil {
		return err
	}
	if _, err := r.sink.Verify(ctx, r.dbs.Rows); err != nil {
		return err
	}
	return r.outlets.Verify(ctx)
}

func (r *replay) close() {
	if r.dbs.Rows != nil && r.queue.job.HasSQL() {
		r.dbs.Rows.Close()
	}
	if r.outlets != nil {
		r.outlets.Close()
	}
}

func (r *replay) newReplayer(a *action, writer *sink.Writer) *replayer {
	return &replayer{
		job: r.queue.job, owner: a.owner, dbs: r.dbs, writer: writer, guard: NewGuard(a.owner, writer), outlets: r.outlets.NewBatch(),
		rereader: r.rereader, action: a.id, force: r.options.Force,
		// A letter that bears this action is from a commit whose answer was lost.
		eligible: func(s standing) bool {
			return slices.Contains(a.walk.filter.statuses, s.status) && (s.action != a.id || a.id == "")
		},
	}
}

func (r *replay) run(ctx context.Context, a *action) error {
	run := r.write
	if r.options.DryRun {
		run = r.rehearse
	}
	return cmp.Or(run(ctx, a), r.bug)
}

func (r *replay) next(ctx context.Context, a *action, q sqldb.Querier, limit int) ([]candidate, error) {
	letters, err := a.walk.peekLetters(ctx, q, min(limit, r.queue.job.BatchSize))
	if err != nil || len(letters) == 0 {
		return nil, err
	}
	return r.rereader.read(ctx, letters)
}

func (r *replay) count(a *action, batch []candidate, done *round) {
	a.walk.pass(batch[len(batch)-1].id)
	a.result.Add(done.tally)
	for _, problem := range done.problems {
		a.result.addProblem(problem)
	}
	r.bug = cmp.Or(r.bug, done.bug)
	a.report()
}

func (r *replay) write(ctx context.Context, a *action) error {
	replayer, limit, rate := r.newReplayer(a, r.sink.NewWriter()), pageLetters, r.options.Rate
	if rate > 0 {
		limit = int(min(max(rate/10, 1), pageLetters))
	}
	for pace := (pacer{limit: limit}); ; {
		var batch []candidate
		began := time.Now()
		err := a.watch.Retry(ctx, "replay letters", func(ctx context.Context) (err error) {
			if batch, err = r.next(ctx, a, a.db, pace.size()); err != nil || len(batch) == 0 {
				return err
			}
			defer pace.took(len(batch), time.Now())
			done, err := replayer.commit(ctx, batch)
			if err == nil {
				r.count(a, batch, done)
			} else if a.result.Done == 0 {
				return r.dbs.Books.Final(r.dbs.Rows.Final(err)) // a missing privilege is no outage to wait out
			}
			return err
		})
		if err != nil || len(batch) == 0 {
			return err
		}
		if rate > 0 && a.result.Done < a.result.Selected {
			select {
			case <-time.After(time.Duration(float64(len(batch))/rate*float64(time.Second)) - time.Since(began)):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}

// pacer keeps transactions short where rows are slow, since the partition's owner waits for each.
type pacer struct{ limit, now int }

func (p *pacer) size() int { return cmp.Or(p.now, min(p.limit, 100)) }

func (p *pacer) took(letters int, began time.Time) {
	const aim = time.Second
	p.now = max(1, min(p.limit, 4*p.size(), int(time.Duration(letters)*aim/max(time.Since(began), time.Millisecond))))
}

// rehearse is a dry run. It locks no position, and changes no letter.
func (r *replay) rehearse(ctx context.Context, a *action) error {
	failing, pace := map[string]string{}, pacer{limit: pageLetters}
	for finished := false; !finished; {
		err := r.sink.Try(ctx, r.dbs.Rows, func(trial *sink.Trial) error {
			replayer := r.newReplayer(a, trial.Writer)
			var books sqldb.Querier = a.db
			if r.dbs.Books == r.dbs.Rows {
				books = trial.Tx
			}
			for began := time.Now(); time.Since(began) < rehearsalTime; {
				batch, err := r.next(ctx, a, books, pace.size())
				if finished = len(batch) == 0; err != nil || finished {
					return err
				}
				batchBegan := time.Now()
				done, err := replayer.rehearse(ctx, books, trial, batch, failing)
				if err != nil {
					return err
				}
				pace.took(len(batch), batchBegan)
				r.count(a, batch, done)
			}
			return nil
		})
		if err != nil {
			return errors.Join(err, ctx.Err())
		}
	}
	return nil
}

// rehearse is transact with nothing settled. Failing has the causes of the letters that a later one may supersede.
func (r *replayer) rehearse(ctx context.Context, books sqldb.Querier, trial *sink.Trial, batch []candidate, failing map[string]string) (*round, error) {
	done := &round{}
	if err := r.admit(ctx, books, trial.Tx, batch, done); err != nil {
		return nil, err
	}
	if err := trial.Write(ctx, done.units); err != nil {
		return nil, err
	}
	r.judge(done)
	if r.remember(done); !r.guard.active {
		return done, nil
	}
	for _, l := range done.failed {
		failing[l.id] = l.cause()
	}
	overtaken, err := r.guard.overtaken(ctx, books, trial.Tx, []job.Partition{batch[0].partition}, func() []Written { return done.written })
	if err != nil {
		return nil, err
	}
	superseded, err := r.guard.whollyStale(ctx, books, overtaken)
	for _, l := range superseded {
		if cause, found := failing[l.id]; found {
			delete(failing, l.id)
			done.recount(cause)
		}
	}
	return done, err
}
