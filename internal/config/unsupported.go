package config

import (
	"reflect"
	"strings"

	"github.com/spillway/spillway/internal/hocon"
)

// The structs below list the options that would change a job's result and that Spillway lacks. Each is
// embedded in the options of its section; to support an option, move its field there.
//
//	only:"A,B"     values that ask for nothing that is lacking
//	instead:"..."  what to do about it

type unsupportedEnv struct {
	ReadLimit *hocon.Node `key:"read_limit" instead:"remove it to read at full speed"`
}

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

type unsupportedConnection struct {
	Dialect        *hocon.Node `key:"dialect" only:"MySQL,MariaDB,Postgres,PostgreSQL,SQLite"`
	CompatibleMode *hocon.Node `key:"compatible_mode" only:"mysql,postgres"`
}

// The values of ordinary options that are known but lacking.
var (
	// unsupportedTransforms are asked only about a name that the registry does not have. Each says what to use instead.
	unsupportedTransforms = map[string]string{
		"DynamicCompile": ownCode, "Python": ownCode, "TextChunk": ownCode, "LLM": aModel, "Embedding": aModel, "Calcite": "use Sql",
	}
)

const (
	ownCode = "use Sql, Wasm, or a Go transform of your own; see docs/plugins.md"
	aModel  = "call the model's service with Lookup; see docs/lookup.md"
)

// notSupported is the error for a lacking option, and for the lacking features that no one key names:
// search for its callers.
func notSupported(node *hocon.Node, what string) *hocon.Error {
	return node.Errorf("%s is not supported yet", what)
}

// refuse fails for each option of an unsupported struct that the file uses.
func (l *loader) refuse(unsupported any) {
	for field, value := range reflect.ValueOf(unsupported).Fields() {
		node, _ := reflect.TypeAssert[*hocon.Node](value)
		if node == nil || len(node.Children) == 0 && node.Text == "" {
			continue
		}
		mistake := notSupported(node, "this option").Suggest("remove it")
		if only, ok := field.Tag.Lookup("only"); ok {
			harmless := strings.Split(only, ",")
			if _, ok := hocon.Choose(node.Text, harmless); ok {
				continue
			}
			mistake = notSupported(node, "this value").Suggest("use %s", strings.Join(harmless, " or "))
		}
		if instead, ok := field.Tag.Lookup("instead"); ok {
			mistake.Suggestion = instead
		}
		l.fail(mistake)
	}
}
