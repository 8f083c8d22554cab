package row

import (
	"encoding/base64"
	"math"
	"strconv"
	"time"
)

// Kind says what a Value holds, and so which of its accessors apply.
type Kind uint8

// The kinds of value.
const (
	// Absent is a field that the message did not mention. Unlike Null, it takes the column's default.
	Absent Kind = iota
	Null
	Bool
	Int
	// Float is a binary floating-point number. Only a declared float or double makes one.
	Float
	// Decimal is an exact number of any size, kept as its text.
	Decimal
	String
	Bytes
	Date
	Time
	// Timestamp is a date and time on a wall clock, with no zone.
	Timestamp
	// Instant is a moment in time, whatever the zone.
	Instant
	// Array is kept as JSON text.
	Array
	// Object is a map or a nested row, kept as JSON text.
	Object
)

var kindNames = [...]string{
	"absent", "null", "boolean", "integer", "float", "decimal", "string", "bytes",
	"date", "time", "timestamp", "timestamp_tz", "array", "object",
}

func (k Kind) String() string { return kindNames[k] }

// Value is one immutable field of a row. The zero Value is Absent.
//
// Its text may share memory with the message that it came from: clone what must outlive the row.
type Value struct {
	kind  Kind
	nanos int32
	bits  int64
	text  string
}

// NullValue returns an explicit null.
func NullValue() Value { return Value{kind: Null} }

// BoolValue returns a Bool.
func BoolValue(b bool) Value {
	if b {
		return Value{kind: Bool, bits: 1}
	}
	return Value{kind: Bool}
}

// IntValue returns an Int.
func IntValue(n int64) Value { return Value{kind: Int, bits: n} }

// FloatValue returns a Float.
func FloatValue(f float64) Value { return Value{kind: Float, bits: int64(math.Float64bits(f))} }

// DecimalValue returns a Decimal. The text must be a number as JSON writes it, such as -1.50 or 5E+2.
func DecimalValue(text string) Value { return Value{kind: Decimal, text: text} }

// StringValue returns a String.
func StringValue(s string) Value { return Value{kind: String, text: s} }

// BytesValue returns Bytes holding a copy of b.
func BytesValue(b []byte) Value { return Value{kind: Bytes, text: string(b)} }

// DateValue returns the Date that t's own clock shows.
func DateValue(t time.Time) Value {
	year, month, day := t.Date()
	return Value{kind: Date, bits: time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix()}
}

// TimeValue returns the Time of day that t's own clock shows.
func TimeValue(t time.Time) Value {
	hour, minute, second := t.Clock()
	return Value{kind: Time, bits: int64(hour*3600 + minute*60 + second), nanos: int32(t.Nanosecond())}
}

// TimestampValue returns the Timestamp that t's own clock shows.
func TimestampValue(t time.Time) Value {
	_, offset := t.Zone()
	return Value{kind: Timestamp, bits: t.Unix() + int64(offset), nanos: int32(t.Nanosecond())}
}

// InstantValue returns an Instant.
func InstantValue(t time.Time) Value {
	return Value{kind: Instant, bits: t.Unix(), nanos: int32(t.Nanosecond())}
}

// Spelled returns an Instant that remembers the text that it came as, and becomes that text as a string.
// Any other value stays as it is.
func (v Value) Spelled(text string) Value {
	if v.kind == Instant {
		v.text = text
	}
	return v
}

// ArrayValue returns an Array. The text must be a valid JSON array.
func ArrayValue(json string) Value { return Value{kind: Array, text: json} }

// ObjectValue returns an Object. The text must be a valid JSON object.
func ObjectValue(json string) Value { return Value{kind: Object, text: json} }

// Kind returns what v holds.
func (v Value) Kind() Kind { return v.kind }

// IsMissing reports whether v is Null or Absent.
func (v Value) IsMissing() bool { return v.kind <= Null }

// Bool returns the content of a Bool.
func (v Value) Bool() bool { return v.bits != 0 }

// Int returns the content of an Int.
func (v Value) Int() int64 { return v.bits }

// Float returns the content of a Float.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v.bits)) }

// Time returns an Instant in UTC, or a UTC time whose clock shows a Date, Time or Timestamp.
func (v Value) Time() time.Time { return time.Unix(v.bits, int64(v.nanos)).UTC() }

// Text returns any value as text: Bytes as they are, an Array or Object as JSON, and "" for a missing value.
func (v Value) Text() string {
	if v.text != "" && v.kind != Instant {
		return v.text
	}
	return v.format()
}

// format is apart from Text so that the compiler inlines that.
func (v Value) format() string {
	var buf [40]byte
	return string(v.AppendText(buf[:0]))
}

// AppendText appends what Text returns.
func (v Value) AppendText(dst []byte) []byte {
	switch v.kind {
	case Bool:
		return strconv.AppendBool(dst, v.Bool())
	case Int:
		return strconv.AppendInt(dst, v.bits, 10)
	case Float:
		return appendFloat(dst, v.Float())
	case Date:
		return v.Time().AppendFormat(dst, time.DateOnly)
	case Time:
		return v.Time().AppendFormat(dst, "15:04:05.999999999")
	case Timestamp:
		return v.Time().AppendFormat(dst, "2006-01-02 15:04:05.999999999")
	case Instant:
		return v.Time().AppendFormat(dst, time.RFC3339Nano)
	default:
		return append(dst, v.text...)
	}
}

// String shows v to a person: text in quotes, Bytes in base64.
func (v Value) String() string {
	switch v.kind {
	case Absent, Null:
		return v.kind.String()
	case String:
		return strconv.Quote(v.text)
	case Bytes:
		return base64.StdEncoding.EncodeToString([]byte(v.text))
	default:
		return v.Text()
	}
}

func appendFloat(dst []byte, f float64) []byte {
	if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.AppendFloat(dst, f, 'g', -1, 64)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}
