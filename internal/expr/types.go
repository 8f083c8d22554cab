package expr

import (
	"math"
	"reflect"
	"strings"

	"github.com/spillway/spillway/row"
)

var (
	null = row.NullValue()

	boolType      = row.Type{Kind: row.Bool}
	intType       = row.Type{Kind: row.Int, Bits: 32}
	bigintType    = row.Type{Kind: row.Int, Bits: 64}
	doubleType    = row.Type{Kind: row.Float, Bits: 64}
	decimalType   = row.Type{Kind: row.Decimal}
	stringType    = row.Type{Kind: row.String}
	timestampType = row.Type{Kind: row.Timestamp}
	instantType   = row.Type{Kind: row.Instant}
)

func isNumeric(k row.Kind) bool  { return k == row.Int || k == row.Float || k == row.Decimal }
func isTemporal(k row.Kind) bool { return k >= row.Date && k <= row.Instant }
func isNested(k row.Kind) bool   { return k == row.Array || k == row.Object }

// typeOf returns the type of a literal.
func typeOf(v row.Value) row.Type {
	switch {
	case v.Kind() == row.Int && v.Int() <= math.MaxInt32:
		return intType
	case v.Kind() == row.Int:
		return bigintType
	case v.Kind() == row.Decimal && !strings.ContainsAny(v.Text(), "eE"):
		whole, fraction, _ := strings.Cut(v.Text(), ".")
		return decimalOf(len(whole), len(fraction))
	default:
		return row.Type{Kind: v.Kind()}
	}
}

// decimalOf returns a decimal type that every database can make a column of.
func decimalOf(wholeDigits, scale int) row.Type {
	const maxPrecision, maxScale = 65, 30
	scale = min(scale, maxScale)
	return row.Type{Kind: row.Decimal, Precision: min(max(wholeDigits+scale, 1), maxPrecision), Scale: scale}
}

// digitsOf returns the room that a number of a type needs on each side of the point.
func digitsOf(t row.Type) (whole, scale int) {
	switch {
	case t.Kind == row.Int && bitsOf(t) <= 32:
		return 10, 0
	case t.Kind == row.Int:
		return 19, 0
	case t.Precision > 0:
		return t.Precision - t.Scale, t.Scale
	default:
		return 20, 18
	}
}

func bitsOf(t row.Type) int {
	if t.Bits == 0 {
		return 64
	}
	return t.Bits
}

// widerNumber returns the type that holds the numbers of two terms. A decimal field keeps a result exact,
// whereas a literal such as 0.5 leaves a double a double.
func widerNumber(a, b Term) row.Type {
	isExact := func(t Term) bool { return t.Type.Kind == row.Decimal && !t.constant }
	x := a.Type
	y := b.Type
	switch {
	case !isNumeric(x.Kind) || !isNumeric(y.Kind):
		return row.Type{}
	case x.Kind == row.Int && y.Kind == row.Int:
		return row.Type{Kind: row.Int, Bits: max(bitsOf(x), bitsOf(y), 32)}
	case (x.Kind == row.Float || y.Kind == row.Float) && !isExact(a) && !isExact(b):
		return doubleType
	default:
		wholeX, scaleX := digitsOf(x)
		wholeY, scaleY := digitsOf(y)
		return decimalOf(max(wholeX, wholeY), max(scaleX, scaleY))
	}
}

// commonType returns the type of a value that may come from either term.
func (s *Scope) commonType(a, b Term) row.Type {
	spells := func(text Term, t row.Type) bool {
		if !text.constant || text.Type.Kind != row.String || !isTemporal(t.Kind) {
			return false
		}
		_, rejection := s.Coercer.To(text.eval(), t)
		return rejection == nil
	}
	x := a.Type
	y := b.Type
	switch {
	case y.Kind == row.Null || reflect.DeepEqual(x, y) || spells(b, x):
		return x
	case x.Kind == row.Null || spells(a, y):
		return y
	case isUnexplained(a) && b.constant:
		return x
	case isUnexplained(b) && a.constant:
		return y
	case x.Kind == row.Absent || y.Kind == row.Absent:
		return row.Type{}
	case isNumeric(x.Kind) && isNumeric(y.Kind):
		return widerNumber(a, b)
	case x.Kind == y.Kind:
		return row.Type{Kind: x.Kind}
	case isTemporal(x.Kind) && isTemporal(y.Kind) && x.Kind != row.Time && y.Kind != row.Time:
		return row.Type{Kind: max(x.Kind, y.Kind)}
	default:
		return stringType
	}
}

