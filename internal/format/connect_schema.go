package format

import (
	"encoding/json"
	"strings"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// connectSchema is a type in Kafka Connect's wrapper. A nil one knows nothing, and converts nothing.
type connectSchema struct {
	logical.Type
	// column is the name that the field has in its source, where the wrapper gives it.
	column string
	// source is what the schema tells of the column behind a field of this type.
	source row.SourceColumn
	fields map[string]*connectSchema
	// items is the type of an array's elements or of a map's values.
	items *connectSchema

	// members are the fields in order, and position is this type's place among its struct's.
	members  []*connectSchema
	position int
	// described is the type as a field of a row.
	described row.Field
}

type writtenConnectSchema struct {
	Type, Name, Field string
	Optional          *bool
	Default           json.RawMessage
	Parameters        map[string]any
	Fields            []*writtenConnectSchema
	Items, Values     *writtenConnectSchema
}

var connectTypes = map[string]row.Type{
	"boolean": {Kind: row.Bool},
	"int8":    {Kind: row.Int, Bits: 8},
	"int16":   {Kind: row.Int, Bits: 16},
	"int32":   {Kind: row.Int, Bits: 32},
	"int64":   {Kind: row.Int, Bits: 64},
	"float":   {Kind: row.Float, Bits: 32},
	"double":  {Kind: row.Float, Bits: 64},
	"string":  {Kind: row.String},
	"bytes":   {Kind: row.Bytes},
	"array":   {Kind: row.Array},
	"struct":  {Kind: row.Object},
	"map":     {Kind: row.Object},
}

func parseConnectSchema(text string) (*connectSchema, *row.Rejection) {
	var written writtenConnectSchema
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&written); err != nil {
		return nil, &row.Rejection{
			Code:    row.Malformed,
			Message: "the wrapper's schema is not a Kafka Connect schema",
			Cause:   err,
		}
	}
	return written.compile(), nil
}

func (w *writtenConnectSchema) compile() *connectSchema {
	if w == nil {
		return nil
	}
	parameters := map[string]string{}
	for name, value := range w.Parameters {
		switch value := value.(type) {
		case string:
			parameters[name] = value
		case json.Number:
			parameters[name] = value.String()
		}
	}
	s := w.compileType(parameters)
	s.column = parameters[logical.SourceColumn]
	s.source = logical.DescribeSource(w.Name, parameters)
	s.source.Optional = w.Optional != nil && *w.Optional
	s.source.Required = w.Optional != nil && !*w.Optional
	if preset, err := row.ParseJSON(string(w.Default)); err == nil {
		s.source.Default, _ = s.convert(preset) // one that cannot be read is none
	}
	s.described = row.Field{Name: w.Field, Type: s.Row, Alias: s.column}
	s.described.Type.Source = &s.source
	return s
}

func (w *writtenConnectSchema) compileType(parameters map[string]string) *connectSchema {
	if known, ok := logical.Connect(w.Name, parameters); ok {
		return &connectSchema{Type: known}
	}
	s := &connectSchema{Type: logical.Type{Row: connectTypes[w.Type]}}
	var nestedConverts bool
	switch w.Type {
	case "bytes":
		s.Convert = func(raw row.Value) (row.Value, *row.Rejection) { return row.Coercer{}.To(raw, s.Row) }
	case "array":
		s.items = w.Items.compile()
		if s.items != nil {
			s.Row.Element = new(s.items.Row)
			s.Row.Element.Source = &s.items.source
		}
	case "map":
		s.items = w.Values.compile()
	case "struct":
		s.fields = map[string]*connectSchema{}
		for _, field := range w.Fields {
			if field != nil {
				member := field.compile()
				member.position = len(s.members)
				s.members = append(s.members, member)
				s.fields[field.Field] = member
				nestedConverts = nestedConverts || member.Convert != nil
			}
		}
	}
	if nestedConverts || s.items != nil && s.items.Convert != nil {
		s.Convert = s.convertParts
	}
	return s
}

func (s *connectSchema) field(name string) *connectSchema {
	switch {
	case s == nil:
		return nil
	case s.fields[name] != nil:
		return s.fields[name]
	default:
		return s.items
	}
}

func (s *connectSchema) convert(raw row.Value) (row.Value, *row.Rejection) {
	if s == nil || s.Convert == nil {
		return raw, nil
	}
	return s.Apply(raw)
}

func (s *connectSchema) convertParts(raw row.Value) (row.Value, *row.Rejection) {
	bound := int(logical.ExpansionOf(len(raw.Text())))
	appendPart := func(json []byte, part *connectSchema, raw row.Value) ([]byte, *row.Rejection) {
		if len(json) > bound {
			return nil, row.Reject(row.TooLarge, "", "is too large once its parts are converted")
		}
		value, rejection := part.convert(raw)
		return value.AppendJSON(json), logical.Within("a part", rejection)
	}
	var rejection *row.Rejection
	switch {
	case raw.Kind() == row.Object:
		json := []byte{'{'}
		for name, member := range logical.Members(raw) {
			json, rejection = appendPart(appendName(json, name), s.field(name), member)
			if rejection != nil {
				return row.Value{}, rejection
			}
		}
		return row.ObjectValue(string(append(json, '}'))), nil
	case raw.Kind() == row.Array && s.Row.Kind == row.Array:
		json := []byte{'['}
		for _, element := range logical.Elements(raw) {
			json, rejection = appendPart(appendSeparator(json), s.items, element)
			if rejection != nil {
				return row.Value{}, rejection
			}
		}
		return row.ArrayValue(string(append(json, ']'))), nil
	default:
		return raw, nil // a map whose keys are not text is an array of pairs
	}
}
