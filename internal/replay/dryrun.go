package replay

import (
	"context"
	"errors"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink/sqlsink"
)

// rehearsalTime bounds one transaction of a dry run, whose locks the running job may be waiting for.
const rehearsalTime = db.LockTimeout / 2

// rehearse is a dry run. It locks no position, and changes no letter.
func (r *run) rehearse(ctx context.Context, a *dlq.Operation) error {
	failing := map[string]string{}
	pace := pacer{limit: dlq.PageLetters}
	w, err := r.newWorker(a, r.sink.NewWriter(), a.Walk.Partitions)
	if err != nil {
		return err
	}
	for finished := false; !finished; {
		err := r.sink.Try(ctx, r.dbs.Rows, func(trial *sqlsink.Trial) error {
			w.replayer.writer = trial.Writer
			w.replayer.keyIndex = dlq.NewKeyIndex(a.Store, trial.Writer)
			var storeDB db.Querier = a.DB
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
				if err := w.preview(ctx, done); err != nil {
					return err
				}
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

// rehearse writes a batch as a transaction does, but settles nothing. It keeps in failing the cause of each letter that
// fails, by id, so that the tally can be corrected if a later letter supersedes that one.
func (r *replayer) rehearse(
	ctx context.Context, storeDB db.Querier, trial *sqlsink.Trial, batch []candidate, failing map[string]string,
) (*round, error) {
	done := &round{}
	if err := r.admit(ctx, storeDB, trial.Tx, batch, done); err != nil {
		return nil, err
	}
	if err := trial.Write(ctx, done.units); err != nil {
		return nil, err
	}
	r.judge(done)
	r.remember(done)
	if !r.keyIndex.Active {
		return done, nil
	}
	for _, problem := range done.problems {
		if problem.Code != "" {
			failing[problem.ID] = problem.Cause
		}
	}
	superseded, err := r.keyIndex.WouldSupersede(ctx, storeDB, trial.Tx, batch[0].Partition, done.written)
	for _, l := range superseded {
		if cause, found := failing[l.ID]; found {
			delete(failing, l.ID)
			done.recount(cause)
		}
	}
	return done, err
}
