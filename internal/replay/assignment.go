package replay

import (
	"regexp"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/row"
)

var (
	// quotedField is a name as a JSON string, in which it may have an equals sign.
	quotedField = regexp.MustCompile(`^\s*("(?:[^"\\]|\\.)*")\s*=`)
	sqlString   = regexp.MustCompile(`^'((?:[^']|'')*)'$`)
	// inQuotes also has the curved quotes that phones, word processors and Chinese keyboards write.
	inQuotes = regexp.MustCompile(`(?s)^(?:'.*'|".*"|[“”„].*[“”]|[‘’].*[‘’])$`)
)

// parseAssignment reads field=value as people type it. Spaces around either part mean nothing, and the value is JSON,
// a SQL string or plain text. A value that could be read in two ways is refused.
func parseAssignment(text string) (assignment, error) {
	field, spelled, found := strings.Cut(text, "=")
	field = strings.TrimSpace(field)
	if quoted := quotedField.FindStringSubmatch(text); quoted != nil {
		name, err := row.ParseJSON(quoted[1])
		found = err == nil
		field = name.Text()
		spelled = text[len(quoted[0]):]
	}
	if !found || field == "" || !db.IsStorable(text) {
		return assignment{}, usage.Errorf("set takes field=value, and was given %q", text)
	}
	spelled = strings.TrimSpace(spelled)
	value, err := row.ParseJSON(spelled)
	switch inner := sqlString.FindStringSubmatch(spelled); {
	case err == nil:
	case inner != nil:
		value = row.StringValue(strings.ReplaceAll(inner[1], "''", "'"))
	case strings.EqualFold(spelled, "null"):
		return assignment{}, usage.Errorf(
			`the value for %s could be a null or a text: write null for a null, or "%s" for the text`, field, spelled)
	case inQuotes.MatchString(spelled):
		return assignment{}, usage.Errorf(`the quotes in the value for %s may or may not be part of it: `+
			`write the text in straight double quotes, with \" for each such quote inside it and \\ for a backslash`, field)
	default:
		value = row.StringValue(spelled)
	}
	return assignment{field: field, value: value, own: true}, nil
}
