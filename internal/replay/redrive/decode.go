package redrive

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/format/avro"
	"github.com/spillway/spillway/internal/format/registry"
	"github.com/spillway/spillway/row"
)

// decoder makes letters of a topic's records.
type decoder struct {
	// registry may be nil: a framed letter in one of Spillway's own schemas needs none.
	registry *registry.Client
	// schemas holds nil for an id that is unknown or is no Avro schema.
	schemas map[uint32]*avro.Schema
	reader  avro.Reader
}

func newDecoder(client *registry.Client) *decoder {
	return &decoder{
		registry: client, schemas: map[uint32]*avro.Schema{},
		reader: avro.Reader{Take: func(n int) []row.Value { return make([]row.Value, n) }},
	}
}

// decode returns an entry with a letter, or one that says why there is none. The error is the registry's.
func (d *decoder) decode(ctx context.Context, record *kgo.Record) (*entry, error) {
	e := &entry{partition: record.Partition, offset: record.Offset}
	var problem error
	switch {
	case isFromConnect(record):
		e.letter, problem = parseConnect(record)
	case versionOf(record) > dlq.SchemaVersion:
		e.leave(NewerVersion, "version %d", versionOf(record))
	case bytes.HasPrefix(bytes.TrimSpace(record.Value), []byte("{")):
		e.letter, problem = parseOwn(record.Value)
	default:
		schemas, err := ownSchemas()
		if err != nil {
			return nil, err
		}
		id, body, framed := registry.CutHeader(string(record.Value))
		var registered *avro.Schema
		if framed {
			registered, err = d.schema(ctx, id)
			if err != nil {
				return nil, err
			}
		}
		if registered != nil {
			schemas = []*avro.Schema{registered}
		}
		e.letter, problem = d.parseAvro(schemas, body)
		if problem != nil && framed && registered == nil {
			e.leave(UnknownSchema, "schema %d", id)
			return e, nil
		}
	}
	if problem != nil {
		e.leave(NotALetter, "%v", problem)
	}
	return e, nil
}

// versionOf is zero for a record that tells none.
func versionOf(record *kgo.Record) (version int) {
	for _, h := range record.Headers {
		if h.Key == dlq.VersionHeader {
			version, _ = strconv.Atoi(string(h.Value))
		}
	}
	return version
}

func (d *decoder) schema(ctx context.Context, id uint32) (*avro.Schema, error) {
	if schema, known := d.schemas[id]; known || d.registry == nil {
		return schema, nil
	}
	registered, err := d.registry.Schema(ctx, id)
	if err != nil && !errors.Is(err, registry.ErrUnknownID) {
		return nil, err
	}
	d.schemas[id] = nil
	if err == nil && registered.Type == registry.Avro {
		var references []string
		for _, reference := range registered.References {
			references = append(references, reference.Text)
		}
		d.schemas[id], _ = avro.Parse(registered.Text, references...) // one that does not parse is as good as unknown
	}
	return d.schemas[id], nil
}

// parseAvro goes by way of JSON, so that one function judges a letter's fields.
func (d *decoder) parseAvro(schemas []*avro.Schema, body string) (*letter, error) {
	for _, schema := range schemas {
		image, rejection := d.reader.Read(schema, body)
		if rejection != nil || image.Shape == nil {
			continue
		}
		text := []byte("{")
		for i, value := range image.Values {
			if i > 0 {
				text = append(text, ',')
			}
			text = value.AppendJSON(append(row.StringValue(image.Shape.Field(i).Name).AppendJSON(text), ':'))
		}
		return parseOwn(append(text, '}'))
	}
	return nil, errNoLetter
}

// ownSchemas returns each schema that Spillway has written letters in, newest first. Fields are only ever
// added at the end, and the first schema ended at "truncated".
var ownSchemas = sync.OnceValues(func() (schemas []*avro.Schema, _ error) {
	var record struct {
		Type   string            `json:"type"`
		Name   string            `json:"name"`
		Fields []json.RawMessage `json:"fields"`
	}
	if err := json.Unmarshal([]byte(dlq.AvroSchema()), &record); err != nil {
		return nil, err
	}
	oldest := slices.IndexFunc(record.Fields, func(field json.RawMessage) bool {
		var named struct{ Name string }
		return json.Unmarshal(field, &named) == nil && named.Name == "truncated"
	})
	for ; len(record.Fields) > oldest; record.Fields = record.Fields[:len(record.Fields)-1] {
		text, err := json.Marshal(record)
		if err != nil {
			return nil, err
		}
		schema, err := avro.Parse(string(text))
		if err != nil {
			return nil, err
		}
		schemas = append(schemas, schema)
	}
	return schemas, nil
})
