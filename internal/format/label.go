package format

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/internal/format/registry"
	"github.com/spillway/spillway/row"
)

const avroInJSON malformed = "the message is Avro in its JSON encoding; set the serializer's " +
	"apicurio.registry.avro.encoding to BINARY"

// formatOf returns the format of a record's value, and the value without any frame. Its error is an outage.
func (d *decoder) formatOf(ctx context.Context, record *kgo.Record) (messageFormat, string, error) {
	message := view(record.Value)
	if d.config.Framing == Unframed {
		return d.format, message, nil
	}
	// Headers go first, as a value with no frame may begin like one.
	if label, isLabelled, fault := registry.Value.Label(record.Headers); fault != nil {
		return malformed(fault.Error()), message, nil //nolint:nilerr // the record's fault is no outage
	} else if isLabelled {
		format, err := d.labelledFormat(ctx, label)
		return format, message, err
	}
	id, body, framed := registry.CutHeader(message)
	switch {
	case !framed && d.config.Framing == Framed:
		return malformed("the message lacks the schema registry's frame, a zero byte and a schema id; " +
			"set registry_framed = false if the topic has no frames"), message, nil
	case !framed:
		return d.format, message, nil
	case d.config.Framing == Stripped:
		return d.strippedFormat(), body, nil
	default:
		format, err := d.writerFormat(ctx, registry.FrameID(id))
		return format, body, err
	}
}

// labelledFormat asks the registry only where a value cannot be read without its schema.
func (d *decoder) labelledFormat(ctx context.Context, label registry.Label) (messageFormat, error) {
	switch name := d.config.Name; {
	case name != Avro && name != DebeziumAvro && name != Protobuf:
		return d.format, nil
	case label.AvroJSON:
		return avroInJSON, nil
	case d.config.Framing == Stripped:
		return d.format, nil
	}
	format, err := d.writerFormat(ctx, label.ID)
	if framed, isProtobuf := format.(*protobufFormat); isProtobuf {
		return labelledProtobuf{framed, label}, nil
	}
	return format, err
}

// isEmptyRow reports whether a value of no bytes is a Protobuf message in which every field has its default.
func (d *decoder) isEmptyRow(record *kgo.Record) bool {
	_, isLabelled, _ := registry.Value.Label(record.Headers)
	isBare := d.config.Framing == Unframed || d.config.Framing == MaybeFramed || isLabelled
	return d.config.Name == Protobuf && isBare
}

// labelledProtobuf reads a message whose type the record's headers give.
type labelledProtobuf struct {
	format *protobufFormat
	label  registry.Label
}

func (f labelledProtobuf) decode(message string, out []Decoded) []Decoded {
	image, rejection := f.format.readLabelled(message, f.label)
	if rejection != nil {
		return append(out, Decoded{Rejection: rejection})
	}
	return append(out, f.format.fitter.whole(image))
}

func (f *protobufFormat) readLabelled(data string, label registry.Label) (logical.Image, *row.Rejection) {
	if label.Indexes != "" {
		message, _, rejection := f.file.CutIndexes(label.Indexes)
		if rejection != nil {
			return logical.Image{}, rejection
		}
		return f.reader.Read(message, data)
	}
	message, found := f.file.Message(label.MessageName)
	if !found {
		return logical.Image{}, row.Reject(row.Malformed, "",
			"the record's headers do not name a message of its Protobuf schema")
	}
	return f.reader.Read(message, data)
}
