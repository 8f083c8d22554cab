package format

import (
	"context"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format/avro"
	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/internal/format/registry"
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
	read, text, err := d.keyReaderFor(ctx, record)
	if err != nil {
		return logical.Image{}, nil, err
	}
	image, rejection := read(text)
	d.slab.pin(len(record.Key))
	if rejection == nil && d.config.KeyFormat == "" {
		if doubt := d.keyKinds.check(record, image); doubt != nil {
			return logical.Image{}, doubt, nil
		}
	}
	switch {
	case rejection != nil:
		return image, withKeyFormatHint(rejection, record.Key), nil
	case image.Shape != nil:
		return d.producer.explained(image), nil, nil
	case len(image.Rejections) > 0:
		problem := image.Rejections[0].Rejection
		return image, row.Reject(problem.Code, "", "the record's key "+problem.Message), nil
	case image.Values[0].IsMissing():
		return image, row.Reject(row.MissingKey, "", "the record has no key"), nil
	}
	image.Shape = BareKey
	return image, nil, nil
}

// withKeyFormatHint is for a key that looks framed, as a big-endian number of eight bytes does too.
func withKeyFormatHint(rejection *row.Rejection, key []byte) *row.Rejection {
	if len(key) != 8 || key[0] != 0 {
		return rejection
	}
	hinted := *rejection
	hinted.Message += "; set key_format = binary if keys are big-endian numbers"
	return &hinted
}

// keyReaderFor also cuts the key's frame off. No schema has the id 0, which is how a small number begins.
func (d *decoder) keyReaderFor(ctx context.Context, record *kgo.Record) (read keyReader, body string, err error) {
	key := view(record.Key)
	label, isLabelled, fault := registry.Key.Label(record.Headers)
	isLabelled = isLabelled && record.Key != nil
	id, body, framed := registry.CutHeader(key)
	framed = framed && id != 0
	switch {
	case d.config.KeyFormat != "" && key != "":
		return d.statedKey, key, nil
	case isLabelled && d.config.Registry == nil:
		return d.keyOfUnknownSchema, key, nil
	case isLabelled && fault != nil:
		return malformed(fault.Error()).key, key, nil //nolint:nilerr // the record's fault is no outage
	case isLabelled && label.AvroJSON:
		return avroInJSON.key, key, nil
	case isLabelled:
		held := label // only a labelled key pays for the allocation
		read, err = d.registeredKeyReader(ctx, label.ID, &held)
		return read, key, err
	case framed && d.config.Registry != nil:
		read, err = d.registeredKeyReader(ctx, registry.FrameID(id), nil)
		return read, body, err
	case !framed || d.config.Framing != Stripped:
		return d.plainKey, key, nil
	default:
		return d.keyOfUnknownSchema, body, nil
	}
}

// keyOfUnknownSchema reads a key that names a schema, where there is no registry to ask. Only JSON needs none.
func (d *decoder) keyOfUnknownSchema(key string) (logical.Image, *row.Rejection) {
	if strings.HasPrefix(key, "{") || strings.HasPrefix(key, `"`) {
		return d.plainKey(key)
	}
	return malformed("it has the id of a schema, and the job has no schema_registry in which to find that schema").key(key)
}

func (d *decoder) statedKey(key string) (logical.Image, *row.Rejection) {
	image := logical.Image{Values: []row.Value{logical.Bytes(key)}}
	if d.config.KeyFormat == TextKeys {
		text, rejection := logical.Text(key)
		image.Set(0, text, rejection)
	}
	return image, nil
}

// plainKey reads a JSON object, in Connect's wrapper or not, a JSON string, or else any text or bytes.
func (d *decoder) plainKey(key string) (logical.Image, *row.Rejection) {
	value := row.StringValue(key)
	switch text := strings.TrimSpace(strings.TrimPrefix(key, byteOrderMark)); {
	case !utf8.ValidString(key) || strings.ContainsFunc(text, isBinary) || text == "" && key != "":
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
	// Only where Kafka Connect is known to write the topic does a payload with no schema make a wrapper.
	mayBeOwnField := wrapped.schema.Kind() == row.Absent && !d.isConnect()
	if d.config.BareKeys || !wrapped.isWrapper() || mayBeOwnField {
		return d.connect.image(object, nil)
	}
	schema, rejection := d.connect.schema(wrapped.schema)
	if rejection != nil {
		return logical.Image{}, rejection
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

// labelledReader is a keyReader for a key of a registered schema. The label is nil if the key was framed.
type labelledReader func(key string, label *registry.Label) (logical.Image, *row.Rejection)

// registeredKeyReader goes by the type of the key's own schema, which need not be that of the values.
func (d *decoder) registeredKeyReader(ctx context.Context, id registry.ID, label *registry.Label) (keyReader, error) {
	read, known := d.keys.get(id)
	if !known {
		schema, err := d.config.Registry.Find(ctx, id)
		if unknown, isUnknown := unknownID(id, err); isUnknown {
			return unknown.key, nil
		} else if err != nil {
			return nil, err
		}
		read, err = d.compileKey(schema)
		if err != nil {
			read = whateverTheLabel(unusable(id, err).key)
		}
		d.keys.put(id, read, compiledBytes*schema.Size())
	}
	return func(key string) (logical.Image, *row.Rejection) { return read(key, label) }, nil
}

func whateverTheLabel(read keyReader) labelledReader {
	return func(key string, _ *registry.Label) (logical.Image, *row.Rejection) { return read(key) }
}

func (d *decoder) compileKey(schema *registry.Schema) (labelledReader, error) {
	switch schema.Type {
	case registry.Protobuf:
		file, err := parseProtobuf(schema)
		format := d.protobufFormat(file)
		return func(key string, label *registry.Label) (logical.Image, *row.Rejection) {
			if label == nil {
				return format.read(key)
			}
			return format.readLabelled(key, *label)
		}, err
	case registry.JSON:
		return whateverTheLabel(d.plainKey), nil
	default:
		parsed, err := parseAvro(schema)
		reader := &avro.Reader{Take: d.slab.take}
		return whateverTheLabel(func(key string) (logical.Image, *row.Rejection) { return reader.Read(parsed, key) }), err
	}
}

func (m malformed) key(string) (logical.Image, *row.Rejection) {
	return logical.Image{}, row.Reject(row.Malformed, "", "the record's key cannot be read: "+string(m))
}
