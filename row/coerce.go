package row

import (
	"encoding/base64"
	"encoding/hex"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spillway/spillway/row/jsonscan"
)

// Coercer converts values to types. The zero Coercer is ready, and one may be shared among goroutines.
type Coercer struct {
	// Zone is the zone of times that carry none, and of types that hold none. Nil is UTC.
	Zone *time.Location
	// DateFormat, if set, is tried before the standard spellings of dates and times.
	DateFormat *DateFormat
	// EpochUnit is what an epoch number counts. Zero picks whichever of s, ms, µs and ns puts it
	// between 1980 and 2200.
	EpochUnit time.Duration
}

// To returns v as a value of type t. Absent and Null stay as they are, and the zero Type takes anything.
//
// A rejection names no field and its message is a predicate, such as "is not a whole number": see
// Rejection.About.
func (c Coercer) To(v Value, t Type) (Value, *Rejection) {
	if v.IsMissing() {
		return v, nil
	}
	switch t.Kind {
	case Null:
		return NullValue(), nil
	case Bool:
		return toBool(v)
	case Int:
		return toInt(v, t.Bits)
	case Float:
		return toFloat(v, t.Bits)
	case Decimal:
		return toDecimal(v)
	case String:
		return toString(v)
	case Bytes:
		return toBytes(v)
	case Date, Time, Timestamp, Instant:
		return c.toTemporal(v, t.Kind)
	case Array, Object:
		return c.toNested(v, t)
	default:
		return v, nil
	}
}

func toBool(v Value) (Value, *Rejection) {
	switch v.kind {
	case Bool:
		return v, nil
	case Int:
		if v.bits == 0 || v.bits == 1 {
			return BoolValue(v.bits == 1), nil
		}
	case String:
		text := strings.TrimSpace(v.text)
		if strings.EqualFold(text, "true") || strings.EqualFold(text, "false") {
			return BoolValue(len(text) == len("true")), nil
		}
		fallthrough
	default:
		if n, ok := numberOf(v); ok && n.isWhole() {
			if whole, fits := n.int64(); fits && (whole == 0 || whole == 1) {
				return BoolValue(whole == 1), nil
			}
		}
	}
	return refuse(v, BadValue, "is not true, false, 1 or 0")
}

func toString(v Value) (Value, *Rejection) {
	switch v.kind {
	case String:
		return v, nil
	case Array, Object:
		return StringValue(jsonscan.Compact(v.text)), nil
	case Bytes:
		if !utf8.ValidString(v.text) {
			return refuse(v, BadValue, "is not UTF-8 text")
		}
		return StringValue(v.text), nil
	default:
		if v.kind == Instant && v.text != "" {
			return StringValue(v.text), nil
		}
		return StringValue(v.Text()), nil
	}
}

func toBytes(v Value) (Value, *Rejection) {
	if v.kind == Bytes {
		return v, nil
	}
	if digits, isHex := strings.CutPrefix(v.text, `\x`); isHex && v.kind == String {
		decoded, err := hex.DecodeString(digits)
		if err != nil {
			return refuse(v, BadValue, `is not pairs of hex digits after its \x`)
		}
		return BytesValue(decoded), nil
	}
	if digits, isHex := strings.CutPrefix(v.text, "0x"); isHex && v.kind == String {
		if _, err := hex.DecodeString(digits); err == nil {
			return refuse(v, BadValue, `could be hex or base64; write it as hex after \x`)
		}
	}
	if v.kind == String {
		text := strings.TrimSpace(v.text)
		encoding := base64.RawStdEncoding
		if strings.HasSuffix(text, "=") {
			encoding = base64.StdEncoding
		}
		if decoded, err := encoding.DecodeString(text); err == nil {
			return BytesValue(decoded), nil
		}
	}
	return refuse(v, BadValue, "is not base64 text")
}

func refuse(v Value, code Code, predicate string) (Value, *Rejection) {
	return Value{}, &Rejection{Code: code, Message: predicate, Detail: "got " + excerpt(v)}
}

const excerptBytes = 64

func excerpt(v Value) string {
	if len(v.text) <= excerptBytes {
		return v.String()
	}
	end := excerptBytes
	for end > excerptBytes-utf8.UTFMax && !utf8.RuneStart(v.text[end]) {
		end--
	}
	v.text = v.text[:end]
	return v.String() + "…"
}
