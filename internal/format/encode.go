package format

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spillway/spillway/internal/format/avro"
	"github.com/spillway/spillway/internal/format/protobuf"
	"github.com/spillway/spillway/row"
)

// EncoderConfig says how to write rows.
type EncoderConfig struct {
	Name Name
	// FieldDelimiter is a comma if it is empty.
	FieldDelimiter string
	// AvroSchema is derived from Shape if it is empty.
	AvroSchema string
	// ProtobufMessage may be empty if ProtobufSchema has only one.
	ProtobufSchema, ProtobufMessage string
	// Shape is what is known of the rows. It may be nil or open.
	Shape *row.Schema
	// Coercer converts values to the types of an Avro or Protobuf schema.
	Coercer row.Coercer
}

// Encoder writes messages. It may be shared among goroutines.
type Encoder interface {
	// Encode appends the message of a row, or returns dst as it was and a rejection. Only the formats of
	// change events use r.Change, r.Table and before, which is an update's old image or nil.
	Encode(dst []byte, r row.Row, before *row.Row) ([]byte, *row.Rejection)
}

// EncoderError is a mistake in an EncoderConfig.
type EncoderError struct {
	// Key is the option at fault, as a job file names it.
	Key, Message, Suggestion string
}

func (e *EncoderError) Error() string { return e.Key + ": " + e.Message + "; " + e.Suggestion }

// EncoderNames are the formats that can be written.
var EncoderNames = []string{
	string(JSON), string(Text), string(CSV), string(Avro), string(Protobuf),
	string(DebeziumJSON), string(CanalJSON), string(MaxwellJSON), string(OggJSON),
}

type encoder func(dst []byte, r row.Row, before *row.Row) ([]byte, *row.Rejection)

func (e encoder) Encode(dst []byte, r row.Row, before *row.Row) ([]byte, *row.Rejection) {
	grown, rejection := e(dst, r, before)
	if rejection != nil {
		return dst, rejection
	}
	return grown, nil
}

func rowsOnly(appendRow func([]byte, row.Row) ([]byte, *row.Rejection)) encoder {
	return func(dst []byte, r row.Row, _ *row.Row) ([]byte, *row.Rejection) { return appendRow(dst, r) }
}

// NewEncoder returns an Encoder, or an *EncoderError.
func NewEncoder(c EncoderConfig) (Encoder, error) {
	delimiter := cmp.Or(c.FieldDelimiter, defaultDelimiter)
	switch c.Name {
	case JSON:
		return checked(
			func(dst []byte, r row.Row, _ *row.Row) []byte { return appendObject(dst, r, row.Value.AppendJSON) },
		), nil
	case DebeziumJSON:
		return checked(appendDebezium), nil
	case CanalJSON:
		return checked(appendCanal), nil
	case MaxwellJSON:
		return checked(appendMaxwell), nil
	case OggJSON:
		return checked(appendOgg), nil
	case Text:
		return rowsOnly(textWriter(delimiter).appendRow), nil
	case CSV:
		if strings.ContainsAny(delimiter, "\"\r\n") {
			return nil, &EncoderError{"field_delimiter", "cannot separate fields", `write one such as ";" or "\t"`}
		}
		return rowsOnly(csvWriter(delimiter).appendRow), nil
	case Avro:
		return newAvroEncoder(c)
	case Protobuf:
		return newProtobufEncoder(c)
	default:
		return nil, &EncoderError{
			"format",
			"is not a format that can be written",
			"use one of " + strings.Join(EncoderNames, ", "),
		}
	}
}

func newAvroEncoder(c EncoderConfig) (Encoder, error) {
	text := c.AvroSchema
	if text == "" {
		var err error
		text, err = avro.Derive(c.Shape)
		if err != nil {
			return nil, &EncoderError{"avro_schema", fmt.Sprint("cannot be derived: ", err), "add avro_schema"}
		}
	}
	schema, err := avro.Parse(text)
	if err != nil {
		return nil, &EncoderError{
			"avro_schema",
			fmt.Sprint("is not an Avro schema: ", err),
			`put the text of the .avsc file between """ and """`,
		}
	}
	if !schema.IsRecord() {
		return nil, &EncoderError{
			"avro_schema",
			"must describe a record",
			`write {"type": "record", "name": "...", "fields": [...]}`,
		}
	}
	return rowsOnly(avro.Writer{Schema: schema, Coercer: c.Coercer}.Append), nil
}

func newProtobufEncoder(c EncoderConfig) (Encoder, error) {
	file, err := protobuf.Parse(c.ProtobufSchema, nil)
	if err != nil {
		return nil, &EncoderError{
			"protobuf_schema",
			fmt.Sprint("is not a Protobuf schema: ", err),
			`put the text of the .proto file between """ and """`,
		}
	}
	message, found := file.Message(c.ProtobufMessage)
	if !found {
		return nil, &EncoderError{
			"protobuf_message_name",
			"does not name one message of protobuf_schema",
			"set it to one of " + strings.Join(file.Names(), ", "),
		}
	}
	return rowsOnly(protobuf.Writer{Message: message, Coercer: c.Coercer}.Append), nil
}
