package dlq

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/row"
)

const (
	maxProblems = 20
	// closingTimeout bounds the last word to the activity log, which a cancelled action has too.
	closingTimeout = 3 * time.Second
)

// The actions, as results and the activity log name them.
const (
	replaying = "replay"
	retrying  = "retry"
	ignoring  = "ignore"
	purging   = "purge"
	exporting = "export"
)

// Request is an action on a selection. The action stops between two transactions if its context ends, and
// that is no error.
type Request struct {
	Filter Filter
	// Who is for the activity log.
	Who string
	// Confirm, unless nil, is asked before anything is done to a selection that is not empty. Its error ends the action.
	Confirm func(count int64, selection string) error
	// Progress, unless nil, is called at the start and after each batch.
	Progress func(Result)
}

// Result is what has come of an action.
type Result struct {
	Action string `json:"action"`
	DryRun bool   `json:"dry_run"`
	store.Tally
	// LeftAlone match the filter, but have a status that the action does not apply to.
	LeftAlone int64 `json:"left_alone"`
	Cancelled bool  `json:"cancelled"`
	// Problems are the commonest reasons for Failing and Skipped.
	Problems []Unreplayed `json:"problems"`

	running bool
}

// Unreplayed is why some letters are still pending, in the words of one of them.
type Unreplayed struct {
	ID string `json:"id"`
	// Code is empty for letters that were skipped.
	Code    row.Code `json:"code"`
	Message string   `json:"message"`
	Count   int64    `json:"count"`

	cause string
}

func (r *Result) addProblem(p Unreplayed) {
	found := slices.IndexFunc(r.Problems, func(known Unreplayed) bool { return known.cause == p.cause })
	switch {
	case found >= 0:
		r.Problems[found].Count += p.Count
	case len(r.Problems) < maxProblems:
		r.Problems = append(r.Problems, p)
	}
	r.Problems = slices.DeleteFunc(r.Problems, func(p Unreplayed) bool { return p.Count <= 0 })
	slices.SortStableFunc(r.Problems, func(a, b Unreplayed) int { return cmp.Compare(b.Count, a.Count) })
}

// Summary says in a line what has come of the action.
func (r Result) Summary() string {
	grouped := message.NewPrinter(language.English).Sprintf
	var text string
	switch r.Action {
	case replaying, retrying:
		text = grouped("%d replayed, %d superseded, %d still failing", r.Replayed, r.Superseded, r.Failing)
		if r.Skipped > 0 {
			text += grouped(", %d could not be tried", r.Skipped)
		}
	default:
		text = grouped("%d %sed", r.Done, strings.TrimSuffix(r.Action, "e"))
	}
	switch left := r.Selected - r.Done; {
	case r.Cancelled:
		text += grouped("; stopped with %d to go", max(left, 0))
	case left > 0 && !r.running:
		text += grouped("; %d changed by someone else meanwhile", left)
	}
	if r.LeftAlone > 0 {
		text += grouped("; %d left alone, as %s", r.LeftAlone, map[string]string{
			replaying: "a letter is replayed only once, and a superseded one only with --force",
			ignoring:  "only a pending letter can be ignored",
			purging:   "a letter stays while it is pending or has yet to be published",
		}[r.Action])
	}
	if r.DryRun {
		text = "dry run, nothing changed: " + text
	}
	return text
}

// action is a Request under way.
type action struct {
	Request
	db    *db.Pool
	owner store.Job
	watch *retry.Watch
	walk  *walk
	// id is empty for a dry run, which is not logged.
	id     string
	result Result
}

// plan is what an action does.
type plan struct {
	entry  store.Action
	dryRun bool
	// applies is the request's filter, less the letters that the action leaves alone.
	applies Filter
	// check, unless nil, may refuse the selection before anyone is asked.
	check func(context.Context, *action) error
	run   func(context.Context, *action) error
}

