// Package books keeps a job's bookkeeping tables, its shared state and the list of its members.
package books

import (
	"context"
	"fmt"

	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/outage"
	"github.com/spillway/spillway/internal/sqldb"
)

// Version is the format of the bookkeeping tables that this program reads and writes.
const Version = 1

type column = sqldb.ColumnDef

func name(called string, size int) column { return column{Name: called, Type: sqldb.Name, Size: size} }
func small(called string) column          { return column{Name: called, Type: sqldb.Int32} }
func large(called string) column          { return column{Name: called, Type: sqldb.Int64} }
func text(called string) column           { return column{Name: called, Type: sqldb.LongText} }
func blob(called string) column           { return column{Name: called, Type: sqldb.Blob, Nullable: true} }

func opaque(called string, size int) column {
	return column{Name: called, Type: sqldb.Name, Size: size, Opaque: true}
}

var (
	letterColumn    = opaque("error_id", 64)
	jobColumn       = name("job", 128)
	topicColumn     = name("topic", 249)
	partitionColumn = small("partition_id")
)

// The bookkeeping tables. Times are milliseconds since 1970, and flags are 0 or 1.
var (
	format = sqldb.TableDef{
		Name:       job.TableName{Name: "spillway_format"},
		Columns:    []column{small("version")},
		PrimaryKey: []string{"version"},
	}
	jobs = sqldb.TableDef{
		Name: job.TableName{Name: "spillway_jobs"},
		Columns: []column{
			jobColumn, name("uid", 32), large("generation"), large("budget_generation"), text("limits"), large("halts"), text("halt_reason"),
			text("pause_reason"),
		},
		PrimaryKey: []string{"job"},
	}
	members = sqldb.TableDef{
		Name: job.TableName{Name: "spillway_members"},
		Columns: []column{
			jobColumn, name("member_id", 128), large("started_at"), large("seen_at"), small("joined"), small("shares_budget"), text("stall"),
		},
		PrimaryKey: []string{"job", "member_id"},
	}
	// met lists the sink's tables whose save modes have been applied.
	met = sqldb.TableDef{
		Name:       job.TableName{Name: "spillway_tables"},
		Columns:    []column{jobColumn, name("table_schema", 128), name("table_name", 255)},
		PrimaryKey: []string{"job", "table_schema", "table_name"},
	}
	Positions = sqldb.TableDef{
		Name: job.TableName{Name: "spillway_positions"},
		Columns: []column{
			jobColumn, topicColumn, partitionColumn, name("topic_id", 32), large("epoch"), name("owner", 128), small("stamped"), small("at_end"),
			large("next_offset"), small("next_index"), large("consumed"), large("written"), large("filtered"), large("rejected"), large("totals"),
		},
		PrimaryKey: []string{"job", "topic", "partition_id"},
	}
	Budgets = sqldb.TableDef{
		Name: job.TableName{Name: "spillway_budgets"},
		Columns: []column{
			// The table is empty for a whole stage, and the slot's end is 0 where there is no window.
			jobColumn, large("generation"), topicColumn, partitionColumn, small("stage"), name("table_path", 255), large("slot_end"),
			large("entered"), large("rejected"),
		},
		PrimaryKey: []string{"job", "generation", "topic", "partition_id", "stage", "table_path", "slot_end"},
	}
	Letters = sqldb.TableDef{
		Name: job.TableName{Name: "spillway_letters"},
		Columns: []column{
			letterColumn, jobColumn, opaque("status", 16), large("parcel"), small("dropped"), large("job_id"), large("first_at"),
			topicColumn, partitionColumn, large("source_offset"), small("source_index"), small("source_rows"), large("source_timestamp"),
			// These describe the latest failure, and what was last done about it.
			small("stage"), name("plugin_name", 100), name("table_path", 255), name("code", 32), text("message"),
			name("exception_class", 255), text("stacktrace"), text("fields"), small("faults"), name("native_code", 32), large("occurred_at"),
			opaque("cause", 16), large("value_length"), small("attempts"), small("retries"), large("retry_at"), name("action_id", 32), large("settled_at"),
			// The message is here if it is small, in Messages if message_id is set, and nowhere if its size is -1.
			// Its start is in original_text, to be searched; if that is all of it, original_value is left null.
			large("original_size"), name("message_id", 64), text("original_text"), small("text_is_value"),
			blob("original_key"), blob("original_value"), blob("original_headers"),
		},
		PrimaryKey: []string{"error_id"},
		Indexes: []sqldb.IndexDef{
			{Suffix: "by_duty", Columns: []string{"job", "dropped", "retry_at"}},
			// The last two are there so that statistics need read nothing else.
			{Suffix: "by_cause", Columns: []string{"job", "status", "cause", "occurred_at", "error_id", "first_at", "value_length"}},
		},
	}
	// Parcels holds the groups of letters that have yet to be published.
	Parcels = sqldb.TableDef{
		Name: job.TableName{Name: "spillway_parcels"},
		Columns: []column{
			jobColumn, large("parcel"), topicColumn, partitionColumn, small("stage"), small("unsent"),
			opaque("first_id", 64), opaque("last_id", 64), small("letters"),
		},
		PrimaryKey: []string{"job", "parcel"},
	}
	// Messages holds large messages once for all their letters, in parts that fit any packet.
	Messages = sqldb.TableDef{
		Name:       job.TableName{Name: "spillway_messages"},
		Columns:    []column{name("message_id", 64), small("field"), large("byte_offset"), blob("bytes")},
		PrimaryKey: []string{"message_id", "field", "byte_offset"},
	}
	// Attempts is the history of the letters that have been replayed.
	Attempts = sqldb.TableDef{
		Name: job.TableName{Name: "spillway_attempts"},
		Columns: []column{
			letterColumn, small("attempt"), large("made_at"), name("action_id", 32), name("outcome", 16), small("stage"), name("code", 32), text("message"),
		},
		PrimaryKey: []string{"error_id", "attempt"},
	}
	// Keys holds digests of the keys that open letters would overwrite.
	Keys = sqldb.TableDef{
		Name:       job.TableName{Name: "spillway_keys"},
		Columns:    []column{letterColumn, small("place"), small("state"), large("key_hash"), text("spellings")},
		PrimaryKey: []string{"error_id", "place"},
		Indexes:    []sqldb.IndexDef{{Suffix: "by_hash", Columns: []string{"key_hash"}}},
	}
	// Memories holds the state of transforms.
	Memories = sqldb.TableDef{
		Name: job.TableName{Name: "spillway_state"},
		Columns: []column{
			jobColumn, name("state_id", 32), small("kind"), topicColumn, partitionColumn, name("name", 64), large("due"), large("expires_at"), blob("content"),
		},
		PrimaryKey: []string{"job", "state_id"},
		Indexes: []sqldb.IndexDef{
			{Suffix: "by_due", Columns: []string{"job", "kind", "topic", "partition_id", "name", "due"}},
			{Suffix: "by_expiry", Columns: []string{"job", "expires_at"}},
		},
	}
	activity = sqldb.TableDef{
		Name: job.TableName{Name: "spillway_activity"},
		Columns: []column{
			jobColumn, name("action_id", 32), name("who", 255), name("action", 16), text("selection"), text("note"), name("state", 16), text("outcome"),
			large("started_at"), large("updated_at"),
			large("selected"), large("done"), large("replayed"), large("superseded"), large("failing"), large("skipped"), blob("payload"),
		},
		PrimaryKey: []string{"job", "action_id"},
	}
	levels = sqldb.TableDef{
		Name: job.TableName{Name: "spillway_levels"},
		Columns: []column{
			jobColumn, name("subject", 16), name("table_path", 255), small("level"), large("revision"), large("generation"), name("digest", 32), large("changed_at"),
		},
		PrimaryKey: []string{"job", "subject", "table_path"},
	}
	notifications = sqldb.TableDef{
		Name:       job.TableName{Name: "spillway_notifications"},
		Columns:    []column{jobColumn, name("notification_id", 32), small("draft"), text("body")},
		PrimaryKey: []string{"job", "notification_id"},
		Indexes:    []sqldb.IndexDef{{Suffix: "by_draft", Columns: []string{"job", "draft"}}},
	}
	deliveries = sqldb.TableDef{
		Name: job.TableName{Name: "spillway_deliveries"},
		Columns: []column{
			jobColumn, name("notification_id", 32), name("channel", 32), name("state", 16), small("attempts"), large("due_at"), large("leased_until"), text("error"),
		},
		PrimaryKey: []string{"job", "notification_id", "channel"},
		Indexes:    []sqldb.IndexDef{{Suffix: "by_state", Columns: []string{"job", "channel", "state", "notification_id"}}},
	}
)

