package config

import (
	"strings"
	"time"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/row"
)

// decodingOptions apply to every feed of the source.
type decodingOptions struct {
	// A [Java pattern](values.md#date_format) for dates and times, such as `"dd/MM/yyyy"`.
	DateFormat string `key:"date_format"`
	// The [unit of Unix times](values.md#epoch_unit): `s`, `ms`, `us` or `ns`. Default: chosen by the size of the number.
	EpochUnit epochUnit `key:"epoch_unit"`
	// What to do with a [field that has no column](sql-sink.md#changing-tables). `reject` rejects the row, `add_column`
	// adds a column, and `ignore` drops the field. Default: `add_column` for change events and for tables that the job
	// created, otherwise `reject`.
	UnknownFields pipeline.UnknownFields `key:"unknown_fields" enum:"ignore,reject,add_column"`
	// Fields that the job writes to no table, even if the table has such a column. The transforms still get them.
	IgnoreFields []string `key:"ignore_fields"`
	// A larger message is rejected as `TOO_LARGE`. You can set at most 100 MiB. Default: 16 MiB.
	MaxBytes int `key:"max_message_bytes" min:"1" max:"104857600"`
	// The [schema registry](formats.md#schema-registry) that has the schemas of the messages.
	Registry *hocon.Node `key:"schema_registry"`
}

// formatOptions are each feed's own. Those of other formats than the feed's mean nothing.
type formatOptions struct {
	// How the messages are encoded. [Formats](formats.md) lists the formats, and more keys for each.
	Format string `key:"format" default:"json"`
	// `auto` reads all fields by name. A block [declares the fields](#declare-a-schema). If you set neither, the whole
	// message is one field, `content`.
	Schema *hocon.Node `key:"schema"`
	// What to do with a message that cannot be decoded. With `fail`, the error handler decides. With `skip`, the job logs
	// the message and counts it as filtered. Default: `fail`.
	OnMalformed string `key:"format_error_handle_way" enum:"fail,skip"`
	// For the format `kafka_connect`: a block with the [converters, transforms and rules of a Kafka Connect
	// sink](from-kafka-connect.md#the-connect-block).
	Connect *hocon.Node `key:"connect"`
	encodingOptions
}

type encodingOptions struct {
	// Whether each message starts with the frame of a schema registry. Default: [see below](#schema-registry).
	Framed *bool `key:"registry_framed"`
	// With `true`, Spillway removes the frame and asks no registry. It reads the message with the schema in the job file.
	StripHeader bool `key:"strip_schema_registry_header"`

	// For `text` and `csv`: the text between two fields. It can have any length, and is not a regular expression.
	Delimiter string `key:"field_delimiter" default:","`
	// The Avro schema that the producer used, for messages without a frame. Default: derived from `schema`.
	AvroSchema string `key:"avro_schema"`
	// The text of the `.proto` file.
	ProtobufSchema string `key:"protobuf_schema"`
	// Which message of that file to use. You can leave it out if the file has only one.
	ProtobufMessage string `key:"protobuf_message_name"`
	// Set it to `false` if Kafka Connect wrote the keys without `schema` and `payload`.
	WrappedKeys bool `key:"key_converter_schema_enabled" default:"true"`
	// Set it to `false` if Kafka Connect wrote the values without `schema` and `payload`.
	WrappedValues bool `key:"value_converter_schema_enabled" default:"true"`
	debeziumOptions
}

type debeziumOptions struct {
	// No effect: the wrapper is detected.
	Wrapped bool `key:"debezium_record_include_schema"`
	// A block with `database_name`, `schema_name` and `table_name`. The job filters the events of all other tables. It
	// also filters all tombstones, because they do not name their table.
	Only *struct {
		Database string `key:"database_name"`
		Schema   string `key:"schema_name"`
		Table    string `key:"table_name"`
	} `key:"debezium_record_table_filter"`
	debeziumValueOptions
}

var formatNames = []string{
	string(format.JSON),
	string(format.Text),
	string(format.CSV),
	string(format.Avro),
	string(format.Protobuf),
	string(format.Native),
	string(format.DebeziumJSON),
	string(format.DebeziumAvro),
	string(format.CanalJSON),
	string(format.MaxwellJSON),
	string(format.OggJSON),
	string(format.ConnectJSON),
	string(format.KafkaConnect),
}

