package expr

import (
	"slices"

	"github.com/spillway/spillway/row"
)

const wholeRows = "have the source send whole rows, as with REPLICA IDENTITY FULL"

func (s *Scope) compileConjuncts(condition *Expr) []Term {
	if condition.form == callForm && condition.name == "AND" {
		return slices.Concat(s.compileConjuncts(condition.args[0]), s.compileConjuncts(condition.args[1]))
	}
	return []Term{s.as(s.compile(condition), aTruth)}
}

// passes evaluates WHERE. What a change event leaves out must not decide, or the stored row would be left as it
// is, or deleted, for no reason.
func (p *Plan) passes() (bool, *row.Rejection) {
	s := p.scope
	s.fault = nil
	s.leftOut = false
	truth := p.where()
	switch leftOut := s.leftOut; {
	case s.fault != nil:
		return false, s.fault
	case leftOut && p.failsAnyway():
		return false, nil
	case s.current.Change.Retracts():
		return isTrue(truth) || truth.IsMissing() || leftOut, nil
	case leftOut && (!isTrue(truth) || slices.ContainsFunc(s.current.Values, row.Value.IsUnavailable)):
		return false, row.Reject(row.RuleError, "", "WHERE reads a field that the change event leaves out; "+wholeRows)
	default:
		return isTrue(truth), nil
	}
}

// failsAnyway reports whether a part of WHERE is false by the fields that the event has.
func (p *Plan) failsAnyway() bool {
	for i := range p.conjuncts {
		if truth, rejection := p.scope.Eval(&p.conjuncts[i]); rejection == nil && truth == row.BoolValue(false) {
			return true
		}
	}
	return false
}
