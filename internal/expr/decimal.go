package expr

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"strconv"

	"github.com/cockroachdb/apd/v3"

	"github.com/spillway/spillway/row"
)

const (
	// maxDigits bounds each side of a decimal's point, and so the work of arithmetic.
	maxDigits = 1000
	// quotientDigits is how many significant digits a quotient that never ends is given, at least.
	quotientDigits = 38
	// maxFixedScale is the largest power of ten in an int64.
	maxFixedScale = 18
)

// fixed is units × 10^-scale. Nearly every decimal fits one, and then needs no allocation.
type fixed struct {
	units int64
	scale int
}

func powerOfTen(n int) int64 {
	power := int64(1)
	for range n {
		power *= 10
	}
	return power
}

func fixedOf(v row.Value) (f fixed, fits bool) {
	if v.Kind() != row.Decimal {
		return fixed{units: v.Int()}, v.Kind() == row.Int
	}
	text := v.Text()
	if len(text) > maxFixedScale {
		return f, false
	}
	for i := range len(text) {
		switch c := text[i]; {
		case c >= '0' && c <= '9':
			f.units = f.units*10 + int64(c-'0')
		case c == '.':
			f.scale = len(text) - i - 1
		case c != '-' || i > 0:
			return f, false
		}
	}
	if text[0] == '-' {
		f.units = -f.units
	}
	return f, true
}

func (f fixed) rescaled(scale int) (fixed, bool) {
	if scale > maxFixedScale {
		return f, false
	}
	units, fits := multiplyInts(f.units, powerOfTen(scale-f.scale))
	return fixed{units, scale}, fits
}

// aligned returns two numbers with one scale, if they fit.
func aligned(a, b row.Value) (x, y fixed, fits bool) {
	x, fitsX := fixedOf(a)
	y, fitsY := fixedOf(b)
	switch {
	case !fitsX || !fitsY:
	case x.scale < y.scale:
		x, fits = x.rescaled(y.scale)
	default:
		y, fits = y.rescaled(x.scale)
	}
	return x, y, fits
}

func (f fixed) appendText(dst []byte) []byte {
	if f.units < 0 {
		dst = append(dst, '-')
	}
	size := magnitude(f.units)
	one := uint64(powerOfTen(f.scale))
	dst = strconv.AppendUint(dst, size/one, 10)
	if f.scale == 0 {
		return dst
	}
	// The leading 1 keeps the fraction's zeros, and becomes the point.
	point := len(dst)
	dst = strconv.AppendUint(dst, one+size%one, 10)
	dst[point] = '.'
	return dst
}

func magnitude(n int64) uint64 {
	if n < 0 {
		return -uint64(n)
	}
	return uint64(n)
}

func addInts(a, b int64) (int64, bool)      { return a + b, (a+b > a) == (b > 0) }
func subtractInts(a, b int64) (int64, bool) { return a - b, (a-b < a) == (b > 0) }

func multiplyInts(a, b int64) (int64, bool) {
	high, low := bits.Mul64(magnitude(a), magnitude(b))
	return a * b, high == 0 && low <= math.MaxInt64
}

func floatOf(v row.Value) float64 {
	switch v.Kind() {
	case row.Float:
		return v.Float()
	case row.Int:
		return float64(v.Int())
	default:
		f, _ := strconv.ParseFloat(v.Text(), 64) // One that is too large is infinite.
		return f
	}
}

func compareNumbers(a, b row.Value) int {
	if a.Kind() == row.Int && b.Kind() == row.Int {
		return cmp.Compare(a.Int(), b.Int())
	}
	if a.Kind() == row.Float || b.Kind() == row.Float {
		return cmp.Compare(floatOf(a), floatOf(b))
	}
	if x, y, fits := aligned(a, b); fits {
		return cmp.Compare(x.units, y.units)
	}
	return row.CompareNumbers(a.Text(), b.Text())
}

func signOf(v row.Value) int { return compareNumbers(v, row.IntValue(0)) }

