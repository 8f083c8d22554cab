package config

import (
	"strings"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/format/avro"
	"github.com/spillway/spillway/internal/format/protobuf"
	"github.com/spillway/spillway/internal/hocon"
)

func (l *loader) framing(name format.Name, block *hocon.Node, options formatOptions, hasRegistry bool) format.Framing {
	canBeFramed := name != format.Text && name != format.CSV && name != format.Native
	demanded := options.Framed != nil && *options.Framed
	switch {
	case demanded && !canBeFramed:
		l.Fail(hocon.At(block, "registry_framed").Errorf("does not apply to the format %s", name).Suggest("remove it"))
	case demanded && !hasRegistry:
		l.Fail(hocon.At(block, "registry_framed").Errorf("needs a registry").Suggest(`add schema_registry { url = "..." }`))
	case demanded:
		return format.Framed
	case !canBeFramed:
	case hasRegistry && options.Framed == nil:
		if name == format.JSON || name == format.Avro || name == format.DebeziumAvro || name == format.Protobuf {
			return format.Framed
		}
		return format.MaybeFramed
	case options.StripHeader:
		return format.Stripped
	}
	return format.Unframed
}

func (l *loader) readAvroSchema(config *format.Config, block *hocon.Node, text string) {
	node := hocon.At(block, "avro_schema", "schema", "format")
	switch {
	case config.Framing == format.Framed:
		l.warnOfUnusedSchema(block.Get("avro_schema"))
		return
	case text == "" && (config.Schema == nil || config.Name == format.DebeziumAvro):
		l.Fail(hocon.At(block, "format").Errorf("needs the schema that the messages were written with").
			Suggest(`add schema_registry { url = "..." } or avro_schema`))
		return
	case text == "":
		var err error
		text, err = avro.Derive(config.Schema)
		if err != nil {
			l.Fail(node.Errorf("gives no Avro schema: %v", err).Suggest("add avro_schema"))
			return
		}
	}
	schema, err := avro.Parse(text)
	switch {
	case err != nil:
		l.Fail(node.Errorf("is not an Avro schema: %v", err).Suggest(`put the text of the .avsc file between """ and """`))
	case !schema.IsRecord():
		l.Fail(node.Errorf("must describe a record").Suggest(`write {"type": "record", "name": "...", "fields": [...]}`))
	}
	config.Avro = schema
}

func (l *loader) readProtobufSchema(config *format.Config, block *hocon.Node, options formatOptions) {
	if config.Framing == format.Framed {
		l.warnOfUnusedSchema(block.Get("protobuf_schema"))
		return
	}
	if options.ProtobufSchema == "" {
		l.Fail(hocon.At(block, "format").Errorf("needs the schema that the messages were written with").
			Suggest(`add schema_registry { url = "..." } or protobuf_schema`))
		return
	}
	file, err := protobuf.Parse(options.ProtobufSchema, nil)
	if err != nil {
		l.Fail(
			hocon.At(block, "protobuf_schema").
				Errorf("is not a Protobuf schema: %v", err).
				Suggest(`put the text of the .proto file between """ and """`),
		)
		return
	}
	var found bool
	config.Protobuf, found = file.Message(options.ProtobufMessage)
	if !found {
		mistake := block.Missing("protobuf_message_name")
		if node := block.Get("protobuf_message_name"); node != nil {
			mistake = node.Errorf("does not name one message of protobuf_schema")
		}
		l.Fail(mistake.Suggest("set it to one of %s", strings.Join(file.Names(), ", ")))
	}
}

func (l *loader) warnOfUnusedSchema(node *hocon.Node) {
	if node != nil {
		l.Warn(node.Errorf("is ignored, because schemas come from schema_registry").
			Suggest("remove it, or set registry_framed = false if the messages have no frames"))
	}
}
