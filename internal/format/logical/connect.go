package logical

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spillway/spillway/row"
)

// Type gives a raw value its meaning. The zero Type leaves it as it is.
type Type struct {
	// Row is the type of the results.
	Row row.Type
	// Convert takes a value that is not missing. Bytes may come as base64 text.
	Convert func(raw row.Value) (row.Value, *row.Rejection)
}

// Apply converts a value.
func (t *Type) Apply(raw row.Value) (row.Value, *row.Rejection) {
	if t.Convert == nil || raw.IsMissing() {
		return raw, nil
	}
	return t.Convert(raw)
}

// Timestamps count from 1970 as if their wall clock were in UTC, except Connect's own, which is a moment.
var connectClocks = map[string]Clock{
	"org.apache.kafka.connect.data.Date":      {row.Date, Day},
	"org.apache.kafka.connect.data.Time":      {row.Time, time.Millisecond},
	"org.apache.kafka.connect.data.Timestamp": {row.Instant, time.Millisecond},
	"io.debezium.time.Date":                   {row.Date, Day},
	"io.debezium.time.Time":                   {row.Time, time.Millisecond},
	"io.debezium.time.MicroTime":              {row.Time, time.Microsecond},
	"io.debezium.time.NanoTime":               {row.Time, time.Nanosecond},
	"io.debezium.time.Timestamp":              {row.Timestamp, time.Millisecond},
	"io.debezium.time.MicroTimestamp":         {row.Timestamp, time.Microsecond},
	"io.debezium.time.NanoTimestamp":          {row.Timestamp, time.Nanosecond},
}

// The Iso types end in a Z that they do not mean, so they are read in UTC.
var connectTexts = map[string]row.Kind{
	"io.debezium.time.ZonedTimestamp": row.Instant,
	"io.debezium.time.IsoDate":        row.Date,
	"io.debezium.time.IsoTime":        row.Time,
	"io.debezium.time.IsoTimestamp":   row.Timestamp,
}

// Connect returns the type that Kafka Connect or Debezium knows by a name, if it needs converting.
func Connect(name string, parameters map[string]string) (Type, bool) {
	if clock, ok := connectClocks[name]; ok {
		return DebeziumCounted(clock), true
	}
	if kind, ok := connectTexts[name]; ok {
		return Type{row.Type{Kind: kind}, func(raw row.Value) (row.Value, *row.Rejection) { return ISOText(raw, kind) }}, true
	}
	switch name {
	case "org.apache.kafka.connect.data.Decimal":
		scale, err := strconv.Atoi(parameters["scale"])
		if err != nil {
			return Type{Convert: func(row.Value) (row.Value, *row.Rejection) {
				return refuse(row.Malformed, "is a decimal whose schema gives no scale")
			}}, true
		}
		precision, _ := strconv.Atoi(parameters["connect.decimal.precision"])
		return Scaled(precision, scale), true
	case "io.debezium.data.VariableScaleDecimal":
		return Type{row.Type{Kind: row.Decimal, Reader: Exact{}}, VariableScale}, true
	case "io.debezium.time.MicroDuration":
		return Type{row.Type{Kind: row.String, Wire: row.Wire{Unit: time.Microsecond}}, microDuration}, true
	case "io.debezium.data.Json":
		return Type{Row: row.Type{Kind: row.String, Wire: row.Wire{Document: true}}}, true
	case "io.debezium.data.Enum":
		return enum(parameters["allowed"])
	case "io.debezium.data.EnumSet":
		return Type{Row: row.Type{Kind: row.String, Wire: row.Wire{Set: true}}}, true
	case "io.debezium.data.Bits":
		return Bits(parameters["length"]), true
	default:
		return Type{}, false
	}
}

// ISOText reads one of Debezium's dates or times that is sent as text.
func ISOText(raw row.Value, kind row.Kind) (row.Value, *row.Rejection) {
	text := raw.Text()
	if kind == row.Date {
		raw = row.StringValue(strings.TrimSuffix(text, "Z"))
	}
	value, rejection := row.Coercer{}.To(raw, row.Type{Kind: kind})
	if rejection != nil && kind != row.Time {
		if far, isFar := readFar(text, kind); isFar {
			return far, nil
		}
	}
	return value.Spelled(text), rejection
}

