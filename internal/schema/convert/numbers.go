package convert

import (
	"math"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

func outOfRange(v row.Value, column *db.Column) (row.Value, *row.Rejection) {
	return refuse(row.OutOfRange, v, "is out of range for %s", column.Type)
}

func isInRange(n int64, column *db.Column) bool {
	return n >= column.Min && (n <= 0 || uint64(n) <= column.Max)
}

func (c Converter) integer(v row.Value, column *db.Column) (row.Value, *row.Rejection) {
	converted := v
	if v.Kind() != row.Int {
		var rejection *row.Rejection
		converted, rejection = c.To(v, row.Type{Kind: row.Int, Bits: 64})
		if rejection != nil {
			return c.unusualInteger(v, column, rejection)
		}
	}
	if !isInRange(converted.Int(), column) {
		return outOfRange(v, column)
	}
	return converted, nil
}

// unusualInteger takes what is no int64 and yet fits: a boolean as text, or the top half of a uint64.
func (c Converter) unusualInteger(
	v row.Value, column *db.Column, rejection *row.Rejection,
) (row.Value, *row.Rejection) {
	if rejection.Code != row.OutOfRange {
		if flag, notFlag := c.To(v, row.Type{Kind: row.Bool}); column.Boolean && notFlag == nil {
			return db.Flag(flag.Bool()), nil
		}
		return v, rejection
	}
	if exact, notNumber := c.To(v, row.Type{Kind: row.Decimal}); notNumber == nil && column.Max > math.MaxInt64 {
		const maxDigits = 20
		if rounded, changed, fits := round(exact.Text(), maxDigits, 0); fits && changed {
			return refuse(row.BadValue, v, "is not a whole number")
		} else if _, err := strconv.ParseUint(rounded, 10, 64); fits && err == nil {
			return row.DecimalValue(rounded), nil
		}
	}
	return outOfRange(v, column)
}

func (c Converter) decimal(v row.Value, column *db.Column) (row.Value, *row.Rejection) {
	exact, rejection := c.To(v, row.Type{Kind: row.Decimal})
	if rejection != nil || column.Precision == 0 {
		return exact, rejection
	}
	text := exact.Text()
	digits, negative := strings.CutPrefix(text, "-")
	mantissa := digits
	if exponent := max(strings.IndexByte(digits, 'e'), strings.IndexByte(digits, 'E')); exponent >= 0 {
		mantissa = digits[:exponent]
	}
	if negative && column.Unsigned && strings.Trim(mantissa, "0.") != "" {
		return outOfRange(v, column)
	}
	whole, fraction, _ := strings.Cut(digits, ".")
	if len(mantissa) == len(digits) && len(whole) <= column.Precision-column.Scale && len(fraction) <= column.Scale {
		return exact, nil
	}
	// Sent as it is, an exponent would pass through a float and extra places would spoil a bulk load.
	rounded, changed, fits := round(text, column.Precision, column.Scale)
	if !fits {
		return outOfRange(v, column)
	}
	// MySQL's widest decimal, which an added column is, stands for any number and not for a wish to round.
	if changed && column.Precision == 65 && column.Scale == 30 {
		return refuse(row.BadValue, v, "has more than the 30 decimal places that its column keeps")
	}
	return row.DecimalValue(rounded), nil
}

// round rounds a JSON number to scale places, halves away from zero as SQL does, and says whether that
// changed it and whether it then fits in precision digits.
func round(number string, precision, scale int) (rounded string, changed, fits bool) {
	mantissa, exponent, _ := strings.Cut(strings.ToLower(number), "e")
	mantissa, negative := strings.CutPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	shift, _ := strconv.ParseInt(exponent, 10, 40) // saturates, and is 0 for no exponent
	// The number is 0.digits times ten to the power of magnitude.
	magnitude := shift + int64(len(digits)-len(fraction))
	digits = strings.TrimRight(digits, "0")
	switch {
	case digits == "" || magnitude < -int64(scale):
		return "0", digits != "", true
	case magnitude > int64(precision-scale):
		return "", false, false
	}
	kept := int(magnitude) + scale
	changed = len(digits) > kept
	digits = digits[:min(len(digits), kept+1)]

	var d apd.Decimal
	d.Coeff.SetString(digits, 10)
	d.Exponent = int32(magnitude) - int32(len(digits))
	context := apd.BaseContext.WithPrecision(uint32(precision) + 1)
	context.Rounding = apd.RoundHalfUp
	if _, err := context.Quantize(&d, &d, -int32(scale)); err != nil || d.NumDigits() > int64(precision) {
		return "", changed, false
	}
	d.Negative = negative && !d.IsZero()
	return d.Text('f'), changed, true
}
