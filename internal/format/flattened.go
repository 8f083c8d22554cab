package format

import (
	"cmp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// Flattening says whether a topic holds Debezium's rows without their envelopes, as ExtractNewRecordState leaves them.
type Flattening uint8

// What a job file can say of that.
const (
	// MaybeFlattened heeds Debezium's markers in the messages that have them.
	MaybeFlattened Flattening = iota
	Flattened
	NotFlattened
)

// ExtractNewRecordState adds the operation under this name, as a field or as a header, if it is asked to.
const operationField = "__op"

// connectorHeader is on every message since Debezium 3.3, and on those that other programs derive from one.
const connectorHeader = "__debezium.context.connectorName"

// producer is what is known of the Debezium connector behind the message in hand.
type producer struct {
	flattening  Flattening
	placeholder *placeholder
	values      *debeziumValues
	coercer     row.Coercer
	// markers has the positions of Debezium's fields in each shape.
	markers  memo[*row.Schema, markers]
	doubtful memo[*row.Schema, *row.Schema]

	// certain is set if the message is Debezium's, and likely if it only looks so.
	certain, likely  bool
	connector, table string
	operation        string
}

type markers struct{ deleted, operation int }

func newProducer(c Config) producer {
	p := producer{
		flattening: c.Debezium.Flattening, placeholder: newPlaceholder(c.Debezium.Placeholder),
		values: newDebeziumValues(c.Debezium, c.Coercer), coercer: c.Coercer,
	}
	switch c.Name {
	case DebeziumJSON, DebeziumAvro:
		p.flattening = MaybeFlattened
		p.certain = true
	case JSON, ConnectJSON, Avro, Protobuf:
		p.certain = p.flattening == Flattened
	default:
		p.flattening = NotFlattened
	}
	return p
}

// begin takes in what a record's topic and headers tell.
func (p *producer) begin(record *kgo.Record) {
	connector, hasHeader := headerOf(record, connectorHeader)
	operation, _ := headerOf(record, operationField)
	p.connector = strings.Trim(view(connector), `"`)
	p.operation = strings.Trim(view(operation), `"`)
	p.likely = hasHeader && p.flattening == MaybeFlattened
	p.table = ""
	if p.flattening == Flattened {
		p.table = tableOfTopic(record.Topic)
	}
}

// tableOfTopic cuts the connector's prefix off a topic that is named prefix.schema.table.
func tableOfTopic(topic string) string {
	last := strings.LastIndexByte(topic, '.')
	return topic[strings.LastIndexByte(topic[:max(last, 0)], '.')+1:]
}

// mayHaveMarkers spares plain JSON the slower way of reading.
func (p *producer) mayHaveMarkers(message string) bool {
	if p.flattening == NotFlattened {
		return false
	}
	contains := func(trace string) bool { return strings.Contains(message, trace) }
	return p.certain || p.likely || contains(event.DeletedField) || slices.ContainsFunc(p.placeholder.traces, contains)
}

// typed gives an image its types: those of its schema, or else Debezium's conventions if it is Debezium's.
func (p *producer) typed(connect *connectReader, image logical.Image, schema *connectSchema) logical.Image {
	if p.flattening != NotFlattened {
		p.placeholder.replaceIn(image.Values)
	}
	if schema != nil {
		return connect.typed(image, schema)
	}
	if !p.isDebezium(image.Shape) {
		return image
	}
	image = connect.typed(image, p.values.typesOf(p.connector, p.table))
	if !p.certain {
		image.Shape = p.inDoubt(image.Shape)
	}
	return image
}

func (p *producer) isDebezium(shape *row.Schema) bool {
	return p.certain || p.likely || p.markersIn(shape).deleted >= 0
}

// explained adds Debezium's conventions to an image that has a schema, if the message is Debezium's.
func (p *producer) explained(image logical.Image) logical.Image {
	if image.Shape == nil || !p.isDebezium(image.Shape) {
		return image
	}
	return p.values.explain(image, p.table)
}

// inDoubt returns a shape whose fields refuse what Debezium and other producers would mean differently.
func (p *producer) inDoubt(shape *row.Schema) *row.Schema {
	doubtful, known := p.doubtful.get(shape)
	if known {
		return doubtful
	}
	fields := make([]row.Field, shape.Len())
	for i := range fields {
		fields[i] = shape.Field(i)
		if reader, hasReader := fields[i].Type.Reader.(logical.ColumnReader); hasReader {
			fields[i].Type.Reader = doubtfulReader{debezium: reader, coercer: p.coercer}
		}
	}
	doubtful = row.NewOpenSchema(fields...)
	p.doubtful.put(shape, doubtful, 2*shapeBytes(shape))
	return doubtful
}

type doubtfulReader struct {
	debezium logical.ColumnReader
	coercer  row.Coercer
}

func (r doubtfulReader) Read(v row.Value, as row.Type) (row.Value, *row.Rejection) {
	read, rejection := r.debezium.Read(v, as)
	return r.compare(v, as, read, rejection)
}

func (r doubtfulReader) ReadFor(v row.Value, to logical.Destination) (row.Value, *row.Rejection) {
	read, rejection := r.debezium.ReadFor(v, to)
	return r.compare(v, row.Type{Kind: to.Kind}, read, rejection)
}

// compare holds Debezium's reading of a value against any other producer's.
func (r doubtfulReader) compare(
	v row.Value, as row.Type, read row.Value, rejection *row.Rejection,
) (row.Value, *row.Rejection) {
	const settle = "; set debezium_flattened to true or false"
	plain, plainFailure := r.coercer.To(v, as)
	switch {
	case plainFailure != nil || read == v:
		return read, rejection
	case rejection != nil:
		return twoReadings(rejection.Message + ", or the message is not Debezium's" + settle)
	}
	if converted, _ := r.coercer.To(read, as); converted.Text() != plain.Text() {
		return twoReadings("means one thing if Debezium wrote it, and another if not" + settle)
	}
	return read, nil
}

func (p *producer) markersIn(shape *row.Schema) markers {
	if p.flattening == NotFlattened {
		return markers{deleted: -1, operation: -1}
	}
	found, known := p.markers.get(shape)
	if !known {
		names := shape.Names()
		found = markers{deleted: slices.Index(names, event.DeletedField), operation: slices.Index(names, operationField)}
		p.markers.put(shape, found, shapeBytes(shape))
	}
	return found
}

// whole returns the source row of an image that has no envelope.
func (f *fitter) whole(image logical.Image) Decoded {
	p := f.producer
	if p.flattening != NotFlattened {
		p.placeholder.replaceIn(image.Values)
	}
	image = p.explained(image)
	at := p.markersIn(image.Shape)
	values := row.Row{Values: image.Values}
	operation := cmp.Or(textOf(values.At(at.operation)), p.operation)
	if values.At(at.deleted).Text() == "true" || p.certain && operation == "d" {
		deleted := f.deletion(image, makesUpValues(p.connector))
		deleted.details().Marked = true
		deleted.details().Fields = image.Shape.Names()
		return deleted
	}
	fitted, rejections := f.fit(image, fitting{partial: p.certain})
	if rejections != nil {
		return Decoded{Rejection: rejections}
	}
	decoded := Decoded{Row: fitted}
	decoded.noteIfIncomplete()
	if !p.certain {
		return decoded
	}
	switch operation {
	case "u":
		decoded.Row.Change = row.UpdateAfter
	case "r":
		decoded.lacks = lacksOldImage
	case "":
		decoded.details().MayBeUpdate = true
	}
	return decoded
}
