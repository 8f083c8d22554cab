package config

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/format/kafkaconnect"
	"github.com/spillway/spillway/internal/hocon"
)

// connectOptions are those of the format kafka_connect.
type connectOptions struct {
	// Whose JDBC sink the rows are made for: `confluent` or `debezium`. Only Debezium's takes change events and its own
	// types.
	Vendor kafkaconnect.Vendor `key:"vendor" required:"true" enum:"confluent,debezium"`
	// How values are written.
	ValueConverter kafkaconnect.Converter `key:"value_converter" default:"json" enum:"json,schemaless_json,avro,protobuf,json_schema,string,bytes,boolean,short,integer,long,float,double"`
	// How keys are written. Default: they are not read.
	KeyConverter kafkaconnect.Converter `key:"key_converter" enum:"json,schemaless_json,avro,protobuf,json_schema,string,bytes,boolean,short,integer,long,float,double"`
	// How headers are written. `simple` reads a whole number, a boolean, or else text.
	HeaderConverter kafkaconnect.Converter `key:"header_converter" default:"simple" enum:"simple,json,schemaless_json,string,bytes"`
	// For `json`, the Connect schema of values that have no wrapper.
	ValueSchema string `key:"value_schema"`
	// The same for keys.
	KeySchema string `key:"key_schema"`
	// Where a null becomes its schema's default: when the `key` or the `value` is read, or in the `sink`.
	Defaults []string `key:"null_as_default"`
	// Writes Debezium's placeholder for a [large value](copy-a-database.md#large-values) as if it were that value.
	WritesPlaceholders bool `key:"write_placeholders"`
	// Connect's [transforms](from-kafka-connect.md#transforms), in order.
	Transforms []*hocon.Node `key:"transforms" split:"false"`

	// Where the key's columns come from.
	KeyMode kafkaconnect.KeyMode `key:"key_mode" default:"none" enum:"none,kafka,record_key,record_value,record_header"`
	// Their names. A key of one value needs one, and `kafka` takes three. Default: all.
	KeyFields []string `key:"key_fields"`
	// The value's fields that are written. For Debezium, `topic:field` is for one topic. Default: all.
	Include []string `key:"include_fields"`
	// Likewise, those that are not.
	Exclude []string `key:"exclude_fields"`
	// Lowers the fields' names, as Debezium's sink does on every database unless it quotes them.
	LowersNames bool `key:"lower_case_fields"`
	// The row's table, with `${topic}` and for Debezium `${source.NAME}`. Dots part it. Default: the topic.
	Table string `key:"table"`
	// Keeps the dots of `${topic}`, of which Debezium's sink makes underscores.
	KeepsDots bool `key:"keep_topic_dots"`
	// Passes on Debezium's [truncates](sql-sink.md#truncates).
	Truncates bool `key:"truncates"`
	// For Confluent, numbers and strings that are written as timestamps.
	TimestampFields []string `key:"timestamp_fields"`
	// What those numbers count: `us` or `ns`.
	TimestampUnit string `key:"timestamp_unit" default:"us" enum:"us,ns"`
	// For Confluent, the column of a value that is a plain string.
	StringColumn string `key:"string_column" default:"record_value"`
}

var nullPlaces = []string{"key", "value", "sink"}

func (l *loader) readConnect(config *format.Config, feed, block *hocon.Node) {
	config.Connect = &kafkaconnect.Settings{}
	config.Debezium.Flattening = format.NotFlattened // to Connect's sinks, __deleted is a field like any other
	var o connectOptions
	switch {
	case block == nil:
		l.Fail(feed.Missing("connect").Suggest("spillway init --from-connect writes it"))
		return
	case config.Schema != nil:
		l.Fail(hocon.At(feed, "schema").Errorf("cannot apply, because the converters say what a row has").
			Suggest("remove it"))
	case !l.Decode(block, &o, l.Fail):
		return
	}
	settings := config.Connect
	*settings = kafkaconnect.Settings{
		Vendor: o.Vendor, KeyConverter: o.KeyConverter, ValueConverter: o.ValueConverter,
		HeaderConverter: o.HeaderConverter, KeySchema: o.KeySchema, ValueSchema: o.ValueSchema,
		KeyDefaults: slices.Contains(o.Defaults, "key"), ValueDefaults: slices.Contains(o.Defaults, "value"),
		SinkDefaults: slices.Contains(o.Defaults, "sink"), WritesPlaceholders: o.WritesPlaceholders,
		KeyMode: o.KeyMode, KeyFields: o.KeyFields, Include: o.Include, Exclude: o.Exclude,
		Table: o.Table, KeepsDots: o.KeepsDots, Truncates: o.Truncates, LowersNames: o.LowersNames,
		TimestampFields: o.TimestampFields, TimestampUnit: time.Microsecond, StringColumn: o.StringColumn,
		Zone: cmp.Or(l.job.Coercer.Zone, time.UTC),
	}
	if o.TimestampUnit == "ns" {
		settings.TimestampUnit = time.Nanosecond
	}
	for _, entry := range o.Transforms {
		transform, unknown := kafkaconnect.ReadTransform(l.Report, entry)
		l.Fail(unknown...)
		settings.Transforms = append(settings.Transforms, transform)
	}
	if settings.Conceals() {
		l.concealing = cmp.Or(l.concealing, "connect")
	}
	l.checkConnect(block, o, config.Registry != nil)
}

func (l *loader) checkConnect(block *hocon.Node, o connectOptions, hasRegistry bool) {
	if (o.KeyConverter.NeedsRegistry() || o.ValueConverter.NeedsRegistry()) && !hasRegistry {
		l.Fail(block.Errorf("has a converter that needs a registry").Suggest(`add schema_registry { url = "..." }`))
	}
	for key, text := range map[string]string{"key_schema": o.KeySchema, "value_schema": o.ValueSchema} {
		if rejection := format.CheckConnectSchema(text); text != "" && rejection != nil {
			l.Fail(hocon.At(block, key).Errorf("%s", rejection.Message))
		}
	}
	if slices.ContainsFunc(o.Defaults, func(place string) bool { return !slices.Contains(nullPlaces, place) }) {
		l.Fail(hocon.At(block, "null_as_default").Errorf("may list only %s", strings.Join(nullPlaces, ", ")))
	}
	if o.KeyMode == kafkaconnect.KafkaKey && len(o.KeyFields) != 0 && len(o.KeyFields) != len(kafkaconnect.KafkaKeyNames) {
		l.Fail(hocon.At(block, "key_fields").Errorf("must name the columns of the topic, the partition and the offset"))
	}
	if o.Vendor == kafkaconnect.Confluent && (o.Truncates || strings.Contains(o.Table, "${source.")) {
		l.Fail(hocon.At(block, "truncates", "table").Errorf("needs change events, which only vendor = debezium takes"))
	}
	if o.Vendor == kafkaconnect.Debezium && len(o.TimestampFields) > 0 {
		l.Fail(hocon.At(block, "timestamp_fields").Errorf("applies only to vendor = confluent").
			Suggest("use TimestampConverter"))
	}
}
