package store

import (
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// These tables hold the error queue.
var (
	// outboxTable holds the groups of letters that have yet to be published.
	outboxTable = db.TableDef{
		Name: row.TableName{Name: "spillway_parcels"},
		Columns: []db.Column{
			jobColumn, large("parcel"), topicColumn, partitionColumn, small("stage"), small("unsent"),
			opaque("first_id", 64), opaque("last_id", 64), small("letters"),
		},
		PrimaryKey: []string{"job", "parcel"},
	}
	// messagesTable holds large messages once for all their letters, in parts that fit any packet.
	messagesTable = db.TableDef{
		Name:       row.TableName{Name: "spillway_messages"},
		Columns:    []db.Column{name("message_id", 64), small("field"), large("byte_offset"), blob("bytes")},
		PrimaryKey: []string{"message_id", "field", "byte_offset"},
	}
	// attemptsTable is the history of the letters that have been replayed.
	attemptsTable = db.TableDef{
		Name: row.TableName{Name: "spillway_attempts"},
		Columns: []db.Column{
			letterColumn,
			small("attempt"),
			large("made_at"),
			name("action_id", 32),
			name("outcome", 16),
			small("stage"),
			name("code", 32),
			text("message"),
		},
		PrimaryKey: []string{"error_id", "attempt"},
	}
	// keysTable holds digests of the keys that open letters would overwrite, and of the columns that later rows have
	// set.
	keysTable = db.TableDef{
		Name: row.TableName{Name: "spillway_keys"},
		Columns: []db.Column{
			letterColumn, small("place"), small("state"), large("key_hash"), text("spellings"),
			text("own_columns"), text("overwritten"), text("version"), small("outdated"),
			large("marked_at"), large("marked_by"),
		},
		PrimaryKey: []string{"error_id", "place"},
		Indexes:    []db.IndexDef{{Suffix: "by_hash", Columns: []string{"key_hash"}}},
	}
	// replayedKeysTable holds what replays have written. The source topic cannot tell that, since a replay may repair a
	// row.
	// Negative places mark the messages that were never written.
	replayedKeysTable = db.TableDef{
		Name: row.TableName{Name: "spillway_replayed_keys"},
		Columns: []db.Column{
			letterColumn,
			small("place"),
			small("effect"),
			large("key_hash"),
			text("spellings"),
			text("own_columns"),
			text("version"),
			large("marked_at"),
		},
		PrimaryKey: []string{"error_id", "place"},
		Indexes:    []db.IndexDef{{Suffix: "by_hash", Columns: []string{"key_hash"}}},
	}
)

var letterTables = []db.TableDef{
	lettersTable, outboxTable, messagesTable, attemptsTable, keysTable, replayedKeysTable, erasures, noted,
}
