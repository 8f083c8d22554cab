package format

import (
	"fmt"
	"strings"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

// levelSeparators split the parts of nested values, as in Hive: the first those of a field's own.
const levelSeparators = "\x02\x03\x04\x05\x06\x07\x08"

// textFormat reads one row of fields between literal delimiters.
type textFormat struct {
	fitter    *fitter
	delimiter string
	cutExtra  bool
}

func (f *textFormat) decode(message string, out []Decoded) []Decoded {
	rest := strings.TrimPrefix(message, byteOrderMark)
	if rest == "" {
		return append(out, Decoded{Filtered: true})
	}
	schema := f.fitter.declared
	if fields := strings.Count(rest, f.delimiter) + 1; fields > schema.Len() && !f.cutExtra {
		return append(out, extraFields(fields, schema))
	}
	image := logical.Image{Shape: schema, Values: f.fitter.slab.take(schema.Len())}
	for i := range image.Values {
		var text string
		text, rest, _ = strings.Cut(rest, f.delimiter)
		value, rejection := f.textValue(text, schema.Field(i).Type, 0, logical.ExpansionOf(len(text)))
		image.Set(i, value, rejection)
	}
	return append(out, f.fitter.whole(image))
}

// extraFields rejects a row even if its extra fields are empty: a delimiter inside any value shifts all that follow.
func extraFields(count int, schema *row.Schema) Decoded {
	return rejected(
		row.Malformed,
		fmt.Sprintf("the row has %d fields and the schema has %d, so a value may hold the delimiter; "+
			"declare the extra fields, or set unknown_fields = ignore to drop them", count, schema.Len()),
	)
}

// textValue leaves a nested value as JSON of texts, for the Coercer to convert.
func (f *textFormat) textValue(
	text string, t row.Type, level int, bound logical.Expansion,
) (row.Value, *row.Rejection) {
	switch {
	case text == "":
		return row.NullValue(), nil
	case t.Kind == row.Bytes:
		return logical.Bytes(text), nil
	case t.Kind != row.Array && t.Kind != row.Object:
		return logical.Text(text)
	case level+1 >= len(levelSeparators):
		return row.Value{}, row.Reject(row.TooLarge, "", "is nested more deeply than text can be")
	}
	isMap := t.Key != nil
	json := []byte{'['}
	position := 0
	if isMap {
		json[0] = '{'
	}
	for part := range strings.SplitSeq(text, levelSeparators[level:level+1]) {
		if t.Element == nil && position == len(t.Fields) && !f.cutExtra {
			return row.Value{}, row.Reject(
				row.Malformed,
				"",
				fmt.Sprintf("has more than its %d parts, so one of them may hold the separator; "+
					"declare the extra parts, or set unknown_fields = ignore to drop them", len(t.Fields)),
			)
		}
		json = appendSeparator(json)
		partType := partTypeOf(t, position)
		position++
		if isMap {
			var key string
			key, part, _ = strings.Cut(part, levelSeparators[level+1:level+2])
			if _, rejection := logical.Text(key); rejection != nil {
				return row.Value{}, logical.Within("a key", rejection)
			}
			json = append(jsonscan.AppendQuoted(json, key), ':')
		}
		value, rejection := f.textValue(part, partType, level+1, bound)
		if rejection != nil {
			return row.Value{}, logical.Within("a part", rejection)
		}
		json = value.AppendJSON(json)
		if len(json) > int(bound) {
			return row.Value{}, row.Reject(row.TooLarge, "", "has too many parts")
		}
	}
	if isMap {
		return row.ObjectValue(string(append(json, '}'))), nil
	}
	return row.ArrayValue(string(append(json, ']'))), nil // a nested row is taken by position
}

// partTypeOf returns the type of an array's elements, a map's values, or a nested row's field.
func partTypeOf(t row.Type, position int) row.Type {
	switch {
	case t.Element != nil:
		return *t.Element
	case position < len(t.Fields):
		return t.Fields[position].Type
	default:
		return row.Type{}
	}
}
