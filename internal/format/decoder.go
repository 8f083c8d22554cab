package format

import (
	"cmp"
	"context"
	"fmt"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format/registry"
	"github.com/spillway/spillway/row"
)

// messageFormat reads a message that is not too large, and has lost its frame.
type messageFormat interface {
	decode(message string, out []Decoded) []Decoded
}

// decoder does what all formats have in common.
type decoder struct {
	config   Config
	format   messageFormat
	maxBytes int
	slab     slab
	fitter   fitter
	connect  connectReader
	producer producer
	// marked reads the plain JSON that may have Debezium's markers.
	marked messageFormat
	// writers read the messages that are framed with an id.
	writers  memo[registry.ID, messageFormat]
	keys     memo[registry.ID, labelledReader]
	keyKinds keyKinds
}

// New returns a Decoder. It panics on a Name that is not one of this package's.
func New(c Config) Decoder {
	d := &decoder{config: c, maxBytes: cmp.Or(c.MaxMessageBytes, defaultMaxMessageBytes), keyKinds: keyKinds{}}
	d.producer = newProducer(c)
	d.fitter = fitter{declared: c.Schema, coercer: c.Coercer, producer: &d.producer, slab: &d.slab}
	d.connect = connectReader{objects: newAutoReader(&d.slab), producer: &d.producer}
	maxRows := maxRowsPerMessage
	if c.Schema != nil {
		maxRows = min(maxRows, maxValuesPerMessage/max(c.Schema.Len(), 1))
	}
	events := eventReader{fitter: &d.fitter, connect: &d.connect}
	delimiter := cmp.Or(c.FieldDelimiter, defaultDelimiter)
	var objects objectReader
	switch c.Name {
	case Raw:
		d.format = rawFormat{slab: &d.slab}
	case Native:
	case KafkaConnect:
		return &connectRecords{decoder: d, settings: c.Connect}
	case Text:
		d.format = &textFormat{fitter: &d.fitter, delimiter: delimiter, cutExtra: c.CutExtraFields}
	case CSV:
		d.format = &csvFormat{fitter: &d.fitter, delimiter: delimiter, cutExtra: c.CutExtraFields, maxRows: maxRows}
	case Avro, DebeziumAvro:
		d.format = d.avroFormat(c.Avro)
	case Protobuf:
		d.format = d.protobufFormat(nil)
	case JSON:
		objects = d.connect.objects
		if c.Schema != nil {
			objects = newDeclaredReader(c.Schema, c.Coercer, &d.slab)
		}
		positional, _ := objects.(*declaredReader)
		d.marked = &jsonFormat{
			objects:    &connectFormat{eventReader: events, bare: true},
			positional: positional,
			maxRows:    maxRows,
		}
	case ConnectJSON:
		objects = &connectFormat{eventReader: events, bare: c.BareValues, maxRows: maxRows}
	case DebeziumJSON:
		objects = &debeziumFormat{eventReader: events, config: c.Debezium}
	case CanalJSON:
		objects = &canalFormat{eventReader: events, maxRows: maxRows}
	case MaxwellJSON:
		objects = &maxwellFormat{events}
	case OggJSON:
		objects = &oggFormat{events}
	default:
		panic(fmt.Sprintf("format: there is no format %q", c.Name))
	}
	if objects != nil {
		positional, _ := objects.(*declaredReader)
		d.format = &jsonFormat{objects: objects, positional: positional, maxRows: maxRows}
	}
	return d
}

func (d *decoder) Decode(value []byte, out []Decoded) []Decoded {
	if d.config.Name == Native {
		return append(out, d.native(&kgo.Record{Value: value}))
	}
	d.producer.begin(&kgo.Record{})
	out, err := d.decodeValue(context.Background(), &kgo.Record{Value: value}, out)
	if err != nil {
		return append(out, rejected(row.Malformed, "the message's schema could not be read: "+err.Error()))
	}
	return out
}

func (d *decoder) DecodeRecord(ctx context.Context, record *kgo.Record, out []Decoded) ([]Decoded, error) {
	if d.config.Name == Native && (record.Value != nil || !d.config.Tombstones) {
		return append(out, d.native(record)), nil
	}
	d.producer.begin(record)
	all, err := d.decodeValue(ctx, record, out)
	if err != nil {
		return out, err
	}
	rows := all[len(out):]
	// The key of a message with several rows is no one row's.
	if len(rows) == 1 {
		if err := d.consultKey(ctx, record, &rows[0]); err != nil {
			return out, err
		}
	}
	for i := range rows {
		if d.config.Marked && !rows[i].IsTombstone() {
			rows[i].Row.Change = changeOf(record)
		}
		if d.producer.flattening == Flattened {
			rows[i].Row.Table = d.producer.table
			rows[i].Origin.Connector = d.producer.connector
		}
	}
	return all, nil
}

func (d *decoder) decodeValue(ctx context.Context, record *kgo.Record, out []Decoded) ([]Decoded, error) {
	value := record.Value
	if value == nil {
		return append(out, nullValue), nil
	}
	if len(value) == 0 && !d.isEmptyRow(record) {
		return append(out, Decoded{Filtered: true}), nil
	}
	if len(value) > d.maxBytes {
		return append(out, d.tooLarge(len(value))), nil
	}
	format, message, err := d.formatOf(ctx, record)
	if err != nil {
		return out, err
	}
	if d.marked != nil && format == d.format && d.producer.mayHaveMarkers(message) {
		format = d.marked
	}
	out = format.decode(message, out)
	d.slab.pin(len(value))
	return out, nil
}

func (d *decoder) tooLarge(bytes int) Decoded {
	return rejected(row.TooLarge, fmt.Sprintf("the message has %d bytes; max_message_bytes is %d", bytes, d.maxBytes))
}

// view returns bytes that never change as a string, without a copy.
func view(bytes []byte) string { return unsafe.String(unsafe.SliceData(bytes), len(bytes)) }
