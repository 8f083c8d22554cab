package expr

import (
	"fmt"
	"slices"

	"github.com/spillway/spillway/row"
)

// choices evaluate only the arguments that they need.
var choices = map[string]function{
	"()":       {compile: func(c *call) Term { return c.args[0] }},
	"CASE":     {compile: simpleCase},
	"MULTI_IF": {least: 3, most: many, compile: searchedCase},
	"COALESCE": {least: 1, most: many, compile: coalesce},
	"IFNULL":   {least: 2, most: 2, compile: coalesce},
	"NULLIF":   {least: 2, most: 2, compile: nullIf},
}

// branches takes apart when, then, …, else. There is one more result than there are conditions.
func (c *call) branches(args []Term) (whens []Term, results []func() row.Value, t row.Type) {
	var thens []Term
	for pair := range slices.Chunk(args, 2) {
		whens = append(whens, pair[:len(pair)-1]...)
		thens = append(thens, pair[len(pair)-1])
	}
	thens, t = c.unify(thens)
	return whens, evalsOf(thens), t
}

func searchedCase(c *call) Term {
	if len(c.args)%2 == 0 {
		c.refuse(fmt.Errorf("%s needs pairs of a condition and a value, and then one more value", c.expr))
	}
	whens, results, t := c.branches(c.args)
	var tests []func() row.Value
	for _, when := range whens {
		tests = append(tests, c.decide(when))
	}
	return Term{Type: t, eval: func() row.Value {
		before := c.missing
		chosen := 0
		for chosen < len(tests) && !isTrue(tests[chosen]()) {
			chosen++
		}
		c.missing = before
		return results[chosen]()
	}}
}

func simpleCase(c *call) Term {
	subject := c.args[0]
	whens, results, t := c.branches(c.args[1:])
	for i, when := range whens {
		whens[i] = c.against(when, subject)
	}
	candidates := evalsOf(whens)
	return Term{Type: t, eval: func() row.Value {
		value := subject.eval()
		for i, eval := range candidates {
			if candidate := eval(); value.IsMissing() || candidate.IsMissing() {
				c.undecided(c.expr)
			} else if c.equal(value, candidate) {
				return results[i]()
			}
		}
		return results[len(candidates)]()
	}}
}

func coalesce(c *call) Term {
	terms, t := c.unify(c.args)
	evals := evalsOf(terms)
	return Term{Type: t, eval: func() (result row.Value) {
		before := c.missing
		for _, eval := range evals {
			if value := eval(); !value.IsMissing() {
				c.missing = before
				return value
			} else if value.Kind() == row.Null {
				result = value
			}
		}
		return result
	}}
}

func nullIf(c *call) Term {
	left := c.args[0].eval
	right := c.against(c.args[1], c.args[0]).eval
	return Term{Type: c.args[0].Type, eval: func() row.Value {
		a := left()
		b := right()
		if !a.IsMissing() && !b.IsMissing() && c.equal(a, b) {
			return null
		}
		return a
	}}
}