func (l *loader) readDecoding(block *hocon.Node, options decodingOptions) {
	l.job.Source.UnknownFields = options.UnknownFields
	l.job.Source.IgnoredFields = options.IgnoreFields
	if len(options.IgnoreFields) > 0 {
		l.concealing = "ignore_fields"
	}
	l.job.Coercer.EpochUnit = time.Duration(options.EpochUnit)
	if options.DateFormat != "" {
		var err error
		l.job.Coercer.DateFormat, err = row.ParseDateFormat(options.DateFormat)
		if err != nil {
			l.Fail(
				hocon.At(block, "date_format").Errorf("%v", err).Suggest(`write a Java pattern such as "dd/MM/yyyy HH:mm:ss"`),
			)
		}
	}
}

func (l *loader) readFormat(feed *pipeline.Feed, block *hocon.Node, options formatOptions, shared decodingOptions) {
	name, known := hocon.Choose(options.Format, formatNames)
	if !known {
		name = string(format.JSON)
		l.Fail(hocon.At(block, "format").Errorf("is not a format").Suggest("use one of %s", strings.Join(formatNames, ", ")).
			SuggestNearest(options.Format, formatNames))
	}
	feed.SkipMalformed = options.OnMalformed == "skip"
	feed.Format = format.Config{
		Name:            format.Name(name),
		Coercer:         l.job.Coercer,
		MaxMessageBytes: shared.MaxBytes,
		Registry:        l.schemaRegistry(shared.Registry),
	}
	config := &feed.Format
	config.Framing = l.framing(config.Name, block, options, shared.Registry != nil)
	if !l.Succeeds(func() { l.readShape(feed, block, options.Schema) }) {
		return
	}
	if options.Connect != nil && config.Name != format.KafkaConnect {
		l.Fail(options.Connect.Errorf("cannot apply to this format").Suggest("set format = %s", format.KafkaConnect))
	}
	switch config.Name {
	case format.KafkaConnect:
		config.Debezium.DebeziumValues = l.debeziumValues(options.debeziumValueOptions)
		l.readConnect(config, block, options.Connect)
	case format.Text, format.CSV:
		config.CutExtraFields = shared.UnknownFields == pipeline.IgnoreUnknown
		l.readDelimited(config, block, options.Delimiter)
	case format.Avro:
		l.readAvroSchema(config, block, options.AvroSchema)
	case format.Protobuf:
		l.readProtobufSchema(config, block, options)
	case format.ConnectJSON:
		config.BareKeys = !options.WrappedKeys
		config.BareValues = !options.WrappedValues
	case format.DebeziumAvro:
		l.readAvroSchema(config, block, options.AvroSchema)
		config.Debezium = l.debezium(options.debeziumOptions)
	case format.DebeziumJSON:
		config.Debezium = l.debezium(options.debeziumOptions)
	}
}

func (l *loader) readShape(feed *pipeline.Feed, block, schema *hocon.Node) {
	name := feed.Format.Name
	isBareJSON := name == format.JSON && feed.Format.Framing != format.Framed
	isJSONEnvelope := name.HasChanges() && name != format.DebeziumAvro || name == format.ConnectJSON
	switch {
	case name == format.Native && schema != nil:
		l.Warn(schema.Errorf("is ignored, because NATIVE has columns of its own").Suggest("remove it"))
	case schema == nil && (name == format.Text || isBareJSON):
		feed.Format.Name = format.Raw
	case schema == nil && isJSONEnvelope:
		l.Warn(
			hocon.At(block, "format").
				Errorf("has no schema, so fields are read by name; SeaTunnel would give one column, content").
				Suggest("add schema = auto, or use format = text to keep each message whole"),
		)
	case schema == nil:
	case schema.Kind == hocon.Object:
		l.readSchema(feed, schema)
	case !strings.EqualFold(schema.Text, "auto"):
		l.Fail(schema.Errorf("must be auto or a block").Suggest("write schema = auto, or schema { fields { id = int } }"))
	}
}

func (l *loader) readDelimited(config *format.Config, block *hocon.Node, delimiter string) {
	config.FieldDelimiter = delimiter
	if config.Schema == nil {
		l.Fail(hocon.At(block, "schema", "format").Errorf("the format %s needs its fields listed in order", config.Name).
			Suggest("write schema { fields { id = int, name = string } }"))
	}
	if delimiter == "" || config.Name == format.CSV && strings.ContainsAny(delimiter, "\"\r\n") {
		l.Fail(hocon.At(block, "field_delimiter").Errorf("cannot separate fields").Suggest(`write one such as ";" or "\t"`))
	}
}

func (l *loader) debezium(o debeziumOptions) format.DebeziumConfig {
	config := format.DebeziumConfig{DebeziumValues: l.debeziumValues(o.debeziumValueOptions)}
	if o.Only != nil {
		config.Only = format.TablePath(*o.Only)
	}
	return config
}
