package row

import (
	"encoding/base64"
	"math"

	"github.com/spillway/spillway/row/jsonscan"
)

// ParseJSON reads one strict JSON value. An integer that fits is an Int; any other number, and -0, is
// a Decimal with its exact text. The result may share memory with text. An error says what is wrong and
// at which byte, and never quotes the text.
func ParseJSON(text string) (Value, error) {
	scanner := jsonscan.New(text)
	token := scanner.Value()
	scanner.End()
	if err := scanner.Err(); err != nil {
		return Value{}, err
	}
	return tokenValue(token), nil
}

func tokenValue(token jsonscan.Token) Value {
	switch token.Kind {
	case jsonscan.String:
		return StringValue(token.Text())
	case jsonscan.Number:
		if n, ok := token.Int(); ok {
			return IntValue(n)
		}
		return DecimalValue(token.Text())
	case jsonscan.True, jsonscan.False:
		return BoolValue(token.Kind == jsonscan.True)
	case jsonscan.Array:
		return ArrayValue(token.Text())
	case jsonscan.Object:
		return ObjectValue(token.Text())
	default:
		return NullValue()
	}
}

// AppendJSON appends r as a compact JSON object, without its absent fields.
func (r Row) AppendJSON(dst []byte) []byte {
	dst = append(dst, '{')
	start := len(dst)
	for i, v := range r.Values {
		if v.kind == Absent {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = v.AppendJSON(append(jsonscan.AppendQuoted(dst, r.Schema.Field(i).Name), ':'))
	}
	return append(dst, '}')
}

// AppendJSON appends v as compact JSON. A missing value is null and Bytes are a string in base64.
// Dates, times and a Float that is not finite are their Text as a string.
func (v Value) AppendJSON(dst []byte) []byte {
	switch v.kind {
	case Absent, Null:
		return append(dst, "null"...)
	case Bool, Int, Decimal:
		return v.AppendText(dst)
	case Float:
		if isFinite(v.Float()) {
			return v.AppendText(dst)
		}
		return jsonscan.AppendQuoted(dst, v.Text())
	case String:
		return jsonscan.AppendQuoted(dst, v.text)
	case Bytes:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), []byte(v.text)), '"')
	case Array, Object:
		return jsonscan.AppendCompact(dst, v.text)
	default:
		return append(v.AppendText(append(dst, '"')), '"')
	}
}

func isFinite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }
