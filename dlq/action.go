package dlq

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/row"
)

const (
	maxProblems = 20
	// closingTimeout bounds the last write to the activity log, which is made even if the action was cancelled.
	closingTimeout = 3 * time.Second
)

// The actions, as results and the activity log name them.
const (
	ActionReplay = "replay"
	ActionRetry  = "retry"
	ActionIgnore = "ignore"
	ActionPurge  = "purge"
	ActionErase  = "erase"
	ActionExport = "export"
)

// Request is an action on a selection. The action stops between two transactions if its context ends, and
// that is no error.
type Request struct {
	Filter Filter
	// Who is for the activity log.
	Who string
	// Confirm, unless nil, is asked before anything is done to a selection that is not empty. Its error ends the
	// action.
	Confirm func(count int64, selection string) error
	// Progress, unless nil, is called at the start and after each batch.
	Progress func(Result)
}

// Result is what has come of an action.
type Result struct {
	Action string `json:"action"`
	DryRun bool   `json:"dry_run"`
	Tally
	// LeftAlone match the filter, but have a status that the action does not apply to.
	LeftAlone int64 `json:"left_alone"`
	Cancelled bool  `json:"cancelled"`
	// Problems are the commonest reasons for Failing and Skipped.
	Problems []Unreplayed `json:"problems"`
	// Previews show the first letters of a dry run that has a repair.
	Previews []Preview `json:"previews,omitempty"`
	// Erasure is set once an erase has ended.
	Erasure *Erasure `json:"erasure,omitempty"`

	running bool
}

// Unreplayed is why some letters are still pending, in the words of one of them.
type Unreplayed struct {
	ID string `json:"id"`
	// Code is empty for letters that were skipped.
	Code    row.Code `json:"code"`
	Message string   `json:"message"`
	Count   int64    `json:"count"`

	// Cause is the same for problems that are counted together.
	Cause string `json:"-"`
}

