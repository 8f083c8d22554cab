package expr

import (
	"slices"

	"github.com/spillway/spillway/row"
)

// explained returns a term whose values are what their producer means by them as a kind, where only the
// field's reader knows that. It gives no scale, since that of an expression need not be the source's.
func (s *Scope) explained(term Term, kind row.Kind) Term {
	if !isUnexplained(term) || !isNumeric(kind) && !isTemporal(kind) {
		return term
	}
	reader := term.Type.Reader
	eval := term.eval
	e := term.expr
	term.Type = row.Type{}
	term.eval = func() row.Value {
		value := eval()
		if value.IsMissing() {
			return value
		}
		value, rejection := reader.Read(value, row.Type{Kind: kind})
		if rejection != nil {
			return s.reject(e, rejection)
		}
		return value
	}
	return term
}

// explainedAlike reads alternatives as the date or time that one of them is.
func (s *Scope) explainedAlike(terms []Term) []Term {
	terms = slices.Clone(terms)
	if timed := slices.IndexFunc(terms, func(t Term) bool { return isTemporal(t.Type.Kind) }); timed >= 0 {
		for i, term := range terms {
			terms[i] = s.explained(term, terms[timed].Type.Kind)
		}
	}
	return terms
}

// isUnexplained reports whether a term's values are still as their producer sent them.
func isUnexplained(term Term) bool { return term.Type.Kind == row.Absent && term.Type.Reader != nil }
