package convert

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// asSent gives a value the form that its column calls for, where its message's schema allows for several.
func asSent(v row.Value, to *Target) row.Value {
	wire := &to.From.Wire
	hasDocuments := to.From.Element != nil && to.From.Element.Wire.Document
	isJSON := to.Column.Class == db.JSON || to.Column.HoldsJSON
	switch class := to.Column.Class; {
	case class == db.Integer, class == db.Bits, class == db.Decimal, class == db.Float:
		return logical.WireNumber(v, to.From)
	case wire.Bits > 0:
		return bitsInPlaceOf(v, wire.Bits, to.Column)
	case class == db.Time && v.Kind() == row.String && strings.HasPrefix(v.Text(), "P"):
		if span, isSpan := logical.ISOSpan(v.Text()); isSpan {
			return row.StringValue(span.String())
		}
		return v
	case class == db.Enum && v.Kind() == row.String:
		return unescapedMember(v, to.Column.Members)
	case wire.JSONValue && v.Kind() == row.String && isJSON:
		return row.StringValue(string(v.AppendJSON(nil)))
	case wire.Set && v.Kind() == row.String && (class == db.Array || isJSON):
		return arrayOf(strings.FieldsFunc(v.Text(), func(r rune) bool { return r == ',' }))
	case v.Kind() == row.Array && hasDocuments && (isJSON || class == db.Text):
		return embedDocuments(v)
	case to.Column.HoldsJSON && to.From.Kind == row.Object && v.Kind() == row.Object:
		return spacedJSON(v)
	default:
		return v
	}
}

// spacedJSON writes a record or a map, which came with no text of its own, as MySQL shows JSON. MariaDB keeps
// whatever text it is given.
func spacedJSON(v row.Value) row.Value {
	compact := v.AppendJSON(nil)
	spaced := make([]byte, 0, len(compact)+len(compact)/4)
	var inString, escaped bool
	for _, char := range compact {
		spaced = append(spaced, char)
		switch {
		case escaped:
			escaped = false
		case char == '\\':
			escaped = true
		case char == '"':
			inString = !inString
		case !inString && (char == ':' || char == ','):
			spaced = append(spaced, ' ')
		}
	}
	return row.StringValue(string(spaced))
}

// unescapedMember undoes the backslash that Debezium puts before a comma in a member that it reads from MySQL's log.
func unescapedMember(v row.Value, members []string) row.Value {
	plain := strings.ReplaceAll(v.Text(), `\,`, ",")
	if plain != v.Text() && slices.Contains(members, plain) && !slices.Contains(members, v.Text()) {
		return row.StringValue(plain)
	}
	return v
}

func arrayOf(texts []string) row.Value {
	values := make([]row.Value, len(texts))
	for i, text := range texts {
		values[i] = row.StringValue(text)
	}
	return joinArray(values)
}

// embedDocuments makes one document of an array of their texts.
func embedDocuments(array row.Value) row.Value {
	elements := elementsOf(array)
	for i, element := range elements {
		if element.Kind() != row.String {
			continue
		}
		if document, err := row.ParseJSON(element.Text()); err == nil {
			elements[i] = document
		}
	}
	return joinArray(elements)
}

func joinArray(elements []row.Value) row.Value {
	json := []byte{'['}
	for i, element := range elements {
		if i > 0 {
			json = append(json, ',')
		}
		json = element.AppendJSON(json)
	}
	return row.ArrayValue(string(append(json, ']')))
}

// isUnnamed reports whether a value is the digits of an enum's unknown number, which an ENUM would take for a position.
func isUnnamed(v row.Value, to *Target) bool {
	if to.From.Wire.Numbers == nil || to.Column.Class != db.Enum {
		return false
	}
	_, err := strconv.Atoi(v.Text())
	return err == nil && !slices.Contains(to.Column.Members, v.Text())
}
