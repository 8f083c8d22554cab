package format

import (
	"context"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/spillway/spillway/internal/format/avro"
	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/internal/registry"
	"github.com/spillway/spillway/row"
)

// BareKey is the shape of a tombstone whose key is one value with no name. It is for the sink's one
// key column, so no transform sees it.
var BareKey = row.NewOpenSchema(row.Field{})

// keyReader reads a key that has lost its frame. One that is a single value has no Shape.
type keyReader func(key string) (logical.Image, *row.Rejection)

// tombstone makes a Delete of a message's key. Its error is an outage.
func (d *decoder) tombstone(ctx context.Context, key []byte) (Decoded, error) {
	if len(key) > d.maxBytes {
		return d.tooLarge(len(key)), nil
	}
	read, text := keyReader(d.plainKey), view(key)
	switch id, body, framed := registry.CutHeader(text); {
	case framed && d.config.Registry != nil:
		var err error
		if read, err = d.framedKeyReader(ctx, id); err != nil {
			return Decoded{}, err
		}
		text = body
	case framed && d.config.Framing == Stripped:
		if text = body; !strings.HasPrefix(body, "{") && !strings.HasPrefix(body, `"`) {
			return rejected(row.Malformed, "the tombstone's key is framed, and its schema is unknown without a schema_registry"), nil
		}
	}
	image, failure := read(text)
	defer d.slab.pin(len(key))
	switch {
	case failure != nil:
		return Decoded{Rejection: failure}, nil
	case image.Shape == nil && len(image.Faults) > 0:
		return rejected(image.Faults[0].Problem.Code, "the tombstone's key "+image.Faults[0].Problem.Message), nil
	case image.Shape == nil && image.Values[0].IsMissing():
		return rejected(row.MissingKey, "the tombstone has no key to delete by"), nil
	case image.Shape == nil:
		return Decoded{Row: row.Row{Schema: BareKey, Values: image.Values, Change: row.Delete}, Tombstone: true}, nil
	}
	if d.config.Name == DebeziumJSON && image.Shape.Len() > 0 && image.Shape.Field(0).Type.Kind == row.Absent {
		image = d.connect.typed(image, d.untypedValues.typesOf("", ""))
	}
	fitted, faults := d.fitter.fit(image, fitting{partial: true})
	if faults != nil {
		return Decoded{Rejection: faults}, nil
	}
	fitted.Change = row.Delete
	return Decoded{Row: fitted, Tombstone: true}, nil
}

// plainKey reads a JSON object, in Connect's wrapper or not, a JSON string, or else any text or bytes.
func (d *decoder) plainKey(key string) (logical.Image, *row.Rejection) {
	value := row.StringValue(key)
	switch text := strings.TrimSpace(strings.TrimPrefix(key, byteOrderMark)); {
	case text == "" || text == "null":
		value = row.NullValue()
	case !utf8.ValidString(key):
		value = logical.Bytes(key)
	case text[0] == '"':
		if quoted, err := row.ParseJSON(text); err == nil {
			value = quoted
		}
	case text[0] == '{':
		object, err := row.ParseJSON(text)
		if err != nil {
			return logical.Image{}, row.Reject(row.Malformed, "", "the tombstone's key is not one JSON object of key fields")
		}
		return d.objectKey(object)
	}
	return logical.Image{Values: []row.Value{value}}, nil
}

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
	return logical.Image{}, row.Reject(row.Malformed, "", "the tombstone's key cannot be read: "+string(m))
}
