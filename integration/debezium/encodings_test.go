//go:build integration

package debezium

import (
	"maps"
	"regexp"
	"slices"

	"github.com/spillway/spillway/integration/testkit/testenv"
)

// An encoding is one way for Debezium to write its events, with the keys that a job needs to read them.
type encoding struct {
	name     string
	settings settings
	// source is for the job's Kafka block.
	source string
	lacks  need
	// describesTables is set if the messages tell every column's type.
	describesTables bool
}

// tablesOf returns those that the encoding can carry.
func (e encoding) tablesOf(w *workload) []table {
	return slices.DeleteFunc(slices.Clone(w.tables), func(t table) bool { return t.has(e.lacks) })
}

var (
	noSchemas = bothConverters(settings{".schemas.enable": "false"})
	flatten   = settings{
		"transforms":           "flat",
		"transforms.flat.type": "io.debezium.transforms.ExtractNewRecordState",
		"transforms.flat.replace.null.with.default": "false",
	}
	rewriteDeletes = settings{"transforms.flat.delete.tombstone.handling.mode": "rewrite"}
	textValues     = settings{
		"decimal.handling.mode": "string",
		"binary.handling.mode":  "hex",
		"hstore.handling.mode":  "map",
	}

	// Confluent's Avro converter is not in Maven Central. Apicurio's names the schema in a header, unless it is told
	// to frame messages as Confluent's does.
	avro = bothConverters(settings{
		"":                                 "io.apicurio.registry.utils.converter.AvroConverter",
		".apicurio.registry.url":           "<registry>/apis/registry/v2",
		".apicurio.registry.auto-register": "true",
	})
	confluentFrames = bothConverters(settings{
		".apicurio.registry.as-confluent":    "true",
		".apicurio.registry.use-id":          "contentId",
		".apicurio.registry.headers.enabled": "false",
	})
)

const (
	withRegistry = `schema_registry.url = "<registry>` + confluentAPI + `"`

	// The workload has values with two readings, such as times in January 1970 and base64 that looks like digits or hex.
	withoutSchemas = `debezium_decimal_mode = precise, debezium_binary_mode = bytes
	  debezium_time_unit { wall = ms, wall_millis = ms, wall_micros = us, walls = us, seen = us, clock_micros = us
	    large.days = d, large_in_order.days = d }`

	lostByFlattening = envelopes | sharedTopic
)

var encodings = []encoding{
	{
		name:            "schemas",
		describesTables: true,
		source:          "format = debezium_json",
		lacks:           textDecimals,
	},
	{
		name:            "typed",
		describesTables: true,
		settings:        settings{"column.propagate.source.type": ".*"},
		source:          "format = debezium_json",
		lacks:           textDecimals,
	},
	{
		name:     "bare",
		settings: noSchemas,
		source:   "format = debezium_json, " + withoutSchemas,
		lacks:    schemas | textDecimals,
	},
	{
		name:     "text",
		settings: textValues,
		source:   "format = debezium_json, debezium_binary_mode = hex",
	},
	{
		name:            "flat",
		describesTables: true,
		settings:        flatten,
		source:          "format = compatible_kafka_connect_json, debezium_flattened = true",
		lacks:           textDecimals | lostByFlattening,
	},
	{
		name:     "flat_bare",
		settings: merged(flatten, rewriteDeletes, noSchemas),
		source:   "format = json, debezium_flattened = true, " + withoutSchemas,
		lacks:    schemas | textDecimals | lostByFlattening,
	},
	{
		name:            "avro",
		describesTables: true,
		settings:        merged(avro, confluentFrames),
		source:          "format = debezium_avro, " + withRegistry,
		lacks:           textDecimals | trueNulls,
	},
	{
		name:            "flat_avro",
		describesTables: true,
		settings:        merged(flatten, avro),
		source:          "format = avro, debezium_flattened = true, " + withRegistry,
		lacks:           textDecimals | trueNulls | lostByFlattening,
	},
}

func bothConverters(bySuffix settings) settings {
	all := settings{}
	for suffix, value := range bySuffix {
		all["key.converter"+suffix] = value
		all["value.converter"+suffix] = value
	}
	return all
}

func merged(parts ...settings) settings {
	all := settings{}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	return all
}

// quickEncodings are what each source gets without -whole.
var quickEncodings = map[string]string{"mysql": "^(bare|typed)$", "postgres": "^(schemas|flat)$"}

// chosenEncodings returns those that this run tries on a source.
func chosenEncodings(source testenv.Server) []encoding {
	pattern := *only
	if !*whole {
		pattern = quickEncodings[source.Name]
	}
	unwanted := func(e encoding) bool { return !regexp.MustCompile(pattern).MatchString(e.name) }
	return slices.DeleteFunc(slices.Clone(encodings), unwanted)
}
