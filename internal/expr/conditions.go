package expr

import (
	"cmp"
	"strings"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

var conditions = map[string]function{
	"=":     {compile: func(c *call) Term { return equality(c, true) }},
	"<>,!=": {compile: func(c *call) Term { return equality(c, false) }},
	"<":     ordering(-1, -1),
	"<=":    ordering(-1, 0),
	">":     ordering(1, 1),
	">=":    ordering(0, 1),
	"AND":   connective(false),
	"OR":    connective(true),
	"NOT": plain(boolType, 1, func(_ *call, args []row.Value) row.Value { return row.BoolValue(!args[0].Bool()) },
		aTruth),

	"IS NULL":  test(anything, row.Value.IsMissing),
	"IS TRUE":  test(aTruth, isTrue),
	"IS FALSE": test(aTruth, func(v row.Value) bool { return v == row.BoolValue(false) }),
	"IN":       {compile: membership},
	"BETWEEN":  {compile: between},
}

func isTrue(v row.Value) bool { return v.Kind() == row.Bool && v.Bool() }

// connective is OR if true decides it, and AND if false does.
func connective(decides bool) function {
	decided := row.BoolValue(decides)
	return function{compile: func(c *call) Term {
		c.take(aTruth, aTruth)
		left := c.args[0].eval
		right := c.args[1].eval
		return Term{Type: boolType, eval: func() row.Value {
			before := c.missing
			a := left()
			if a == decided {
				return a
			}
			b := right()
			if b == decided {
				c.missing = before
			} else if a.IsMissing() {
				return missingOf(a, b)
			}
			return b
		}}
	}}
}

// test is a condition that a null does not leave undecided.
func test(p param, holds func(row.Value) bool) function {
	return function{compile: func(c *call) Term {
		operand := c.as(c.args[0], p).eval
		return Term{Type: boolType, eval: func() row.Value {
			before := c.missing
			result := holds(operand())
			c.missing = before
			return row.BoolValue(result)
		}}
	}}
}

// decide compiles a WHERE or a WHEN.
func (s *Scope) decide(condition Term) func() row.Value {
	eval := s.as(condition, aTruth).eval
	return func() row.Value {
		s.missing = nil
		truth := eval()
		if truth.IsMissing() {
			s.undecided(condition.expr)
		}
		return truth
	}
}

// undecided rejects the row if the options say so. An old image is spared, since it may hold only its key.
func (s *Scope) undecided(condition *Expr) {
	if !s.RejectUndecided || s.fault != nil || s.current.Change.Retracts() {
		return
	}
	if s.missing == nil {
		s.fail(condition, row.RuleError, "is left undecided by a null")
	} else {
		s.fail(s.missing, row.RuleError, "is null, which leaves "+condition.String()+" undecided")
	}
}

// against readies a term to be compared with another. Constant text takes the other's type at once.
func (s *Scope) against(term, other Term) Term {
	a := term.Type.Kind
	b := other.Type.Kind
	switch {
	case isUnexplained(term):
		return s.explained(term, b)
	case a == row.String && term.constant && isNumeric(b):
		return s.as(term, aNumber)
	case a == row.String && term.constant && isTemporal(b):
		return s.as(term, aMoment)
	case a == row.String && term.constant && b == row.Bool:
		return s.as(term, aTruth)
	case a <= row.Null || b <= row.Null || a == b || a == row.String || b == row.String:
	case isTemporal(a) && isTemporal(b) && a != row.Time && b != row.Time:
	case isNumeric(a) && (isNumeric(b) || isTemporal(b) || b == row.Bool),
		isNumeric(b) && (isTemporal(a) || a == row.Bool):
	default:
		s.mismatch("%s, of type %s, cannot be compared with %s, of type %s", term.expr, term.Type, other.expr, other.Type)
	}
	return term
}

func (c *call) operands() (left, right func() row.Value) {
	return c.against(c.args[0], c.args[1]).eval, c.against(c.args[1], c.args[0]).eval
}

func equality(c *call, wanted bool) Term {
	left, right := c.operands()
	// As in SeaTunnel, a null differs from every value.
	nullDiffers := !wanted && !c.RejectUndecided
	return Term{Type: boolType, eval: func() row.Value {
		a := left()
		b := right()
		switch {
		case !a.IsMissing() && !b.IsMissing():
			return row.BoolValue(c.equal(a, b) == wanted)
		case nullDiffers && a.IsMissing() != b.IsMissing():
			return row.BoolValue(true)
		default:
			return missingOf(a, b)
		}
	}}
}

func ordering(least, most int) function {
	return function{compile: func(c *call) Term {
		left, right := c.operands()
		return Term{Type: boolType, eval: func() row.Value { return c.isOrdered(left(), right(), least, most) }}
	}}
}

func (c *call) isOrdered(a, b row.Value, least, most int) row.Value {
	if a.IsMissing() || b.IsMissing() {
		return missingOf(a, b)
	}
	order, rejection := c.compare(a, b)
	if rejection != nil {
		rejection.Message = "compares a value that " + rejection.Message
		return c.reject(c.expr, rejection)
	}
	return row.BoolValue(least <= order && order <= most)
}

func between(c *call) Term {
	subject := c.explained(c.args[0], c.args[1].Type.Kind).eval
	low := c.against(c.args[1], c.args[0]).eval
	high := c.against(c.args[2], c.args[0]).eval
	return Term{Type: boolType, eval: func() row.Value {
		value := subject()
		above := c.isOrdered(value, low(), 0, 1)
		below := c.isOrdered(value, high(), -1, 0)
		if isTrue(above) || below == row.BoolValue(false) {
			return below
		}
		return above
	}}
}

func membership(c *call) Term {
	subject := c.explained(c.args[0], c.args[len(c.args)-1].Type.Kind).eval
	var list []func() row.Value
	for _, member := range c.args[1:] {
		list = append(list, c.against(member, c.args[0]).eval)
	}
	return Term{Type: boolType, eval: func() row.Value {
		value := subject()
		result := row.BoolValue(false)
		if value.IsMissing() {
			return value
		}
		for _, eval := range list {
			if member := eval(); member.IsMissing() {
				result = member
			} else if c.equal(value, member) {
				return row.BoolValue(true)
			}
		}
		return result
	}}
}

// equal compares values that are not missing. Those that cannot be compared differ.
func (s *Scope) equal(a, b row.Value) bool {
	order, rejection := s.compare(a, b)
	return order == 0 && rejection == nil
}

// compare orders values that are not missing. Text is read as what it is compared with.
func (s *Scope) compare(a, b row.Value) (int, *row.Rejection) {
	x := a.Kind()
	y := b.Kind()
	var convert func(row.Value) (row.Value, *row.Rejection)
	switch {
	case isNumeric(x) && isNumeric(y):
		return compareNumbers(a, b), nil
	case x == y && isTemporal(x):
		return a.Time().Compare(b.Time()), nil
	case x == row.Bool && y == row.Bool:
		return cmp.Compare(a.Int(), b.Int()), nil
	case isNested(x) || isNested(y):
		if x != y {
			return 0, row.Reject(row.BadValue, "", "is an "+max(x, y).String())
		}
		return strings.Compare(jsonscan.Compact(a.Text()), jsonscan.Compact(b.Text())), nil
	case isTextOrBytes(x) && isTextOrBytes(y):
		return strings.Compare(a.Text(), b.Text()), nil
	case isTemporal(x) || isTemporal(y):
		t := timestampType
		if x == row.Instant || y == row.Instant {
			t = instantType
		} else if x == row.Time || y == row.Time {
			t = row.Type{Kind: row.Time}
		}
		convert = func(v row.Value) (row.Value, *row.Rejection) { return s.Coercer.To(v, t) }
	case x == row.Bool || y == row.Bool:
		convert = func(v row.Value) (row.Value, *row.Rejection) { return s.Coercer.To(v, boolType) }
	default:
		convert = toNumber
	}
	a, rejection := convert(a)
	if rejection == nil {
		b, rejection = convert(b)
	}
	if rejection != nil {
		return 0, rejection
	}
	return s.compare(a, b)
}

func isTextOrBytes(kind row.Kind) bool { return kind == row.String || kind == row.Bytes }
