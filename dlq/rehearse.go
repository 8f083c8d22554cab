package dlq

import (
	"context"
	"errors"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/sink/sqlsink"
)

// rehearsalTime bounds one transaction of a dry run, whose locks the running job may be waiting for.
const rehearsalTime = db.LockTimeout / 2

// rehearse is a dry run. It locks no position, and changes no letter.
func (r *replay) rehearse(ctx context.Context, a *action) error {
	failing := map[string]string{}
	pace := pacer{limit: pageLetters}
	w, err := r.newWorker(a, r.sink.NewWriter(), a.walk.partitions)
	if err != nil {
		return err
	}
	for finished := false; !finished; {
		err := r.sink.Try(ctx, r.dbs.Rows, func(trial *sqlsink.Trial) error {
			w.replayer.writer = trial.Writer
			w.replayer.keyIndex = NewKeyIndex(a.owner, trial.Writer)
			var storeDB db.Querier = a.db
			if r.dbs.Store == r.dbs.Rows {
				storeDB = trial.Tx
			}
			for began := time.Now(); time.Since(began) < rehearsalTime; {
				batch, err := w.next(ctx, storeDB, pace.size())
				finished = len(batch) == 0
				if err != nil || finished {
					return err
				}
				if err := w.replayer.readHistory(ctx, within(storeDB, trial.Tx), batch); err != nil {
					return err
				}
				batchBegan := time.Now()
				done, err := w.replayer.rehearse(ctx, storeDB, trial, batch, failing)
				if err != nil {
					return err
				}
				pace.took(done.length, batchBegan)
				w.count(batch, done)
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
func (r *replayer) rehearse(ctx context.Context, storeDB db.Querier, trial *sqlsink.Trial, batch []candidate, failing map[string]string) (*round, error) {
	done := &round{}
	if err := r.admit(ctx, storeDB, trial.Tx, batch, done); err != nil {
		return nil, err
	}
	if err := trial.Write(ctx, done.units); err != nil {
		return nil, err
	}
	r.judge(done)
	r.remember(done)
	if !r.keyIndex.active {
		return done, nil
	}
	for _, l := range done.failed {
		failing[l.id] = l.cause()
	}
	found, err := r.keyIndex.overwrites(ctx, storeDB, trial.Tx, []kafka.Partition{batch[0].partition}, func() []Written { return done.written })
	if err != nil {
		return nil, err
	}
	superseded, err := r.keyIndex.whollyStale(ctx, storeDB, found)
	for _, l := range superseded {
		if cause, found := failing[l.id]; found {
			delete(failing, l.id)
			done.recount(cause)
		}
	}
	return done, err
}
