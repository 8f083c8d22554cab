// Package convert turns the values of rows into what their columns hold, by what the catalog says of those.
package convert

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// Converter turns values into what their columns hold. It rejects only what the server certainly
// would, or what the value rules forbid; the rest is the server's to judge.
type Converter struct{ row.Coercer }

// Target is the column that a value is for, and what is known of the field that it comes from.
type Target struct {
	Column *db.Column
	// From is the field's type.
	From row.Type
	// Untyped is a value that has only its JSON type.
	Untyped bool
	// Exact is set where the column can be widened, so that a value which it would change is rejected.
	Exact bool
}

// FitsAsItIs spares the commonest values the way through Convert, which would return them unchanged.
func FitsAsItIs(v row.Value, column *db.Column) bool {
	switch {
	case v.Kind() == row.Int:
		return column.Class == db.Integer && isInRange(v.Int(), column)
	case v.Kind() != row.String || column.Class != db.Text || column.HoldsJSON:
		return false
	}
	text := v.Text()
	size := int64(len(text))
	return (size <= column.MaxChars || column.MaxChars == 0) && (size <= column.MaxBytes || column.MaxBytes == 0) &&
		db.IsASCII(text) && (!column.NoNUL || strings.IndexByte(text, 0) < 0)
}

// Convert takes a value that is not missing. Its rejection is a predicate that does not name the column.
func (c Converter) Convert(v row.Value, to *Target) (row.Value, *row.Rejection) {
	column := to.Column
	if to.From.Reader != nil {
		var rejection *row.Rejection
		v, rejection = readForColumn(v, to)
		if rejection != nil {
			return v, rejection
		}
	}
	v = asSent(v, to)
	if to.Exact {
		if rejection := c.wouldChange(v, to); rejection != nil {
			return row.Value{}, rejection
		}
	}
	if column.NonFinite && isNonFinite(v) {
		return row.StringValue(v.Text()), nil
	}
	switch column.Class {
	case db.Boolean:
		return c.boolean(v)
	case db.UUID:
		return uuid(v)
	case db.BitString:
		return bitString(v, column)
	case db.Array:
		return c.array(v, to)
	case db.Integer, db.Bits:
		return c.integer(v, column)
	case db.Decimal:
		return c.decimal(v, column)
	case db.Float:
		return c.float(v, column)
	case db.Text, db.Enum:
		if isUnnamed(v, to) {
			return refuse(row.BadValue, v, "is a number that its enum has no name for")
		}
		return c.text(v, column)
	case db.Binary:
		return c.binary(v, column, to.Untyped)
	case db.JSON:
		return jsonText(v)
	case db.Date, db.Time, db.DateTime, db.Instant:
		return c.time(v, column)
	default:
		return c.other(v, to)
	}
}

// ForColumn returns a value that is not missing as a column would be given it, unless the column cannot hold it.
func ForColumn(coercer row.Coercer, v row.Value, column *db.Column) (row.Value, bool) {
	converted, rejection := Converter{coercer}.Convert(v, &Target{Column: column})
	return converted, rejection == nil
}

var nonFinite = regexp.MustCompile(`(?i)^(nan|[+-]?inf(inity)?)$`)

func isNonFinite(v row.Value) bool {
	if v.Kind() == row.Float {
		return math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)
	}
	return v.Kind() == row.String && len(v.Text()) <= len("+infinity") && nonFinite.MatchString(v.Text())
}

func refuse(code row.Code, v row.Value, format string, args ...any) (row.Value, *row.Rejection) {
	const shown = 60
	got := row.StringValue(fmt.Sprintf("%.*s", shown, v.Text())).String()
	if utf8.RuneCountInString(v.Text()) > shown {
		got += "..."
	}
	return row.Value{}, &row.Rejection{Code: code, Message: fmt.Sprintf(format, args...), Detail: "got " + got}
}

// boolean also takes the words that PostgreSQL itself does.
func (c Converter) boolean(v row.Value) (row.Value, *row.Rejection) {
	converted, rejection := c.To(v, row.Type{Kind: row.Bool})
	if rejection != nil && v.Kind() == row.String {
		switch strings.ToLower(strings.TrimSpace(v.Text())) {
		case "t", "y", "yes", "on":
			return row.BoolValue(true), nil
		case "f", "n", "no", "off":
			return row.BoolValue(false), nil
		}
	}
	return converted, rejection
}

