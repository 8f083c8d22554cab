package expr

import (
	"math"
	"math/rand/v2"

	"github.com/cockroachdb/apd/v3"

	"github.com/spillway/spillway/row"
)

var numberFunctions = map[string]function{
	"ACOS":    ofDouble(math.Acos),
	"ASIN":    ofDouble(math.Asin),
	"ATAN":    ofDouble(math.Atan),
	"COS":     ofDouble(math.Cos),
	"SIN":     ofDouble(math.Sin),
	"TAN":     ofDouble(math.Tan),
	"COSH":    ofDouble(math.Cosh),
	"SINH":    ofDouble(math.Sinh),
	"TANH":    ofDouble(math.Tanh),
	"EXP":     ofDouble(math.Exp),
	"LN":      ofDouble(math.Log),
	"LOG10":   ofDouble(log10),
	"SQRT":    ofDouble(math.Sqrt),
	"COT":     ofDouble(func(x float64) float64 { return 1 / math.Tan(x) }),
	"RADIANS": ofDouble(func(x float64) float64 { return x / 180 * math.Pi }),
	"ATAN2":   ofDoubles(math.Atan2),
	"POWER":   ofDoubles(math.Pow),
	"LOG":     ofDoubles(logarithm),
	"PI":      plain(doubleType, 0, func(*call, []row.Value) row.Value { return row.FloatValue(math.Pi) }),
	"SIGN": plain(intType, 1, func(_ *call, args []row.Value) row.Value { return row.IntValue(int64(signOf(args[0]))) },
		aNumber),

	"RAND,RANDOM":    volatile(plain(doubleType, 0, random, aWhole)),
	"ROUND":          rounding(apd.RoundHalfUp),
	"TRUNC,TRUNCATE": rounding(apd.RoundDown),
	"CEIL,CEILING":   toWhole(apd.RoundCeiling),
	"FLOOR":          toWhole(apd.RoundFloor),
	"TRIM_SCALE":     plain(stringType, 1, trimScale, aNumber),
}

func volatile(f function) function {
	f.volatile = true
	return f
}

func ofDouble(f func(float64) float64) function {
	return plain(doubleType, 1, func(c *call, args []row.Value) row.Value { return c.finite(f(args[0].Float())) }, aDouble)
}

func ofDoubles(f func(a, b float64) float64) function {
	return plain(doubleType, 2, func(c *call, args []row.Value) row.Value {
		return c.finite(f(args[0].Float(), args[1].Float()))
	}, aDouble, aDouble)
}

func log10(x float64) float64 { return logarithm(10, x) }

// logarithm is exact for a power of the base, where a quotient of logarithms may fall just short.
func logarithm(base, x float64) float64 {
	if base <= 0 {
		return math.NaN()
	}
	result := math.Log(x) / math.Log(base)
	if whole := math.Round(result); math.Pow(base, whole) == x {
		return whole
	}
	return result
}

// random gives, for a seed, the first number of Java's generator with that seed.
func random(_ *call, args []row.Value) row.Value {
	if len(args) == 0 {
		return row.FloatValue(rand.Float64())
	}
	const multiplier, increment, mask = 0x5DEECE66D, 11, 1<<48 - 1
	first := ((uint64(args[0].Int())^multiplier)*multiplier + increment) & mask
	second := (first*multiplier + increment) & mask
	return row.FloatValue(float64(first>>22<<27+second>>21) / (1 << 53))
}

func rounding(mode apd.Rounder) function {
	return function{least: 1, most: 2, compile: func(c *call) Term {
		c.take(aNumber, aWhole)
		t := c.args[0].Type
		if t.Kind == row.Decimal && t.Precision > 0 {
			t = decimalOf(t.Precision-t.Scale+1, t.Scale)
		}
		return c.strict(t, c.args, func(args []row.Value) row.Value {
			value := args[0]
			scale := int(min(max(wholeOr(args, 1, 0), -maxDigits), maxDigits))
			if f, fits := fixedOf(value); fits && f.scale <= scale {
				return value
			}
			result := c.rounded(value, scale, mode)
			switch value.Kind() {
			case row.Float:
				return c.convert(c.expr, result, doubleType)
			case row.Int:
				return c.convert(c.expr, result, row.Type{Kind: row.Int, Bits: t.Bits})
			default:
				return result
			}
		})
	}}
}

func toWhole(mode apd.Rounder) function {
	return plain(bigintType, 1, func(c *call, args []row.Value) row.Value {
		if args[0].Kind() == row.Int {
			return args[0]
		}
		return c.convert(c.expr, c.rounded(args[0], 0, mode), bigintType)
	}, aNumber)
}

func trimScale(c *call, args []row.Value) row.Value {
	var d apd.Decimal
	if !c.big(&d, args[0]) {
		return null
	}
	d.Reduce(&d)
	return c.convert(c.expr, c.keepBig(&d, nil), stringType)
}

// wholeOr returns an argument that may be left out.
func wholeOr(args []row.Value, index int, fallback int64) int64 {
	if index < len(args) {
		return args[index].Int()
	}
	return fallback
}
