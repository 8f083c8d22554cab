package format

import (
	"context"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format/avro"
	"github.com/spillway/spillway/internal/format/kafkaconnect"
	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/internal/format/registry"
	"github.com/spillway/spillway/row"
)

// recordPart is a record's key or its value, with what the job says about it.
type recordPart struct {
	name      string
	labels    *registry.Part
	converter kafkaconnect.Converter
	schema    string
	defaults  bool
	data      []byte
}

// datumReader reads data of a registered schema. The label is nil if the data was framed.
type datumReader func(data string, label *registry.Label) (logical.Datum, *row.Rejection)

// convert does the work of a converter. Its error is an outage.
func (c *connectRecords) convert(
	ctx context.Context, record *kgo.Record, part recordPart,
) (d logical.Datum, rejection *row.Rejection, err error) {
	switch {
	case part.data == nil || part.converter == "":
		return kafkaconnect.Null, nil, nil
	case len(part.data) > c.maxBytes:
		return d, c.tooLarge(len(part.data)).Rejection, nil
	case part.converter.NeedsRegistry():
		d, rejection, err = c.readRegistered(ctx, record, part)
	default:
		d, rejection = c.readUnframed(part.converter, part.schema, view(part.data))
	}
	if rejection != nil {
		explained := *rejection
		explained.Message = fmt.Sprintf("the record's %s cannot be read as %s: %s", part.name, part.converter,
			rejection.Message)
		return d, &explained, nil
	}
	if part.defaults {
		kafkaconnect.FillDefaults(&d)
	}
	return d, nil, err
}

// convertHeader keeps a fault with the header, as most headers are never used.
func (c *connectRecords) convertHeader(header kgo.RecordHeader) logical.Datum {
	d := kafkaconnect.Null
	if header.Value != nil {
		var rejection *row.Rejection
		if d, rejection = c.readUnframed(c.settings.HeaderConverter, "", view(header.Value)); rejection != nil {
			d = logical.Datum{Fault: row.Reject(row.Malformed, "", "is a header that header_converter cannot read")}
		}
	}
	d.Name = header.Key
	return d
}

func (c *connectRecords) readUnframed(
	converter kafkaconnect.Converter, schemaText, data string,
) (logical.Datum, *row.Rejection) {
	if converter != kafkaconnect.JSON && converter != kafkaconnect.SchemalessJSON {
		return converter.ReadPrimitive(data)
	}
	data = strings.TrimPrefix(data, byteOrderMark)
	if strings.TrimSpace(data) == "" {
		return logical.Datum{}, row.Reject(row.Malformed, "", "it is empty")
	}
	value, err := row.ParseJSON(data)
	switch {
	case err != nil:
		return logical.Datum{}, row.Reject(row.Malformed, "", "it is not valid JSON: "+err.Error())
	case value.Kind() == row.Null:
		return kafkaconnect.Null, nil
	case converter == kafkaconnect.SchemalessJSON:
		return c.schemaless(value)
	}
	wrapped := wrapper{schema: row.ObjectValue(schemaText), payload: value}
	if schemaText == "" {
		wrapped = readWrapper(value)
	}
	if !wrapped.isWrapper() {
		return logical.Datum{}, row.Reject(row.Malformed, "",
			"it is not a schema and a payload; the converter for JSON with no wrapper is schemaless_json")
	}
	schema, rejection := c.connect.schema(wrapped.schema)
	switch {
	case rejection != nil:
		return logical.Datum{}, rejection
	case wrapped.payload.Kind() == row.Null:
		return kafkaconnect.Null, nil
	case schema == nil:
		return c.schemaless(wrapped.payload)
	default:
		d := c.typedDatum(schema, wrapped.payload)
		return d, fillRequired(&d)
	}
}

// fillRequired gives a null its default where its schema is not optional, and rejects one that has none.
func fillRequired(d *logical.Datum) *row.Rejection {
	if d.IsNull() {
		source := d.Field.Type.Source
		switch {
		case !source.Required:
		case source.Default.IsMissing():
			return row.Reject(row.BadValue, "", "is null, and its schema is not optional").About(d.Name)
		default:
			d.Value = source.Default
		}
		return nil
	}
	for i := range d.Members {
		if rejection := fillRequired(&d.Members[i]); rejection != nil {
			return rejection
		}
	}
	return nil
}

// typedDatum reads a value of a schema. Members that the schema lacks are left out, and those that it has are null
// if the value lacks them.
func (c *connectRecords) typedDatum(schema *connectSchema, raw row.Value) logical.Datum {
	d := logical.Datum{Name: schema.described.Name, Field: &schema.described, Value: row.NullValue()}
	switch {
	case schema.fields != nil && (raw.IsMissing() || raw.Kind() == row.Object):
		d.IsStruct = true
		d.Members = c.typedMembers(schema, raw)
		if !raw.IsMissing() {
			d.Value = row.ObjectValue("")
		}
	case raw.IsMissing():
	case c.isPlaceholder(raw):
		d.Value = row.UnavailableValue()
	case schema.Convert == nil && schema.Row.Kind == row.Float:
		if d.Value, d.Fault = (row.Coercer{}).To(raw, schema.Row); d.Fault != nil {
			d.Value, d.Fault = raw, nil // such as NaN, which only the column can judge
		}
	default:
		d.Value, d.Fault = schema.convert(raw)
	}
	return d
}

func (c *connectRecords) typedMembers(schema *connectSchema, object row.Value) []logical.Datum {
	members := make([]logical.Datum, len(schema.members))
	for name, value := range logical.Members(object) {
		if member := schema.fields[name]; member != nil {
			members[member.position] = c.typedDatum(member, value)
		}
	}
	for i, member := range schema.members {
		if members[i].Field == nil {
			members[i] = c.typedDatum(member, row.Value{})
		}
	}
	return members
}

