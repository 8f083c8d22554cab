package convert

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format/logical"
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
		c := text[i]
		dash := i == 8 || i == 13 || i == 18 || i == 23
		isHex := c >= '0' && c <= '9' || c >= 'a' && c <= 'f'
		if dash != (c == '-') || !dash && !isHex {
			return false
		}
	}
	return len(text) == 36
}

// array writes a JSON array as PostgreSQL's literal. Text in that form is left to the server.
func (c Converter) array(v row.Value, to *Target) (row.Value, *row.Rejection) {
	nested, _ := asNested(v)
	switch {
	case nested.Kind() == row.Array:
	case v.Kind() == row.String, v.Kind() == row.Bytes:
		return c.serverText(v)
	default:
		return refuse(row.BadValue, v, "is not an array")
	}
	element := &Target{Column: to.Column.Element, Untyped: true}
	if to.From.Element != nil {
		element.From = *to.From.Element
	}
	literal, rejection := c.appendArray(nil, nested, element)
	return row.StringValue(string(literal)), rejection
}

func (c Converter) appendArray(dst []byte, array row.Value, to *Target) ([]byte, *row.Rejection) {
	// An array inside is a further dimension, unless it is one value of the element's type.
	structure := to.Column.Structure
	takesArrays := to.Column.Class == db.JSON || to.Column.Class == db.Array || structure == db.Vector ||
		structure == db.SparseVector
	dst = append(dst, '{')
	for i, v := range logical.Elements(array) {
		if i > 0 {
			dst = append(dst, cmp.Or(to.Column.Delimiter, ",")...)
		}
		var rejection *row.Rejection
		switch {
		case v.IsMissing():
			dst = append(dst, "NULL"...)
		case v.Kind() == row.Array && !takesArrays:
			dst, rejection = c.appendArray(dst, v, to)
		default:
			v, rejection = c.part(v, to)
			rejection = logical.Within("an element", rejection)
			dst = appendQuotedPart(dst, v)
		}
		if rejection != nil {
			return nil, rejection
		}
	}
	return append(dst, '}'), nil
}

// part converts a value inside a nested one. There, text is a JSON string unless a schema calls it a document.
func (c Converter) part(v row.Value, to *Target) (row.Value, *row.Rejection) {
	if to.Column.Class == db.JSON && !to.From.Wire.Document {
		return row.StringValue(string(v.AppendJSON(nil))), nil
	}
	return c.Convert(v, to)
}

var partEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// appendQuotedPart writes a value inside the literal of an array, a composite type or an hstore.
func appendQuotedPart(dst []byte, v row.Value) []byte {
	return append(append(append(dst, '"'), partEscapes.Replace(string(db.AppendPlain(nil, v)))...), '"')
}

// setMembers writes a JSON array, as Maxwell sends a SET, in the server's spelling.
func setMembers(v row.Value) row.Value {
	var members []string
	if json.Unmarshal([]byte(v.Text()), &members) != nil {
		return v
	}
	return row.StringValue(strings.Join(members, ","))
}
