package format

import (
	"encoding/base64"
	"time"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// DebeziumValues settles what the values of a message with no schema cannot tell.
type DebeziumValues struct {
	// TimeUnit is what a time of day counts. Zero goes by the number's size.
	TimeUnit time.Duration
	// Decimals says what text is in a decimal.
	Decimals DecimalText
}

// DecimalText follows Debezium's decimal.handling.mode.
type DecimalText string

// The modes. With neither, text is whichever of the two it can be.
const (
	PreciseDecimals DecimalText = "precise"
	StringDecimals  DecimalText = "string"
)

// readerFunc is a row.Reader that keeps no state.
type readerFunc func(v row.Value, as row.Type) (row.Value, *row.Rejection)

func (f readerFunc) Read(v row.Value, as row.Type) (row.Value, *row.Rejection) { return f(v, as) }

// readAllWith returns the types of an object all of whose fields one reader reads.
func readAllWith(reader row.Reader) *connectSchema {
	return &connectSchema{items: &connectSchema{Type: logical.Type{Row: row.Type{Reader: reader}}}}
}

// debeziumValues reads the values of Debezium's messages that have no schema to explain them.
type debeziumValues struct{ types *connectSchema }

func newDebeziumValues(config DebeziumConfig, coercer row.Coercer) *debeziumValues {
	return &debeziumValues{types: readAllWith(config.reader(coercer))}
}

// typesOf returns what stands for the schema of a table's rows. The connector's name may be empty.
func (d *debeziumValues) typesOf(_, _ string) *connectSchema { return d.types }

func (c DebeziumValues) reader(coercer row.Coercer) readerFunc {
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
func (c DebeziumValues) timeOfDay(count int64) (row.Value, *row.Rejection) {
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

func (c DebeziumValues) decimal(v row.Value, declared row.Type) (row.Value, *row.Rejection) {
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
