package fromconnect

import (
	"maps"
	"regexp"
	"strings"

	"github.com/spillway/spillway/internal/format/kafkaconnect"
)

const apicurioAvro = "io.apicurio.registry.utils.converter.AvroConverter"

var converters = map[string]kafkaconnect.Converter{
	"org.apache.kafka.connect.json.JsonConverter":            kafkaconnect.JSON,
	"org.apache.kafka.connect.storage.StringConverter":       "string",
	"org.apache.kafka.connect.storage.SimpleHeaderConverter": kafkaconnect.Simple,
	"org.apache.kafka.connect.converters.ByteArrayConverter": "bytes",
	"org.apache.kafka.connect.converters.BooleanConverter":   "boolean",
	"org.apache.kafka.connect.converters.ShortConverter":     "short",
	"org.apache.kafka.connect.converters.IntegerConverter":   "integer",
	"org.apache.kafka.connect.converters.LongConverter":      "long",
	"org.apache.kafka.connect.converters.FloatConverter":     "float",
	"org.apache.kafka.connect.converters.DoubleConverter":    "double",
	"io.confluent.connect.avro.AvroConverter":                kafkaconnect.Avro,
	"io.confluent.connect.protobuf.ProtobufConverter":        kafkaconnect.Protobuf,
	"io.confluent.connect.json.JsonSchemaConverter":          kafkaconnect.JSONSchema,
	apicurioAvro: kafkaconnect.Avro,
}

// converterOf also takes the short names that Connect does.
func converterOf(class string) kafkaconnect.Converter {
	for known, converter := range converters {
		if class == known || class == className(known) || class+"Converter" == className(known) {
			return converter
		}
	}
	return ""
}

// fixedOptions change what a converter makes of a message, unless they have these values.
var fixedOptions = map[string]string{
	"converter.encoding": "utf-8", "connect.meta.data": "true", "scrub.invalid.names": "false",
	"int.for.enums": "false", "optional.for.nullables": "false", "wrapper.for.nullables": "false",
	"flatten.unions": "false", "wrapper.for.raw.primitives": "true", "generate.struct.for.nulls": "false",
	"use.latest.version": "false", "use.latest.with.metadata": "", "rule.executors": "", "context.name.strategy": "",
	"proxy.host": "", "schema.registry.proxy.host": "",
}

func (t *translation) translateConverters() {
	registry := group{}
	var defaults []string
	for _, part := range []string{"key", "value", "header"} {
		class, options := t.converterSettings(part)
		isUnused := part == "key" && !t.needsKey ||
			part == "header" && (t.keyMode != kafkaconnect.RecordHeader || !class.isSet)
		if isUnused {
			continue
		}
		converter := t.chooseConverter(class, options)
		if converter == "" {
			continue
		}
		t.converters.set(part+"_converter", word(string(converter)), class.key)
		if schema := options["schema.content"]; schema.value != "" && converter == kafkaconnect.JSON {
			t.converters.set(part+"_schema", t.passOn(schema), schema.key)
		}
		if part != "header" && (converter == kafkaconnect.JSON && !t.isOff(options["replace.null.with.default"]) ||
			converter == kafkaconnect.Avro && !t.isOn(options["ignore.default.for.nullables"])) {
			defaults = append(defaults, part)
		}
		if converter.NeedsRegistry() {
			t.addRegistry(registry, class, options)
		}
	}
	if t.vendor == kafkaconnect.Confluent && !t.isOff(t.take("replace.null.with.default")) {
		defaults = append(defaults, "sink")
	}
	if defaults != nil {
		t.converters.comment("As in Connect, a null becomes its schema's default. Remove this line to keep nulls.")
		t.converters.set("null_as_default", word("["+strings.Join(defaults, ", ")+"]"), "")
	}
	var client block
	for _, name := range registry.names() {
		client.set(name, t.passOnSecret(registry[name]), registry[name].key)
	}
	t.source.nest("schema_registry {", client, "}")
}