// Tables returns every bookkeeping table.
func Tables() []sqldb.TableDef {
	return []sqldb.TableDef{
		jobs, members, met, Positions, Budgets, Letters, Parcels, Messages, Attempts, Keys, Memories, activity, levels, notifications, deliveries, format,
	}
}

// Statements returns what makes the bookkeeping tables. Running them again does no harm.
func Statements(d sqldb.Dialect) []string {
	var statements []string
	for _, table := range Tables() {
		statements = append(statements, d.CreateTable(table)...)
	}
	return append(statements, recordVersion(d))
}

// recordVersion comes last, so that the version's presence vouches for the rest.
func recordVersion(d sqldb.Dialect) string {
	return fmt.Sprintf("INSERT INTO spillway_format (version) VALUES (%d)%s", Version, d.OnConflict(format.PrimaryKey, nil))
}

// Exist reports whether the bookkeeping tables are there. A format newer than ours is an error.
func Exist(ctx context.Context, q sqldb.Querier) (bool, error) {
	if _, err := q.Dialect().Describe(ctx, q, format.Name); sqldb.IsNoTable(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	var version int
	if err := sqldb.Select(ctx, q, sqldb.Into(&version), "SELECT COALESCE(MAX(version), 0) FROM spillway_format"); err != nil {
		return false, err
	}
	if version > Version {
		return false, outage.Permanent(fmt.Errorf(
			"the spillway_* tables have format %d, and this version of Spillway knows only up to %d; upgrade it", version, Version))
	}
	return version == Version, nil
}

// Create makes the bookkeeping tables unless they exist, in which case it needs no privilege to.
func Create(ctx context.Context, db *sqldb.DB) error {
	if exist, err := Exist(ctx, db); exist || err != nil {
		return err
	}
	return db.WithSchemaLock(ctx, func(conn *sqldb.Tx) error {
		for _, table := range Tables() {
			if err := sqldb.CreateMissing(ctx, conn, table); err != nil {
				return err
			}
		}
		_, err := conn.ExecContext(ctx, recordVersion(db.Dialect()))
		return err
	})
}

// CheckPrivileges fails unless the user may read and write every bookkeeping table. It writes nothing.
func CheckPrivileges(ctx context.Context, db *sqldb.DB) error {
	var trials []string
	for _, table := range []sqldb.TableDef{members, Parcels, Keys, Memories, Budgets} {
		trials = append(trials, "DELETE FROM "+table.Name.Name)
	}
	for _, table := range Tables() {
		if first := table.Columns[0].Name; table.Name != format.Name {
			trials = append(trials,
				sqldb.TrialInsert(db.Dialect(), table.Name, []string{first}),
				fmt.Sprintf("UPDATE %s SET %s = %s WHERE %[2]s = %[3]s", table.Name, first, sqldb.Param))
		}
	}
	for _, trial := range trials {
		if err := db.Try(ctx, trial); err != nil {
			return fmt.Errorf("use the spillway_* tables: %w", err)
		}
	}
	return nil
}
