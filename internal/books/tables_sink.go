package books

import (
	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/sqldb"
)

// These tables hold what is known of the sink's tables.
var (
	// met lists the sink's tables whose save modes have been applied.
	met = sqldb.TableDef{
		Name: job.TableName{Name: "spillway_tables"},
		Columns: []column{
			jobColumn, name("table_schema", 128), name("table_name", 255), name("found_in", 128), small("created"),
		},
		PrimaryKey: []string{"job", "table_schema", "table_name"},
	}
)

var sinkTables = []sqldb.TableDef{met, tableSources, movedValues}
