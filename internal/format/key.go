package format

import (
	"context"
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format/avro"
	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/internal/registry"
	"github.com/spillway/spillway/row"
)

// KeyFormat settles how a key that is one bare value is written.
type KeyFormat string

// The key formats. With neither, a key is JSON, framed, text, or else bytes.
const (
	TextKeys   KeyFormat = "text"
	BinaryKeys KeyFormat = "binary"
)

// BareKey is the shape of a record's key that is one value with no name. It is for the sink's one
// key column, so no transform sees it.
var BareKey = row.NewOpenSchema(row.Field{})

// keyReader reads a key that has lost its frame. One that is a single value has no Shape.
type keyReader func(key string) (logical.Image, *row.Rejection)

// readKey returns the record's key, in which a bare value has the shape BareKey. Its error is an outage.
func (d *decoder) readKey(ctx context.Context, record *kgo.Record) (logical.Image, *row.Rejection, error) {
	if len(record.Key) > d.maxBytes {
		return logical.Image{}, d.tooLarge(len(record.Key)).Rejection, nil
	}
	read, text, err := d.keyReaderFor(ctx, view(record.Key))
	if err != nil {
		return logical.Image{}, nil, err
	}
	image, failure := read(text)
	d.slab.pin(len(record.Key))
	switch {
	case failure != nil:
		return image, withKeyFormatHint(failure, record.Key), nil
	case image.Shape != nil:
		return image, nil, nil
	case len(image.Faults) > 0:
		problem := image.Faults[0].Problem
		return image, row.Reject(problem.Code, "", "the record's key "+problem.Message), nil
	case image.Values[0].IsMissing():
		return image, row.Reject(row.MissingKey, "", "the record has no key"), nil
	}
	image.Shape = BareKey
	return image, nil, nil
}

// withKeyFormatHint is for a key that looks framed, as a big-endian number of eight bytes does too.
func withKeyFormatHint(failure *row.Rejection, key []byte) *row.Rejection {
	if len(key) != 8 || key[0] != 0 {
		return failure
	}
	hinted := *failure
	hinted.Message += "; set key_format = binary if keys are big-endian numbers"
	return &hinted
}

// keyReaderFor also cuts the key's frame off. No schema has the id 0, which is how a small number begins.
func (d *decoder) keyReaderFor(ctx context.Context, key string) (read keyReader, body string, err error) {
	id, body, framed := registry.CutHeader(key)
	framed = framed && id != 0
	switch {
	case d.config.KeyFormat != "" && key != "":
		return d.statedKey, key, nil
	case framed && d.config.Registry != nil:
		read, err = d.framedKeyReader(ctx, id)
		return read, body, err
	case !framed || d.config.Framing != Stripped:
		return d.plainKey, key, nil
	case strings.HasPrefix(body, "{") || strings.HasPrefix(body, `"`):
		return d.plainKey, body, nil
	default:
		return malformed("it is framed, and its schema is unknown without a schema_registry").key, body, nil
	}
}

func (d *decoder) statedKey(key string) (logical.Image, *row.Rejection) {
	image := logical.Image{Values: []row.Value{logical.Bytes(key)}}
	if d.config.KeyFormat == TextKeys {
		text, problem := logical.Text(key)
		image.Set(0, text, problem)
	}
	return image, nil
}

// plainKey reads a JSON object, in Connect's wrapper or not, a JSON string, or else any text or bytes.
func (d *decoder) plainKey(key string) (logical.Image, *row.Rejection) {
	value := row.StringValue(key)
	switch text := strings.TrimSpace(strings.TrimPrefix(key, byteOrderMark)); {
	case !utf8.ValidString(key) || strings.ContainsFunc(text, isBinary):
		value = logical.Bytes(key)
	case text == "" || text == "null":
		value = row.NullValue()
	case text[0] == '"':
		if quoted, err := row.ParseJSON(text); err == nil {
			value = quoted
		}
	case text[0] == '{':
		object, err := row.ParseJSON(text)
		if err != nil {
			return logical.Image{}, row.Reject(row.Malformed, "", "the record's key is not one JSON object of key fields; "+
				"set key_format = text if it is only text")
		}
		return d.objectKey(object)
	}
	return logical.Image{Values: []row.Value{value}}, nil
}

func isBinary(char rune) bool { return char < ' ' && !unicode.IsSpace(char) }

func (d *decoder) objectKey(object row.Value) (logical.Image, *row.Rejection) {
	wrapped := readWrapper(object)
	if d.config.BareKeys || !wrapped.isWrapper() || wrapped.schema.Kind() == row.Absent && !d.isConnect() {
		return d.connect.image(object, nil)
	}
	schema, failure := d.connect.schema(wrapped.schema)
	if failure != nil {
		return logical.Image{}, failure
	}
	if wrapped.payload.Kind() == row.Object {
		return d.connect.image(wrapped.payload, schema)
	}
	image := logical.Image{Values: make([]row.Value, 1)}
	value, problem := schema.convert(wrapped.payload)
	image.Set(0, value, problem)
	return image, nil
}

// isConnect reports whether a lone "payload" in a key is a wrapper, rather than a column of that name.
func (d *decoder) isConnect() bool {
	return d.config.Name == ConnectJSON || d.config.Name == DebeziumJSON
}

// framedKeyReader goes by the type of the key's own schema, which need not be that of the values.
func (d *decoder) framedKeyReader(ctx context.Context, id uint32) (keyReader, error) {
	if read, known := d.keys.get(id); known {
		return read, nil
	}
	schema, err := d.config.Registry.Schema(ctx, id)
	if errors.Is(err, registry.ErrUnknownID) {
		return unknownID(id).key, nil
	} else if err != nil {
		return nil, err
	}
	read, err := d.compileKey(schema)
	if err != nil {
		read = unusable(id, err).key
	}
	d.keys.put(id, read, compiledBytes*schema.Size())
	return read, nil
}

func (d *decoder) compileKey(schema *registry.Schema) (keyReader, error) {
	switch schema.Type {
	case registry.Protobuf:
		file, err := parseProtobuf(schema)
		return d.protobufFormat(file).read, err
	case registry.JSON:
		return d.plainKey, nil
	default:
		parsed, err := parseAvro(schema)
		reader := &avro.Reader{Take: d.slab.take}
		return func(key string) (logical.Image, *row.Rejection) { return reader.Read(parsed, key) }, err
	}
}

func (m malformed) key(string) (logical.Image, *row.Rejection) {
	return logical.Image{}, row.Reject(row.Malformed, "", "the record's key cannot be read: "+string(m))
}
