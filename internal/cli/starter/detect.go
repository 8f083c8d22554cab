package starter

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/format/registry"
	"github.com/spillway/spillway/internal/usage"
)

// Formats are those whose messages say what their fields are. The more particular come first, and win a tie.
var Formats = []format.Name{
	format.DebeziumJSON, format.CanalJSON, format.MaxwellJSON, format.OggJSON, format.ConnectJSON, format.JSON,
	format.DebeziumAvro, format.Avro, format.Protobuf,
}

// envelopes lists the members by which each JSON format is known.
var envelopes = map[format.Name][]string{
	format.DebeziumJSON: {"op", "source", "after"},
	format.CanalJSON:    {"type", "data", "isDdl"},
	format.MaxwellJSON:  {"type", "data", "database", "table"},
	format.OggJSON:      {"op_type", "table"},
	format.ConnectJSON:  {"schema", "payload"},
}

// errNoFormat is for messages that no flag can make readable.
var errNoFormat = usage.Error(
	"the messages are neither JSON nor in a schema that a registry knows, so they do not say what their fields are; " +
		"write a job with a format and a schema, as docs/formats.md shows")

func mostAreFramed(records []*kgo.Record) bool {
	framed := 0
	for _, record := range records {
		_, _, hasFrame := registry.CutHeader(string(record.Value))
		if _, isLabelled := binaryLabel(record); hasFrame || isLabelled {
			framed++
		}
	}
	return 2*framed > len(records)
}

// detect returns the format of most of the messages that have one, and JSON for no messages at all.
func detect(ctx context.Context, records []*kgo.Record, schemas *registry.Client) (format.Name, error) {
	if schemas == nil && mostAreFramed(records) {
		return "", usage.Errorf("the messages are framed for a schema registry; give its URL with --registry")
	}
	votes := map[format.Name]int{}
	for _, record := range records {
		name, err := formatOf(ctx, record, schemas)
		if err != nil {
			return "", err
		}
		votes[name]++
	}
	best := slices.MaxFunc(Formats, func(a, b format.Name) int { return votes[a] - votes[b] })
	switch {
	case len(records) == 0:
		return format.JSON, nil
	case votes[best] == 0:
		return "", errNoFormat
	}
	return best, nil
}

// binaryLabel returns the id that a record's headers give a value which cannot be read without it.
func binaryLabel(record *kgo.Record) (registry.ID, bool) {
	label, found, err := registry.Value.Label(record.Headers)
	return label.ID, found && err == nil && !json.Valid(record.Value)
}

// registeredSchema returns the schema that a message names, if the registry has it, and the message without its frame.
func registeredSchema(
	ctx context.Context, message *kgo.Record, schemas *registry.Client,
) (schema *registry.Schema, body string, err error) {
	number, body, framed := registry.CutHeader(string(message.Value))
	id, isLabelled := binaryLabel(message)
	if !framed && !isLabelled || schemas == nil {
		return nil, "", nil
	}
	if !isLabelled {
		id = registry.FrameID(number)
	}
	schema, err = schemas.Find(ctx, id)
	if errors.Is(err, registry.ErrUnknownID) {
		return nil, "", nil
	}
	return schema, body, err
}

// formatOf returns no name for a message that is in none of the Formats.
func formatOf(ctx context.Context, message *kgo.Record, schemas *registry.Client) (format.Name, error) {
	schema, body, err := registeredSchema(ctx, message, schemas)
	switch {
	case err != nil:
		return "", err
	case schema == nil:
		return formatOfJSON(message.Value), nil
	case schema.Type == registry.JSON:
		return formatOfJSON([]byte(body)), nil
	case schema.Type == registry.Protobuf:
		return format.Protobuf, nil
	}
	var record struct{ Fields []struct{ Name string } }
	_ = json.Unmarshal([]byte(schema.Text), &record) // the decoder judges a schema that is no record
	lacks := func(name string) bool {
		return !slices.ContainsFunc(record.Fields, func(field struct{ Name string }) bool { return field.Name == name })
	}
	if slices.ContainsFunc(envelopes[format.DebeziumJSON], lacks) {
		return format.Avro, nil
	}
	return format.DebeziumAvro, nil
}

func formatOfJSON(value []byte) format.Name {
	value = bytes.TrimSpace(bytes.TrimPrefix(value, []byte("\uFEFF")))
	var first json.RawMessage
	if json.NewDecoder(bytes.NewReader(value)).Decode(&first) != nil || !strings.ContainsRune("{[", rune(first[0])) {
		return ""
	}
	var members map[string]json.RawMessage
	_ = json.Unmarshal(first, &members) // an array has none
	for _, name := range Formats {
		envelope := envelopes[name]
		if envelope == nil || slices.ContainsFunc(envelope, func(member string) bool { return members[member] == nil }) {
			continue
		}
		if name == format.ConnectJSON && formatOfJSON(members["payload"]) == format.DebeziumJSON {
			return format.DebeziumJSON
		}
		return name
	}
	if isStatement := members["type"] != nil && members["database"] != nil && members["sql"] != nil; isStatement {
		return format.MaxwellJSON
	}
	return format.JSON
}
