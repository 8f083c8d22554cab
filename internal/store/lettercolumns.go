package store

import (
	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// letterRow is what one row of spillway_letters is made of.
type letterRow struct {
	*dlq.Letter
	job    string
	stored storedMessage
}

func zero(*letterRow) row.Value { return row.IntValue(0) }

// letterColumns has each column of spillway_letters, with its value for a letter that is being stored.
var letterColumns = []struct {
	db.Column
	value func(*letterRow) row.Value
}{
	{letterColumn, func(l *letterRow) row.Value { return textValue(l.ID) }},
	{jobColumn, func(l *letterRow) row.Value { return textValue(l.job) }},
	{opaque("status", 16), func(l *letterRow) row.Value { return textValue(l.Status) }},
	{large("parcel"), func(l *letterRow) row.Value { return intValue(l.OutboxBatch) }},
	{small("dropped"), zero},
	{large("job_id"), func(l *letterRow) row.Value { return intValue(l.JobID) }},
	{large("first_at"), func(l *letterRow) row.Value { return intValue(l.FirstAt.UnixMilli()) }},

	{topicColumn, func(l *letterRow) row.Value { return textValue(l.Partition.Topic) }},
	{partitionColumn, func(l *letterRow) row.Value { return intValue(l.Partition.Number) }},
	{large("source_offset"), func(l *letterRow) row.Value { return intValue(l.Offset) }},
	{small("source_index"), func(l *letterRow) row.Value { return intValue(l.Index) }},
	{small("source_rows"), func(l *letterRow) row.Value { return intValue(l.SourceRows) }},
	{large("source_timestamp"), func(l *letterRow) row.Value { return intValue(l.SourceTime.UnixMilli()) }},

	// These describe the latest failure.
	{small("stage"), func(l *letterRow) row.Value { return intValue(l.Stage) }},
	{name("plugin_name", 100), func(l *letterRow) row.Value { return textValue(l.Plugin) }},
	{name("table_path", 255), func(l *letterRow) row.Value { return textValue(l.TablePath) }},
	{name("code", 32), func(l *letterRow) row.Value { return textValue(l.Code) }},
	{text("message"), func(l *letterRow) row.Value { return textValue(l.Message) }},
	{name("exception_class", 255), func(l *letterRow) row.Value { return textValue(l.Class) }},
	{text("stacktrace"), func(l *letterRow) row.Value { return textValue(l.Stacktrace) }},
	{text("fields"), func(l *letterRow) row.Value { return textValue(l.Fields) }},
	{small("faults"), func(l *letterRow) row.Value { return intValue(l.Faults) }},
	{name("native_code", 32), func(l *letterRow) row.Value { return textValue(l.NativeCode) }},
	{large("occurred_at"), func(l *letterRow) row.Value { return intValue(l.Occurred.UnixMilli()) }},
	{opaque("cause", 16), func(l *letterRow) row.Value { return textValue(l.Cause()) }},
	{large("value_length"), func(l *letterRow) row.Value { return intValue(l.ValueLength()) }},

	// These say what was last done about it.
	{small("attempts"), func(l *letterRow) row.Value { return intValue(l.Attempts) }},
	{small("retries"), func(l *letterRow) row.Value { return intValue(l.Retries) }},
	{large("retry_at"), func(l *letterRow) row.Value { return intValue(l.RetryAt) }},
	{name("action_id", 32), func(l *letterRow) row.Value { return textValue(l.ActionID) }},
	{large("settled_at"), zero},

	// The message is here if it is small, in spillway_messages if message_id is set, and nowhere if its size is
	// negative; see erasures.go.
	// Its start is in original_text, to be searched; if that is all of it, original_value is left null.
	// Of the many letters of one message, only the first have that text.
	{large("original_size"), func(l *letterRow) row.Value { return intValue(l.Size) }},
	{name("message_id", 64), func(l *letterRow) row.Value { return textValue(l.stored.id) }},
	{text("original_text"), func(l *letterRow) row.Value { return textValue(l.stored.text) }},
	{small("text_is_value"), func(l *letterRow) row.Value { return db.Flag(l.stored.textIsValue) }},
	{blob("original_key"), func(l *letterRow) row.Value { return blobValue(l.stored.blobs[0]) }},
	{blob("original_value"), func(l *letterRow) row.Value { return blobValue(l.stored.blobs[1]) }},
	{blob("original_headers"), func(l *letterRow) row.Value { return blobValue(l.stored.blobs[2]) }},

	// This too is of the latest failure. It comes after the others because format 2 added it.
	{name("target_table", 255), func(l *letterRow) row.Value { return textValue(l.TargetTable) }},
}

var lettersTable = db.TableDef{
	Name:       row.TableName{Name: "spillway_letters"},
	Columns:    append(letterColumnDefs(), trigramColumnDefs()...),
	PrimaryKey: []string{"error_id"},
	Indexes: []db.IndexDef{
		{Suffix: "by_duty", Columns: []string{"job", "dropped", "retry_at"}},
		lettersByCause,
	},
}

// lettersByCause has the columns after error_id so that statistics and searches need read little else.
var lettersByCause = db.IndexDef{
	Suffix: "by_cause",
	Columns: append([]string{"job", "status", "cause", "occurred_at", "error_id", "first_at", "value_length"},
		trigramColumns[:]...),
}

func letterColumnDefs() []db.Column {
	defs := make([]db.Column, len(letterColumns))
	for i, c := range letterColumns {
		defs[i] = c.Column
	}
	return defs
}

func letterValues(job string, l *dlq.Letter, stored storedMessage) []row.Value {
	from := &letterRow{Letter: l, job: job, stored: stored}
	values := make([]row.Value, len(letterColumns), len(lettersTable.Columns))
	for i := range letterColumns {
		values[i] = letterColumns[i].value(from)
	}
	var filter *trigrams
	if stored.id == "" {
		texts := []string{l.TablePath, string(l.Code), l.Message, stored.text}
		// The escapes of two cases of a letter differ, so a search in another case finds only the letter itself.
		if plain := dlq.WithoutEscapes(stored.text); plain != stored.text {
			texts = append(texts, plain)
		}
		filter = trigramsOf(texts...)
	}
	for i := range trigramColumns {
		values = append(values, filter.column(i))
	}
	return values
}
