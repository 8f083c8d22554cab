package format

import (
	"encoding/base64"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// DecimalText follows Debezium's decimal.handling.mode.
type DecimalText string

// The modes.
const (
	PreciseDecimals DecimalText = "precise"
	StringDecimals  DecimalText = "string"
)

// nonFiniteDecimals are the words of decimal.handling.mode = string, and of JSON's writer for a double.
var nonFiniteDecimals = map[string]string{
	"NAN": "NaN", "POSITIVE_INFINITY": "Infinity", "NEGATIVE_INFINITY": "-Infinity", "Infinity": "Infinity",
}

// readDecimal reads a value for any kind of number, since a source's decimal may be copied to each.
func readDecimal(v row.Value, to logical.Destination, mode setting[DecimalText]) (row.Value, *row.Rejection) {
	var rejection *row.Rejection
	switch {
	case isVariableScale(v):
		v, rejection = logical.VariableScale(v)
	case v.Kind() == row.String:
		v, rejection = readDecimalText(v, to, mode)
	default:
		return v, nil
	}
	if rejection != nil {
		return row.Value{}, rejection
	}
	return logical.Exact{}.ReadFor(v, to)
}

func isVariableScale(v row.Value) bool {
	members := 0
	for range logical.Members(v) {
		members++
	}
	return members == 2 && logical.Member(v, "scale").Kind() == row.Int && logical.Member(v, "value").Kind() == row.String
}

func readDecimalText(v row.Value, to logical.Destination, mode setting[DecimalText]) (row.Value, *row.Rejection) {
	if word, isWord := nonFiniteDecimals[v.Text()]; isWord {
		return row.StringValue(word), nil
	}
	if mode.value == StringDecimals {
		return v, nil
	}
	unscaled, err := base64.StdEncoding.Strict().DecodeString(v.Text())
	if err != nil && mode.value == PreciseDecimals && to.Kind == row.Decimal {
		return row.Value{}, row.Reject(row.BadValue, "", "is not base64 text")
	}
	if err != nil || len(unscaled) == 0 {
		return v, nil //nolint:nilerr // what is not base64 can only be digits
	}
	_, notDigits := row.Coercer{}.To(v, row.Type{Kind: row.Decimal})
	isPrecise := mode.value == PreciseDecimals
	switch {
	case !isPrecise && notDigits == nil:
		return twoReadings("could be digits or base64; set debezium_decimal_mode")
	case to.Kind == row.Int && isPrecise && (mode.scope == oneColumn || to.Form == logical.Unsigned64):
		return logical.Decimal(view(unscaled), 0)
	case to.Kind == row.Int:
		return twoReadings(
			"could be a decimal or bits in base64; name its column in debezium_decimal_mode or debezium_binary_mode",
		)
	case !to.HasPlaces:
		return twoReadings(
			"is a decimal in base64 with no scale; give its column or type the source's scale, and set " +
				"debezium_decimal_mode = precise",
		)
	case !isPrecise && to.IsColumn:
		return twoReadings(
			"is a decimal in base64 with no scale; set debezium_decimal_mode = precise if its column has the source's scale",
		)
	default:
		return logical.Decimal(view(unscaled), int64(to.Places))
	}
}
