package dlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/books"
	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/offsets"
	"github.com/spillway/spillway/internal/outlet"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sqldb"
	"github.com/spillway/spillway/internal/step"
	"github.com/spillway/spillway/row"
)

// replayer writes batches of one partition's letters, and settles them in the same transaction.
type replayer struct {
	job      *job.Job
	owner    books.Job
	dbs      sink.Databases
	writer   *sink.Writer
	guard    *Guard
	rereader *rereader
	outlets  *outlet.Batch
	// action is the entry of the activity log that the work counts toward.
	action string
	// eligible reports whether a letter, as it now stands, is still to be replayed.
	eligible func(standing) bool
	// force turns the guard off, and automatic marks the job's own retries.
	force, automatic bool
}

// round is one try at a batch.
type round struct {
	// candidates are those that are still eligible. units and overtaken follow them.
	candidates []*candidate
	units      []sink.Unit
	overtaken  []bool

	replayed, superseded, skipped []string
	// failed have their new faults, and history the attempts that are to be recorded.
	failed  []*letter
	history [][]row.Value
	written []Written
	tally   books.Tally
	// problems may have a negative count, for a letter that had failed and is now superseded.
	problems []Problem
	// bug is a transform's, on one of the letters.
	bug error
}

// commit repeats a transaction for as long as the sink asks to do it another way.
func (r *replayer) commit(ctx context.Context, batch []candidate) (*round, error) {
	for done := (&round{}); ; {
		if err := r.writer.Prepare(ctx, r.dbs); err != nil {
			return nil, err
		}
		err := r.dbs.Books.InTx(ctx, func(tx *sqldb.Tx) error {
			if r.dbs.Rows == r.dbs.Books {
				return r.transact(ctx, sink.Txs{Books: tx, Rows: tx}, batch, done)
			}
			// The rows commit first, so that a crash between the two commits repeats them and loses none.
			return r.dbs.Rows.InTx(ctx, func(rows *sqldb.Tx) error { return r.transact(ctx, sink.Txs{Books: tx, Rows: rows}, batch, done) })
		})
		if err == nil {
			step.Reached(step.ReplayCommitted)
		}
		if !errors.Is(err, sqldb.ErrRollback) {
			return done, err
		}
	}
}

// transact holds the partition's position, as its owner's transactions and all other actions do. So nothing
// about its letters changes between reading where they stand and settling them.
func (r *replayer) transact(ctx context.Context, txs sink.Txs, batch []candidate, done *round) error {
	partition := batch[0].partition
	if err := (offsets.Store{Job: r.owner.Name}).Hold(ctx, txs.Books, partition); err != nil {
		return fmt.Errorf("lock the position of %s: %w", partition, err)
	}
	step.Reached(step.ReplayLocked)
	r.forgetState()
	earlier := *done
	if err := r.admit(ctx, txs.Books, txs.Rows, batch, done); err != nil {
		return err
	}
	done.keepVerdicts(&earlier)
	if err := r.writer.Write(ctx, txs, done.units); err != nil {
		return err
	}
	step.Reached(step.ReplayWritten)

	r.judge(done)
	if err := r.saveState(ctx, txs.Books, done); err != nil {
		return err
	}
	if err := r.settle(ctx, txs.Books, done); err != nil {
		return fmt.Errorf("update letters: %w", err)
	}
	superseded, err := r.guard.supersede(ctx, txs, []job.Partition{partition}, func() []Written { return done.written })
	if err != nil {
		return err
	}
	for _, l := range superseded {
		if l.action == r.action && !r.automatic {
			done.recount(l.cause())
		}
	}
	if err := r.owner.Count(ctx, txs.Books, r.action, done.tally); err != nil {
		return fmt.Errorf("write the activity log: %w", err)
	}
	step.Reached(step.ReplaySettled)
	return r.outlets.Send(ctx, done.units)
}

// admit starts a round with the letters that are still eligible, less their rows that newer ones have overtaken.
func (r *replayer) admit(ctx context.Context, books sqldb.Querier, rows *sqldb.Tx, batch []candidate, into *round) error {
	if err := r.recall(ctx, books, batch); err != nil {
		return err
	}
	ids := make([]string, len(batch))
	for i := range batch {
		ids[i] = batch[i].id
	}
	now, err := store{}.standings(ctx, books, ids)
	var keys map[string][]storedKey
	if err == nil && r.guard.active && !r.force {
		keys, err = keysByLetter(ctx, books, ids)
	}
	if err != nil {
		return fmt.Errorf("read letters: %w", err)
	}
	*into = round{}
	for i := range batch {
		c := &batch[i]
		if c.standing = now[c.id]; !r.eligible(c.standing) {
			continue
		}
		unit, overtaken := sink.Unit{Topic: c.partition.Topic, Partition: c.partition.Number, Rows: c.Rows}, false
		if !r.force {
			if overtaken, err = r.guard.screen(ctx, rows, &unit, keys[c.id], c.keeps); err != nil {
				return err
			}
		}
		if overtaken {
			unit.Rows = nil
		}
		into.candidates, into.units, into.overtaken = append(into.candidates, c), append(into.units, unit), append(into.overtaken, overtaken)
	}
	return r.outlets.Pack(ctx, into.units)
}