func (c Converter) other(v row.Value, to *Target) (row.Value, *row.Rejection) {
	switch to.Column.Structure {
	case db.Composite:
		return c.composite(v, to)
	case db.Hstore:
		return c.hstore(v)
	case db.Point:
		return c.point(v)
	case db.Spatial:
		return spatial(v, to.Column)
	case db.PostGIS:
		return c.postGIS(v)
	case db.Vector, db.SparseVector:
		return c.vector(v, to.Column)
	default:
	}
	if to.Column.Structure == db.Textual && v.Kind() == row.Bytes {
		return c.serverText(v)
	}
	return c.asIs(v)
}

// serverText is for a spelling that PostgreSQL reads itself. Debezium sends that as bytes for a type that it does not
// know.
func (c Converter) serverText(v row.Value) (row.Value, *row.Rejection) {
	return c.text(v, &db.Column{NoNUL: true})
}

func (c Converter) asIs(v row.Value) (row.Value, *row.Rejection) {
	switch v.Kind() {
	case row.Float:
		return c.float(v, &db.Column{Precision: 64})
	case row.Instant:
		return c.To(v, row.Type{Kind: row.Timestamp})
	default:
		return v, nil
	}
}

func (c Converter) text(v row.Value, column *db.Column) (row.Value, *row.Rejection) {
	if column.IsSet && v.Kind() == row.Array {
		v = setMembers(v)
	}
	switch v.Kind() {
	case row.String:
	case row.Bytes:
		v = row.StringValue(v.Text())
	default:
		var rejection *row.Rejection
		v, rejection = c.To(v, row.Type{Kind: row.String})
		if rejection != nil {
			return v, rejection
		}
	}
	text := v.Text()
	chars := len(text)
	if !db.IsASCII(text) {
		if !utf8.ValidString(text) {
			return refuse(row.BadValue, v, "is not valid UTF-8")
		}
		if column.Charset != db.Unicode && strings.ContainsFunc(text, column.Charset.Lacks) {
			return refuse(row.BadValue, v, "has a character that its column's character set lacks; utf8mb4 has them all")
		}
		chars = utf8.RuneCountInString(text)
	}
	if column.NoNUL && strings.IndexByte(text, 0) >= 0 {
		return refuse(row.BadValue, v, "has a NUL character, which its column cannot hold")
	}
	if column.Class == db.Enum && !slices.Contains(column.Members, text) &&
		(column.ExactText || column.PlainASCII && isNoMember(text, column.Members)) {
		return refuse(row.BadValue, v, "is not a member of %.300s", column.Type)
	}
	size := chars
	if column.Charset.IsUTF8() {
		size = len(text)
	}
	tooMany := column.MaxChars > 0 && int64(chars) > column.MaxChars
	tooBig := column.MaxBytes > 0 && int64(size) > column.MaxBytes
	if !tooMany && !tooBig {
		return v, nil
	}
	// Servers cut white space that does not fit.
	blanks := int64(len(text) - len(strings.TrimRight(text, " \t\n\v\f\r\u00a0")))
	switch {
	case tooMany && int64(chars)-blanks > column.MaxChars:
		return refuse(row.TooLong, v, "has %d characters, and its column allows %d", chars, column.MaxChars)
	case tooBig && int64(size)-blanks > column.MaxBytes:
		return refuse(row.TooLong, v, "has %d bytes, and its column allows %d", size, column.MaxBytes)
	}
	return v, nil
}

// isNoMember is sure only among printable ASCII, where plain collations differ in nothing but case and
// trailing spaces. A number may be a member's index, but 0 would store MySQL's mark of an invalid value.
func isNoMember(text string, members []string) bool {
	text = strings.TrimRight(text, " ")
	for _, member := range members {
		if strings.EqualFold(text, member) || !db.IsPrintableASCII(member) {
			return false
		}
	}
	return len(members) > 0 && db.IsPrintableASCII(text) &&
		(strings.Trim(text, " +-0123456789") != "" || strings.Trim(text, " +-0") == "" && strings.Contains(text, "0"))
}

