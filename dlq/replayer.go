package dlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/internal/telemetry/step"
	"github.com/spillway/spillway/row"
)

// replayer writes batches of one partition's letters, and settles them in the same transaction.
type replayer struct {
	job      *QueueOptions
	owner    store.Job
	dbs      sink.Databases
	writer   *sqlsink.Writer
	keyIndex *KeyIndex
	rereader *rereader
	history  *history
	// following, unless nil, returns the next letters of the selection in a letter's partition.
	following func(context.Context, useDatabases, *letter) ([]candidate, error)
	externals sink.Writers
	// action is the entry of the activity log that the work counts toward.
	action string
	// eligible reports whether a letter, as it now stands, is still to be replayed.
	eligible func(standing) bool
	// force turns the guard off, and automatic marks the job's own retries.
	force, automatic bool
}

// round is one try at a batch.
type round struct {
	// length is how many of the batch's letters the round deals with.
	length int
	// candidates are those that are still eligible, and units has what is written of each.
	candidates []*candidate
	units      []sink.Unit

	replayed, superseded, skipped []string
	// filtered are the replayed ones that wrote nothing.
	filtered []string
	// failed have their new faults, and history the attempts that are to be recorded.
	failed  []*letter
	history [][]row.Value
	written []Written
	tally   store.Tally
	// problems may have a negative count, for a letter that had failed and is now superseded.
	problems []Unreplayed
	// bug is a transform's, on one of the letters.
	bug error
}

// commit repeats a transaction for as long as the sink asks to do it another way.
func (r *replayer) commit(ctx context.Context, batch []candidate) (*round, error) {
	for done := (&round{}); ; {
		if err := r.writer.Prepare(ctx, r.dbs); err != nil {
			return nil, err
		}
		if err := r.readHistory(ctx, briefly(ctx, r.dbs), batch); err != nil {
			return nil, err
		}
		err := r.dbs.Store.InTx(ctx, func(tx *db.Tx) error {
			if r.dbs.Rows == r.dbs.Store {
				return r.transact(ctx, sink.Txs{Store: tx, Rows: tx}, batch, done)
			}
			// The rows commit first, so that a crash between the two commits repeats them and loses none.
			return r.dbs.Rows.InTx(ctx, func(rows *db.Tx) error { return r.transact(ctx, sink.Txs{Store: tx, Rows: rows}, batch, done) })
		})
		if err == nil {
			step.Reached(step.ReplayCommitted)
		}
		if !errors.Is(err, db.ErrRollback) {
			return done, err
		}
	}
}

// transact holds the partition's position, as its owner's transactions and all other actions do. So nothing
// about its letters changes between reading where they stand and settling them.
func (r *replayer) transact(ctx context.Context, txs sink.Txs, batch []candidate, done *round) error {
	partition := batch[0].partition
	if err := (store.Positions{Job: r.owner.Name}).Hold(ctx, txs.Store, partition); err != nil {
		return fmt.Errorf("lock the position of %s: %w", partition, err)
	}
	step.Reached(step.ReplayLocked)
	r.forgetState()
	earlier := *done
	if err := r.admit(ctx, txs.Store, txs.Rows, batch, done); err != nil {
		return err
	}
	done.keepVerdicts(&earlier)
	if err := r.writer.Write(ctx, txs, done.units); err != nil {
		return err
	}
	step.Reached(step.ReplayWritten)

	r.judge(done)
	if err := r.saveState(ctx, txs.Store, done); err != nil {
		return err
	}
	if err := r.settle(ctx, txs.Store, done); err != nil {
		return fmt.Errorf("update letters: %w", err)
	}
	if err := r.keyIndex.recordReplayed(ctx, txs, done.written); err != nil {
		return fmt.Errorf("record what the replay has written: %w", err)
	}
	superseded, err := r.keyIndex.supersede(ctx, txs, []kafka.Partition{partition}, func() []Written { return done.written })
	if err != nil {
		return err
	}
	for _, l := range superseded {
		if l.action == r.action && !r.automatic {
			done.recount(l.cause())
		}
	}
	if err := r.owner.Count(ctx, txs.Store, r.action, done.tally); err != nil {
		return fmt.Errorf("write the activity log: %w", err)
	}
	step.Reached(step.ReplaySettled)
	return r.externals.Flush(ctx, done.units)
}

