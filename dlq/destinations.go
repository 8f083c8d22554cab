package dlq

import (
	"cmp"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// LetterTopic is a dead-letter topic on the source's cluster.
type LetterTopic struct {
	Name string
	Avro bool
	// Partitions and ReplicationFactor are -1 for the broker's defaults.
	Partitions        int32
	ReplicationFactor int16
	// Retention is negative for no limit.
	Retention time.Duration
}

// ErrorTable is the user's table of letters.
type ErrorTable struct {
	Database db.Settings
	Table    row.TableName
	Columns  ColumnNames
}

// Is reports whether a connection's table is this error table.
func (e *ErrorTable) Is(in db.Settings, table row.TableName) bool {
	own := e.Database
	own.User = in.User
	return in.SameServer(own) && table.Name == e.Table.Name &&
		cmp.Or(table.Schema, in.DefaultSchema()) == cmp.Or(e.Table.Schema, own.DefaultSchema())
}

// ErrorFile is the user's file of letters, in JSON Lines unless CSV is set.
type ErrorFile struct {
	// Path names the file, even where the job file names its folder.
	Path    string
	CSV     bool
	Columns ColumnNames
}

// LetterColumns are the columns of an error table or file, in order.
var LetterColumns = strings.Fields(
	`error_stage plugin_type plugin_name source_table_path job_id error_message exception_class
	stacktrace original_data occur_time error_id error_code error_field error_count native_code
	source_topic source_partition source_offset source_index source_timestamp`,
)

// ColumnNames holds the user's names for some of LetterColumns.
type ColumnNames map[string]string

// Of returns what one of LetterColumns is called.
func (n ColumnNames) Of(column string) string { return cmp.Or(n[column], column) }
