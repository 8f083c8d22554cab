package dlq

import (
	"time"

	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/sqldb"
	"github.com/spillway/spillway/row"
)

// column is one column of the schema that the topic and the error table share.
type column struct {
	name  string
	kind  sqldb.PortableType
	size  int
	value func(*letter) row.Value
}

const (
	originalDataColumn = "original_data"
	idColumn           = "error_id"
)

func optional(text string) row.Value {
	if text == "" {
		return row.NullValue()
	}
	return row.StringValue(text)
}

func sourceTime(l *letter) row.Value {
	// Kafka takes any number as a timestamp, and a negative one for none.
	if l.sourceTime.Before(time.Unix(0, 0)) || l.sourceTime.UTC().Year() > 9999 {
		return row.NullValue()
	}
	return row.InstantValue(l.sourceTime)
}

// columns lists the schema in order. The first ten are SeaTunnel's. How much of the original data fits
// depends on the destination, which fills that column in itself.
var columns = []column{
	{"error_stage", sqldb.Varchar, 50, func(l *letter) row.Value { return row.StringValue(l.stage.String()) }},
	{"plugin_type", sqldb.Varchar, 50, func(l *letter) row.Value { return row.StringValue(l.stage.String()) }},
	{"plugin_name", sqldb.Varchar, 100, func(l *letter) row.Value { return row.StringValue(l.plugin) }},
	{"source_table_path", sqldb.Varchar, 255, func(l *letter) row.Value { return row.StringValue(l.table) }},
	{"job_id", sqldb.Int64, 0, func(l *letter) row.Value { return row.IntValue(l.jobID) }},
	{"error_message", sqldb.LongText, 0, func(l *letter) row.Value { return row.StringValue(l.message) }},
	{"exception_class", sqldb.Varchar, 255, func(l *letter) row.Value { return row.StringValue(l.class) }},
	{"stacktrace", sqldb.LongText, 0, func(l *letter) row.Value { return optional(l.stacktrace) }},
	{originalDataColumn, sqldb.LongText, 0, func(*letter) row.Value { return row.NullValue() }},
	{"occur_time", sqldb.Timestamp, 0, func(l *letter) row.Value { return row.InstantValue(l.occurred) }},
	{idColumn, sqldb.Varchar, 64, func(l *letter) row.Value { return row.StringValue(l.id) }},
	{"error_code", sqldb.Varchar, 32, func(l *letter) row.Value { return row.StringValue(string(l.code)) }},
	{"error_field", sqldb.Varchar, 1024, func(l *letter) row.Value { return optional(l.fields) }},
	{"error_count", sqldb.Int32, 0, func(l *letter) row.Value { return row.IntValue(int64(l.faults)) }},
	{"native_code", sqldb.Varchar, 32, func(l *letter) row.Value { return optional(l.nativeCode) }},
	{"source_topic", sqldb.Varchar, 249, func(l *letter) row.Value { return row.StringValue(l.partition.Topic) }},
	{"source_partition", sqldb.Int32, 0, func(l *letter) row.Value { return row.IntValue(int64(l.partition.Number)) }},
	{"source_offset", sqldb.Int64, 0, func(l *letter) row.Value { return row.IntValue(l.offset) }},
	{"source_index", sqldb.Int32, 0, func(l *letter) row.Value { return row.IntValue(int64(l.index)) }},
	{"source_timestamp", sqldb.DateTimeMillis, 0, sourceTime},
}

// ErrorTableDef describes the error table that a job creates when there is none.
func ErrorTableDef(name job.TableName, names job.ColumnNames) sqldb.TableDef {
	def := sqldb.TableDef{
		Name: name, PrimaryKey: []string{names.Of(idColumn)},
		Indexes: []sqldb.IndexDef{{Suffix: "by_job_and_time", Columns: []string{names.Of("job_id"), names.Of("occur_time")}}},
	}
	for _, c := range columns {
		def.Columns = append(def.Columns, sqldb.ColumnDef{Name: names.Of(c.name), Type: c.kind, Size: c.size, Nullable: c.name != idColumn})
	}
	return def
}