func (c Converter) binary(v row.Value, column *db.Column, untyped bool) (row.Value, *row.Rejection) {
	switch {
	case v.Kind() == row.Bytes:
	case v.Kind() == row.String && untyped: // JSON carries bytes as base64
		var rejection *row.Rejection
		v, rejection = c.To(v, row.Type{Kind: row.Bytes})
		if rejection != nil {
			return v, rejection
		}
	default:
		v = row.BytesValue([]byte(v.Text()))
	}
	if size := int64(len(v.Text())); column.MaxBytes > 0 && size > column.MaxBytes {
		return refuse(row.TooLong, v, "has %d bytes, and its column allows %d", size, column.MaxBytes)
	} else if column.Padded && size < column.MaxBytes { // as it is stored, so that a key finds its row
		v = row.BytesValue(append([]byte(v.Text()), make([]byte, column.MaxBytes-size)...))
	}
	return v, nil
}

// jsonText takes text as a JSON document, as an INSERT does.
func jsonText(v row.Value) (row.Value, *row.Rejection) {
	switch v.Kind() {
	case row.String, row.Bytes:
		if !utf8.ValidString(v.Text()) || !json.Valid([]byte(v.Text())) {
			return refuse(row.BadValue, v, "is text that is not JSON")
		}
		return row.StringValue(v.Text()), nil
	case row.Array, row.Object:
		return row.StringValue(v.Text()), nil
	default:
		return row.StringValue(string(v.AppendJSON(nil))), nil
	}
}

var timeKinds = [...]row.Kind{db.Date: row.Date, db.Time: row.Time, db.DateTime: row.Timestamp, db.Instant: row.Instant}

// elapsedTime is what a TIME column holds besides a time of day.
var elapsedTime = regexp.MustCompile(`^-?\d{1,3}:[0-5]\d:[0-5]\d(\.\d{1,6})?$`)

func (c Converter) time(v row.Value, column *db.Column) (row.Value, *row.Rejection) {
	kind := timeKinds[column.Class]
	if column.InUTC {
		kind = row.Instant
	}
	converted, rejection := c.To(v, row.Type{Kind: kind})
	if rejection != nil {
		if column.Class == db.Time && v.Kind() == row.String && elapsedTime.MatchString(v.Text()) {
			return v, nil
		}
		if column.Class != db.Time && v.Kind() == row.String {
			return farDate(v, column, rejection)
		}
		return v, rejection
	}
	t := converted.Time()
	if column.InUTC {
		converted = row.TimestampValue(t)
	}
	if !column.Latest.IsZero() && (t.Before(column.Earliest) || t.After(column.Latest)) {
		return refuse(row.OutOfRange, v, "is outside the years %d to %d that a %s holds", column.Earliest.UTC().Year(),
			column.Latest.UTC().Year(), column.Type)
	}
	if column.Tick == 0 || t.Nanosecond()%int(column.Tick) == 0 {
		return converted, nil
	}
	// The server would cut it too, but with a note that spoils a bulk load.
	t = t.Truncate(column.Tick)
	switch column.Class {
	case db.Time:
		return row.TimeValue(t), nil
	case db.Instant:
		return row.InstantValue(t), nil
	default:
		return row.TimestampValue(t), nil
	}
}

// farDate takes the text of a date that only PostgreSQL holds. Other text keeps its rejection.
func farDate(v row.Value, column *db.Column, rejection *row.Rejection) (row.Value, *row.Rejection) {
	switch isFar := logical.IsFar(v.Text()); {
	case isFar && column.NonFinite:
		return v, nil
	case isFar:
		return refuse(row.OutOfRange, v, "is outside the years that a %s holds", column.Type)
	case strings.EqualFold(strings.TrimLeft(v.Text(), "+-"), "infinity"):
		return refuse(row.OutOfRange, v, "is infinite, which a %s cannot hold", column.Type)
	default:
		return v, rejection
	}
}

func (c Converter) float(v row.Value, column *db.Column) (row.Value, *row.Rejection) {
	converted, rejection := c.To(v, row.Type{Kind: row.Float, Bits: 64})
	// The shortest digits of the largest float are a little above it.
	if f := converted.Float(); column.Precision == 32 && math.Abs(f) > math.MaxFloat32 && math.Abs(f) <= 3.4028235e38 {
		converted = row.FloatValue(math.Copysign(math.MaxFloat32, f))
	}
	switch f := converted.Float(); {
	case rejection != nil:
		return v, rejection
	case math.IsNaN(f) || math.IsInf(f, 0):
		return refuse(row.BadValue, v, "is not a finite number")
	case column.Precision == 32 && math.Abs(f) > math.MaxFloat32 && !column.NonFinite, column.Unsigned && f < 0:
		return outOfRange(v, column)
	case column.ComparesAsDouble:
		return row.FloatValue(float64(float32(f))), nil
	}
	return converted, nil
}
