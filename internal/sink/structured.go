package sink

import (
	"encoding/hex"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/spillway/spillway/internal/jsonscan"
	"github.com/spillway/spillway/internal/sqldb"
	"github.com/spillway/spillway/row"
)

// looseUUID is what PostgreSQL reads, inside any braces.
var looseUUID = regexp.MustCompile(`^(?:[[:xdigit:]]{4}-?){7}[[:xdigit:]]{4}$`)

// uuid gives every spelling the server's own, so that keys can be compared.
func uuid(v row.Value) (row.Value, *row.Rejection) {
	text := v.Text()
	if v.Kind() == row.String && isCanonicalUUID(text) {
		return v, nil
	}
	if inner, opens := strings.CutPrefix(text, "{"); opens && strings.HasSuffix(inner, "}") {
		text = inner[:len(inner)-1]
	}
	switch {
	case v.Kind() == row.Bytes && len(v.Text()) == 16:
		text = hex.EncodeToString([]byte(v.Text()))
	case looseUUID.MatchString(text):
		text = strings.ToLower(strings.ReplaceAll(text, "-", ""))
	default:
		return refuse(row.BadValue, v, "is not a UUID")
	}
	return row.StringValue(text[:8] + "-" + text[8:12] + "-" + text[12:16] + "-" + text[16:20] + "-" + text[20:]), nil
}

func isCanonicalUUID(text string) bool {
	for i := range len(text) {
		c, dash := text[i], i == 8 || i == 13 || i == 18 || i == 23
		if dash != (c == '-') || !dash && (c < '0' || c > '9') && (c < 'a' || c > 'f') {
			return false
		}
	}
	return len(text) == 36
}

// array writes a JSON array as PostgreSQL's literal. Text in that form is left to the server.
func (c converter) array(v row.Value, to *slot) (row.Value, *row.Rejection) {
	if v.Kind() == row.String {
		parsed, err := row.ParseJSON(v.Text())
		if err != nil || parsed.Kind() != row.Array {
			return c.text(v, &sqldb.Column{NoNUL: true})
		}
		v = parsed
	}
	if v.Kind() != row.Array {
		return refuse(row.BadValue, v, "is not an array")
	}
	literal, rejection := c.appendArray(nil, v, &slot{column: to.column.Element, untyped: true})
	return row.StringValue(string(literal)), rejection
}

var arrayEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func (c converter) appendArray(dst []byte, array row.Value, to *slot) ([]byte, *row.Rejection) {
	scanner := jsonscan.New(array.Text())
	dst = append(dst, '{')
	for i := 0; scanner.Element(i); i++ {
		if i > 0 {
			dst = append(dst, ',')
		}
		token := scanner.Value()
		v := row.StringValue(token.Text())
		if token.Kind != jsonscan.String {
			v, _ = row.ParseJSON(token.Text()) // it has been scanned once
		}
		var rejection *row.Rejection
		switch {
		case v.IsMissing():
			dst = append(dst, "NULL"...)
			continue
		case to.column.Class == sqldb.JSON:
			v = row.StringValue(string(v.AppendJSON(nil)))
		case v.Kind() == row.Array:
			if dst, rejection = c.appendArray(dst, v, to); rejection != nil {
				return nil, rejection
			}
			continue
		default:
			if v, rejection = c.convert(v, to); rejection != nil {
				element := *rejection
				element.Message = "has an element that " + element.Message
				return nil, &element
			}
		}
		dst = append(append(append(dst, '"'), arrayEscapes.Replace(string(sqldb.AppendPlain(nil, v)))...), '"')
	}
	return append(dst, '}'), nil
}

// bitString takes a number or a boolean by its value, and leaves text to the server.
func bitString(v row.Value, column *sqldb.Column) (row.Value, *row.Rejection) {
	if v.Kind() == row.Bool {
		v = sqldb.Flag(v.Bool())
	}
	if v.Kind() != row.Int && v.Kind() != row.Decimal {
		return v, nil
	}
	number, err := strconv.ParseUint(v.Text(), 10, 64)
	if err != nil {
		return refuse(row.BadValue, v, "is neither a string of bits nor a number of up to 64")
	}
	bits := strconv.FormatUint(number, 2)
	if column.Padded {
		bits = strings.Repeat("0", max(column.Precision-len(bits), 0)) + bits
	}
	return row.StringValue(bits), nil
}

// setMembers writes a JSON array, as Maxwell sends a SET, in the server's spelling.
func setMembers(v row.Value) row.Value {
	var members []string
	if json.Unmarshal([]byte(v.Text()), &members) != nil {
		return v
	}
	return row.StringValue(strings.Join(members, ","))
}
