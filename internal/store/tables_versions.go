package store

import (
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

var sourceTableColumn = name("source_table", maxSourceTable)

// These tables put changes in order when they come from several partitions.
var (
	// deletedRows remembers the versions at which rows were deleted. Tables and keys are digests.
	deletedRows = db.TableDef{
		Name: row.TableName{Name: "spillway_deletes"},
		Columns: []db.Column{
			jobColumn, opaque("table_id", 32), opaque("key_id", 32), blob("version"),
			topicColumn, partitionColumn, small("found_row"), large("deleted_at"),
		},
		PrimaryKey: []string{"job", "table_id", "key_id"},
		Indexes:    []db.IndexDef{{Suffix: "by_age", Columns: []string{"job", "table_id", "deleted_at"}}},
	}
	// sources says how far each source table's events have got in each partition, as JSON.
	sources = db.TableDef{
		Name:       row.TableName{Name: "spillway_source_progress"},
		Columns:    []db.Column{jobColumn, topicColumn, sourceTableColumn, partitionColumn, text("progress")},
		PrimaryKey: []string{"job", "topic", "source_table", "partition_id"},
	}
	// emptied has the latest TRUNCATE of each source table.
	emptied = db.TableDef{
		Name: row.TableName{Name: "spillway_emptied"},
		Columns: []db.Column{
			jobColumn, topicColumn, sourceTableColumn, partitionColumn,
			large("generation"), large("source_offset"), small("topic_partitions"), text("source_position"),
		},
		PrimaryKey: []string{"job", "topic", "source_table"},
	}
	// locks has a row for each table at which writers take turns, where the server has no advisory locks.
	locks = db.TableDef{
		Name:       row.TableName{Name: "spillway_locks"},
		Columns:    []db.Column{large("lock_id"), large("turns")},
		PrimaryKey: []string{"lock_id"},
	}
)

var versionTables = []db.TableDef{deletedRows, sources, emptied, locks}