// keepVerdicts takes over those of a round that the sink rolled back, unless the batch has changed since.
func (d *round) keepVerdicts(earlier *round) {
	sameRows := func(a, b sink.Unit) bool { return len(a.Rows) == len(b.Rows) && a.InsertOnly == b.InsertOnly }
	if slices.Equal(d.candidates, earlier.candidates) && slices.EqualFunc(d.units, earlier.units, sameRows) {
		d.units = earlier.units
	}
}

// judge puts every letter under exactly one of replayed, superseded, failing and skipped.
func (r *replayer) judge(d *round) {
	now := time.Now()
	for i, c := range d.candidates {
		switch unit := &d.units[i]; {
		case c.obstacle != "":
			d.skipped = append(d.skipped, c.id)
			problem := Problem{ID: c.id, Message: c.obstacle, Count: 1, cause: c.obstacle}
			if c.Failure != nil {
				problem.cause = "a bug in " + c.Failure.Plugin
				d.bug = fmt.Errorf("letter %s: %s; on_panic = REJECT would count such a letter as still failing", c.id, c.obstacle)
			}
			d.problems = append(d.problems, problem)
		case d.overtaken[i]:
			d.superseded = append(d.superseded, c.id)
		case c.Failure != nil:
			r.fail(d, c, Failure{Stage: c.Reached, Plugin: c.Failure.Plugin, Table: c.Table, Rejection: c.Failure.Rejection, Stack: c.Failure.Stack}, now)
		case unit.Rejection != nil:
			r.fail(d, c, Failure{Stage: row.Sink, Plugin: cmp.Or(unit.RejectedBy, "Jdbc"), Table: c.Table, Rejection: explained(unit)}, now)
		default:
			outcome := fault{occurred: now}
			switch {
			case c.Folded && len(unit.Rows) == 0:
				outcome.message = "the row went into a window"
			case len(unit.Rows) == 0 || unit.Skipped:
				outcome.message = "the row was filtered"
			default:
				d.written = append(d.written, Written{Record: c.record, Unit: unit, id: c.id})
			}
			d.replayed = append(d.replayed, c.id)
			// Otherwise the letter itself says all there is to say of its last attempt.
			if outcome.message != "" || r.rereader.payload != nil {
				d.history = append(d.history, attemptValues(c.id, c.attempts+1, r.action, string(Replayed), outcome))
			}
		}
	}
	d.tally = books.Tally{
		Done: int64(len(d.candidates)), Replayed: int64(len(d.replayed)), Superseded: int64(len(d.superseded)),
		Failing: int64(len(d.failed)), Skipped: int64(len(d.skipped)),
	}
	if r.automatic {
		d.tally.Selected = d.tally.Done
	}
}

func (r *replayer) fail(d *round, c *candidate, failure Failure, now time.Time) {
	l := *c.letter
	if l.attempts == 1 {
		d.history = append(d.history, attemptValues(l.id, 1, "", failedOutcome, l.fault))
	}
	if l.status == Ignored {
		d.history = append(d.history, attemptValues(l.id, ignoringAttempt, l.action, string(Ignored), fault{occurred: now}))
	}
	l.fault, l.action = newFault(r.job, failure, now), r.action
	l.attempts++
	d.history = append(d.history, attemptValues(l.id, l.attempts, r.action, failedOutcome, l.fault))
	if r.automatic {
		l.retries++
	}
	// One that was ignored or superseded stays so.
	if l.status == Pending {
		l.scheduleRetry(r.job)
	}
	d.failed = append(d.failed, &l)
	d.problems = append(d.problems, Problem{ID: l.id, Code: l.code, Message: l.message, Count: 1, cause: l.cause()})
}

// recount moves a letter from failing to superseded.
func (d *round) recount(cause string) {
	d.tally.Failing--
	d.tally.Superseded++
	d.problems = append(d.problems, Problem{Count: -1, cause: cause})
}

// attemptValues follows books.Attempts.
func attemptValues(id string, number int, action, outcome string, f fault) []row.Value {
	text := row.StringValue
	return []row.Value{
		text(id), row.IntValue(int64(number)), row.IntValue(f.occurred.UnixMilli()), text(action), text(outcome),
		row.IntValue(int64(f.stage)), text(string(f.code)), text(f.message),
	}
}

func (r *replayer) settle(ctx context.Context, tx *sqldb.Tx, d *round) error {
	letters := store{job: r.owner.Name}
	// Only the first ignoringAttempt names the action that ignored the letter, and so later ones give way to it.
	history := sqldb.NewInsert(tx, books.Attempts.Name, books.Attempts.ColumnNames(), tx.Dialect().OnConflict(books.Attempts.PrimaryKey, nil))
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
	if r.guard.active {
		steps = append(steps, func() error { return deleteByID(ctx, tx, books.Keys, slices.Concat(d.replayed, d.superseded)) })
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
