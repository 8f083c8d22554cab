package row

import (
	"fmt"
	"math"
	"strconv"
)

func toInt(v Value, bits int) (Value, *Rejection) {
	whole := v.bits
	fits := true
	if v.kind != Int && v.kind != Bool {
		n, ok := numberOf(v)
		if !ok || !n.isWhole() {
			return refuse(v, BadValue, "is not a whole number")
		}
		whole, fits = n.int64()
	}
	largest := int64(math.MaxInt64)
	if bits > 0 && bits < 64 {
		largest >>= 64 - bits
	}
	if !fits || whole > largest || whole < -largest-1 {
		return refuse(v, OutOfRange, fmt.Sprintf("is not between %d and %d", -largest-1, largest))
	}
	return IntValue(whole), nil
}

func toDecimal(v Value) (Value, *Rejection) {
	switch v.kind {
	case Decimal:
		return v, nil
	case Int, Bool:
		return DecimalValue(strconv.FormatInt(v.bits, 10)), nil
	default:
		n, ok := numberOf(v)
		if !ok {
			return refuse(v, BadValue, "is not a number")
		}
		return DecimalValue(n.jsonText()), nil
	}
}

// float32Overflow is the least size that rounds to a 32-bit infinity.
const float32Overflow = 0x1.ffffffp127

// toFloat checks the range of a 32-bit float but leaves its rounding to the database: rounding here
// would turn 0.1 into 0.10000000149011612.
func toFloat(v Value, bits int) (Value, *Rejection) {
	var f float64
	switch {
	case v.kind == Int || v.kind == Bool:
		f = float64(v.bits)
	case v.kind == Float && isFinite(v.Float()):
		f = v.Float()
	default:
		n, ok := numberOf(v)
		if !ok {
			return refuse(v, BadValue, "is not a number")
		}
		f = n.float64()
	}
	if bits == 32 && math.Abs(f) >= float32Overflow {
		return refuse(v, OutOfRange, "is too large for a float")
	}
	if !isFinite(f) {
		return refuse(v, OutOfRange, "is too large for a double")
	}
	return FloatValue(f), nil
}
