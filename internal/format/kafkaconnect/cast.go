package kafkaconnect

import (
	"encoding/base64"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

var castTypes = map[string]*row.Field{
	"int8": int8Field, "int16": int16Field, "int32": int32Field, "int64": int64Field,
	"float32": float32Field, "float64": float64Field, "boolean": booleanField, "string": stringField,
}

type cast struct {
	Spec []string `key:"spec" required:"true"`

	// types has the type of the whole under no name.
	types map[string]*row.Field
}

func (c *cast) prepare() *badOption {
	c.types = map[string]*row.Field{}
	for _, entry := range c.Spec {
		name, written, hasName := strings.Cut(entry, ":")
		if !hasName {
			name, written = "", entry
		}
		to := castTypes[strings.ToLower(strings.TrimSpace(written))]
		if to == nil || !hasName && len(c.Spec) > 1 {
			return &badOption{"spec", "must be one type, or list field:type; " +
				"the types are int8, int16, int32, int64, float32, float64, boolean and string"}
		}
		c.types[strings.TrimSpace(name)] = to
	}
	return nil
}

func (c *cast) apply(r *Record, s side) (bool, *row.Rejection) {
	if to := c.types[""]; to != nil {
		return true, castTo(s.of(r), to).About("the record's " + s.String())
	}
	whole, rejection := s.structIn(r)
	if whole == nil {
		return true, rejection
	}
	for i, member := range whole.Members {
		if to := c.types[member.Name]; to != nil {
			rejection = rejection.And(castTo(&whole.Members[i], to).About(member.Name))
		}
	}
	return true, rejection
}

// castTo differs from Connect in one thing: it rejects a number that does not fit, where Connect keeps its low bits.
func castTo(d *datum, to *row.Field) (rejection *row.Rejection) {
	asCarried(d)
	from := d.Type()
	v := d.Value
	d.Field = to
	switch kind := v.Kind(); {
	case v.IsMissing():
		return nil
	case kind == row.Array || kind == row.Object:
		return row.Reject(row.BadValue, "", "is not a primitive value")
	case to == stringField:
		d.Value = row.StringValue(javaText(v, from))
		return nil
	case kind == row.Bytes:
		return row.Reject(row.BadValue, "", "is bytes, which can only become a string")
	case kind == row.String && to == booleanField:
		d.Value = row.BoolValue(strings.EqualFold(v.Text(), "true"))
		return nil
	case kind == row.Date:
		v = row.IntValue(v.Time().Unix() / int64(logical.Day/time.Second))
	case isTemporal(kind):
		v = row.IntValue(v.Time().UnixMilli())
	case kind == row.Float && from.Bits == 32:
		v = row.FloatValue(float64(float32(v.Float())))
	}
	if to.Type.Kind != row.Float && (v.Kind() == row.Float || v.Kind() == row.Decimal) {
		v = withoutFraction(v)
	}
	if to == booleanField && v.Kind() != row.Bool {
		d.Value = row.BoolValue(strings.Trim(v.Text(), "-0") != "")
		return nil
	}
	d.Value, rejection = row.Coercer{}.To(v, to.Type)
	if to == float32Field && rejection == nil {
		d.Value = logical.Float32(float32(d.Value.Float()))
	}
	return rejection
}

func withoutFraction(number row.Value) row.Value {
	text := number.Text()
	if number.Kind() == row.Decimal && !strings.ContainsAny(text, "eE") {
		whole, _, _ := strings.Cut(text, ".")
		return row.DecimalValue(whole)
	}
	f, _ := strconv.ParseFloat(text, 64) // one that is too large is infinite, and rejected later
	return row.FloatValue(math.Trunc(f))
}

// javaText writes a value as Connect does.
func javaText(v row.Value, from row.Type) string {
	switch kind := v.Kind(); {
	case kind == row.Bytes:
		return base64.StdEncoding.EncodeToString([]byte(v.Text()))
	case kind == row.Float:
		return javaFloat(v.Float(), max(from.Bits, 32))
	case !isTemporal(kind):
		return v.Text()
	}
	// Connect chooses the form by the value, and not by its type.
	switch millis := v.Time().UnixMilli(); {
	case millis >= 0 && millis < logical.Day.Milliseconds():
		return v.Time().Format("15:04:05.000Z")
	case millis%logical.Day.Milliseconds() == 0:
		return v.Time().Format(time.DateOnly)
	default:
		return v.Time().Format("2006-01-02T15:04:05.000Z")
	}
}

// javaFloat always writes a fraction, and an exponent outside 0.001 to 10,000,000.
func javaFloat(f float64, bits int) string {
	withPoint := func(digits string) string {
		if strings.Contains(digits, ".") {
			return digits
		}
		return digits + ".0"
	}
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case size == 0 || size >= 1e-3 && size < 1e7:
		return withPoint(strconv.FormatFloat(f, 'f', -1, bits))
	}
	digits, written, _ := strings.Cut(strconv.FormatFloat(f, 'e', -1, bits), "e")
	exponent, _ := strconv.Atoi(written)
	return withPoint(digits) + "E" + strconv.Itoa(exponent)
}