func (c *call) keepFixed(f fixed) row.Value {
	return c.keep(f.appendText(c.scratch[:0]), row.DecimalValue)
}

// big reads any number into d. A Float is the shortest decimal that spells it.
func (c *call) big(d *apd.Decimal, v row.Value) bool {
	if f, fits := fixedOf(v); fits {
		d.SetFinite(f.units, int32(-f.scale))
		return true
	}
	if text := v.Text(); len(text) <= 3*maxDigits {
		if _, _, err := d.SetString(text); err == nil && isBounded(d) {
			return true
		}
	}
	c.tooManyDigits()
	return false
}

func isBounded(d *apd.Decimal) bool {
	return d.Form == apd.Finite && d.Exponent >= -maxDigits && d.NumDigits()+int64(d.Exponent) <= maxDigits
}

func (c *call) tooManyDigits() row.Value {
	return c.fail(c.expr, row.OutOfRange,
		fmt.Sprintf("has a number with more than %d digits on one side of its point", maxDigits))
}

func (c *call) keepBig(d *apd.Decimal, err error) row.Value {
	if err != nil || !isBounded(d) {
		return c.tooManyDigits()
	}
	if d.IsZero() {
		d.Negative = false
		d.Exponent = min(d.Exponent, 0)
	}
	return c.keep(d.Append(c.scratch[:0], 'f'), row.DecimalValue)
}

// exactContext has room for any sum, product or remainder of bounded decimals.
var exactContext = apd.BaseContext.WithPrecision(4*maxDigits + 1)

// divideBig rounds half up, and keeps no more trailing zeros than the dividend has.
func divideBig(quotient, a, b *apd.Decimal) (apd.Condition, error) {
	context := apd.BaseContext.WithPrecision(uint32(max(quotientDigits, a.NumDigits()+b.NumDigits())))
	context.Rounding = apd.RoundHalfUp
	condition, err := context.Quo(quotient, a, b)
	quotient.Reduce(quotient)
	if err == nil && quotient.Exponent > a.Exponent {
		return exactContext.Quantize(quotient, quotient, a.Exponent)
	}
	return condition, err
}

// rounded returns a number with that many digits after its point, or zeros before it if scale is negative.
func (c *call) rounded(v row.Value, scale int, rounding apd.Rounder) row.Value {
	if f, fits := fixedOf(v); fits && scale >= 0 {
		if scale < f.scale {
			unit := powerOfTen(f.scale - scale)
			return c.keepFixed(fixed{f.units/unit + carry(f.units%unit, unit, rounding), scale})
		}
		f, fits = f.rescaled(scale)
		if fits {
			return c.keepFixed(f)
		}
	}
	var d apd.Decimal
	if !c.big(&d, v) {
		return null
	}
	var shift, unit, rest apd.BigInt
	dropped := int64(-scale) - int64(d.Exponent)
	unit.Exp(apd.NewBigInt(10), shift.SetUint64(magnitude(dropped)), nil)
	d.Exponent = int32(-scale)
	if dropped <= 0 {
		d.Coeff.Mul(&d.Coeff, &unit)
		return c.keepBig(&d, nil)
	}
	d.Coeff.QuoRem(&d.Coeff, &unit, &rest)
	if rest.Sign() != 0 && rounding.ShouldAddOne(&d.Coeff, d.Negative, rest.Lsh(&rest, 1).Cmp(&unit)) {
		d.Coeff.Add(&d.Coeff, apd.NewBigInt(1))
	}
	return c.keepBig(&d, nil)
}

// carry is what rounding adds to a truncated quotient that left a rest.
func carry(rest, unit int64, rounding apd.Rounder) int64 {
	switch {
	case rest > 0 && (rounding == apd.RoundCeiling || rounding == apd.RoundHalfUp && 2*rest >= unit):
		return 1
	case rest < 0 && (rounding == apd.RoundFloor || rounding == apd.RoundHalfUp && -2*rest >= unit):
		return -1
	default:
		return 0
	}
}
