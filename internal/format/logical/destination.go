package logical

import (
	"fmt"
	"math"
	"strings"

	"github.com/spillway/spillway/row"
)

// Destination is what a value is read for: a column, or a declared type.
type Destination struct {
	// Kind is Absent for a column that holds none of the kinds.
	Kind row.Kind
	Form Form
	// IsColumn is false for a declared type.
	IsColumn bool
	// Places is the number of digits that are kept after the point of a decimal or a time, if HasPlaces.
	Places    int
	HasPlaces bool
	// StatesPlaces is a column of times whose definition gives Places, rather than leaving them to the server.
	StatesPlaces bool
	// Length is that of a string of bits which is always as long.
	Length int
	// Members are the labels of an enum or a Set, in order.
	Members []string
	// Element is that of an Array.
	Element *Destination
}

// Form tells apart the columns that a Kind does not.
type Form uint8

// The forms.
const (
	Plain Form = iota
	Document
	BitField
	Interval
	// Unsigned64 holds the numbers that are too large for Connect's int64.
	Unsigned64
	Set
	// Literal is a type that only the server reads, from its text.
	Literal
)

// Declared returns the destination of a declared field.
func Declared(t row.Type) Destination {
	to := Destination{Kind: t.Kind, Places: t.Scale, HasPlaces: t.Kind == row.Decimal && t.Precision > 0}
	if t.Kind == row.Array && t.Element != nil {
		to.Element = new(Declared(*t.Element))
	}
	return to
}

// ColumnReader is a row.Reader that can use what a column tells beyond its type.
type ColumnReader interface {
	row.Reader
	ReadFor(v row.Value, to Destination) (row.Value, *row.Rejection)
}

// Exact is the reader of values whose message declares their digits after the point.
type Exact struct{}

// Read implements row.Reader.
func (e Exact) Read(v row.Value, as row.Type) (row.Value, *row.Rejection) {
	return e.ReadFor(v, Declared(as))
}

// ReadFor rejects a value that its destination would round. What is not a number or a time is left to be rejected
// later.
func (e Exact) ReadFor(v row.Value, to Destination) (row.Value, *row.Rejection) {
	switch {
	case to.Element != nil:
		for _, element := range Elements(v) {
			if _, rejection := e.ReadFor(element, *to.Element); rejection != nil {
				return row.Value{}, Within("an element", rejection)
			}
		}
	case !to.HasPlaces:
	case to.Kind == row.Decimal && hasMorePlaces(v, to.Places):
		holder := "its declared type"
		if to.IsColumn {
			holder = "its column"
		}
		return refuse(
			row.BadValue,
			fmt.Sprintf(
				"has more than the %d decimal places of %s; widen it, or round the value with ROUND in a Sql transform",
				to.Places, holder),
		)
	case to.Kind != row.Decimal && hasFinerSeconds(v, to.Places):
		return refuse(
			row.BadValue,
			fmt.Sprintf(
				"has more than the %d fractional digits of its column; widen the column, or cut the value with DATE_TRUNC in a "+
					"Sql transform",
				to.Places,
			),
		)
	}
	return v, nil
}

func hasMorePlaces(v row.Value, places int) bool {
	if !strings.ContainsAny(v.Text(), "eE") {
		_, fraction, _ := strings.Cut(v.Text(), ".")
		if len(fraction) <= places {
			return false
		}
	}
	number, rejection := parseDecimal(v)
	if rejection != nil {
		return false
	}
	number.Reduce(number)
	return -int(number.Exponent) > places
}

// finestPlaces is the most that MySQL and PostgreSQL keep of a second, so there is no wider column to ask for.
const finestPlaces = 6

func hasFinerSeconds(v row.Value, places int) bool {
	if places >= finestPlaces {
		return false
	}
	if v.Kind() == row.String && !strings.Contains(v.Text(), ".") {
		return false
	}
	moment, rejection := row.Coercer{}.Temporal(v)
	if rejection != nil {
		// A TIME beyond a day is text.
		_, fraction, _ := strings.Cut(v.Text(), ".")
		return strings.Trim(fraction, "0123456789") == "" && len(strings.TrimRight(fraction, "0")) > places
	}
	return moment.Time().Nanosecond()%int(math.Pow10(9-places)) != 0
}
