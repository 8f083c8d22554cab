package format

import (
	"cmp"
	"time"

	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

// DebeziumConfig holds what Debezium's events do not say themselves.
type DebeziumConfig struct {
	// Only filters the events of other tables. An empty part matches any.
	Only       TablePath
	Flattening Flattening
	// Placeholder stands for a value that an event does not carry. Empty is the connector's default.
	Placeholder string
	DebeziumValues
}

func (p TablePath) admits(other TablePath) bool {
	return cmp.Or(p.Database, other.Database) == other.Database && cmp.Or(p.Schema, other.Schema) == other.Schema &&
		cmp.Or(p.Table, other.Table) == other.Table
}

// debeziumEvent is an envelope less its images, whether it came as JSON or as Avro.
type debeziumEvent struct {
	operation row.Value
	source    TablePath
	origin    Origin
	members   int
	statement string
	// changedAt is the source's time, and seenAt the connector's, which stands in where a snapshot has none.
	changedAt, seenAt int64
	// The marks of the messages that change no row.
	hasDDL, hasStatus, hasID, hasTime bool
	inSnapshot                        bool
}

func (e *debeziumEvent) add(name string, value row.Value) {
	e.members++
	switch name {
	case "op":
		e.operation = value
	case "ddl", "tableChanges":
		e.hasDDL = true
		e.statement = cmp.Or(textOf(value), e.statement)
	case "status":
		e.hasStatus = textOf(value) == "BEGIN" || textOf(value) == "END"
	case "id":
		e.hasID = true
	case "ts_ms", "ts_us", "ts_ns":
		e.members--
		e.hasTime = true
		if name == "ts_ms" {
			e.seenAt = millisOf(value, time.Millisecond)
		}
	}
}

func (e *debeziumEvent) addSource(name string, value row.Value) {
	switch name {
	case "db", "keyspace":
		e.source.Database = cmp.Or(textOf(value), e.source.Database)
	case "ts_ms":
		e.changedAt = millisOf(value, time.Millisecond)
	case "schema":
		e.source.Schema = textOf(value)
	case "snapshot":
		e.inSnapshot = !value.IsMissing() && value.Text() != "false"
	case "table", "collection":
		e.source.Table = cmp.Or(textOf(value), e.source.Table)
	default:
		e.origin.addDebezium(name, value)
	}
}

// change has no images yet. Debezium writes every column, so a declared field that an event lacks is no longer
// in the source, and a stored row keeps its value.
func (e *debeziumEvent) change(kind row.Change) change {
	operation := textOf(e.operation)
	return change{
		kind:       kind,
		how:        fitting{partial: operation != "c"},
		madeUp:     makesUpValues(e.origin.Connector),
		isSnapshot: operation == "r",
	}
}

// stamp gives a source row what the envelope says of it.
func (e *debeziumEvent) stamp(d Decoded, table string) Decoded {
	d.Origin = e.origin
	d.Origin.Position = e.position()
	d.Origin.IsSnapshot = textOf(e.operation) == "r"
	return d.from(table).at(cmp.Or(e.changedAt, e.seenAt))
}

func (e *debeziumEvent) position() event.Position {
	position := e.origin.Position
	position.ChangedAt = e.changedAt
	position.SentAt = e.seenAt
	if position.At[1] <= 0 { // MariaDB 11.4 writes no place into its row events
		position.Log = ""
	}
	return position
}

// classify returns the kind of change, or else the source row of an event that changes no row.
func (e *debeziumEvent) classify(config DebeziumConfig, name Name, table string) (kind row.Change, instead *Decoded) {
	operation := textOf(e.operation)
	isHeartbeat := e.hasTime && e.members == 0
	switch {
	case e.operation.IsMissing() && e.hasDDL:
		changed := schemaChange(e.statement, table, e.position())
		changed.Origin.ServerName = e.origin.ServerName
		if e.inSnapshot { // which describes the tables that exist by dropping and making them
			changed.Effect = ""
		}
		return 0, &changed
	case e.operation.IsMissing() && (e.hasStatus && e.hasID || isHeartbeat), operation == "m",
		operation != "" && !config.Only.admits(e.source):
		return 0, &Decoded{Filtered: true}
	case operation == "c" || operation == "r":
		return row.Insert, nil
	case operation == "u":
		return row.UpdateAfter, nil
	case operation == "d":
		return row.Delete, nil
	case operation == "t":
		return 0, new(e.stamp(truncated(table), table))
	case e.operation.IsMissing():
		return 0, new(rejected(row.Malformed, "the message is not a "+string(name)+" event: it has no op; if the topic is "+
			"flattened, use a format of plain rows with debezium_flattened = true").from(table))
	default:
		return 0, new(unknownOperation(name, "op", e.operation).from(table))
	}
}

type debeziumFormat struct {
	eventReader
	config DebeziumConfig
}

// debeziumObject is a JSON object that may be an envelope or its wrapper.
type debeziumObject struct {
	debeziumEvent
	wrapper
	before, after row.Value
}

func (o *debeziumObject) add(name string, value row.Value) {
	o.debeziumEvent.add(name, value)
	o.wrapper.add(name, value)
	switch name {
	case "before":
		o.before = value
	case "after":
		o.after = value
	case "source":
		for name, value := range logical.Members(value) {
			o.addSource(name, value)
		}
	}
}

func (f *debeziumFormat) readObject(scanner *jsonscan.Scanner, out []Decoded) []Decoded {
	var outer debeziumObject
	for i := 0; scanner.Member(i); i++ {
		name, value := f.connect.member(scanner)
		if scanner.Err() != nil {
			return out
		}
		outer.add(name, value)
	}
	switch {
	case scanner.Err() != nil:
		return out
	case outer.payload.Kind() == row.Absent || !outer.operation.IsMissing():
		return append(out, f.row(&outer, nil))
	case outer.payload.Kind() == row.Null:
		return append(out, nullValue)
	}
	schema, rejection := f.connect.schema(outer.schema)
	if rejection != nil {
		return append(out, Decoded{Rejection: rejection})
	}
	var inner debeziumObject
	for name, value := range logical.Members(outer.payload) {
		inner.add(name, value)
	}
	return append(out, f.row(&inner, schema))
}

func (f *debeziumFormat) row(e *debeziumObject, schema *connectSchema) Decoded {
	table := f.tables.join(e.source)
	kind, instead := e.classify(f.config, DebeziumJSON, table)
	if instead != nil {
		return *instead
	}
	// The two images have one type, which a wrapper might give only once.
	types := cmp.Or(schema.field("after"), schema.field("before"))
	f.fitter.producer.connector = e.origin.Connector
	f.fitter.producer.table = table
	c := e.change(kind)
	var badBefore, badAfter *row.Rejection
	if kind != row.Insert {
		c.before, badBefore = f.image(e.before, types)
	}
	if kind != row.Delete {
		c.after, badAfter = f.image(e.after, types)
	}
	if rejection := cmp.Or(badAfter, badBefore); rejection != nil {
		return e.stamp(Decoded{Rejection: rejection}, table)
	}
	return e.stamp(f.fitter.change(c), table)
}

func (f *debeziumFormat) image(object row.Value, types *connectSchema) (logical.Image, *row.Rejection) {
	image, rejection := f.untyped(object)
	if image.Shape == nil {
		return image, rejection
	}
	return f.fitter.producer.typed(f.connect, image, types), nil
}

// debeziumEnvelope gathers an Avro event, whose records are read before the rest of it is known.
type debeziumEnvelope struct {
	fitter *fitter
	config DebeziumConfig
	tables tableNamer

	event         debeziumEvent
	before, after logical.Image
}

func (e *debeziumEnvelope) addPart(name string, image logical.Image) {
	e.fitter.producer.placeholder.replaceIn(image.Values)
	switch name {
	case "before":
		e.before = image
	case "after":
		e.after = image
	case "source":
		for i, value := range image.Values {
			e.event.addSource(image.Shape.Field(i).Name, value)
		}
	}
}

func (e *debeziumEnvelope) rows(envelope logical.Image) Decoded {
	for i, value := range envelope.Values {
		e.event.add(envelope.Shape.Field(i).Name, value)
	}
	table := e.tables.join(e.event.source)
	kind, instead := e.event.classify(e.config, DebeziumAvro, table)
	if instead != nil {
		return *instead
	}
	e.fitter.producer.table = table
	c := e.event.change(kind)
	c.before = e.before
	c.after = e.after
	return e.event.stamp(e.fitter.change(c), table)
}

type debeziumAvroFormat struct {
	records  *avroFormat
	envelope *debeziumEnvelope
}

func (f debeziumAvroFormat) decode(message string, out []Decoded) []Decoded {
	out = f.records.decode(message, out)
	f.envelope.event = debeziumEvent{}
	f.envelope.before = logical.Image{}
	f.envelope.after = logical.Image{}
	return out
}
