package format

import (
	"context"
	"hash/maphash"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format/kafkaconnect"
	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/internal/format/registry"
	"github.com/spillway/spillway/row"
)

// connectRecords reads whole records as Kafka Connect does for a JDBC sink.
type connectRecords struct {
	*decoder
	settings *kafkaconnect.Settings
	// registered read the data that is framed with an id.
	registered memo[registry.ID, datumReader]
	// described has the fields of a shape, at addresses that stay the same.
	described memo[*row.Schema, []row.Field]
	shapes    memo[uint64, columnsShape]
	hash      maphash.Hash
}

// columnsShape is the shape of the rows whose columns have its names, and these types.
type columnsShape struct {
	shape *row.Schema
	types []*row.Field
	keys  int
}

func (c *connectRecords) Decode(value []byte, out []Decoded) []Decoded {
	all, err := c.DecodeRecord(context.Background(), &kgo.Record{Value: value}, out)
	if err != nil {
		return append(out, rejected(row.Malformed, "the message's schema could not be read: "+err.Error()))
	}
	return all
}

func (c *connectRecords) DecodeRecord(ctx context.Context, record *kgo.Record, out []Decoded) ([]Decoded, error) {
	change, rejection, err := c.changeOf(ctx, record)
	if err != nil {
		return out, err
	}
	decoded := Decoded{Rejection: rejection}
	if rejection == nil {
		decoded = c.rowOf(change)
	}
	if change.Table.Name != "" {
		decoded.Row.Table = change.Table.Spell(record.Topic)
	}
	if c.settings.Truncates && change.Event != nil {
		placeInLog(&decoded, change.Event, record.Topic)
	}
	if decoded.Row.Schema != nil && !c.settings.WritesPlaceholders {
		if err := c.noteKeyChange(ctx, record, &decoded); err != nil {
			return out, err
		}
	}
	c.slab.pin(len(record.Key) + len(record.Value))
	return append(out, decoded), nil
}

func (c *connectRecords) KeyNames(ctx context.Context, record *kgo.Record) ([]string, *row.Rejection, error) {
	change, rejection, err := c.changeOf(ctx, record)
	var names []string
	for _, column := range change.Columns[:change.Keys] {
		names = append(names, column.Name)
	}
	return names, rejection, err
}

// changeOf converts a record's parts, and has the transforms and the sink's rules applied. Its error is an outage.
func (c *connectRecords) changeOf(
	ctx context.Context, record *kgo.Record,
) (none kafkaconnect.Change, rejection *row.Rejection, err error) {
	s := c.settings
	r := kafkaconnect.Record{Topic: record.Topic, Partition: record.Partition, Offset: record.Offset}
	if !record.Timestamp.Before(time.Unix(0, 0)) { // Kafka writes -1 for none
		r.Timestamp = record.Timestamp
	}
	key := recordPart{"key", registry.Key, s.KeyConverter, s.KeySchema, s.KeyDefaults, record.Key}
	if r.Key, rejection, err = c.convert(ctx, record, key); rejection != nil || err != nil {
		return none, rejection, err
	}
	value := recordPart{"value", registry.Value, s.ValueConverter, s.ValueSchema, s.ValueDefaults, record.Value}
	if r.Value, rejection, err = c.convert(ctx, record, value); rejection != nil || err != nil {
		return none, rejection, err
	}
	for _, header := range record.Headers {
		r.Headers = append(r.Headers, c.convertHeader(header))
	}
	change, rejection := s.Apply(&r, c.config.Tombstones)
	return change, rejection, nil
}

func (c *connectRecords) rowOf(change kafkaconnect.Change) Decoded {
	if change.Action == kafkaconnect.Skip || change.Action == kafkaconnect.Truncate {
		return Decoded{Filtered: true, Truncate: change.Action == kafkaconnect.Truncate}
	}
	shape, rejections := c.shapeOf(change.Columns, change.Keys)
	if rejections != nil {
		return Decoded{Rejection: rejections}
	}
	isDelete := change.Action == kafkaconnect.Delete
	values := c.slab.take(len(change.Columns))
	for i := range values {
		value, fault := change.Columns[i].Whole()
		switch {
		case fault == nil:
			values[i] = value
		case isDelete && i >= change.Keys: // a delete needs only its key
		case rejections == nil || rejections.Faults() < maxReportedFaults:
			rejections = rejections.And(fault.About(shape.Field(i).Name))
		}
	}
	if rejections != nil {
		return Decoded{Rejection: rejections}
	}
	decoded := Decoded{Row: row.Row{Schema: shape, Values: values}}
	if isDelete {
		decoded.Row.Change = row.Delete
		decoded.details().Tombstone = change.IsTombstone
	} else {
		decoded.noteIfIncomplete()
	}
	return decoded
}

// shapeOf returns the same shape for the same columns, so that the work which depends on it is done once.
func (c *connectRecords) shapeOf(columns []logical.Datum, keys int) (*row.Schema, *row.Rejection) {
	c.hash.Reset()
	maphash.WriteComparable(&c.hash, keys)
	for i := range columns {
		_, _ = c.hash.WriteString(columns[i].Name)
		maphash.WriteComparable(&c.hash, columns[i].Field)
	}
	known, found := c.shapes.get(c.hash.Sum64())
	hasType := func(field *row.Field, column logical.Datum) bool { return field == column.Field }
	found = found && known.keys == keys && slices.EqualFunc(known.types, columns, hasType)
	for i := 0; found && i < len(columns); i++ {
		found = known.shape.Field(i).Name == columns[i].Name
	}
	if found {
		return known.shape, nil
	}
	shape, rejection := c.settings.ShapeOf(columns, keys)
	if rejection != nil {
		return nil, rejection
	}
	known = columnsShape{shape: shape, keys: keys}
	for i := range columns {
		known.types = append(known.types, columns[i].Field)
	}
	c.shapes.put(c.hash.Sum64(), known, 3*shapeBytes(shape))
	return shape, nil
}

// placeInLog gives a row its event's place in the source's log, which orders it against a truncate. It leaves out
// the connector, since Connect's sinks do not follow the source's keys and renames.
func placeInLog(decoded *Decoded, envelope *logical.Datum, topic string) {
	var e debeziumEvent
	for _, member := range envelope.Members {
		e.add(member.Name, member.Value)
	}
	if source := envelope.Member("source"); source != nil && source.Open() {
		for _, member := range source.Members {
			e.addSource(member.Name, member.Value)
		}
	}
	decoded.Origin.Position = e.position()
	decoded.Origin.IsSnapshot = textOf(e.operation) == "r"
	decoded.EventTime = e.changedAt
	if decoded.Row.Table == "" {
		decoded.Row.Table = topic
	}
}
