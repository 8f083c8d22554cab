package starter

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/format/registry"
	"github.com/spillway/spillway/internal/usage"
)

// encoding is how a topic's messages are read.
type encoding struct {
	Encoding format.Name
	// Unframed is a topic whose values carry no schema id, although there is a registry.
	Unframed    bool
	IsFlattened bool
}

func (e encoding) hasChanges() bool { return e.Encoding.HasChanges() || e.IsFlattened }

func (e encoding) String() string {
	if e.IsFlattened {
		return string(e.Encoding) + ", flattened"
	}
	return string(e.Encoding)
}

// lacksSchemas reports whether the rows are Debezium's, and do not say their types.
func (e encoding) lacksSchemas(found *findings) bool {
	return found.hasUntyped && (e.Encoding == format.DebeziumJSON || e.IsFlattened)
}

// recognize settles how a sample is read, and reads it so.
func (d *draft) recognize(ctx context.Context, sampled *inspect.Excerpt) (e encoding, found *findings, err error) {
	records := sampled.Records
	e.Encoding = d.Format
	if e.Encoding == "" {
		e.Encoding, err = detect(ctx, records, d.schemas)
		if err != nil {
			return e, nil, err
		}
	}
	e.Unframed = d.schemas != nil && len(records) > 0 && !mostAreFramed(records)
	found, err = d.examineAs(ctx, e, records)
	if err != nil {
		return e, nil, err
	}
	found.partial = sampled.Partial
	found.hasTombstones = found.hasTombstones || sampled.Tombstones > 0
	switch {
	case e.Encoding.HasChanges() && d.Flattened && d.Pattern == "":
		return e, nil, usage.Errorf("--flattened is for plain rows, and the messages are in %s", e)
	case e.Encoding.HasChanges():
	case d.Flattened, found.has(event.DeletedField), found.has("__op"):
		e.IsFlattened = true
	case len(records) > 0:
		e.IsFlattened, err = isFromDebezium(ctx, records[len(records)-1], d.schemas)
	}
	return e, found, err
}

// examineAs gets its decoder from a job file, so that it reads as a run will.
func (d *draft) examineAs(ctx context.Context, e encoding, records []*kgo.Record) (*findings, error) {
	trial := *d
	trial.encoding = e
	j, err := trial.parse()
	if err != nil {
		return nil, err
	}
	decoding := j.Source.Feeds[0].Format
	decoding.Registry = d.schemas // it has the schemas already
	return examine(ctx, decoding, records)
}

// connectorHeader is on every message since Debezium 3.3.
const connectorHeader = "__debezium.context.connectorName"

func connectorOf(record *kgo.Record) string {
	for _, header := range record.Headers {
		if header.Key == connectorHeader {
			return strings.Trim(string(header.Value), `"`)
		}
	}
	return ""
}

// debeziumRowName is what Debezium calls the schema of a row: prefix.schema.table.Value.
var debeziumRowName = regexp.MustCompile(`^[^.]+(\.[^.]+){2,}\.Value$`)

// isFromDebezium goes by a plain row's headers, and by the name of its schema.
func isFromDebezium(ctx context.Context, record *kgo.Record, schemas *registry.Client) (bool, error) {
	isOperation := func(header kgo.RecordHeader) bool { return header.Key == "__op" }
	if connectorOf(record) != "" || slices.ContainsFunc(record.Headers, isOperation) {
		return true, nil
	}
	var described struct {
		Schema      struct{ Name string }
		ConnectName string `json:"connect.name"`
	}
	text := record.Value
	schema, _, err := registeredSchema(ctx, record, schemas)
	if schema != nil {
		text = []byte(schema.Text)
	}
	_ = json.Unmarshal(text, &described) // any other message names nothing
	return debeziumRowName.MatchString(described.Schema.Name) || debeziumRowName.MatchString(described.ConnectName), err
}
