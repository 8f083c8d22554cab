package assertion

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

// Field is the rules for one field. The zero Type is any.
type Field struct {
	At, Name string
	Type     row.Type
	Rules    []Rule
}

// Rule is one entry of field_value. Its Type may be empty, and its Equals absent.
type Rule struct {
	At, Type string
	// Bound is a JSON number.
	Bound  string
	Equals row.Value
}

func (f *Field) check(r row.Row, source *row.Schema, coercer row.Coercer) *Error {
	position, err := r.Schema.Find(f.Name)
	if err != nil {
		return &Error{f.At, err.Error()}
	}
	value := r.At(position)
	declared := row.Type{}
	if position >= 0 {
		declared = r.Schema.Field(position).Type
	}
	switch {
	case value.IsMissing() || f.Type.Kind == row.Absent:
	case declared.Kind == row.Absent, f.isWidened(declared, source):
		// A field that nothing has given a type has every type that it can be read as.
		var rejection *row.Rejection
		value, rejection = coercer.To(value, f.Type)
		if rejection != nil {
			return &Error{f.At, fmt.Sprintf("%s %s, so it is not of field_type %s", f.Name, rejection.Message, f.Type)}
		}
	case !sameType(declared, f.Type):
		return &Error{f.At, fmt.Sprintf("%s is of type %s, not of field_type %s", f.Name, declared, f.Type)}
	}
	if f.Type.Kind != row.Absent {
		declared = f.Type
	}
	for _, rule := range f.Rules {
		if problem := cmp.Or(rule.checkType(value, coercer), rule.checkEquals(value, declared, coercer)); problem != "" {
			return &Error{rule.At, f.Name + " " + problem}
		}
	}
	return nil
}

// isWidened reports whether a transform has made the field, and of a wider type than is expected. Sql does so where
// SeaTunnel's would overflow or round, and tests that were written for that should pass.
func (f *Field) isWidened(got row.Type, source *row.Schema) bool {
	if position, _ := source.Find(f.Name); position >= 0 && source.Field(position).Type.String() == got.String() {
		return false
	}
	return got.Kind == row.Int && f.Type.Kind == row.Int && got.Bits > f.Type.Bits ||
		got.Kind == row.Decimal && f.Type.Kind == row.Float
}

// sameType overlooks what a transform has not been able to tell at start, and a decimal's precision and scale.
func sameType(got, want row.Type) bool {
	samePart := func(got, want *row.Type) bool { return got == nil || want != nil && sameType(*got, *want) }
	return got.Kind == row.Absent || got.Kind == want.Kind && (got.Bits == 0 || got.Bits == want.Bits) &&
		samePart(got.Key,
			want.Key) && samePart(got.Element, want.Element) && (got.Fields == nil || sameFields(got.Fields, want.Fields))
}

func sameFields(got, want []row.Field) bool {
	return slices.EqualFunc(got, want, func(a, b row.Field) bool { return a.Name == b.Name && sameType(a.Type, b.Type) })
}

func (r Rule) checkType(value row.Value, coercer row.Coercer) (problem string) {
	var measure string
	switch r.Type {
	case "NULL", "NOT_NULL":
		if value.IsMissing() == (r.Type == "NULL") {
			return ""
		}
		return "breaks " + r.Type
	case "MIN", "MAX":
		number, rejection := coercer.To(value, row.Type{Kind: row.Decimal})
		if rejection != nil || number.IsMissing() {
			return "is not a number, so it breaks " + r.Type + " " + r.Bound
		}
		measure = number.Text()
	case "MIN_LENGTH", "MAX_LENGTH":
		measure = strconv.Itoa(utf8.RuneCountInString(value.Text()))
	default:
		return ""
	}
	order := row.CompareNumbers(measure, r.Bound)
	isMin := r.Type == "MIN" || r.Type == "MIN_LENGTH"
	if isMin && order < 0 || !isMin && order > 0 {
		return "breaks " + r.Type + " " + r.Bound
	}
	return ""
}

// checkEquals lets a null pass, as SeaTunnel does.
func (r Rule) checkEquals(value row.Value, declared row.Type, coercer row.Coercer) (problem string) {
	if r.Equals.IsMissing() || value.IsMissing() {
		return ""
	}
	if declared.Kind == row.Absent {
		declared.Kind = value.Kind()
	}
	got, gotMisfit := coercer.To(value, declared)
	want, wantMisfit := coercer.To(r.Equals, declared)
	if gotMisfit != nil || wantMisfit != nil || !equal(got, want) {
		return "breaks equals_to " + r.Equals.String()
	}
	return ""
}

// equal minds neither how a number is spelt, nor the order of an object's members.
func equal(a, b row.Value) bool {
	isExact := func(v row.Value) bool { return v.Kind() == row.Int || v.Kind() == row.Decimal }
	switch {
	case isExact(a) && isExact(b):
		return row.CompareNumbers(a.Text(), b.Text()) == 0
	case a.Kind() == row.Float && b.Kind() == row.Float:
		return math.Nextafter(a.Float(), b.Float()) == b.Float() // Go's and Java's logarithms differ in the last bit
	case a.Kind() == b.Kind() && (a.Kind() == row.Array || a.Kind() == row.Object):
		return maps.EqualFunc(partsOf(a), partsOf(b), equal)
	default:
		return a == b
	}
}

// partsOf returns an object's members by name, or an array's elements by index.
func partsOf(nested row.Value) map[string]row.Value {
	parts := map[string]row.Value{}
	scanner := jsonscan.New(nested.Text())
	if scanner.Peek() == '[' {
		for i := 0; scanner.Element(i); i++ {
			parts[strconv.Itoa(i)] = logical.TokenValue(scanner.Value())
		}
		return parts
	}
	for i := 0; scanner.Member(i); i++ {
		name := scanner.Name().Text()
		parts[name] = logical.TokenValue(scanner.Value())
	}
	return parts
}