// judge puts every letter under exactly one of replayed, superseded, failing and skipped.
func (r *replayer) judge(d *round) {
	now := time.Now()
	for i, c := range d.candidates {
		switch unit := &d.units[i]; {
		case c.obstacle != "":
			d.skipped = append(d.skipped, c.id)
			problem := Unreplayed{ID: c.id, Message: c.obstacle, Count: 1, cause: c.obstacle}
			if c.Failure != nil {
				problem.cause = "a bug in " + c.Failure.Plugin
				d.bug = fmt.Errorf("letter %s: %s; on_panic = REJECT would count such a letter as still failing", c.id, c.obstacle)
			}
			d.problems = append(d.problems, problem)
		case c.screening.obstacle != "":
			d.skipped = append(d.skipped, c.id)
			d.problems = append(d.problems, Unreplayed{ID: c.id, Message: c.screening.obstacle, Count: 1, cause: c.screening.obstacle})
		case c.screening.superseded:
			d.superseded = append(d.superseded, c.id)
		case c.Failure != nil:
			r.fail(d, c, RejectedRow{Stage: c.Reached, Plugin: c.Failure.Plugin, Table: c.Table, Rejection: c.Failure.Rejection, Stack: c.Failure.Stack}, now)
		case unit.Rejection != nil:
			r.fail(d, c, RejectedRow{Stage: row.Sink, Plugin: cmp.Or(unit.RejectedBy, "Jdbc"), Table: c.Table, Rejection: explained(unit)}, now)
		default:
			outcome := storedRejection{occurred: now}
			switch {
			case c.Aggregated && len(unit.Rows) == 0:
				outcome.message = "the row went into a window"
			case (len(unit.Rows) == 0 || unit.Skipped) && c.screening.resets == nil:
				outcome.message = "the row was filtered"
			default:
				// What was left out of it is overwritten for earlier letters too.
				d.written = append(d.written, Written{Record: c.record, Unit: new(c.unit()), id: c.id})
			}
			d.replayed = append(d.replayed, c.id)
			if outcome.message != "" {
				d.filtered = append(d.filtered, c.id)
			}
			// Otherwise the letter itself says all there is to say of its last attempt.
			if outcome.message != "" || r.rereader.payload != nil {
				d.history = append(d.history, attemptValues(c.id, c.attempts+1, r.action, string(Replayed), outcome))
			}
		}
	}
	d.tally = store.Tally{
		Done: int64(len(d.candidates)), Replayed: int64(len(d.replayed)), Superseded: int64(len(d.superseded)),
		Failing: int64(len(d.failed)), Skipped: int64(len(d.skipped)),
	}
	if r.automatic {
		d.tally.Selected = d.tally.Done
	}
}

func (r *replayer) fail(d *round, c *candidate, rejected RejectedRow, now time.Time) {
	l := *c.letter
	if l.attempts == 1 {
		d.history = append(d.history, attemptValues(l.id, 1, "", failedOutcome, l.storedRejection))
	}
	if l.status == Ignored {
		d.history = append(d.history, attemptValues(l.id, ignoringAttempt, l.action, string(Ignored), storedRejection{occurred: now}))
	}
	l.storedRejection = newStoredRejection(r.job.Letters, rejected, now)
	l.action = r.action
	l.attempts++
	d.history = append(d.history, attemptValues(l.id, l.attempts, r.action, failedOutcome, l.storedRejection))
	if r.automatic {
		l.retries++
	}
	// One that was ignored or superseded stays so, unless the guard has just found data in it.
	if l.status == Superseded && !r.force {
		l.status = Pending
	}
	if l.status == Pending {
		l.scheduleRetry(r.job.Letters)
	}
	d.failed = append(d.failed, &l)
	d.problems = append(d.problems, Unreplayed{ID: l.id, Code: l.code, Message: l.message, Count: 1, cause: l.cause()})
}

// recount moves a letter from failing to superseded.
func (d *round) recount(cause string) {
	d.tally.Failing--
	d.tally.Superseded++
	d.problems = append(d.problems, Unreplayed{Count: -1, cause: cause})
}

// attemptValues follows store.Attempts.
func attemptValues(id string, number int, action, outcome string, f storedRejection) []row.Value {
	text := row.StringValue
	return []row.Value{
		text(id), row.IntValue(int64(number)), row.IntValue(f.occurred.UnixMilli()), text(action), text(outcome),
		row.IntValue(int64(f.stage)), text(string(f.code)), text(f.message),
	}
}

func (r *replayer) settle(ctx context.Context, tx *db.Tx, d *round) error {
	letters := letterStore{job: r.owner.Name}
	// Only the first ignoringAttempt names the action that ignored the letter, and so later ones give way to it.
	history := db.NewInsert(tx, store.Attempts.Name, store.Attempts.ColumnNames(), tx.Dialect().OnConflict(store.Attempts.PrimaryKey, nil))
	for _, values := range d.history {
		if err := history.Add(ctx, values...); err != nil {
			return err
		}
	}
	steps := []func() error{
		func() error { return history.Flush(ctx) },
		func() error { return letters.settle(ctx, tx, d.replayed, Replayed, r.action) },
		func() error { return letters.settle(ctx, tx, d.superseded, Superseded, r.action) },
		func() error { return letters.failAgain(ctx, tx, d.failed) },
	}
	if r.keyIndex.active {
		steps = append(steps, func() error { return deleteByID(ctx, tx, store.Keys, slices.Concat(d.replayed, d.superseded)) })
		steps = append(steps, func() error { return markUnwritten(ctx, tx, d.filtered, "status = 'replayed'") })
	}
	if r.automatic {
		steps = append(steps, func() error { return letters.update(ctx, tx, d.skipped, "retry_at = 0") })
	}
	for _, each := range steps {
		if err := each(); err != nil {
			return err
		}
	}
	return nil
}
