package notify

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/row"
)

const (
	// A level falls once the figure is under clearance times its threshold, or under the threshold after the level has
	// held for dwell.
	clearance = 0.9
	dwell     = 5 * time.Minute
)

func subjectOf(scope budget.Scope) store.Subject {
	return store.Subject{Name: scope.Stage.String(), Table: scope.Table}
}

// tableState is all that decides a table's next level.
type tableState struct {
	limit budget.Limit
	count budget.Count
	last  store.Level
	// afresh is set if budgets have started again since the last level, so that it says nothing of this count.
	afresh bool
	// mayFall is false while the job is stopped or stalled. Its window then empties although nothing has been cured.
	mayFall bool
	// complete is not set in the middle of a BATCH run.
	complete bool
}

// next returns the level that a table should have, and whether that is news.
func (s tableState) next() (level int, news bool) {
	reached := s.limit.Level(s.count)
	switch {
	case reached > s.last.Value, s.afresh && reached > 0:
		return reached, true
	case reached == s.last.Value, !s.mayFall:
		return s.last.Value, false
	case s.afresh:
		if s.complete && s.count.Entered >= s.limit.MinRecords && s.lingering(clearance) == 0 {
			return 0, true
		}
		return s.last.Value, false
	case s.last.Held >= dwell:
		level = s.lingering(1)
	default:
		level = s.lingering(clearance)
	}
	level = max(level, reached)
	return level, level != s.last.Value
}

// lingering returns the gravest level, up to the last, of whose threshold the count has a share. It asks for no
// warm-up.
func (s tableState) lingering(share float64) int {
	for i, threshold := range slices.Backward(s.limit.Alerts[:min(s.last.Value, len(s.limit.Alerts))]) {
		nearRecords := threshold.Records > 0 && float64(s.count.Rejected) >= share*float64(threshold.Records)
		nearRatio := threshold.Ratio > 0 && s.count.Ratio() >= share*threshold.Ratio
		if nearRecords || nearRatio {
			return i + 1
		}
	}
	return 0
}

func (s tableState) message(scope budget.Scope, level int) Message {
	m := Message{Stage: scope.Stage.String(), Table: scope.Table, Figures: figuresOf(s.count, s.limit, level)}
	switch {
	case level == 0:
		m.Event = recovered
		m.Summary = fmt.Sprintf("Table %s is below all the %s stage's alerts again.", scope.Table, scope.Stage)
	case level < s.last.Value && !s.afresh:
		m.Event = eased
		m.Summary = fmt.Sprintf("Table %s is down to the %s stage's alert %s.", scope.Table, scope.Stage,
			s.limit.Alerts[level-1])
	default:
		m.Event = alert
		m.Summary = fmt.Sprintf("Table %s has reached the %s stage's alert %s.", scope.Table, scope.Stage,
			s.limit.Alerts[level-1])
	}
	return m
}

// judgeTables must be given levels that were read before the counts, so that an old count cannot undo a new level.
func (n *Notifier) judgeTables(
	ctx context.Context, levels map[store.Subject]store.Level, state store.State, complete bool,
) error {
	policy, err := budget.ParsePolicy(state.BudgetGeneration, state.Limits)
	if err != nil || !policy.HasAlerts() {
		return err
	}
	totals, err := store.Budgets{Job: n.JobName}.Totals(ctx, n.DB, policy, n.Member.Now())
	if err != nil {
		return err
	}
	maps.DeleteFunc(totals, func(scope budget.Scope, _ budget.Count) bool { return scope.Table == "" })
	// A table whose window has emptied has a level and no count.
	for subject := range levels {
		for stage := range row.Stage(row.Stages) {
			scope := budget.Scope{Stage: stage, Table: subject.Table}
			if _, counted := totals[scope]; !counted && subjectOf(scope) == subject {
				totals[scope] = budget.Count{}
			}
		}
	}
	for _, scope := range (&budget.Standing{Totals: totals}).Scopes() {
		last := levels[subjectOf(scope)]
		s := tableState{
			limit: policy.Stages[scope.Stage], count: totals[scope], last: last, afresh: last.Generation < policy.Generation,
			mayFall: stateOf(state) == running && levels[stallSubject].Value == 0, complete: complete,
		}
		if level, news := s.next(); news {
			to := store.Level{Value: level, Revision: last.Revision, Generation: policy.Generation}
			if err := n.change(ctx, subjectOf(scope), to, s.message(scope, level)); err != nil {
				return err
			}
		}
	}
	return nil
}