// converterSettings follows Connect: a connector's options count only if it also names the class.
func (t *translation) converterSettings(part string) (class setting, options group) {
	key := part + ".converter"
	class = t.take(key)
	options = t.settings.takeUnder(key + ".")
	if class.value != "" {
		return class, options
	}
	for _, s := range options {
		t.ignored = append(t.ignored, s.key)
	}
	return t.worker.take(key), t.worker.takeUnder(key + ".")
}

func (t *translation) chooseConverter(class setting, options group) kafkaconnect.Converter {
	converter := converterOf(t.literal(class))
	switch {
	case class.value == "":
		t.refuse(class, "is not set, so it is the worker's; give the worker's file with --worker")
	case converter == "":
		t.refuse(class, "Spillway has no equivalent of %s", class.value)
	case converter == kafkaconnect.JSON && t.isOff(options["schemas.enable"]):
		converter = kafkaconnect.SchemalessJSON
	}
	for _, name := range options.names() {
		usual, isFixed := fixedOptions[name]
		given := strings.ReplaceAll(strings.ToLower(options[name].value), "utf8", "utf-8")
		if isFixed && given != usual {
			t.refuse(options[name], "changes how messages are read, and Spillway has no equivalent")
		}
	}
	if class.key == "value.converter" &&
		(converter == kafkaconnect.SchemalessJSON || converter == kafkaconnect.JSONSchema) {
		t.note(&t.converters, "Values are read with no types, so each is converted for its column. "+
			"A column that the job makes gets a roomy type for its first value.")
	}
	return converter
}

// registryKeys are the beginnings of the client's options that say how it logs in and whom it trusts.
var registryKeys = []string{"basic.auth.", "bearer.auth.", "ssl.trust", "ssl.key"}

var apicurioAPI = regexp.MustCompile(`/apis/registry/v\d/?$`)

// addRegistry gathers the settings of the one registry that a job has.
func (t *translation) addRegistry(registry group, class setting, options group) {
	own := group{"url": options["schema.registry.url"]}
	if class.value == apicurioAvro {
		own = t.apicurioRegistry(options)
	}
	if own["url"].value == "" {
		t.refuse(class, "needs the address of its schema registry")
		return
	}
	for name, s := range options {
		if name = strings.TrimPrefix(name, "schema.registry."); hasAnyPrefix(name, registryKeys...) && s.value != "" {
			own[name] = s
		}
	}
	for _, name := range own.names() {
		if other := registry[name]; other.isSet && other.value != own[name].value {
			t.refuse(own[name], "differs from %s, and a job has one schema registry", other.key)
		}
	}
	maps.Copy(registry, own)
}

func (t *translation) apicurioRegistry(options group) group {
	const prefix = "apicurio.registry."
	url := options[prefix+"url"]
	if url.isSet && !apicurioAPI.MatchString(url.value) {
		t.refuse(url, "must end in /apis/registry/v2 or v3")
	}
	url.value = apicurioAPI.ReplaceAllString(url.value, "/apis/ccompat/v7")
	// An id in a frame does not say which kind it is, and the wrong kind would name another schema.
	for _, framing := range []setting{options[prefix+"headers.enabled"], options[prefix+"as-confluent"]} {
		isFramed := framing.isSet && t.isOn(framing) == strings.HasSuffix(framing.key, "as-confluent")
		if isFramed && options[prefix+"use-id"].value != "contentId" {
			t.refuse(framing, "puts ids in frames, which Spillway reads only with use-id = contentId")
		}
	}
	registry := group{"url": url}
	for name, s := range options {
		switch name = strings.TrimPrefix(name, "apicurio."); {
		case name == "auth.username" || name == "auth.password":
			registry[strings.TrimPrefix(name, "auth.")] = s
		case strings.HasPrefix(name, "auth."):
			t.refuse(s, "Spillway logs in to a registry only with a password or a fixed token")
		case strings.HasPrefix(name, "registry.request.ssl."):
			registry[strings.TrimPrefix(name, "registry.request.")] = s
		}
	}
	return registry
}
