package expr

import (
	"math"

	"github.com/cockroachdb/apd/v3"

	"github.com/spillway/spillway/row"
)

// operator is one operation on each representation of numbers.
type operator struct {
	// ints and fixed report false to leave the operands to big.
	ints   func(a, b int64) (int64, bool)
	fixed  func(a, b row.Value) (fixed, bool)
	big    func(result, a, b *apd.Decimal) (apd.Condition, error)
	floats func(a, b float64) float64
	// digits gives those of a decimal result from those of the operands.
	digits  func(wholeA, scaleA, wholeB, scaleB int) (whole, scale int)
	divides bool
}

var (
	addition = operator{
		ints: addInts, fixed: atOneScale(addInts), big: exactContext.Add, digits: sumDigits,
		floats: func(a, b float64) float64 { return a + b },
	}
	subtraction = operator{
		ints: subtractInts, fixed: atOneScale(subtractInts), big: exactContext.Sub, digits: sumDigits,
		floats: func(a, b float64) float64 { return a - b },
	}
	multiplication = operator{
		ints: multiplyInts, fixed: multiplyFixed, big: exactContext.Mul,
		floats: func(a, b float64) float64 { return a * b },
		digits: func(wholeA, scaleA, wholeB, scaleB int) (int, int) { return wholeA + wholeB, scaleA + scaleB },
	}
	division = operator{
		ints: divideEvenly, fixed: divideFixed, big: divideBig, divides: true,
		floats: func(a, b float64) float64 { return a / b },
		digits: func(wholeA, scaleA, _, scaleB int) (int, int) { return wholeA + scaleB, max(scaleA, maxFixedScale) },
	}
	remainder = operator{
		ints:    remainderOfInts,
		fixed:   atOneScale(remainderOfInts),
		big:     exactContext.Rem,
		floats:  math.Mod,
		digits:  sumDigits,
		divides: true,
	}
)

var arithmetic = map[string]function{
	"+":     {compile: addition.compile},
	"-":     {compile: subtraction.compile},
	"*":     {compile: multiplication.compile},
	"/":     {compile: divide},
	"%,MOD": {least: 2, most: 2, compile: remainder.compile},
	"+x":    {compile: func(c *call) Term { return c.as(c.args[0], aNumber) }},
	"-x":    {compile: func(c *call) Term { return negation(c, func(row.Value) bool { return true }) }},
	"ABS": {least: 1, most: 1, compile: func(c *call) Term {
		return negation(c, func(v row.Value) bool { return signOf(v) < 0 })
	}},
}

func sumDigits(wholeA, scaleA, wholeB, scaleB int) (whole, scale int) {
	return max(wholeA, wholeB) + 1, max(scaleA, scaleB)
}

func divideInts(a, b int64) (int64, bool)      { return a / b, a != math.MinInt64 || b != -1 }
func remainderOfInts(a, b int64) (int64, bool) { return a % b, true }

func divideEvenly(a, b int64) (int64, bool) {
	quotient, fits := divideInts(a, b)
	return quotient, fits && a%b == 0
}

func atOneScale(ints func(a, b int64) (int64, bool)) func(a, b row.Value) (fixed, bool) {
	return func(a, b row.Value) (fixed, bool) {
		x, y, fits := aligned(a, b)
		if fits {
			x.units, fits = ints(x.units, y.units)
		}
		return x, fits
	}
}

func multiplyFixed(a, b row.Value) (fixed, bool) {
	x, fitsX := fixedOf(a)
	y, fitsY := fixedOf(b)
	units, fits := multiplyInts(x.units, y.units)
	return fixed{units, x.scale + y.scale}, fitsX && fitsY && fits && x.scale+y.scale <= maxFixedScale
}

// divideFixed finds a quotient that soon ends, as that of cents by 100 does.
func divideFixed(a, b row.Value) (fixed, bool) {
	x, fitsX := fixedOf(a)
	y, fitsY := fixedOf(b)
	if !fitsX || !fitsY {
		return x, false
	}
	units, fits := multiplyInts(x.units, powerOfTen(y.scale))
	for scale := x.scale; fits && scale <= maxFixedScale; scale++ {
		if quotient, even := divideEvenly(units, y.units); even {
			return fixed{quotient, scale}, true
		}
		units, fits = multiplyInts(units, 10)
	}
	return x, false
}

// divide truncates only declared integers: without a type, 10 and 10.0 are the same number.
func divide(c *call) Term {
	o := division
	if c.args[0].Type.Kind == row.Int && c.args[1].Type.Kind == row.Int {
		o.ints = divideInts
	}
	return o.compile(c)
}

func (o *operator) compile(c *call) Term {
	c.take(aNumber, aNumber)
	t := widerNumber(c.args[0], c.args[1])
	if t.Kind == row.Decimal {
		wholeA, scaleA := digitsOf(c.args[0].Type)
		wholeB, scaleB := digitsOf(c.args[1].Type)
		t = decimalOf(o.digits(wholeA, scaleA, wholeB, scaleB))
	}
	left := c.args[0].eval
	right := c.args[1].eval
	return Term{Type: t, eval: func() row.Value { return o.apply(c, left(), right(), &t) }}
}

func (o *operator) apply(c *call, a, b row.Value, t *row.Type) row.Value {
	switch {
	case a.IsMissing() || b.IsMissing():
		return missingOf(a, b)
	case o.divides && signOf(b) == 0:
		return c.fail(c.expr, row.RuleError, "divides by zero")
	case a.Kind() == row.Int && b.Kind() == row.Int:
		if n, fits := o.ints(a.Int(), b.Int()); fits && (t.Bits != 32 || n == int64(int32(n))) {
			return row.IntValue(n)
		}
	case t.Kind != row.Decimal && (a.Kind() == row.Float || b.Kind() == row.Float):
		return c.finite(o.floats(floatOf(a), floatOf(b)))
	}
	var result row.Value
	if f, fits := o.fixed(a, b); fits {
		result = c.keepFixed(f)
	} else {
		result = o.applyBig(c, a, b)
	}
	if t.Kind == row.Int {
		return c.convert(c.expr, result, *t)
	}
	return result
}

func (o *operator) applyBig(c *call, a, b row.Value) row.Value {
	var x, y, result apd.Decimal
	if !c.big(&x, a) || !c.big(&y, b) {
		return null
	}
	_, err := o.big(&result, &x, &y)
	return c.keepBig(&result, err)
}

func (c *call) finite(f float64) row.Value {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return c.fail(c.expr, row.RuleError, "has no finite value")
	}
	return row.FloatValue(f)
}

func negation(c *call, applies func(row.Value) bool) Term {
	c.take(aNumber)
	t := c.args[0].Type
	if t.Kind == row.Int {
		t = widerNumber(c.args[0], c.args[0])
	}
	return c.strict(t, c.args, func(args []row.Value) row.Value {
		if !applies(args[0]) {
			return args[0]
		}
		return subtraction.apply(c, row.IntValue(0), args[0], &t)
	})
}