// Bits returns the type of Debezium's little-endian bits, of a length that may be unknown.
func Bits(declared string) Type {
	length, err := strconv.Atoi(declared)
	if err != nil || length < 1 {
		length = math.MaxInt32
	}
	if length <= 64 {
		return Type{row.Type{Kind: row.Decimal, Precision: 20, Wire: row.Wire{Bits: length}}, bitsAsNumber}
	}
	return Type{row.Type{Kind: row.Bytes, Wire: row.Wire{Bits: length}}, bigEndian}
}

// Counted returns the type of a clock's counts.
func Counted(clock Clock) Type {
	return Type{
		row.Type{Kind: clock.Kind, Wire: row.Wire{Unit: clock.Unit}},
		func(raw row.Value) (row.Value, *row.Rejection) {
			if raw.Kind() != row.Int {
				return refuse(row.BadValue, "is not the whole number that its schema calls for")
			}
			value, rejection := clock.Value(raw.Int())
			// MySQL's TIME holds more than a time of day, and PostgreSQL's 24:00:00.
			limit := int64(839 * time.Hour / clock.Unit)
			if rejection != nil && clock.Kind == row.Time && raw.Int() < limit && raw.Int() > -limit {
				return elapsed(raw.Int() * int64(clock.Unit) / int64(time.Microsecond)), nil
			}
			return value, rejection
		},
	}
}

// DebeziumCounted is Counted for a producer that also sends PostgreSQL's infinity, and its years outside 1 to 9999.
func DebeziumCounted(clock Clock) Type {
	counted := Counted(clock)
	return Type{counted.Row, func(raw row.Value) (row.Value, *row.Rejection) {
		value, rejection := counted.Convert(raw)
		// Only in nanoseconds is a mark within those years.
		if raw.Kind() != row.Int || rejection == nil && clock.Unit != time.Nanosecond {
			return value, rejection
		}
		if word, isInfinite := clock.Infinity(raw.Int()); isInfinite {
			return word, nil
		}
		if far, isFar := clock.far(raw.Int()); isFar && (clock.Kind == row.Date || clock.Kind == row.Timestamp) {
			return far, nil
		}
		return value, rejection
	}}
}

// Scaled returns the type of unscaled bytes. Connect may also write such a decimal as a plain number.
func Scaled(precision, scale int) Type {
	return Type{
		row.Type{Kind: row.Decimal, Precision: precision, Scale: scale, Reader: Exact{}},
		func(raw row.Value) (row.Value, *row.Rejection) {
			if raw.Kind() == row.Int || raw.Kind() == row.Decimal {
				return row.Coercer{}.To(raw, row.Type{Kind: row.Decimal})
			}
			bytes, rejection := asBytes(raw)
			if rejection != nil {
				return row.Value{}, rejection
			}
			return Decimal(bytes, int64(scale))
		},
	}
}

// VariableScale reads an object of a scale and an unscaled value.
func VariableScale(raw row.Value) (row.Value, *row.Rejection) {
	scale := Member(raw, "scale")
	bytes, rejection := asBytes(Member(raw, "value"))
	if scale.Kind() != row.Int || rejection != nil {
		return refuse(row.BadValue, "is not a decimal with a scale and a value")
	}
	return Decimal(bytes, scale.Int())
}

func bigEndian(raw row.Value) (row.Value, *row.Rejection) {
	littleEndian, rejection := asBytes(raw)
	bytes := []byte(littleEndian)
	slices.Reverse(bytes)
	return row.BytesValue(bytes), rejection
}

func bitsAsNumber(raw row.Value) (row.Value, *row.Rejection) {
	bytes, rejection := bigEndian(raw)
	if rejection != nil {
		return row.Value{}, rejection
	}
	return Decimal("\x00"+bytes.Text(), 0)
}

func asBytes(raw row.Value) (string, *row.Rejection) {
	bytes, rejection := row.Coercer{}.To(raw, row.Type{Kind: row.Bytes})
	return bytes.Text(), rejection
}

// ConnectClock returns the clock that Kafka Connect or Debezium knows by a name.
func ConnectClock(name string) (Clock, bool) {
	clock, ok := connectClocks[name]
	return clock, ok
}
