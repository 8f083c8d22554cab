package logical

import (
	"math/big"
	"strconv"

	"github.com/cockroachdb/apd/v3"

	"github.com/spillway/spillway/row"
)

// Printing a number takes more than linear time, so its size is bounded. A thousand digits, the most
// that a PostgreSQL column can declare, take 416 bytes.
const (
	maxUnscaledBytes = 1024
	maxScale         = 2500
)

// Decimal returns a big-endian two's-complement integer divided by ten to the scale.
func Decimal(unscaled string, scale int64) (row.Value, *row.Rejection) {
	if unscaled == "" {
		return refuse(row.BadValue, "is a decimal with no digits")
	}
	if len(unscaled) > maxUnscaledBytes || scale > maxScale || scale < -maxScale {
		return refuse(row.TooLarge, "is a decimal with too many digits")
	}
	var digitBuf, textBuf [48]byte
	digits := appendSigned(digitBuf[:0], unscaled)
	text := textBuf[:0]
	if digits[0] == '-' {
		digits = digits[1:]
		text = append(text, '-')
	}
	whole := len(digits) - int(scale)
	switch {
	case scale <= 0 && digits[0] == '0':
		text = append(text, '0')
	case scale <= 0:
		text = appendZeros(append(text, digits...), int(-scale))
	case whole > 0:
		text = append(append(append(text, digits[:whole]...), '.'), digits[whole:]...)
	default:
		text = append(appendZeros(append(text, "0."...), -whole), digits...)
	}
	return row.DecimalValue(string(text)), nil
}

func appendSigned(dst []byte, bytes string) []byte {
	if len(bytes) <= 8 {
		n := int64(int8(bytes[0]))
		for i := 1; i < len(bytes); i++ {
			n = n<<8 | int64(bytes[i])
		}
		return strconv.AppendInt(dst, n, 10)
	}
	n := new(big.Int).SetBytes([]byte(bytes))
	if bytes[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(bytes))))
	}
	return append(dst, n.String()...)
}

func appendZeros(dst []byte, count int) []byte {
	for range count {
		dst = append(dst, '0')
	}
	return dst
}

// Unscaled is the reverse of Decimal, in as few bytes as will do. More decimal places than the scale
// round half away from zero, as databases round them. A precision of zero is no limit.
func Unscaled(v row.Value, precision, scale int) ([]byte, *row.Rejection) {
	number, rejection := parseDecimal(v)
	if rejection != nil {
		return nil, rejection
	}
	if precision <= 0 || precision > maxScale {
		precision = maxScale
	}
	rounding := apd.BaseContext.WithPrecision(uint32(precision))
	rounding.Rounding = apd.RoundHalfUp
	if _, err := rounding.Quantize(number, number, int32(-scale)); err != nil {
		return nil, row.Reject(row.OutOfRange, "", "has more than "+strconv.Itoa(precision)+" digits")
	}
	n := number.Coeff.MathBigInt()
	negative := number.Negative && n.Sign() != 0
	if negative {
		n.Sub(n, big.NewInt(1)) // -n is the complement of n-1
	}
	bytes := n.FillBytes(make([]byte, n.BitLen()/8+1))
	for i := 0; negative && i < len(bytes); i++ {
		bytes[i] = ^bytes[i]
	}
	return bytes, nil
}

// ScaleOf returns the number of decimal places that a number is written with.
func ScaleOf(v row.Value) (int, *row.Rejection) {
	number, rejection := parseDecimal(v)
	if rejection != nil {
		return 0, rejection
	}
	return max(0, int(-number.Exponent)), nil
}

func parseDecimal(v row.Value) (*apd.Decimal, *row.Rejection) {
	v, rejection := row.Coercer{}.To(v, row.Type{Kind: row.Decimal})
	if rejection != nil {
		return nil, rejection
	}
	if len(v.Text()) <= maxScale {
		number, _, err := apd.NewFromString(v.Text())
		if err == nil && number.Exponent >= -maxScale && number.Exponent <= maxScale {
			return number, nil
		}
	}
	return nil, row.Reject(row.TooLarge, "", "is a decimal with too many digits")
}
