package replay

import (
	"cmp"
	"context"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/store"
)

// worker replays some of a selection's partitions, in one goroutine.
type worker struct {
	*run
	action   *dlq.Operation
	walk     *dlq.Walk
	replayer *replayer
	// lookAhead reads the letters after the batch in hand.
	lookAhead *rereader
}

func (r *run) newWorker(a *dlq.Operation, writer *sqlsink.Writer, partitions []kafka.Partition) (*worker, error) {
	repair, err := newRepair(r.queue.job, r.options)
	if err != nil {
		return nil, err
	}
	w := &worker{run: r, action: a, walk: dlq.NewWalk(a.Store, a.Walk.Filter, partitions)}
	w.lookAhead = newRereader(repair, r.queue.Fetcher, r.options)
	letters := store.Job(a.Store.Identity()).Letters()
	w.replayer = &replayer{
		job:       r.queue.job,
		store:     letters,
		dbs:       r.dbs,
		writer:    writer,
		keyIndex:  dlq.NewKeyIndex(letters, writer),
		rereader:  newRereader(repair, r.queue.Fetcher, r.options),
		history:   newHistory(r.queue.job, letters, r.queue.Fetcher),
		following: w.following,
		externals: r.externals.NewWriters(),
		action:    a.ID,
		eligible:  w.isEligible,
		force:     r.options.Force,
		hasRepair: r.options.repairs(),
	}
	return w, nil
}

func (w *worker) isEligible(s dlq.State) bool {
	filter := w.walk.Filter
	if s.Erased == dlq.LetterErased {
		return false
	}
	if s.Status == dlq.Superseded && filter.OnlyDoubtful && s.ActionID != dlq.SupersededByKeyAlone {
		return false
	}
	// If a letter already names this action, an earlier commit has dealt with it, and only the answer was lost.
	isDealtWith := w.action.ID != "" && s.ActionID == w.action.ID
	return filter.Admits(s) && !isDealtWith
}

func (w *worker) following(ctx context.Context, use useDatabases, last *dlq.Letter) ([]candidate, error) {
	ahead := dlq.NewWalk(w.action.Store, w.walk.Filter, []kafka.Partition{last.Partition})
	ahead.Pass(last.ID)
	limit := dlq.PageLetters
	if w.lookAhead.reader.Memory != nil {
		limit = 1
	}
	var letters []*dlq.Letter
	err := use(func(bookkeeping db.Querier, _ *db.Tx) (err error) {
		letters, err = ahead.PeekLetters(ctx, bookkeeping, limit)
		return err
	})
	if err != nil || len(letters) == 0 {
		return nil, err
	}
	return w.lookAhead.read(ctx, letters)
}

func (w *worker) next(ctx context.Context, q db.Querier, limit int) ([]candidate, error) {
	letters, err := w.walk.PeekLetters(ctx, q, min(limit, w.queue.job.BatchSize))
	if err != nil || len(letters) == 0 {
		return nil, err
	}
	return w.replayer.rereader.read(ctx, letters)
}

func (w *worker) count(batch []candidate, done *round) {
	w.walk.Pass(batch[done.length-1].ID)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.action.Result.Add(done.tally)
	for _, problem := range done.problems {
		w.action.Result.AddProblem(problem)
	}
	w.bug = cmp.Or(w.bug, done.bug)
	w.action.Report()
}

// done returns how many letters all the workers have dealt with.
func (w *worker) done() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.action.Result.Done
}

func (w *worker) write(ctx context.Context) error {
	limit := dlq.PageLetters
	rate := w.options.Rate
	if rate > 0 {
		limit = int(min(max(rate/10, 1), dlq.PageLetters))
	}
	for pace := (pacer{limit: limit}); ; {
		var batch []candidate
		began := time.Now()
		err := w.action.Watch.Retry(ctx, "replay letters", func(ctx context.Context) (err error) {
			batch, err = w.next(ctx, w.action.DB, pace.size())
			if err != nil || len(batch) == 0 {
				return err
			}
			// A long reading of the partition says nothing about the pace of transactions.
			if err := w.replayer.readHistory(ctx, briefly(ctx, w.dbs), batch); err != nil {
				return w.dbs.Store.Final(w.dbs.Rows.Final(err))
			}
			commitBegan := time.Now()
			done, err := w.replayer.commit(ctx, batch)
			if err == nil {
				batch = batch[:done.length]
			}
			pace.took(len(batch), commitBegan)
			if err == nil {
				w.count(batch, done)
			} else if w.done() == 0 {
				return w.dbs.Store.Final(w.dbs.Rows.Final(err)) // a missing privilege is no outage to wait out
			}
			return err
		})
		if err != nil || len(batch) == 0 {
			return err
		}
		if rate > 0 && w.done() < w.action.Result.Selected {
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
