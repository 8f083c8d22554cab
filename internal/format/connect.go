package format

import (
	"strings"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

// wrapper is an object seen as Kafka Connect's wrapper.
type wrapper struct {
	schema, payload row.Value
	hasOthers       bool
}

func readWrapper(object row.Value) wrapper {
	var w wrapper
	for name, value := range logical.Members(object) {
		w.add(name, value)
	}
	return w
}

func (w *wrapper) add(name string, value row.Value) {
	switch name {
	case "schema":
		w.schema = value
	case "payload":
		w.payload = value
	default:
		w.hasOthers = true
	}
}

func (w *wrapper) isWrapper() bool {
	schemaFits := w.schema.IsMissing() || w.schema.Kind() == row.Object
	return w.payload.Kind() != row.Absent && !w.hasOthers && schemaFits
}

// connectReader reads JSON objects whose types may be given beside them.
type connectReader struct {
	objects  *autoReader
	producer *producer
	// schemas are kept by their text, which every message repeats.
	schemas  memo[string, *connectSchema]
	bindings memo[bindingKey, binding]
	// lastSchema is the JSON of the latest wrapper's.
	lastSchema string
}

type bindingKey struct {
	schema *connectSchema
	names  *row.Schema
}

// binding gives the names of an object their types.
type binding struct {
	shape  *row.Schema
	fields []*connectSchema
}

// schema returns nil for a wrapper that has none.
func (r *connectReader) schema(written row.Value) (*connectSchema, *row.Rejection) {
	if written.IsMissing() {
		return nil, nil
	}
	text := written.Text()
	schema, known := r.schemas.get(text)
	if !known {
		var rejection *row.Rejection
		schema, rejection = parseConnectSchema(text)
		if rejection != nil {
			return nil, rejection
		}
		r.schemas.put(strings.Clone(text), schema, compiledBytes*len(text))
	}
	return schema, nil
}

// member reads a member of what may be a wrapper. Most of one is its schema, which is seldom new.
func (r *connectReader) member(scanner *jsonscan.Scanner) (name string, value row.Value) {
	name = scanner.Name().Text()
	if name == "schema" && scanner.SkipObject(r.lastSchema) {
		return name, row.ObjectValue(r.lastSchema)
	}
	value = logical.TokenValue(scanner.Value())
	if name == "schema" && value.Kind() == row.Object && scanner.Err() == nil {
		r.lastSchema = strings.Clone(value.Text())
	}
	return name, value
}

// image reads an Object. The schema may be nil.
func (r *connectReader) image(object row.Value, schema *connectSchema) (logical.Image, *row.Rejection) {
	image, rejection := r.objects.image(object)
	if rejection != nil {
		return image, rejection
	}
	return r.producer.typed(r, image, schema), nil
}

func (r *connectReader) typed(image logical.Image, schema *connectSchema) logical.Image {
	if schema == nil {
		return image
	}
	key := bindingKey{schema, image.Shape}
	bound, known := r.bindings.get(key)
	if !known {
		fields := make([]row.Field, image.Shape.Len())
		bound.fields = make([]*connectSchema, len(fields))
		for i, name := range image.Shape.Names() {
			fields[i].Name = name
			bound.fields[i] = schema.field(name)
			var source row.SourceColumn
			if bound.fields[i] != nil {
				fields[i].Type = bound.fields[i].Row
				fields[i].Alias = bound.fields[i].column
				source = bound.fields[i].source
			}
			source.Name = name
			fields[i].Type.Source = &source
		}
		bound.shape = row.NewOpenSchema(fields...)
		r.bindings.put(key, bound, 3*shapeBytes(bound.shape)+fieldBytes*len(schema.fields))
	}
	image.Shape = bound.shape
	for i, field := range bound.fields {
		value, rejection := field.convert(image.Values[i])
		image.Set(i, value, rejection)
	}
	return image
}

// connectFormat reads what Kafka Connect's JsonConverter writes.
type connectFormat struct {
	eventReader
	bare    bool
	maxRows int
}

func (f *connectFormat) readObject(scanner *jsonscan.Scanner, out []Decoded) []Decoded {
	wrapped := wrapper{}
	if f.bare {
		wrapped.payload = logical.TokenValue(scanner.Value())
	}
	for i := 0; !f.bare && scanner.Member(i); i++ {
		wrapped.add(f.connect.member(scanner))
	}
	if scanner.Err() != nil || !wrapped.isWrapper() {
		return append(out, rejected(
			row.Malformed,
			"the message is not a schema and a payload; set value_converter_schema_enabled = false if the topic has no wrappers",
		))
	}
	schema, rejection := f.connect.schema(wrapped.schema)
	if rejection != nil {
		return append(out, Decoded{Rejection: rejection})
	}
	if wrapped.payload.Kind() == row.Null {
		return append(out, nullValue)
	}
	if wrapped.payload.Kind() != row.Array {
		return append(out, f.row(wrapped.payload, schema))
	}
	if schema != nil && schema.Row.Kind == row.Array {
		schema = schema.items
	}
	first := len(out)
	for i, element := range logical.Elements(wrapped.payload) {
		out = append(out, f.row(element, schema))
		if i == f.maxRows {
			break
		}
	}
	if len(out) == first {
		return append(out, Decoded{Filtered: true})
	}
	return out
}

func (f *connectFormat) row(payload row.Value, schema *connectSchema) Decoded {
	if payload.Kind() == row.Null {
		return Decoded{Filtered: true}
	}
	if payload.Kind() != row.Object {
		return rejected(row.Malformed, "a row of the payload must be a JSON object")
	}
	image, rejection := f.connect.image(payload, schema)
	if rejection != nil {
		return Decoded{Rejection: rejection}
	}
	return f.fitter.whole(image)
}
