package store

import (
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// These tables hold the error queue.
var (
	Letters = db.TableDef{
		Name: row.TableName{Name: "spillway_letters"},
		Columns: []column{
			letterColumn, jobColumn, opaque("status", 16), large("parcel"), small("dropped"), large("job_id"), large("first_at"),
			topicColumn, partitionColumn, large("source_offset"), small("source_index"), small("source_rows"), large("source_timestamp"),
			// These describe the latest failure, and what was last done about it.
			small("stage"), name("plugin_name", 100), name("table_path", 255), name("code", 32), text("message"),
			name("exception_class", 255), text("stacktrace"), text("fields"), small("faults"), name("native_code", 32), large("occurred_at"),
			opaque("cause", 16), large("value_length"), small("attempts"), small("retries"), large("retry_at"), name("action_id", 32), large("settled_at"),
			// The message is here if it is small, in Messages if message_id is set, and nowhere if its size is -1.
			// Its start is in original_text, to be searched; if that is all of it, original_value is left null.
			// Of the many letters of one message, only the first have that text.
			large("original_size"), name("message_id", 64), text("original_text"), small("text_is_value"),
			blob("original_key"), blob("original_value"), blob("original_headers"),
		},
		PrimaryKey: []string{"error_id"},
		Indexes: []db.IndexDef{
			{Suffix: "by_duty", Columns: []string{"job", "dropped", "retry_at"}},
			// The last two are there so that statistics need read nothing else.
			{Suffix: "by_cause", Columns: []string{"job", "status", "cause", "occurred_at", "error_id", "first_at", "value_length"}},
		},
	}
	// Outbox holds the groups of letters that have yet to be published.
	Outbox = db.TableDef{
		Name: row.TableName{Name: "spillway_parcels"},
		Columns: []column{
			jobColumn, large("parcel"), topicColumn, partitionColumn, small("stage"), small("unsent"),
			opaque("first_id", 64), opaque("last_id", 64), small("letters"),
		},
		PrimaryKey: []string{"job", "parcel"},
	}
	// Messages holds large messages once for all their letters, in parts that fit any packet.
	Messages = db.TableDef{
		Name:       row.TableName{Name: "spillway_messages"},
		Columns:    []column{name("message_id", 64), small("field"), large("byte_offset"), blob("bytes")},
		PrimaryKey: []string{"message_id", "field", "byte_offset"},
	}
	// Attempts is the history of the letters that have been replayed.
	Attempts = db.TableDef{
		Name: row.TableName{Name: "spillway_attempts"},
		Columns: []column{
			letterColumn, small("attempt"), large("made_at"), name("action_id", 32), name("outcome", 16), small("stage"), name("code", 32), text("message"),
		},
		PrimaryKey: []string{"error_id", "attempt"},
	}
	// Keys holds digests of the keys that open letters would overwrite, and of the columns that later rows have set.
	Keys = db.TableDef{
		Name: row.TableName{Name: "spillway_keys"},
		Columns: []column{
			letterColumn, small("place"), small("state"), large("key_hash"), text("spellings"),
			text("own_columns"), text("overwritten"), text("version"), small("outdated"),
		},
		PrimaryKey: []string{"error_id", "place"},
		Indexes:    []db.IndexDef{{Suffix: "by_hash", Columns: []string{"key_hash"}}},
	}
	// ReplayedKeys holds what replays have written. The source topic cannot tell that, since a replay may repair a row.
	// Negative places mark the messages that were never written.
	ReplayedKeys = db.TableDef{
		Name: row.TableName{Name: "spillway_replayed_keys"},
		Columns: []column{
			letterColumn, small("place"), small("effect"), large("key_hash"), text("spellings"), text("own_columns"), text("version"),
		},
		PrimaryKey: []string{"error_id", "place"},
		Indexes:    []db.IndexDef{{Suffix: "by_hash", Columns: []string{"key_hash"}}},
	}
)

var letterTables = []db.TableDef{Letters, Outbox, Messages, Attempts, Keys, ReplayedKeys}
