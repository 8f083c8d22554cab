package budget

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

const maxTableChars = 255

// Request is a batch's rows in order, for the gate to judge.
type Request struct {
	policy Policy
	// partitions have all the committed counts of the batch's partitions.
	partitions     []PartitionCounts
	byTable        bool
	scopeRequests  []scopeRequest
	scopeRequestOf map[Scope]int
	kinds          []kind
	kindOf         map[rowOutcome]int
	runs           []run
}

// scopeRequest is a scope that some of a request's rows enter.
type scopeRequest struct {
	scope Scope
	rules []rule
}

// rowOutcome is all that the budget knows of a row.
type rowOutcome struct {
	partition int
	table     string
	last      row.Stage
	rejected  bool
	isTotal   bool
}

// enters leaves a total out of the stages that its source rows have been counted in, where it would dilute a ratio.
func (f rowOutcome) enters(stage row.Stage) bool {
	if f.isTotal {
		return stage == f.last && (f.rejected || stage == row.Sink)
	}
	return stage <= f.last
}

// kind is the rows of one outcome, so that a row costs next to nothing to add.
type kind struct {
	rowOutcome
	rows int64
	// scopeRequests are those that each of its rows enters.
	scopeRequests []int
}

// run is consecutive rows of one kind.
type run struct {
	kind int
	rows int64
}

// NewRequest returns a request with no rows yet, for partitions that have committed some counts.
func NewRequest(policy Policy, partitions []PartitionCounts) *Request {
	return &Request{
		policy: policy, partitions: partitions, scopeRequestOf: map[Scope]int{}, kindOf: map[rowOutcome]int{},
		byTable: policy.HasAlerts(),
	}
}

// Add appends a row of one of the partitions that got as far as a stage, and was rejected there or not.
func (r *Request) Add(partition int, table string, last row.Stage, rejected bool) {
	r.add(rowOutcome{partition: partition, last: last, rejected: rejected}, table)
}

// AddTotal is Add for a window's total.
func (r *Request) AddTotal(partition int, table string, last row.Stage, rejected bool) {
	r.add(rowOutcome{partition: partition, last: last, rejected: rejected, isTotal: true}, table)
}

func (r *Request) add(f rowOutcome, table string) {
	if r.byTable {
		f.table = table
	}
	if n := len(r.runs); n == 0 || r.kinds[r.runs[n-1].kind].rowOutcome != f {
		r.runs = append(r.runs, run{kind: r.kindFor(f)})
	}
	current := &r.runs[len(r.runs)-1]
	current.rows++
	r.kinds[current.kind].rows++
}

func (r *Request) kindFor(f rowOutcome) int {
	if known, found := r.kindOf[f]; found {
		return known
	}
	k := kind{rowOutcome: f}
	for stage := range row.Stage(row.Stages) {
		if !f.enters(stage) {
			continue
		}
		k.scopeRequests = append(k.scopeRequests, r.scopeRequestFor(Scope{Stage: stage}))
		if len(r.policy.Stages[stage].Alerts) > 0 {
			// MySQL's keys ignore trailing spaces.
			table := cmp.Or(strings.TrimSpace(db.Storable(f.table, maxTableChars)), "?")
			k.scopeRequests = append(k.scopeRequests, r.scopeRequestFor(Scope{Stage: stage, Table: table}))
		}
	}
	r.kindOf[f] = len(r.kinds)
	r.kinds = append(r.kinds, k)
	return r.kindOf[f]
}

func (r *Request) scopeRequestFor(scope Scope) int {
	if _, found := r.scopeRequestOf[scope]; !found {
		r.scopeRequestOf[scope] = len(r.scopeRequests)
		r.scopeRequests = append(r.scopeRequests,
			scopeRequest{scope: scope, rules: r.policy.Stages[scope.Stage].rules(scope.Table != "")})
	}
	return r.scopeRequestOf[scope]
}

// count returns what some rows of a kind add to a scope that they enter.
func (k *kind) count(scope Scope, rows int64) Count {
	if k.rejected && k.last == scope.Stage {
		return Count{Entered: rows, Rejected: rows}
	}
	return Count{Entered: rows}
}

// additions returns what the request adds to each of its partitions.
func (r *Request) additions() []Totals {
	added := make([]Totals, len(r.partitions))
	for i := range added {
		added[i] = Totals{}
	}
	for _, k := range r.kinds {
		for _, d := range k.scopeRequests {
			scope := r.scopeRequests[d].scope
			added[k.partition][scope] = added[k.partition][scope].plus(k.count(scope, k.rows))
		}
	}
	return added
}

// needsAllowance reports whether any row is rejected in a scope that has a rule.
func (r *Request) needsAllowance() bool {
	return slices.ContainsFunc(r.kinds, func(k kind) bool {
		return slices.ContainsFunc(k.scopeRequests, func(d int) bool {
			return len(r.scopeRequests[d].rules) > 0 && k.count(r.scopeRequests[d].scope, 1).Rejected > 0
		})
	})
}

// judge returns the first row that a rule refuses, on top of some totals.
func (r *Request) judge(totals Totals) *Refusal {
	counts := make([]Count, len(r.scopeRequests))
	for d := range counts {
		counts[d] = totals[r.scopeRequests[d].scope]
	}
	var place int64
	for _, next := range r.runs {
		k := &r.kinds[next.kind]
		for range next.rows {
			var gravest *Refusal
			for _, d := range k.scopeRequests {
				scope := r.scopeRequests[d].scope
				one := k.count(scope, 1)
				counts[d] = counts[d].plus(one)
				for _, broken := range r.scopeRequests[d].rules {
					if !broken.refuses(counts[d], one.Rejected > 0) {
						continue
					}
					if gravest == nil || broken.action.IsGraverThan(gravest.Action) {
						gravest = newRefusal(place, scope, counts[d], broken, r.policy.Stages[scope.Stage])
					}
				}
			}
			place++
			if gravest != nil {
				return gravest
			}
		}
	}
	return nil
}
