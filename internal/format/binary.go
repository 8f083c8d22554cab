package format

import (
	"context"
	"errors"
	"fmt"

	"github.com/spillway/spillway/internal/format/avro"
	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/internal/format/protobuf"
	"github.com/spillway/spillway/internal/format/registry"
	"github.com/spillway/spillway/row"
)

// compiledBytes is roughly what a byte of a schema's text takes once it is parsed.
const compiledBytes = 8

// malformed is the format of messages whose schema is of no use.
type malformed string

func (m malformed) decode(_ string, out []Decoded) []Decoded {
	return append(out, rejected(row.Malformed, string(m)))
}

// writerFormat returns the format of the messages that are framed with an id. Its error is an outage.
func (d *decoder) writerFormat(ctx context.Context, id registry.ID) (messageFormat, error) {
	if format, known := d.writers.get(id); known {
		return format, nil
	}
	schema, err := d.config.Registry.Find(ctx, id)
	if unknown, isUnknown := unknownID(id, err); isUnknown {
		return unknown, nil
	} else if err != nil {
		return nil, err
	}
	format, err := d.compile(schema)
	if err != nil {
		format = unusable(id, err)
	}
	d.writers.put(id, format, compiledBytes*schema.Size())
	return format, nil
}

// unknownID tells the errors that are a message's fault from an outage.
func unknownID(id registry.ID, err error) (malformed, bool) {
	switch {
	case errors.Is(err, registry.ErrUnknownID) && id == registry.FrameID(0):
		// The frame does not say which of Apicurio's two kinds of id it holds.
		return "the schema registry has no schema with the id 0; if the frame is Apicurio's, with an id of eight bytes, " +
			"set apicurio.registry.headers.enabled = true in the producer", true
	case errors.Is(err, registry.ErrUnknownID):
		return malformed("the schema registry has no schema with the id " + id.String()), true
	case errors.Is(err, registry.ErrNotApicurio):
		return malformed(err.Error()), true
	default:
		return "", false
	}
}

func unusable(id registry.ID, err error) malformed {
	return malformed(fmt.Sprintf("schema %s of the registry cannot be used: %v", id, err))
}

// compile goes by the job's format where the schema's type is Avro, which is also what no type means.
func (d *decoder) compile(schema *registry.Schema) (messageFormat, error) {
	switch name := d.config.Name; {
	case (name == Avro || name == DebeziumAvro) && schema.Type == registry.Avro:
		parsed, err := parseAvro(schema)
		return d.avroFormat(parsed), err
	case name == Protobuf && schema.Type != registry.JSON:
		file, err := parseProtobuf(schema)
		return d.protobufFormat(file), err
	case name == Avro || name == DebeziumAvro || name == Protobuf || schema.Type == registry.Protobuf:
		return nil, fmt.Errorf("it is of the type %s, and the job's format is %s", schema.Type, name)
	default:
		return d.format, nil
	}
}

func parseAvro(schema *registry.Schema) (*avro.Schema, error) {
	references := make([]string, len(schema.References))
	for i, reference := range schema.References {
		references[i] = reference.Text
	}
	return avro.Parse(schema.Text, references...)
}

func parseProtobuf(schema *registry.Schema) (*protobuf.File, error) {
	imports := map[string]string{}
	for _, reference := range schema.References {
		imports[reference.Name] = reference.Text
	}
	return protobuf.Parse(schema.Text, imports)
}

// strippedFormat reads what follows a header that no registry is asked about.
func (d *decoder) strippedFormat() messageFormat {
	if bare, ok := d.format.(*protobufFormat); ok {
		return strippedProtobuf{bare}
	}
	return d.format
}

type avroFormat struct {
	schema *avro.Schema
	// singleObjects is set where a message may have the header of that encoding.
	singleObjects bool
	reader        avro.Reader
	rows          func(logical.Image) Decoded
}

func (d *decoder) avroFormat(schema *avro.Schema) messageFormat {
	f := &avroFormat{
		schema:        schema,
		singleObjects: schema == d.config.Avro,
		reader:        avro.Reader{Take: d.slab.take},
		rows:          d.fitter.whole,
	}
	if d.producer.flattening != NotFlattened {
		f.reader.Placeholder = d.producer.placeholder.text
	}
	if d.config.Name == DebeziumAvro {
		envelope := &debeziumEnvelope{fitter: &d.fitter, config: d.config.Debezium}
		f.reader.Part = envelope.addPart
		f.rows = envelope.rows
		return debeziumAvroFormat{f, envelope}
	}
	return f
}

func (f *avroFormat) decode(message string, out []Decoded) []Decoded {
	var foreign bool
	if f.singleObjects {
		message, foreign = f.schema.CutSingleObject(message)
	}
	switch image, rejection := f.reader.Read(f.schema, message); {
	case rejection != nil && foreign:
		return append(out,
			rejected(row.Malformed, "the message is a single Avro object with the fingerprint of another schema"))
	case rejection != nil:
		return append(out, Decoded{Rejection: rejection})
	case image.Shape != nil:
		return append(out, f.rows(image))
	case image.Values[0].Kind() == row.Null:
		return append(out, nullValue)
	default:
		return append(out, rejected(row.Malformed, "a row must be an Avro record"))
	}
}

type protobufFormat struct {
	// file is set if messages say which of its types they are; otherwise they are of message.
	file    *protobuf.File
	message *protobuf.Message
	reader  protobuf.Reader
	fitter  *fitter
}

func (d *decoder) protobufFormat(file *protobuf.File) *protobufFormat {
	return &protobufFormat{
		file:    file,
		message: d.config.Protobuf,
		reader:  protobuf.Reader{Take: d.slab.take},
		fitter:  &d.fitter,
	}
}

func (f *protobufFormat) decode(message string, out []Decoded) []Decoded {
	image, rejection := f.read(message)
	if rejection != nil {
		return append(out, Decoded{Rejection: rejection})
	}
	return append(out, f.fitter.whole(image))
}

func (f *protobufFormat) read(data string) (logical.Image, *row.Rejection) {
	message := f.message
	if f.file != nil {
		var rejection *row.Rejection
		message, data, rejection = f.file.CutIndexes(data)
		if rejection != nil {
			return logical.Image{}, rejection
		}
	}
	return f.reader.Read(message, data)
}

type strippedProtobuf struct{ bare *protobufFormat }

func (f strippedProtobuf) decode(message string, out []Decoded) []Decoded {
	body, rejection := protobuf.SkipIndexes(message)
	if rejection != nil {
		return append(out, Decoded{Rejection: rejection})
	}
	return f.bare.decode(body, out)
}
