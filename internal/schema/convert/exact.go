package convert

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// wouldChange rejects a value that its column would take, but round, cut or respell.
func (c Converter) wouldChange(v row.Value, to *Target) *row.Rejection {
	column := to.Column
	var problem string
	switch column.Class {
	case db.Integer, db.Boolean, db.Decimal:
		isDeclared := !to.Untyped || to.From.Source != nil && to.From.Source.Type != ""
		switch {
		case v.Kind() == row.String && !isDeclared && !isPlainNumber(v.Text()):
			problem = "is text, and its column holds numbers"
		case column.Class == db.Decimal && column.Precision > 0 && c.hasMorePlaces(v, column):
			problem = "has more decimal places than its column keeps"
		}
	case db.Time, db.DateTime, db.Instant:
		moment, notATime := c.Temporal(v)
		tick := int(math.Pow10(9 - column.Scale))
		if notATime == nil && (column.RoundsTime || column.Tick > 0) && moment.Time().Nanosecond()%tick != 0 {
			problem = "has more digits of a second than its column keeps"
		}
	case db.Text:
		if column.MaxChars > 0 && int64(utf8.RuneCountInString(strings.TrimSpace(v.Text()))) <= column.MaxChars &&
			int64(utf8.RuneCountInString(v.Text())) > column.MaxChars {
			problem = "has more white space than its column has room for"
		}
	case db.JSON:
		if column.RoundsNumbers && hasLongNumber(v.Text()) {
			problem = "has a number with more digits than its column keeps"
		}
	default:
	}
	if problem == "" {
		return nil
	}
	_, rejection := refuse(row.OutOfRange, v, "%s", problem)
	return rejection
}

func isPlainNumber(text string) bool {
	number, err := row.ParseJSON(text)
	return err == nil && (number.Kind() == row.Int || number.Kind() == row.Decimal) && number.Text() == text
}

func (c Converter) hasMorePlaces(v row.Value, column *db.Column) bool {
	number, notANumber := c.To(v, row.Type{Kind: row.Decimal})
	if notANumber != nil {
		return false
	}
	_, changed, _ := round(number.Text(), column.Precision, column.Scale)
	return changed
}

// stringOrNumber matches a string of JSON only so that no number is seen inside one.
var stringOrNumber = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[\d.]{16,}(?:[eE][+-]?\d+)?`)

// hasLongNumber reports whether a document has a number that is neither an integer of 64 bits nor a float.
func hasLongNumber(document string) bool {
	if !hasLongRunOfDigits(document) {
		return false
	}
	return slices.ContainsFunc(stringOrNumber.FindAllString(document, -1), func(token string) bool {
		if _, err := strconv.ParseUint(token, 10, 64); err == nil || token[0] == '"' {
			return false
		}
		float, err := strconv.ParseFloat(token, 64)
		return err != nil || row.CompareNumbers(token, strconv.FormatFloat(float, 'e', -1, 64)) != 0
	})
}

// hasLongRunOfDigits spares most documents the regular expression. A float holds any 15 digits.
func hasLongRunOfDigits(document string) bool {
	run := 0
	for i := 0; i < len(document) && run < 16; i++ {
		run++
		if c := document[i]; c != '.' && (c < '0' || c > '9') {
			run = 0
		}
	}
	return run == 16
}
