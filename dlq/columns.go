package dlq

import (
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// column is one column of the schema that the topic and the error table share.
type column struct {
	name  string
	kind  db.Column
	value func(*Letter) row.Value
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

func sourceTime(l *Letter) row.Value {
	// Kafka takes any number as a timestamp, and a negative one for none.
	if l.SourceTime.Before(time.Unix(0, 0)) || l.SourceTime.UTC().Year() > 9999 {
		return row.NullValue()
	}
	return row.InstantValue(l.SourceTime)
}

// columns lists the schema in order. The first ten are SeaTunnel's. How much of the original data fits
// depends on the destination, which fills that column in itself.
var columns = []column{
	{"error_stage", db.Varchar(50), func(l *Letter) row.Value { return row.StringValue(l.Stage.String()) }},
	{"plugin_type", db.Varchar(50), func(l *Letter) row.Value { return row.StringValue(l.Stage.String()) }},
	{"plugin_name", db.Varchar(100), func(l *Letter) row.Value { return row.StringValue(l.Plugin) }},
	{"source_table_path", db.Varchar(255), func(l *Letter) row.Value { return row.StringValue(l.TablePath) }},
	{"job_id", db.Int64(), func(l *Letter) row.Value { return row.IntValue(l.JobID) }},
	{"error_message", db.LongText(), func(l *Letter) row.Value { return row.StringValue(l.Message) }},
	{"exception_class", db.Varchar(255), func(l *Letter) row.Value { return row.StringValue(l.Class) }},
	{"stacktrace", db.LongText(), func(l *Letter) row.Value { return optional(l.Stacktrace) }},
	{originalDataColumn, db.LongText(), func(*Letter) row.Value { return row.NullValue() }},
	{"occur_time", db.Timestamp(), func(l *Letter) row.Value { return row.InstantValue(l.Occurred) }},
	{idColumn, db.Varchar(64), func(l *Letter) row.Value { return row.StringValue(l.ID) }},
	{"error_code", db.Varchar(32), func(l *Letter) row.Value { return row.StringValue(string(l.Code)) }},
	{"error_field", db.Varchar(1024), func(l *Letter) row.Value { return optional(l.Fields) }},
	{"error_count", db.Int32(), func(l *Letter) row.Value { return row.IntValue(int64(l.Faults)) }},
	{"native_code", db.Varchar(32), func(l *Letter) row.Value { return optional(l.NativeCode) }},
	{"source_topic", db.Varchar(249), func(l *Letter) row.Value { return row.StringValue(l.Partition.Topic) }},
	{"source_partition", db.Int32(), func(l *Letter) row.Value { return row.IntValue(int64(l.Partition.Number)) }},
	{"source_offset", db.Int64(), func(l *Letter) row.Value { return row.IntValue(l.Offset) }},
	{"source_index", db.Int32(), func(l *Letter) row.Value { return row.IntValue(int64(l.Index)) }},
	{"source_timestamp", db.DateTimeMillis(), sourceTime},
}

// ErrorTableDef describes the error table that a job creates when there is none.
func ErrorTableDef(name row.TableName, names ColumnNames) db.TableDef {
	def := db.TableDef{
		Name: name, PrimaryKey: []string{names.Of(idColumn)},
		Indexes: []db.IndexDef{{Suffix: "by_job_and_time", Columns: []string{names.Of("job_id"), names.Of("occur_time")}}},
	}
	for _, c := range columns {
		column := c.kind.Named(names.Of(c.name))
		column.Nullable = c.name != idColumn
		def.Columns = append(def.Columns, column)
	}
	return def
}
