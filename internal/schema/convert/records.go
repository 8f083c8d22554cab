package convert

import (
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// asNested returns an array or an object, also one that has come as JSON text.
func asNested(v row.Value) (row.Value, bool) {
	if v.Kind() == row.String {
		v, _ = row.ParseJSON(v.Text()) // other text gives Absent
	}
	return v, v.Kind() == row.Array || v.Kind() == row.Object
}

type mapEntry struct {
	key   string
	value row.Value
}

// pairsOf reads a map. Where Connect cannot write one as an object, it writes an array of pairs in JSON, and
// of records in Avro and Protobuf.
func pairsOf(v row.Value) (entries []mapEntry, isMap bool) {
	for key, value := range logical.Members(v) {
		entries = append(entries, mapEntry{key: key, value: value})
	}
	for _, element := range logical.Elements(v) {
		parts := []row.Value{logical.Member(element, "key"), logical.Member(element, "value")}
		if element.Kind() == row.Array {
			parts = elementsOf(element)
		}
		if len(parts) != 2 || parts[0].IsMissing() || parts[1].Kind() == row.Absent {
			return nil, false
		}
		entries = append(entries, mapEntry{key: parts[0].Text(), value: parts[1]})
	}
	return entries, v.Kind() == row.Object || v.Kind() == row.Array
}

func elementsOf(array row.Value) (elements []row.Value) {
	for _, element := range logical.Elements(array) {
		elements = append(elements, element)
	}
	return elements
}

// hstore writes a map as PostgreSQL's literal. Text in that form is left to the server.
func (c Converter) hstore(v row.Value) (row.Value, *row.Rejection) {
	nested, isNested := asNested(v)
	if !isNested {
		return c.serverText(v)
	}
	entries, isMap := pairsOf(nested)
	if !isMap {
		return refuse(row.BadValue, v, "is not a map")
	}
	var literal []byte
	for i, entry := range entries {
		if i > 0 {
			literal = append(literal, ',')
		}
		literal = append(appendQuotedPart(literal, row.StringValue(entry.key)), "=>"...)
		if entry.value.IsMissing() {
			literal = append(literal, "NULL"...)
		} else {
			literal = appendQuotedPart(literal, entry.value)
		}
	}
	return c.serverText(row.StringValue(string(literal)))
}

// composite writes an object by name, or an array by position, as PostgreSQL's literal.
func (c Converter) composite(v row.Value, to *Target) (row.Value, *row.Rejection) {
	nested, isNested := asNested(v)
	if !isNested {
		return c.serverText(v)
	}
	fields := to.Column.Fields
	values, fits := attributesOf(nested, fields)
	if !fits {
		return refuse(row.BadValue, v, "has parts that do not match the attributes of %s", to.Column.Type)
	}
	literal := []byte{'('}
	for i, value := range values {
		if i > 0 {
			literal = append(literal, ',')
		}
		if value.IsMissing() {
			continue
		}
		converted, rejection := c.part(value, &Target{Column: &fields[i], Untyped: true})
		if rejection != nil {
			return v, logical.Within("an attribute "+fields[i].Name, rejection)
		}
		literal = appendQuotedPart(literal, converted)
	}
	return row.StringValue(string(append(literal, ')'))), nil
}

// attributesOf returns a value for each field, unless a part of the record would be lost.
func attributesOf(record row.Value, fields []db.Column) ([]row.Value, bool) {
	if record.Kind() == row.Array {
		values := elementsOf(record)
		return values, len(values) == len(fields)
	}
	values := make([]row.Value, len(fields))
	for name, value := range logical.Members(record) {
		position := slices.IndexFunc(fields, func(c db.Column) bool { return c.Name == name })
		if position < 0 {
			position = slices.IndexFunc(fields, func(c db.Column) bool { return strings.EqualFold(c.Name, name) })
		}
		if position < 0 || values[position].Kind() != row.Absent {
			return nil, false
		}
		values[position] = value
	}
	return values, true
}