// act counts a selection, has it confirmed, and runs a plan on it under an entry of the activity log.
func (q *Queue) act(ctx context.Context, request Request, p plan) (*Result, error) {
	a := &action{Request: request, watch: retry.NewWatch(q.job.OutageTimeout, q.log)}
	a.result = Result{Action: p.entry.Action, DryRun: p.dryRun, Problems: []Unreplayed{}}
	err := q.read(ctx, func(pool *db.Pool, owner store.Job) error {
		a.db = pool
		a.owner = owner
		return nil
	})
	if err == nil {
		err = q.pin(ctx, a, p.applies)
	}
	if err == nil && a.result.Selected > 0 {
		err = a.run(ctx, p)
	}
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		a.result.Cancelled = true
		err = nil
	}
	return &a.result, err
}

// pin fixes the selection, so that letters which arrive from now on are not part of it.
func (q *Queue) pin(ctx context.Context, a *action, applies Filter) error {
	if err := q.checkIDs(ctx, a.db, a.Filter.ids); err != nil || a.db == nil {
		return err
	}
	selection, err := q.Select(ctx, applies)
	if err != nil {
		return err
	}
	a.result.Selected = selection.Count
	applies.pinned = true
	applies.asOf, _ = strconv.ParseInt(selection.AsOf, 10, 64) // Select wrote it
	if d := a.db.Dialect(); a.Filter.where(d) != a.Filter.only(applies.statuses...).where(d) || applies.published || applies.onlyDoubtful {
		all, err := q.Select(ctx, a.Filter)
		if err != nil {
			return err
		}
		a.result.LeftAlone = max(all.Count-selection.Count, 0)
	}
	a.walk, err = newWalk(ctx, a.db, a.owner, applies)
	return err
}

// checkIDs keeps a mistyped id from passing for a letter that needs nothing done.
func (q *Queue) checkIDs(ctx context.Context, pool *db.Pool, ids []string) (err error) {
	var letters []*letter
	if pool != nil {
		letters, err = q.letters.load(ctx, pool, ids)
		if err != nil {
			return err
		}
	}
	for i, id := range ids {
		if i >= len(letters) || letters[i].id != id {
			return usage.Errorf("the job has no letter with the id %q", id)
		}
	}
	return nil
}

func (a *action) run(ctx context.Context, p plan) (err error) {
	if p.check != nil {
		if err := p.check(ctx, a); err != nil {
			return err
		}
	}
	p.entry.Who = a.Who
	p.entry.Selection = a.walk.filter.logged()
	p.entry.State = store.Running
	p.entry.Selected = a.result.Selected
	if a.Confirm != nil {
		if err := a.Confirm(a.result.Selected, a.walk.filter.String()); err != nil {
			return err
		}
	}
	if !p.dryRun {
		// Someone who may only read the database can still export.
		a.id, err = a.owner.Log(ctx, a.db, p.entry)
		if err != nil && (p.entry.Action != exporting || !a.db.Dialect().Refused(err)) {
			return err
		}
	}
	a.result.running = true
	a.report()
	err = p.run(ctx, a)
	a.result.Cancelled = err != nil && ctx.Err() != nil
	a.result.running = err != nil
	if a.result.Cancelled {
		err = ctx.Err()
	}
	return a.close(ctx, err)
}

func (a *action) report() {
	if a.Progress != nil {
		snapshot := a.result
		snapshot.Problems = slices.Clone(snapshot.Problems)
		a.Progress(snapshot)
	}
}

func (a *action) close(ctx context.Context, failure error) error {
	if a.id == "" {
		return failure
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closingTimeout)
	defer cancel()
	// The log has counted the commits whose answers were lost, too.
	if logged, err := a.owner.ActionsByID(ctx, a.db, a.id); err == nil {
		a.result.Tally = logged[a.id].Tally
	}
	state := store.Done
	outcome := a.result.Summary()
	if a.result.Cancelled {
		state = store.Cancelled
	} else if failure != nil {
		state = store.Failed
		outcome = outcome + "; " + failure.Error()
	}
	if err := a.owner.Finish(ctx, a.db, a.id, state, outcome); err != nil && failure == nil {
		return errors.Join(errors.New(outcome+", but the activity log does not say that it has ended"), err)
	}
	return failure
}
