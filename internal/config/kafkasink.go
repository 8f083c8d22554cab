package config

import (
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/sink/kafkasink"
	"github.com/spillway/spillway/row"
)

type kafkaSinkOptions struct {
	Brokers   []string       `key:"bootstrap.servers" required:"true" help:"such as \"localhost:9092\""`
	Topic     string         `key:"topic" required:"true"`
	Partition int32          `key:"partition" min:"-1" default:"-1"`
	KeyFields []string       `key:"partition_key_fields"`
	Markers   []string       `key:"assign_partitions"`
	Client    producerConfig `key:"kafka.config"`

	Format          string `key:"format" default:"json"`
	Delimiter       string `key:"field_delimiter"`
	AvroSchema      string `key:"avro_schema"`
	ProtobufSchema  string `key:"protobuf_schema"`
	ProtobufMessage string `key:"protobuf_message_name"`

	pluginOptions
	unsupportedKafkaSink
	Unused *hocon.Node `key:"transaction_prefix,multi_table_sink_replica"`
}

type unsupportedKafkaSink struct {
	Semantics *hocon.Node `key:"semantics" only:"AT_LEAST_ONCE,NON"`
	Registry  *hocon.Node `key:"schema_registry" instead:"messages are written bare; remove it"`
}

// producerConfig is the Java producer's properties.
type producerConfig struct {
	ClientID    string `key:"client.id"`
	Compression string `key:"compression.type" enum:"none,gzip,snappy,lz4,zstd"`
	MaxRequest  int    `key:"max.request.size" min:"512"`
	kafkaSecurity
	unsupportedKafkaConfig

	// Every batch is sent at once, and waits for all replicas.
	Delivery *hocon.Node `key:"acks,retries,enable.idempotence,max.in.flight.requests.per.connection,delivery.timeout.ms,request.timeout.ms"`
	Batching *hocon.Node `key:"linger.ms,batch.size,buffer.memory,max.block.ms,retry.backoff,key.serializer,value.serializer"`
}

var compressions = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

func (l *loader) readKafkaSink(sink *Sink, block *hocon.Node, shapesAreKnown bool) {
	var options kafkaSinkOptions
	sound := l.Decode(block, &options, l.onUnknownPluginKeys)
	l.Refuse(options.unsupportedKafkaSink)
	l.Refuse(options.Client.unsupportedKafkaConfig)
	k := &kafkasink.Settings{
		Partition:       options.Partition,
		KeyFields:       options.KeyFields,
		Markers:         options.Markers,
		MaxMessageBytes: math.MaxInt32,
	}
	sink.Kafka = k
	if !sound {
		return
	}
	k.Brokers = l.brokers(hocon.At(block, "bootstrap.servers"), options.Brokers)
	k.Options = appendIfSet(nil, kgo.ClientID, options.Client.ClientID)
	k.Options = append(
		k.Options,
		l.secureKafka(options.Client.kafkaSecurity, hocon.At(block, "bootstrap.servers"), options.Brokers)...)
	if codec, chosen := compressions[options.Client.Compression]; chosen {
		k.Options = append(k.Options, kgo.ProducerBatchCompression(codec))
	}
	if options.Client.MaxRequest > 0 {
		k.MaxMessageBytes = options.Client.MaxRequest
	}
	if k.Partition >= 0 && len(k.KeyFields)+len(k.Markers) > 0 {
		l.Fail(
			hocon.At(block, "partition").
				Errorf("cannot be used together with partition_key_fields or assign_partitions").
				Suggest("keep one"),
		)
	}
	l.readSinkTopic(k, hocon.At(block, "topic"), options.Topic)
	if !shapesAreKnown {
		return
	}
	for _, shapes := range sink.Shapes {
		for _, shape := range shapes {
			l.requireFields(hocon.At(block, "topic"), shape, k.TopicFields...)
			l.requireFields(hocon.At(block, "partition_key_fields"), shape, k.KeyFields...)
		}
		var encoder format.Encoder
		if len(shapes) > 0 {
			encoder = l.encoder(k, block, options, shapes[0])
		}
		differs := func(shape *row.Schema) bool { return !slices.Equal(shape.Names(), shapes[0].Names()) }
		if strings.EqualFold(options.Format, "avro") && options.AvroSchema == "" && slices.ContainsFunc(shapes, differs) {
			l.Fail(
				hocon.At(block, "format").
					Errorf("cannot derive one Avro schema for rows with different fields").
					Suggest("add avro_schema"),
			)
		}
		k.Encoders = append(k.Encoders, encoder)
	}
}

// readSinkTopic takes SeaTunnel's ${name} for ${field:name}.
func (l *loader) readSinkTopic(k *kafkasink.Settings, node *hocon.Node, written string) {
	k.TopicPattern = hocon.Expand(written, func(name string, field *string) (string, bool) {
		if name == "field" && field != nil {
			name = *field
		} else if hocon.IsPlaceholder(name) {
			return "", false
		}
		k.TopicFields = append(k.TopicFields, name)
		return "${field:" + name + "}", true
	})
	if hocon.HasVariable(k.TopicPattern) || !l.checkTopicName(node, k.TopicPattern) {
		return
	}
	k.FixedTopic = k.TopicPattern
	if k.Loops(&l.job.Source, k.TopicPattern) {
		l.Fail(
			node.Errorf("is also read by the source, so its rows would loop").
				Suggest("give it a name that the source does not read"),
		)
	}
}

func (l *loader) encoder(
	k *kafkasink.Settings, block *hocon.Node, options kafkaSinkOptions, shape *row.Schema,
) format.Encoder {
	names := format.EncoderNames
	name, ok := hocon.Choose(options.Format, names)
	if !ok {
		l.Fail(
			hocon.At(block, "format").
				Errorf("must be one of %s", strings.Join(names, ", ")).
				SuggestNearest(options.Format, names),
		)
		return nil
	}
	if (name == "csv" || name == "text") && shape.Open() {
		l.Fail(
			hocon.At(block, "format").
				Errorf("needs fields in a fixed order, which schema = auto does not give").
				Suggest("declare the schema, or use json"),
		)
	}
	k.HasChanges = format.Config{Name: format.Name(name)}.HasChanges()
	encoder, err := format.NewEncoder(format.EncoderConfig{
		Name:            format.Name(name),
		FieldDelimiter:  options.Delimiter,
		AvroSchema:      options.AvroSchema,
		ProtobufSchema:  options.ProtobufSchema,
		ProtobufMessage: options.ProtobufMessage,
		Shape:           shape,
		Coercer:         l.job.Coercer,
	})
	if mistake, ok := errors.AsType[*format.EncoderError](err); ok {
		l.Fail(hocon.At(block, mistake.Key, "format").Errorf("%s", mistake.Message).Suggest("%s", mistake.Suggestion))
	} else if err != nil {
		l.Fail(hocon.At(block, "format").Errorf("%v", err))
	}
	return encoder
}
