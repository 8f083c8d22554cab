package dlq

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/store"
)

// worker replays some of a selection's partitions, in one goroutine.
type worker struct {
	*replay
	action   *action
	walk     *walk
	replayer *replayer
	// lookAhead reads the letters after the batch in hand.
	lookAhead *rereader
}

func (r *replay) newWorker(a *action, writer *sqlsink.Writer, partitions []kafka.Partition) (*worker, error) {
	repair, err := newRepair(r.queue.job, r.options)
	if err != nil {
		return nil, err
	}
	w := &worker{replay: r, action: a, walk: &walk{owner: a.owner, filter: a.walk.filter, partitions: partitions}}
	w.lookAhead = newRereader(repair, r.queue.fetcher, r.options)
	w.replayer = &replayer{
		job: r.queue.job, owner: a.owner, dbs: r.dbs, writer: writer, keyIndex: NewKeyIndex(a.owner, writer), externals: r.externals.NewWriters(),
		rereader: newRereader(repair, r.queue.fetcher, r.options), action: a.id, force: r.options.Force,
		history: newHistory(r.queue.job, a.owner, r.queue.fetcher), following: w.following, eligible: w.isEligible,
	}
	return w, nil
}

func (w *worker) isEligible(s standing) bool {
	filter := w.walk.filter
	if s.status == Superseded && filter.onlyDoubtful && s.action != store.SupersededByKeyAlone {
		return false
	}
	// A letter that bears this action is from a commit whose answer was lost.
	return slices.Contains(filter.statuses, s.status) && (s.action != w.action.id || w.action.id == "")
}

func (w *worker) following(ctx context.Context, use useDatabases, last *letter) ([]candidate, error) {
	ahead := walk{owner: w.walk.owner, filter: w.walk.filter, partitions: []kafka.Partition{last.partition}, after: last.id}
	limit := pageLetters
	if w.lookAhead.reader.Memory != nil {
		limit = 1
	}
	var letters []*letter
	err := use(func(bookkeeping db.Querier, _ *db.Tx) (err error) {
		letters, err = ahead.peekLetters(ctx, bookkeeping, limit)
		return err
	})
	if err != nil || len(letters) == 0 {
		return nil, err
	}
	return w.lookAhead.read(ctx, letters)
}

func (w *worker) next(ctx context.Context, q db.Querier, limit int) ([]candidate, error) {
	letters, err := w.walk.peekLetters(ctx, q, min(limit, w.queue.job.BatchSize))
	if err != nil || len(letters) == 0 {
		return nil, err
	}
	return w.replayer.rereader.read(ctx, letters)
}

func (w *worker) count(batch []candidate, done *round) {
	w.walk.pass(batch[done.length-1].id)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.action.result.Add(done.tally)
	for _, problem := range done.problems {
		w.action.result.addProblem(problem)
	}
	w.bug = cmp.Or(w.bug, done.bug)
	w.action.report()
}

// done returns how many letters all the workers have dealt with.
func (w *worker) done() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.action.result.Done
}

func (w *worker) write(ctx context.Context) error {
	limit := pageLetters
	rate := w.options.Rate
	if rate > 0 {
		limit = int(min(max(rate/10, 1), pageLetters))
	}
	for pace := (pacer{limit: limit}); ; {
		var batch []candidate
		began := time.Now()
		err := w.action.watch.Retry(ctx, "replay letters", func(ctx context.Context) (err error) {
			batch, err = w.next(ctx, w.action.db, pace.size())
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
		if rate > 0 && w.done() < w.action.result.Selected {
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
