package config

import (
	"github.com/spillway/spillway/internal/hocon"
)

// The structs below list the options that would change a job's result and that Spillway lacks. Each is
// embedded in the options of its section; to support an option, move its field there.
// See hocon.Report.Refuse for the tags.

type unsupportedErrorSink struct {
	Query          *hocon.Node `key:"query" instead:"name the table with error_table"`
	PrimaryKeys    *hocon.Node `key:"primary_keys"`
	FieldCase      *hocon.Node `key:"field_ide" only:"ORIGINAL"`
	TableAffix     *hocon.Node `key:"tablePrefix,tableSuffix" instead:"write the whole name in error_table"`
	SchemaSaveMode *hocon.Node `key:"schema_save_mode" only:"CREATE_SCHEMA_WHEN_NOT_EXIST,ERROR_WHEN_SCHEMA_NOT_EXIST,IGNORE"`
	DataSaveMode   *hocon.Node `key:"data_save_mode" only:"APPEND_DATA"`
}

type unsupportedKafkaConfig struct {
	IsolationLevel *hocon.Node `key:"isolation.level" only:"read_committed"`
}

// The values of ordinary options that are known but lacking.
var (
	// unsupportedTransforms are asked only about a name that the registry does not have. Each says what to use instead.
	unsupportedTransforms = map[string]string{
		"DynamicCompile": ownCode,
		"Python":         ownCode,
		"TextChunk":      ownCode,
		"LLM":            aModel,
		"Embedding":      aModel,
		"Calcite":        "use Sql",
	}
)

const (
	ownCode = "use Sql, Wasm, or a Go transform of your own; see docs/plugins.md"
	aModel  = "call the model's service with Lookup; see docs/lookup.md"
)
