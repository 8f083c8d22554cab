// Package format decodes messages into source rows, and encodes rows as messages.
package format

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format/avro"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/format/kafkaconnect"
	"github.com/spillway/spillway/internal/format/protobuf"
	"github.com/spillway/spillway/internal/format/registry"
	"github.com/spillway/spillway/row"
)

// Name is a message format.
type Name string

// The formats.
const (
	JSON Name = "json"
	// Raw is the whole message as one column.
	Raw          Name = "raw"
	Text         Name = "text"
	CSV          Name = "csv"
	Native       Name = "NATIVE"
	Avro         Name = "avro"
	Protobuf     Name = "protobuf"
	ConnectJSON  Name = "compatible_kafka_connect_json"
	DebeziumJSON Name = "debezium_json"
	DebeziumAvro Name = "debezium_avro"
	CanalJSON    Name = "canal_json"
	MaxwellJSON  Name = "maxwell_json"
	OggJSON      Name = "ogg_json"
	// KafkaConnect reads whole records, as Kafka Connect does for a JDBC sink.
	KafkaConnect Name = "kafka_connect"
)

// HasChanges reports whether the format's messages are change events.
func (n Name) HasChanges() bool {
	return n == DebeziumJSON || n == DebeziumAvro || n == CanalJSON || n == MaxwellJSON || n == OggJSON
}

const (
	defaultMaxMessageBytes = 16 << 20
	maxRowsPerMessage      = 100_000
	// maxValuesPerMessage bounds a message of empty objects, each of which takes a whole declared row.
	maxValuesPerMessage = 5_000_000

	byteOrderMark    = "\uFEFF"
	defaultDelimiter = ","
)

// Framing says whether messages start with a schema registry's header.
type Framing uint8

// The framings.
const (
	Unframed Framing = iota
	// Framed messages must have the header, and the Registry must know its id.
	Framed
	// MaybeFramed is Framed for the messages that have the header. Only JSON can be told from one.
	MaybeFramed
	// Stripped messages lose the header if they have it, and no registry is asked.
	Stripped
)

// Config says how to read a source's messages.
type Config struct {
	Name Name
	// Schema is the declared schema, and nil is schema = auto. Text and CSV need one.
	Schema  *row.Schema
	Coercer row.Coercer
	// MaxMessageBytes is the size above which a message is TOO_LARGE. Zero is 16 MiB.
	MaxMessageBytes int
	// Tombstones makes a Delete of the key of each message whose value is null. Otherwise those are filtered.
	Tombstones bool
	KeyFormat  KeyFormat
	// KeyColumns has the record's key read for the rows that lack one of them.
	KeyColumns KeyColumns
	// MayFilter is set if the job has transforms, which may keep a row from a table that still holds it.
	MayFilter bool
	// Marked takes the kind of a message's rows from SetChange.
	Marked bool

	// Registry is nil unless the source has a schema_registry. Keys may be framed even if values are not.
	Registry *registry.Client
	Framing  Framing
	// Avro and Protobuf are the writer's schema, which those formats need unless they are Framed.
	Avro     *avro.Schema
	Protobuf *protobuf.Message
	// FieldDelimiter is a comma if it is empty.
	FieldDelimiter string
	// CutExtraFields drops the fields of Text and CSV that come after the schema's. Otherwise they make the row MALFORMED.
	CutExtraFields bool
	// BareValues and BareKeys say that Kafka Connect wrote them without its wrapper.
	BareValues, BareKeys bool
	Debezium             DebeziumConfig
	// Connect is nil unless the format is KafkaConnect.
	Connect *kafkaconnect.Settings
}

var autoShape = row.NewOpenSchema()

// Shape returns what is known of the rows before any message is read. With schema = auto that is an
// empty open schema.
func (c Config) Shape() *row.Schema {
	switch c.Name {
	case Raw:
		return rawShape
	case Native:
		return nativeShape
	default:
		return cmp.Or(c.Schema, autoShape)
	}
}

// HasChanges reports whether the messages are change events, which update and delete rows and name their tables.
func (c Config) HasChanges() bool {
	return c.Name.HasChanges() || c.Marked || c.Debezium.Flattening == Flattened || c.Connect != nil && c.Connect.Truncates
}

// NamesTables reports whether rows may name another table than their topic.
func (c Config) NamesTables() bool {
	return c.HasChanges() || c.Connect != nil && c.Connect.Table != ""
}

// DescribesTables reports whether a table can be made from what the messages say.
func (c Config) DescribesTables() bool {
	hasSchemas := c.Name == Avro || c.Name == Protobuf || c.Name == ConnectJSON && !c.BareValues || c.Name == KafkaConnect
	return hasSchemas || c.HasChanges() && !c.Marked
}

// Decoded is one source row: rejected, filtered, or else a Row.
type Decoded struct {
	// Row has a Table only if the message names one, and then even if it is rejected.
	Row row.Row
	// Before is the old image of an update, if the message has one.
	Before *row.Row
	// Displaces is the old image of a later row of the same event, whose key this row takes.
	Displaces *row.Row
	// Key is the record's, for a delete that may hold made-up values, and for a row with no old image that may
	// replace a stored one. See KeyOnly.
	Key *row.Row
	// Details is nil for most rows.
	Details *event.Details
	// EventTime is when a change event says that its change was made, in milliseconds, else 0.
	EventTime int64
	Rejection *row.Rejection
	Filtered  bool
	// Truncate is set beside Filtered for an event that empties Row.Table.
	Truncate bool
	Origin   Origin
	// Renames is set beside Filtered for an event that says that columns were renamed or added.
	Renames []event.Rename
	// Effect is set beside Filtered for an event that says that the table has been made or dropped.
	Effect event.Effect
	// Cascades is set beside Filtered for an event that gives a table foreign keys which change its rows.
	Cascades []event.Cascade

	lacks lack
}

func (d *Decoded) details() *event.Details {
	if d.Details == nil {
		d.Details = &event.Details{}
	}
	return d.Details
}

func (d *Decoded) noteIfIncomplete() {
	if slices.ContainsFunc(d.Row.Values, row.Value.IsUnavailable) {
		d.details().Incomplete = true
	}
}

// Decoder reads messages. One goroutine uses it at a time.
type Decoder interface {
	// DecodeRecord appends the source rows of a record to out, always at least one. The rows share memory
	// with the record, which must never change afterwards; they stay good through later calls. Its error
	// is an outage, never a bad message, and comes with out as it was.
	DecodeRecord(ctx context.Context, record *kgo.Record, out []Decoded) ([]Decoded, error)
	// Decode is DecodeRecord for a value alone; nil is a filtered tombstone. It cannot report an outage
	// other than as a MALFORMED row, so it is not for a job that makes letters and has a registry.
	Decode(value []byte, out []Decoded) []Decoded
	// KeyNames returns the names of the source's key columns, as a record's key or its event gives them. It returns
	// none for a table with no key. Its error is an outage.
	KeyNames(ctx context.Context, record *kgo.Record) ([]string, *row.Rejection, error)
}

func rejected(code row.Code, message string) Decoded {
	return Decoded{Rejection: row.Reject(code, "", message)}
}
