package store

import (
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// These tables hold what is known of the sink's tables.
var (
	// preparedTables lists the sink's tables whose save modes have been applied.
	preparedTables = db.TableDef{
		Name: row.TableName{Name: "spillway_tables"},
		Columns: []db.Column{
			jobColumn, name("table_schema", 128), name("table_name", 255), name("found_in", 128), small("created"),
		},
		PrimaryKey: []string{"job", "table_schema", "table_name"},
	}
)

var sinkTables = []db.TableDef{preparedTables, tableSources, movedValues, sourceAlters, renameMarks, tableCounts}
