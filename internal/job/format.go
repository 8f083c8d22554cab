package job

import (
	"errors"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/row"
)

// decodingOptions apply to every feed of the source.
type decodingOptions struct {
	DateFormat    string        `key:"date_format"`
	EpochUnit     epochUnit     `key:"epoch_unit"`
	UnknownFields UnknownFields `key:"unknown_fields" enum:"ignore,reject,add_column" default:"ignore"`
	MaxBytes      int           `key:"max_message_bytes" min:"1" max:"104857600"`
	unsupportedSource
}

type unsupportedSource struct {
	SchemaRegistry *hocon.Node `key:"schema_registry"`
	RegistryHeader *hocon.Node `key:"strip_schema_registry_header" only:"false"`
}

var unsupportedFormats = []string{
	"text", "csv", "canal_json", "maxwell_json", "ogg_json", "debezium_json", "compatible_kafka_connect_json", "avro", "protobuf", "NATIVE",
}

// formatOptions are each feed's own.
type formatOptions struct {
	Format      string      `key:"format" default:"json"`
	Schema      *hocon.Node `key:"schema"`
	OnMalformed string      `key:"format_error_handle_way" enum:"fail,skip"`

	// These belong to other formats, and mean nothing to JSON.
	Text     *hocon.Node `key:"field_delimiter,avro_schema,protobuf_schema,protobuf_message_name"`
	Debezium *hocon.Node `key:"debezium_record_include_schema,debezium_record_table_filter"`
	Connect  *hocon.Node `key:"key_converter_schema_enabled,value_converter_schema_enabled"`
}

type epochUnit time.Duration

func (u *epochUnit) UnmarshalText(text []byte) error {
	unit, ok := hocon.DurationUnit(strings.ToLower(strings.TrimSpace(string(text))))
	if !ok || unit > time.Second {
		return errors.New("must be one of s, ms, us, ns")
	}
	*u = epochUnit(unit)
	return nil
}

func (l *loader) readDecoding(block *hocon.Node, options decodingOptions) {
	l.refuse(options.unsupportedSource)
	l.job.Source.UnknownFields = options.UnknownFields
	l.job.Coercer.EpochUnit = time.Duration(options.EpochUnit)
	if options.DateFormat != "" {
		var err error
		if l.job.Coercer.DateFormat, err = row.ParseDateFormat(options.DateFormat); err != nil {
			l.fail(at(block, "date_format").Errorf("%v", err).Suggest(`write a Java pattern such as "dd/MM/yyyy HH:mm:ss"`))
		}
	}
}

func (l *loader) readFormat(feed *Feed, block *hocon.Node, options formatOptions, shared decodingOptions) {
	l.checkFormatName(at(block, "format"), options)
	feed.Format = format.Config{Name: format.JSON, Coercer: l.job.Coercer, MaxMessageBytes: shared.MaxBytes}
	feed.SkipMalformed = options.OnMalformed == "skip"
	switch {
	case options.Schema == nil:
		feed.Format.Name = format.Raw
	case options.Schema.Kind == hocon.Object:
		l.readSchema(feed, options.Schema)
	case !strings.EqualFold(options.Schema.Text, "auto"):
		l.fail(options.Schema.Errorf("must be auto or a block").Suggest("write schema = auto, or schema { fields { id = int } }"))
	}
}

func (l *loader) checkFormatName(node *hocon.Node, options formatOptions) {
	// With no schema a message is one text, whichever of these two it is said to be.
	if _, ok := hocon.Choose(options.Format, []string{"json", "text"}); ok && options.Schema == nil {
		return
	}
	if _, ok := hocon.Choose(options.Format, []string{"json"}); ok {
		return
	}
	if name, ok := hocon.Choose(options.Format, unsupportedFormats); ok {
		l.fail(notSupported(node, "the format "+name).Suggest("the only format is json"))
		return
	}
	l.fail(node.Errorf("is not a format").Suggest("the only format is json"))
}
