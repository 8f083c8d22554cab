package format

import (
	"encoding/base64"
	"strconv"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/internal/jsonscan"
	"github.com/spillway/spillway/row"
)

// unavailable is what Debezium sends for a large value that an update has left as it was.
const unavailable = "__debezium_unavailable_value"

var unavailableBase64 = base64.StdEncoding.EncodeToString([]byte(unavailable))

// nestedUnavailable is the placeholder in an array of text, of bytes, of UUIDs and of numbers, and in an hstore.
var nestedUnavailable = func() map[string]bool {
	var numbers []string
	for _, b := range []byte(unavailable) {
		numbers = append(numbers, strconv.Itoa(int(b)))
	}
	return map[string]bool{
		`["` + unavailable + `"]`:                       true,
		`["` + unavailableBase64 + `"]`:                 true,
		`["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]`:      true,
		"[" + strings.Join(numbers, ",") + "]":          true,
		"[" + strings.Join(numbers, ".0,") + ".0]":      true,
		`{"` + unavailable + `":"` + unavailable + `"}`: true,
	}
}()

func isUnavailable(v row.Value) bool {
	const longestNested = 512
	switch v.Kind() {
	case row.String:
		text := v.Text()
		return text == unavailable || text == unavailableBase64 || strings.HasPrefix(text, `{"__debezium`) && nestedUnavailable[text]
	case row.Bytes:
		return v.Text() == unavailable
	case row.Array, row.Object:
		return len(v.Text()) < longestNested && nestedUnavailable[jsonscan.Compact(v.Text())]
	default:
		return false
	}
}

// DecimalText follows Debezium's decimal.handling.mode.
type DecimalText string

// The modes. With neither, text is whichever of the two it can be.
const (
	PreciseDecimals DecimalText = "precise"
	StringDecimals  DecimalText = "string"
)

// adapter reads by their declared types the values of an event that has no wrapper to explain them.
func (c DebeziumConfig) adapter(coercer row.Coercer) adapter {
	// Debezium counts a timestamp with no zone as if it were in UTC.
	wallClock := coercer
	wallClock.Zone = nil
	return func(v row.Value, declared row.Type) (row.Value, *row.Rejection) {
		const lastDay = 2_932_896 // 9999-12-31
		switch {
		case declared.Kind == row.Decimal && v.Kind() == row.Object:
			return logical.VariableScale(v)
		case declared.Kind == row.Decimal && v.Kind() == row.String:
			return c.decimal(v, declared)
		case v.Kind() != row.Int:
			return v, nil
		case declared.Kind == row.Date && v.Int() <= lastDay && v.Int() >= -lastDay:
			return logical.Clock{Kind: row.Date, Unit: logical.Day}.Value(v.Int())
		case declared.Kind == row.Date || declared.Kind == row.Timestamp:
			return wallClock.To(v, declared)
		case declared.Kind == row.Time:
			return c.timeOfDay(v.Int())
		default:
			return v, nil
		}
	}
}

// timeOfDay takes the coarsest unit that keeps a count within a day. A count that is also a whole
// second in the next unit, and so as likely to be just after midnight, is refused.
func (c DebeziumConfig) timeOfDay(count int64) (row.Value, *row.Rejection) {
	unit := c.TimeUnit
	if unit == 0 {
		for unit = time.Millisecond; unit > time.Nanosecond && count >= int64(logical.Day/unit); {
			unit /= 1000
		}
		if unit == time.Millisecond && count > 0 && count%1_000_000 == 0 {
			return row.Value{}, row.Reject(row.BadValue, "", "could count milliseconds or microseconds; set debezium_time_unit")
		}
	}
	return logical.Clock{Kind: row.Time, Unit: unit}.Value(count)
}

func (c DebeziumConfig) decimal(v row.Value, declared row.Type) (row.Value, *row.Rejection) {
	if c.Decimals == StringDecimals {
		return v, nil
	}
	unscaled, err := base64.StdEncoding.Strict().DecodeString(v.Text())
	isBase64 := err == nil
	if !isBase64 && c.Decimals == PreciseDecimals {
		return row.Value{}, row.Reject(row.BadValue, "", "is not base64 text")
	}
	if !isBase64 {
		return v, nil
	}
	if c.Decimals == "" {
		if _, notANumber := (row.Coercer{}).To(v, declared); notANumber == nil {
			return row.Value{}, row.Reject(row.BadValue, "", "could be digits or base64; set debezium_decimal_mode")
		}
	}
	return logical.Decimal(view(unscaled), int64(declared.Scale))
}
