// Package store has all the SQL on the spillway_* tables, which are a job's bookkeeping, and their migrations.
//
// The packages below it say what they need as interfaces, and it implements them: Job is an offsets.Store, Letters a
// dlq.Store, Budgets a budget.Store and Sink a sink.Store. Each method runs on the pool or in the transaction that it
// is given, so the caller decides what commits together. Whatever differs between databases is rendered by db.Dialect.
package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

func name(called string, size int) db.Column { return db.ExactVarchar(size).Named(called) }
func small(called string) db.Column          { return db.Int32().Named(called) }
func large(called string) db.Column          { return db.Int64().Named(called) }
func text(called string) db.Column           { return db.LongText().Named(called) }
func blob(called string) db.Column           { return db.Blob().OrNull().Named(called) }

func opaque(called string, size int) db.Column {
	return db.OpaqueVarchar(size).Named(called)
}

var (
	letterColumn    = opaque("error_id", 64)
	jobColumn       = name("job", 128)
	topicColumn     = name("topic", 249)
	partitionColumn = small("partition_id")
)

// The bookkeeping tables. Times are milliseconds since 1970, and flags are 0 or 1.
var (
	format = db.TableDef{
		Name:       row.TableName{Name: "spillway_format"},
		Columns:    []db.Column{small("version")},
		PrimaryKey: []string{"version"},
	}
	// transformState holds the state of transforms.
	transformState = db.TableDef{
		Name: row.TableName{Name: "spillway_state"},
		Columns: []db.Column{
			jobColumn,
			name("state_id", 32),
			small("kind"),
			topicColumn,
			partitionColumn,
			name("name", 64),
			large("due"),
			large("expires_at"),
			blob("content"),
		},
		PrimaryKey: []string{"job", "state_id"},
		Indexes: []db.IndexDef{
			{Suffix: "by_due", Columns: []string{"job", "kind", "topic", "partition_id", "name", "due"}},
			{Suffix: "by_expiry", Columns: []string{"job", "expires_at"}},
		},
	}
	activity = db.TableDef{
		Name: row.TableName{Name: "spillway_activity"},
		Columns: []db.Column{
			jobColumn,
			name("action_id", 32),
			name("who", 255),
			name("action", 16),
			text("selection"),
			text("note"),
			name("state", 16),
			text("outcome"),
			large("started_at"),
			large("updated_at"),
			large("selected"),
			large("done"),
			large("replayed"),
			large("superseded"),
			large("failing"),
			large("skipped"),
			blob("payload"),
			blob("repair"),
		},
		PrimaryKey: []string{"job", "action_id"},
	}
	levels = db.TableDef{
		Name: row.TableName{Name: "spillway_levels"},
		Columns: []db.Column{
			jobColumn,
			name("subject", 16),
			name("table_path", 255),
			small("level"),
			large("revision"),
			large("generation"),
			name("digest", 32),
			large("changed_at"),
		},
		PrimaryKey: []string{"job", "subject", "table_path"},
	}
	notifications = db.TableDef{
		Name:       row.TableName{Name: "spillway_notifications"},
		Columns:    []db.Column{jobColumn, name("notification_id", 32), small("draft"), text("body")},
		PrimaryKey: []string{"job", "notification_id"},
		Indexes:    []db.IndexDef{{Suffix: "by_draft", Columns: []string{"job", "draft"}}},
	}
	deliveries = db.TableDef{
		Name: row.TableName{Name: "spillway_deliveries"},
		Columns: []db.Column{
			jobColumn,
			name("notification_id", 32),
			name("channel", 32),
			name("state", 16),
			small("attempts"),
			large("due_at"),
			large("leased_until"),
			text("error"),
		},
		PrimaryKey: []string{"job", "notification_id", "channel"},
		Indexes:    []db.IndexDef{{Suffix: "by_state", Columns: []string{"job", "channel", "state", "notification_id"}}},
	}
)

// Tables returns every bookkeeping table.
func Tables() []db.TableDef {
	others := []db.TableDef{transformState, activity, levels, notifications, deliveries, sessions, format}
	audit := []db.TableDef{passes, unwritten, replays, filteredCounts, verifications}
	return slices.Concat(groupTables, sinkTables, versionTables, letterTables, audit, others)
}

// CheckPrivileges fails unless the user may read and write every bookkeeping table. It writes nothing.
func CheckPrivileges(ctx context.Context, pool *db.Pool) error {
	var trials []string
	purged := []db.TableDef{
		members, outboxTable, keysTable, replayedKeysTable, transformState, budgets, deletedRows, sessions,
	}
	for _, table := range purged {
		trials = append(trials, "DELETE FROM "+nameOf(pool, table))
	}
	for _, table := range Tables() {
		first := table.Columns[0].Name
		if table.Name != format.Name {
			trials = append(trials,
				pool.Dialect().TrialInsert(place(pool.Dialect(), table.Name), []string{first}),
				fmt.Sprintf("UPDATE %s SET %s = %s WHERE %[2]s = %[3]s", nameOf(pool, table), first, db.Param))
		}
	}
	for _, trial := range trials {
		if err := pool.Try(ctx, trial); err != nil {
			return fmt.Errorf("use the spillway_* tables: %w", err)
		}
	}
	return nil
}