// unify converts terms to their common type, and returns it.
func (s *Scope) unify(terms []Term) ([]Term, row.Type) {
	terms = s.explainedAlike(terms)
	common := Term{Type: row.Type{Kind: row.Null}, constant: true, eval: func() row.Value { return null }}
	for i, term := range terms {
		if i == 0 {
			common = term
			continue
		}
		common.Type = s.commonType(common, term)
		common.constant = common.constant && term.constant
	}
	for i, term := range terms {
		if common.Type.Kind != row.Absent && term.Type.Kind != common.Type.Kind {
			terms[i] = s.converted(term, common.Type)
		}
	}
	return terms, common.Type
}

// converted returns a term whose values are of type t.
func (s *Scope) converted(term Term, t row.Type) Term {
	term = s.explained(term, t.Kind)
	eval := term.eval
	e := term.expr
	kind := t.Kind
	term.Type = t
	term.eval = func() row.Value {
		value := eval()
		if value.Kind() == kind || value.IsMissing() {
			return value
		}
		return s.convert(e, value, t)
	}
	if term.constant {
		return s.fold(term)
	}
	return term
}

// param is what a function takes in one place.
type param uint8

const (
	anything param = iota
	aText
	aWhole
	aDouble
	// aNumber is an Int, a Float or a Decimal.
	aNumber
	aTruth
	// aMoment is a Date, a Time, a Timestamp or an Instant.
	aMoment
	anArray
)

// as returns a term whose values suit a parameter. Text may spell anything.
func (s *Scope) as(term Term, p param) Term {
	kind := term.Type.Kind
	require := func(suits bool, what string) {
		if !suits && kind > row.Null && kind != row.String {
			s.mismatch("%s is of type %s, where %s is needed", term.expr, term.Type, what)
		}
	}
	switch p {
	case aText:
		return s.converted(term, stringType)
	case aWhole:
		require(isNumeric(kind), "a whole number")
		return s.converted(term, bigintType)
	case aDouble:
		require(isNumeric(kind), "a number")
		return s.converted(term, doubleType)
	case aTruth:
		require(kind == row.Bool || kind == row.Int, "a condition")
		return s.converted(term, boolType)
	case aNumber:
		require(isNumeric(kind), "a number")
		return s.narrowed(s.explained(term, row.Decimal), isNumeric, toNumber)
	case aMoment:
		require(isTemporal(kind) || isNumeric(kind), "a date or a time")
		return s.narrowed(s.explained(term, row.Instant), isTemporal, s.Coercer.Temporal)
	case anArray:
		require(kind == row.Array, "an array")
		return s.narrowed(
			term,
			func(k row.Kind) bool { return k == row.Array },
			func(v row.Value) (row.Value, *row.Rejection) {
				return s.Coercer.To(v, row.Type{Kind: row.Array})
			},
		)
	default:
		return term
	}
}

// narrowed returns a term whose values are of the kinds that suit.
func (s *Scope) narrowed(
	term Term, suits func(row.Kind) bool, convert func(row.Value) (row.Value, *row.Rejection),
) Term {
	if suits(term.Type.Kind) {
		return term
	}
	eval := term.eval
	e := term.expr
	term.Type = row.Type{}
	term.eval = func() row.Value {
		value := eval()
		if value.IsMissing() || suits(value.Kind()) {
			return value
		}
		value, rejection := convert(value)
		if rejection != nil {
			return s.reject(e, rejection)
		}
		return value
	}
	if term.constant {
		return s.fold(term)
	}
	return term
}

func toNumber(v row.Value) (row.Value, *row.Rejection) {
	if v.Kind() == row.Bool {
		return null, row.Reject(row.BadValue, "", "is not a number")
	}
	return row.Coercer{}.To(v, decimalType)
}

func elementType(t row.Type) row.Type {
	if t.Element == nil {
		return row.Type{}
	}
	return *t.Element
}
