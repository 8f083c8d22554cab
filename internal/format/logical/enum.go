package logical

import (
	"strings"

	"github.com/spillway/spillway/row"
)

const escapedComma = `\,`

// enum returns the type of an ENUM that has a comma in a member. Debezium escapes that comma in the schema's list
// of members. It takes the values of MySQL's log from that list, and those of a snapshot from the table.
func enum(allowed string) (Type, bool) {
	if !strings.Contains(allowed, escapedComma) {
		return Type{}, false
	}
	return Type{row.Type{Kind: row.String}, func(raw row.Value) (row.Value, *row.Rejection) {
		if !strings.Contains(","+allowed+",", ","+raw.Text()+",") {
			return raw, nil
		}
		return row.StringValue(strings.ReplaceAll(raw.Text(), escapedComma, ",")), nil
	}}, true
}
