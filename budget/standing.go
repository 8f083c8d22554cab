package budget

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/redisdb"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

// Standing is how a job's counts stand against its limits.
type Standing struct {
	Policy
	Totals Totals
}

// ReadStanding returns the committed counts, for a process that is no member of the job.
func ReadStanding(
	ctx context.Context, q db.Querier, store Store, j offsets.Job, shared *redisdb.Settings, policy Policy,
) (Standing, error) {
	s := Standing{Policy: policy}
	now, err := windowsEnd(ctx, q, store, j, shared, &policy.Limits)
	if err == nil {
		s.Totals, err = store.Totals(ctx, q, policy, now)
	}
	if err != nil {
		return s, fmt.Errorf("read budget counts: %w", err)
	}
	return s, nil
}

// Scopes returns those that have counts, each stage before its tables.
func (s *Standing) Scopes() []Scope {
	return slices.SortedFunc(maps.Keys(s.Totals),
		func(a, b Scope) int { return cmp.Or(cmp.Compare(a.Stage, b.Stage), cmp.Compare(a.Table, b.Table)) })
}

// Spent returns what would refuse the next bad row, in each scope that has no room for one.
func (s *Standing) Spent() (spent []*Refusal) {
	for _, scope := range s.Scopes() {
		limit := s.Stages[scope.Stage]
		next := s.Totals[scope].plus(Count{Entered: 1, Rejected: 1})
		rules := limit.rules(scope.Table != "")
		if i := slices.IndexFunc(rules, func(r rule) bool { return r.refuses(next, true) }); i >= 0 {
			spent = append(spent, newRefusal(0, scope, next, rules[i], limit))
		}
	}
	return spent
}

// Add counts one more row, in memory, and returns what would have refused it.
func (s *Standing) Add(table string, last row.Stage, rejected bool) *Refusal {
	request := NewRequest(s.Policy, make([]PartitionCounts, 1))
	request.Add(0, table, last, rejected)
	refusal := request.judge(s.Totals)
	if s.Totals == nil {
		s.Totals = Totals{}
	}
	for scope, count := range request.additions()[0] {
		s.Totals[scope] = s.Totals[scope].plus(count)
	}
	return refusal
}
