package dlq

import (
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// column is one column of the schema that the topic and the error table share.
type column struct {
	name  string
	kind  db.PortableType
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
	{"error_stage", db.Varchar, 50, func(l *letter) row.Value { return row.StringValue(l.stage.String()) }},
	{"plugin_type", db.Varchar, 50, func(l *letter) row.Value { return row.StringValue(l.stage.String()) }},
	{"plugin_name", db.Varchar, 100, func(l *letter) row.Value { return row.StringValue(l.plugin) }},
	{"source_table_path", db.Varchar, 255, func(l *letter) row.Value { return row.StringValue(l.table) }},
	{"job_id", db.Int64, 0, func(l *letter) row.Value { return row.IntValue(l.jobID) }},
	{"error_message", db.LongText, 0, func(l *letter) row.Value { return row.StringValue(l.message) }},
	{"exception_class", db.Varchar, 255, func(l *letter) row.Value { return row.StringValue(l.class) }},
	{"stacktrace", db.LongText, 0, func(l *letter) row.Value { return optional(l.stacktrace) }},
	{originalDataColumn, db.LongText, 0, func(*letter) row.Value { return row.NullValue() }},
	{"occur_time", db.Timestamp, 0, func(l *letter) row.Value { return row.InstantValue(l.occurred) }},
	{idColumn, db.Varchar, 64, func(l *letter) row.Value { return row.StringValue(l.id) }},
	{"error_code", db.Varchar, 32, func(l *letter) row.Value { return row.StringValue(string(l.code)) }},
	{"error_field", db.Varchar, 1024, func(l *letter) row.Value { return optional(l.fields) }},
	{"error_count", db.Int32, 0, func(l *letter) row.Value { return row.IntValue(int64(l.faults)) }},
	{"native_code", db.Varchar, 32, func(l *letter) row.Value { return optional(l.nativeCode) }},
	{"source_topic", db.Varchar, 249, func(l *letter) row.Value { return row.StringValue(l.partition.Topic) }},
	{"source_partition", db.Int32, 0, func(l *letter) row.Value { return row.IntValue(int64(l.partition.Number)) }},
	{"source_offset", db.Int64, 0, func(l *letter) row.Value { return row.IntValue(l.offset) }},
	{"source_index", db.Int32, 0, func(l *letter) row.Value { return row.IntValue(int64(l.index)) }},
	{"source_timestamp", db.DateTimeMillis, 0, sourceTime},
}

// ErrorTableDef describes the error table that a job creates when there is none.
func ErrorTableDef(name row.TableName, names ColumnNames) db.TableDef {
	def := db.TableDef{
		Name: name, PrimaryKey: []string{names.Of(idColumn)},
		Indexes: []db.IndexDef{{Suffix: "by_job_and_time", Columns: []string{names.Of("job_id"), names.Of("occur_time")}}},
	}
	for _, c := range columns {
		def.Columns = append(def.Columns, db.ColumnDef{Name: names.Of(c.name), Type: c.kind, Size: c.size, Nullable: c.name != idColumn})
	}
	return def
}
