package replay

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/row"
)

// replayer writes batches of one partition's letters, and settles them in the same transaction.
type replayer struct {
	job      *Options
	store    store.Letters
	dbs      sink.Databases
	writer   *sqlsink.Writer
	keyIndex *dlq.KeyIndex
	counter  store.TableCounter
	rereader *rereader
	history  *history
	// following, unless nil, returns the next letters of the selection in a letter's partition.
	following func(context.Context, useDatabases, *dlq.Letter) ([]candidate, error)
	externals sink.Writers
	// action is the entry of the activity log that the work counts toward.
	action string
	// eligible reports whether a letter, as it now stands, is still to be replayed.
	eligible func(dlq.State) bool
	// force writes letters even over newer rows.
	force bool
	// hasRepair is set if the action's note may quote the letters.
	hasRepair bool
	// automatic is set for the job's own retries.
	automatic bool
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
	// failed have their new rejections, and history the attempts that are to be recorded.
	failed  []*dlq.Letter
	history []dlq.StoredAttempt
	written []dlq.Written
	tally   dlq.Tally
	// problems may have a negative count, for a letter that had failed and is now superseded.
	problems []dlq.Unreplayed
	// bug is a transform's, on one of the letters.
	bug error
}

// judge puts every letter under exactly one of replayed, superseded, failing and skipped.
func (r *replayer) judge(d *round) {
	now := time.Now()
	for i, c := range d.candidates {
		switch unit := &d.units[i]; {
		case c.obstacle != "":
			d.skipped = append(d.skipped, c.ID)
			problem := dlq.Unreplayed{ID: c.ID, Message: c.obstacle, Count: 1, Cause: c.obstacle}
			if c.Failure != nil {
				problem.Cause = "a bug in " + c.Failure.Plugin
				d.bug = fmt.Errorf("letter %s: %s; on_panic = REJECT would count such a letter as still failing", c.ID, c.obstacle)
			}
			d.problems = append(d.problems, problem)
		case c.screening.obstacle != "":
			d.skipped = append(d.skipped, c.ID)
			d.problems = append(d.problems,
				dlq.Unreplayed{ID: c.ID, Message: c.screening.obstacle, Count: 1, Cause: c.screening.obstacle})
		case c.screening.superseded:
			d.superseded = append(d.superseded, c.ID)
		case c.Failure != nil:
			r.fail(
				d,
				c,
				dlq.RejectedRow{
					Stage:     c.Reached,
					Plugin:    c.Failure.Plugin,
					Table:     c.Table,
					Rejection: c.Failure.Rejection,
					Stack:     c.Failure.Stack,
				},
				now,
			)
		case unit.Rejection != nil:
			r.fail(
				d,
				c,
				dlq.RejectedRow{
					Stage:     row.Sink,
					Plugin:    cmp.Or(unit.RejectedBy, "Jdbc"),
					Table:     c.Table,
					Rejection: explained(unit),

					TargetTable: r.writer.TargetTables(unit),
				},
				now,
			)
		default:
			outcome := dlq.Rejection{Occurred: now}
			wroteNoRow := len(unit.Rows) == 0 || unit.Skipped
			switch {
			case c.Aggregated && len(unit.Rows) == 0:
				outcome.Message = "the row went into a window"
			case wroteNoRow && c.screening.resets == nil:
				outcome.Message = "the row was filtered"
			default:
				// The whole row is recorded, as newer writes cover the columns that it left out, for older letters too.
				d.written = append(d.written, dlq.Written{Record: c.record, Unit: new(c.unit()), LetterID: c.ID})
			}
			d.replayed = append(d.replayed, c.ID)
			if outcome.Message != "" {
				d.filtered = append(d.filtered, c.ID)
			}
			// Otherwise the letter itself says all there is to say of its last attempt.
			if outcome.Message != "" || r.rereader.payload != nil {
				d.history = append(d.history, newAttempt(c.ID, c.Attempts+1, r.action, string(dlq.Replayed), outcome))
			}
		}
	}
	d.tally = dlq.Tally{
		Done: int64(len(d.candidates)), Replayed: int64(len(d.replayed)), Superseded: int64(len(d.superseded)),
		Failing: int64(len(d.failed)), Skipped: int64(len(d.skipped)),
	}
	if r.automatic {
		d.tally.Selected = d.tally.Done
	}
}

func (r *replayer) fail(d *round, c *candidate, rejected dlq.RejectedRow, now time.Time) {
	l := *c.Letter
	if l.Attempts == 1 {
		d.history = append(d.history, newAttempt(l.ID, 1, "", dlq.FailedOutcome, l.Rejection))
	}
	if l.Status == dlq.Ignored {
		d.history = append(d.history,
			newAttempt(l.ID, dlq.IgnoringAttempt, l.ActionID, string(dlq.Ignored), dlq.Rejection{Occurred: now}))
	}
	failure := dlq.NewRejection(r.job.Letters, rejected, now)
	// A repair is not kept, so a fault of its own values says nothing about the letter's message.
	if r.rereader.repair.setsAny(rejected.Rejection.Fields) {
		l.Occurred = now
	} else {
		l.Rejection = failure
	}
	l.ActionID = r.action
	l.Attempts++
	d.history = append(d.history, newAttempt(l.ID, l.Attempts, r.action, dlq.FailedOutcome, failure))
	if r.automatic {
		l.Retries++
	}
	// A superseded letter gets this far without --force only if it turned out to hold data still, so it is pending
	// again. An ignored one stays ignored.
	if l.Status == dlq.Superseded && !r.force {
		l.Status = dlq.Pending
	}
	if l.Status == dlq.Pending {
		l.ScheduleRetry(r.job.Letters)
	}
	d.failed = append(d.failed, &l)
	d.problems = append(d.problems,
		dlq.Unreplayed{ID: l.ID, Code: failure.Code, Message: failure.Message, Count: 1, Cause: failure.Cause()})
}

// recount moves a letter from failing to superseded.
func (d *round) recount(cause string) {
	d.tally.Failing--
	d.tally.Superseded++
	d.problems = append(d.problems, dlq.Unreplayed{Count: -1, Cause: cause})
}

func newAttempt(id string, number int, action, outcome string, r dlq.Rejection) dlq.StoredAttempt {
	return dlq.StoredAttempt{
		LetterID: id,
		Number:   number,
		At:       r.Occurred,
		ActionID: action,
		Outcome:  outcome,
		Stage:    r.Stage,
		Code:     r.Code,
		Message:  r.Message,
	}
}