// Preview is what a dry run has made of one letter.
type Preview struct {
	ID        string `json:"id"`
	Table     string `json:"table"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	// Outcome is replayed, filtered, superseded, failing or skipped.
	Outcome string         `json:"outcome"`
	Fields  []PreviewField `json:"fields"`
}

// PreviewField is a field of a source row, before and after a repair. Each value is the start of its JSON, or is empty
// if the row has no such field.
type PreviewField struct {
	Name    string `json:"name"`
	Before  string `json:"before"`
	After   string `json:"after"`
	Changed bool   `json:"changed"`
}

// AddProblem counts a problem with those of its cause. A negative Count takes letters away.
func (r *Result) AddProblem(p Unreplayed) {
	found := slices.IndexFunc(r.Problems, func(known Unreplayed) bool { return known.Cause == p.Cause })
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
	case ActionReplay, ActionRetry:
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
			ActionReplay: "a letter is replayed only once, an erased one never, and a superseded one only by a forced replay",
			ActionErase:  "they had been erased before",
			ActionIgnore: "only a pending letter can be ignored",
			ActionPurge:  "a letter stays while it is pending or has yet to be published",
		}[r.Action])
	}
	if r.DryRun {
		text = "dry run, nothing changed: " + text
	}
	return text
}

// Operation is a Request under way.
type Operation struct {
	Request
	DB    *db.Pool
	Store Store
	Watch *retry.Watch
	Walk  *Walk
	// ID is empty for a dry run, which is not logged.
	ID     string
	Result Result
}

// Plan is what an action does. Package replay brings its own.
type Plan struct {
	Entry  Action
	DryRun bool
	// Applies is the request's filter, less the letters that the action leaves alone.
	Applies Filter
	// Check, unless nil, may refuse the selection before anyone is asked.
	Check func(context.Context, *Operation) error
	Run   func(context.Context, *Operation) error
}

// Act counts a selection, has it confirmed, and runs a plan on it under an entry of the activity log.
func (q *Queue) Act(ctx context.Context, request Request, p Plan) (*Result, error) {
	a := &Operation{Request: request, Watch: retry.NewWatch(q.job.OutageTimeout, q.log)}
	a.Result = Result{Action: p.Entry.Action, DryRun: p.DryRun, Problems: []Unreplayed{}}
	err := q.read(ctx, func(pool *db.Pool, store Store) error {
		a.DB = pool
		a.Store = store
		return nil
	})
	if err == nil {
		err = q.pin(ctx, a, p.Applies)
	}
	if err == nil && a.Result.Selected > 0 {
		err = a.run(ctx, p)
	}
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		a.Result.Cancelled = true
		err = nil
	}
	return &a.Result, err
}

// pin fixes the selection, so that letters which arrive from now on are not part of it.
func (q *Queue) pin(ctx context.Context, a *Operation, applies Filter) error {
	if err := a.checkIDs(ctx); err != nil || a.DB == nil {
		return err
	}
	selection, err := q.Select(ctx, applies)
	if err != nil {
		return err
	}
	a.Result.Selected = selection.Count
	if err := applies.pin(selection.AsOf); err != nil {
		return err
	}
	dropsStatuses := len(applies.Statuses) < len(a.Filter.Statuses)
	if dropsStatuses || applies.Published || applies.OnlyDoubtful || applies.Unerased {
		all, err := q.Select(ctx, a.Filter)
		if err != nil {
			return err
		}
		a.Result.LeftAlone = max(all.Count-selection.Count, 0)
	}
	a.Walk, err = walkAll(ctx, a.DB, a.Store, applies)
	return err
}

// checkIDs keeps a mistyped id from passing for a letter that needs nothing done.
func (a *Operation) checkIDs(ctx context.Context) (err error) {
	ids := a.Filter.IDs
	var letters []*Letter
	if a.DB != nil {
		letters, err = a.Store.Load(ctx, a.DB, ids)
		if err != nil {
			return err
		}
	}
	for i, id := range ids {
		if i >= len(letters) || letters[i].ID != id {
			return usage.Errorf("the job has no letter with the id %q", id)
		}
	}
	return nil
}

func (a *Operation) run(ctx context.Context, p Plan) (err error) {
	if p.Check != nil {
		if err := p.Check(ctx, a); err != nil {
			return err
		}
	}
	p.Entry.Who = a.Who
	p.Entry.Selection = a.Walk.Filter.logged()
	p.Entry.State = Running
	p.Entry.Selected = a.Result.Selected
	if a.Confirm != nil {
		if err := a.Confirm(a.Result.Selected, a.Walk.Filter.String()); err != nil {
			return err
		}
	}
	if !p.DryRun {
		a.ID, err = a.Store.Log(ctx, a.DB, p.Entry)
		// Someone who may only read the database can still export.
		mayGoUnlogged := err != nil && p.Entry.Action == ActionExport && a.DB.Dialect().Refused(err)
		if err != nil && !mayGoUnlogged {
			return err
		}
	}
	a.Result.running = true
	a.Report()
	err = p.Run(ctx, a)
	a.Result.Cancelled = err != nil && ctx.Err() != nil
	a.Result.running = err != nil
	if a.Result.Cancelled {
		err = ctx.Err()
	}
	return a.close(ctx, err)
}

// Report tells the caller how far the action has come.
func (a *Operation) Report() {
	if a.Progress != nil {
		snapshot := a.Result
		snapshot.Problems = slices.Clone(snapshot.Problems)
		a.Progress(snapshot)
	}
}

func (a *Operation) close(ctx context.Context, failure error) error {
	if a.ID == "" {
		return failure
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closingTimeout)
	defer cancel()
	// Our own tally misses a commit whose answer was lost. The log does not, as it is written in that transaction.
	if logged, err := a.Store.ActionsByID(ctx, a.DB, a.ID); err == nil {
		a.Result.Tally = logged[a.ID].Tally
	}
	state := Done
	outcome := a.Result.Summary()
	if a.Result.Cancelled {
		state = Cancelled
	} else if failure != nil {
		state = Failed
		outcome = outcome + "; " + failure.Error()
	}
	if err := a.Store.Finish(ctx, a.DB, a.ID, state, outcome); err != nil && failure == nil {
		return errors.Join(errors.New(outcome+", but the activity log does not say that it has ended"), err)
	}
	return failure
}

// ForcedNote is the note of a replay that was forced and repaired nothing.
const ForcedNote = "forced"