func (c *connectRecords) isPlaceholder(raw row.Value) bool {
	return !c.settings.WritesPlaceholders && c.producer.placeholder.matches(raw)
}

// schemaless reads JSON that has no schema. The images of a change event are read by Debezium's conventions.
func (c *connectRecords) schemaless(value row.Value) (logical.Datum, *row.Rejection) {
	if value.Kind() != row.Object {
		return logical.Datum{Value: value}, nil
	}
	image, rejection := c.connect.objects.image(value)
	if rejection != nil {
		return logical.Datum{}, rejection
	}
	d := c.datumOf(image)
	if !kafkaconnect.IsChangeEvent(&d) {
		return d, nil
	}
	connector := textOf(logical.Member(logical.Member(value, "source"), "connector"))
	for _, name := range []string{"before", "after"} {
		object := logical.Member(value, name)
		if object.Kind() != row.Object {
			continue
		}
		if image, rejection = c.connect.objects.image(object); rejection != nil {
			return logical.Datum{}, rejection
		}
		typed := c.datumOf(c.connect.typed(image, c.producer.values.typesOf(connector, "")))
		typed.Name = name
		*d.Member(name) = typed
	}
	return d, nil
}

// datumOf makes a struct of an image.
func (c *connectRecords) datumOf(image logical.Image) logical.Datum {
	fields, known := c.described.get(image.Shape)
	if !known {
		for i := range image.Shape.Len() {
			fields = append(fields, image.Shape.Field(i))
		}
		c.described.put(image.Shape, fields, 2*shapeBytes(image.Shape))
	}
	members := make([]logical.Datum, len(fields))
	for i, value := range image.Values {
		members[i] = logical.Datum{Name: fields[i].Name, Value: value, Fault: problemAt(image.Rejections, i)}
		if t := fields[i].Type; t.Kind != row.Absent || t.Reader != nil {
			members[i].Field = &fields[i]
		}
		if c.isPlaceholder(value) {
			members[i].Value = row.UnavailableValue()
		}
	}
	return logical.StructOf(members...)
}

// readRegistered reads data that names its schema in a frame or in a header. Its error is an outage.
func (c *connectRecords) readRegistered(
	ctx context.Context, record *kgo.Record, part recordPart,
) (d logical.Datum, rejection *row.Rejection, err error) {
	data := view(part.data)
	label, isLabelled, fault := part.labels.Label(record.Headers)
	labelled := &label
	switch {
	case fault != nil:
		return d, row.Reject(row.Malformed, "", fault.Error()), nil
	case label.AvroJSON:
		return d, row.Reject(row.Malformed, "", string(avroInJSON)), nil
	case !isLabelled:
		id, body, framed := registry.CutHeader(data)
		if !framed {
			return d, row.Reject(row.Malformed, "", "it lacks the schema registry's frame, a zero byte and a schema id"), nil
		}
		label.ID = registry.FrameID(id)
		data = body
		labelled = nil
	}
	read, known := c.registered.get(label.ID)
	if !known {
		schema, err := c.config.Registry.Find(ctx, label.ID)
		if unknown, isUnknown := unknownID(label.ID, err); isUnknown {
			return d, row.Reject(row.Malformed, "", string(unknown)), nil
		} else if err != nil {
			return d, nil, err
		}
		if read, err = c.compileDatumReader(schema); err != nil {
			refusal := row.Reject(row.Malformed, "", string(unusable(label.ID, err)))
			read = func(string, *registry.Label) (logical.Datum, *row.Rejection) { return logical.Datum{}, refusal }
		}
		c.registered.put(label.ID, read, compiledBytes*schema.Size())
	}
	d, rejection = read(data, labelled)
	return d, rejection, nil
}

func (c *connectRecords) compileDatumReader(schema *registry.Schema) (datumReader, error) {
	switch schema.Type {
	case registry.JSON:
		return func(data string, _ *registry.Label) (logical.Datum, *row.Rejection) {
			return c.readUnframed(kafkaconnect.SchemalessJSON, "", data)
		}, nil
	case registry.Protobuf:
		read, err := c.compileKey(schema)
		return func(data string, label *registry.Label) (logical.Datum, *row.Rejection) {
			image, rejection := read(data, label)
			if rejection != nil {
				return logical.Datum{}, rejection
			}
			return c.datumOf(image), nil
		}, err
	default:
		parsed, err := parseAvro(schema)
		reader := &avro.Reader{}
		if !c.settings.WritesPlaceholders {
			reader.Placeholder = c.producer.placeholder.text
		}
		return func(data string, _ *registry.Label) (logical.Datum, *row.Rejection) {
			d, rejection := reader.ReadDatum(parsed, data)
			c.markPlaceholders(&d)
			return d, rejection
		}, err
	}
}

func (c *connectRecords) markPlaceholders(d *logical.Datum) {
	if c.isPlaceholder(d.Value) {
		d.Value = row.UnavailableValue()
	}
	for i := range d.Members {
		c.markPlaceholders(&d.Members[i])
	}
}

// CheckConnectSchema says what is wrong with the JSON of one of Kafka Connect's schemas.
func CheckConnectSchema(text string) *row.Rejection {
	if schema, err := row.ParseJSON(text); err != nil || schema.Kind() != row.Object {
		return row.Reject(row.Malformed, "", "is not a JSON object")
	}
	if _, rejection := parseConnectSchema(text); rejection != nil {
		return row.Reject(row.Malformed, "", "is not a Kafka Connect schema")
	}
	return nil
}
