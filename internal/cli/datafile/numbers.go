package datafile

import (
	"regexp"
	"strings"

	"github.com/spillway/spillway/row"
)

var (
	commaDecimal = regexp.MustCompile(`^[-+]?(\d+|[1-9]\d{0,2}([. \x{A0}\x{202F}]\d{3})+),\d+$`)
	// pointOrGroup is 1.234, which is also how a thousand is written beside a decimal comma.
	pointOrGroup = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}\.\d{3}$`)
	pointGroups  = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(\.\d{3})+$`)
	// shortened is how a spreadsheet saves a long number after dropping its last digits.
	shortened = regexp.MustCompile(`^\d[.,]\d{1,5}E\+[12]\d$`)

	toDecimalPoint = strings.NewReplacer(".", "", " ", "", "\u00A0", "", "\u202F", "", ",", ".")
)

// number returns a cell as it is, unless it is a number whose decimal mark the user has said is a comma.
func (t *table) number(line int, in column, cell string) (string, error) {
	isNumeric := in.kind == row.Int || in.kind == row.Decimal || in.kind == row.Float
	isUntyped := in.kind == row.Absent && (t.Format.Schema == nil || in.field >= 0)
	if !isNumeric && !isUntyped || !strings.ContainsAny(cell, ".,") {
		return cell, nil
	}
	text := trim(cell)
	if shortened.MatchString(text) {
		t.notice(line, "%.80q is %s, which may be a long number whose last digits a spreadsheet has dropped", in.name, text)
	}
	switch t.Decimal {
	case DecimalComma:
		// In a column of no known type, 10.100.200.250 is as likely an address.
		isGrouped := isNumeric && pointGroups.MatchString(text)
		if commaDecimal.MatchString(text) || pointOrGroup.MatchString(text) || isGrouped {
			return toDecimalPoint.Replace(text), nil
		}
	case DecimalPoint:
	default:
		commaMayBeMark := t.delimiter != "," && commaDecimal.MatchString(text)
		pointMayGroup := t.delimiter == ";" && pointOrGroup.MatchString(text)
		if commaMayBeMark || pointMayGroup {
			return "", t.errorf(
				line,
				"%.80q is %.40q, which depends on the decimal mark; pass --decimal comma, or --decimal point "+
					"to take cells as they are written",
				in.name,
				text,
			)
		}
	}
	return cell, nil
}
