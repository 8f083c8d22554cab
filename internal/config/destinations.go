package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db/drivers"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/sink/sqlsink"
)

type letterTopicOptions struct {
	// The dead-letter topic. It must not be one of the source's topics. Default: `<job.name>.dlq`.
	Name string `key:"topic"`
	// How dead letters are encoded on the topic. Default: `json`.
	Format string `key:"format" enum:"json,avro"`
	// With `false`, dead letters go only to the error table or file, and to no topic.
	Enabled bool `key:"enabled" default:"true"`
	// The number of partitions, if the job creates the topic. -1 means the broker's default.
	Partitions int32 `key:"partitions" min:"-1" default:"-1"`
	// The number of replicas, if the job creates the topic. -1 means the broker's default.
	ReplicationFactor int16 `key:"replication_factor" min:"-1" default:"-1"`
	// How long the topic keeps a dead letter, if the job creates the topic. It can be `forever`.
	Retention span `key:"retention" default:"30d"`
}

func (l *loader) letterTopic(handler *hocon.Node, options letterTopicOptions) *dlq.LetterTopic {
	topic := &dlq.LetterTopic{
		Name:              cmp.Or(options.Name, l.job.Name+".dlq"),
		Avro:              options.Format == "avro",
		Partitions:        options.Partitions,
		ReplicationFactor: options.ReplicationFactor,
		Retention:         time.Duration(options.Retention),
	}
	if options.Retention == forever {
		topic.Retention = -time.Millisecond
	}
	const brokersDefault = "leave it out for the broker's default"
	if topic.Partitions == 0 {
		l.Fail(hocon.At(handler, "dlq.partitions").Errorf("must be at least 1").Suggest(brokersDefault))
	}
	if topic.ReplicationFactor == 0 {
		l.Fail(hocon.At(handler, "dlq.replication_factor").Errorf("must be at least 1").Suggest(brokersDefault))
	}

	named := hocon.At(handler, "dlq.topic", "mode")
	switch {
	case options.Name == "" && !kafka.IsTopicName(topic.Name):
		l.Fail(named.Errorf("job.name does not make a valid name for the dead-letter topic").
			Suggest(`add dlq { topic = "..." }, or dlq { enabled = false }`))
	case !l.checkTopicName(named, topic.Name):
	case slices.Contains(l.job.Source.Topics, topic.Name):
		l.Fail(named.Errorf("the dead-letter topic %s is also read by the source, so its letters would loop", topic.Name).
			Suggest("give dlq.topic another name"))
	}
	for _, other := range l.job.Handlers {
		if other.Topic != nil && other.Topic.Name == topic.Name && *other.Topic != *topic {
			l.Fail(hocon.At(handler, "dlq").Errorf("two stages give one dead-letter topic different settings").
				Suggest("set them in error_handler, or give this stage its own dlq.topic"))
		}
	}
	return topic
}

type errorSinkOptions struct {
	// `Jdbc` writes an error table, and needs the [connection keys](#connection). `LocalFile` writes an [error
	// file](dead-letters.md#the-error-file), and needs a `path`. Default: required in `sink`.
	Plugin string `key:"plugin_name"`
	// The name of the error table. Default: `st_error_data`.
	ErrorTable string `key:"error_table"`
	// Another way to name the error table. It wins over `error_table`.
	Table string `key:"table"`
	// Other names for the columns, as in `{ error_message = err_desc }`.
	Columns *hocon.Node `key:"column_names"`
	drivers.Options
	unsupportedErrorSink

	// No effect.
	Batching *hocon.Node `key:"batch_size,batch_interval_ms"`
	// No effect.
	Upserts *hocon.Node `key:"generate_sink_sql,enable_upsert,support_upsert_by_insert_only,is_primary_key_updated"`
}

func (l *loader) errorTable(block *hocon.Node) *dlq.ErrorTable {
	if block.Kind == hocon.Object && block.Get(hocon.PluginName) == nil {
		l.Fail(block.Missing(hocon.PluginName).Suggest("add plugin_name = Jdbc"))
	} else if block.Kind == hocon.Object && !l.isPlugin(block, "error sink", []string{"Jdbc", localFile, "JdbcSink"}) {
		return nil
	}
	var options errorSinkOptions
	sound := l.Decode(block, &options, l.Fail)
	l.Refuse(options.unsupportedErrorSink)
	if !sound {
		return nil
	}
	if options.Table != "" && options.ErrorTable != "" && options.Table != options.ErrorTable {
		l.Warn(hocon.At(block, "error_table").Errorf("is ignored, because table is set").Suggest("keep one of the two"))
	}
	if mode := options.SchemaSaveMode; mode != nil && !strings.EqualFold(mode.Text, "CREATE_SCHEMA_WHEN_NOT_EXIST") {
		l.Warn(mode.Errorf("is ignored: an error table that is missing is created"))
	}

	named := hocon.At(block, "table", "error_table")
	written := cmp.Or(options.Table, options.ErrorTable, "st_error_data")
	database, ok := options.Read(l.Report, block, l.job.Coercer.Zone)
	if !ok || !l.IsFilledIn(named, written) {
		return nil
	}
	parts := drivers.SplitName(written)
	if !l.IsFilledIn(hocon.At(block, "database"), options.Database) ||
		!l.IsFilledIn(hocon.At(block, "schema"), options.Schema) ||
		!drivers.ChooseDatabase(
			l.Report, block, &database, options.Database, options.Schema, strings.Join(parts[:len(parts)-1], "."),
		) {
		return nil
	}
	name, err := database.Qualify(parts, options.Database, options.Schema)
	if err != nil {
		l.Fail(drivers.NameMistake(named, err))
		return nil
	}
	table := &dlq.ErrorTable{Database: database, Table: name, Columns: l.columnNames(options.Columns)}
	for _, other := range l.job.Handlers {
		if other.Table != nil && table.Is(other.Table.Database, other.Table.Table) &&
			!maps.Equal(other.Table.Columns, table.Columns) {
			l.Fail(hocon.At(block, "column_names").Errorf("two stages give one error table different column_names").
				Suggest("set them in error_handler, or give this stage its own error_table"))
		}
	}
	for _, sink := range l.job.Sinks {
		if sink.Jdbc != nil &&
			slices.ContainsFunc(sink.Jdbc.Targets, func(t sqlsink.Target) bool { return table.Is(l.job.Database, t.Table) }) {
			l.Fail(named.Errorf("the error table is the sink's own table").Suggest("give error_table another name"))
		}
	}
	return table
}

// LetterTopics returns the job's dead-letter topics, which it must never read.
func (j *Job) LetterTopics() []string {
	var topics []string
	for _, handler := range j.Handlers {
		if handler.Topic != nil && !slices.Contains(topics, handler.Topic.Name) {
			topics = append(topics, handler.Topic.Name)
		}
	}
	return topics
}
