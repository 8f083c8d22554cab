package store

import (
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// These tables hold what a job's members share.
var (
	jobs = db.TableDef{
		Name: row.TableName{Name: "spillway_jobs"},
		Columns: []db.Column{
			jobColumn,
			name("uid", 32),
			large("generation"),
			large("budget_generation"),
			text("limits"),
			large("halts"),
			text("halt_reason"),
			text("pause_reason"),
			setupColumn(),
			large("recovery"),
		},
		PrimaryKey: []string{"job"},
	}
	members = db.TableDef{
		Name: row.TableName{Name: "spillway_members"},
		Columns: []db.Column{
			jobColumn,
			name("member_id", 128),
			large("started_at"),
			large("seen_at"),
			small("joined"),
			small("shares_budget"),
			text("stall"),
			setupColumn(),
		},
		PrimaryKey: []string{"job", "member_id"},
	}
	PositionsTable = db.TableDef{
		Name: row.TableName{Name: "spillway_positions"},
		Columns: []db.Column{
			jobColumn,
			topicColumn,
			partitionColumn,
			name("topic_id", 32),
			large("owner_epoch"),
			name("owner", 128),
			small("stamped"),
			small("at_end"),
			large("next_offset"),
			small("next_index"),
			large("consumed"),
			large("written"),
			large("filtered"),
			large("rejected"),
			large("totals"),
			name("leader_epochs", 512),
		},
		PrimaryKey: []string{"job", "topic", "partition_id"},
	}
	budgets = db.TableDef{
		Name: row.TableName{Name: "spillway_budgets"},
		Columns: []db.Column{
			// The table is empty for a whole stage, and the slot's end is 0 where there is no window.
			jobColumn,
			large("generation"),
			topicColumn,
			partitionColumn,
			small("stage"),
			name("table_path", 255),
			large("slot_end"),
			large("entered"),
			large("rejected"),
		},
		PrimaryKey: []string{"job", "generation", "topic", "partition_id", "stage", "table_path", "slot_end"},
	}
	truncations = db.TableDef{
		Name: row.TableName{Name: "spillway_truncations"},
		Columns: []db.Column{
			jobColumn,
			large("generation"),
			topicColumn,
			partitionColumn,
			large("from_offset"),
			large("to_offset"),
			large("found_at"),
		},
		PrimaryKey: []string{"job", "generation", "topic", "partition_id"},
	}
	// caps has a row to lock for each job that has had max_pending_letters.
	caps = db.TableDef{
		Name:       row.TableName{Name: "spillway_caps"},
		Columns:    []db.Column{jobColumn},
		PrimaryKey: []string{"job"},
	}
)

var groupTables = []db.TableDef{jobs, members, PositionsTable, budgets, truncations, caps, samples}
