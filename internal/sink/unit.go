package sink

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/row"
)

// Unit is all that one source row has become. It lands whole or not at all.
type Unit struct {
	Topic     string
	Partition int32
	// Record is the row's message, and Event is nil unless that is a change event.
	Record *kgo.Record
	Event  *event.Origin
	// Rows may hold some for sinks that are not SQL, which Write passes over.
	Rows []chain.Output
	// Rejection and Skipped are the verdict on a unit that did not land. Write passes over a unit that has one.
	Rejection *row.Rejection
	Skipped   bool
	// Dropped is set beside Skipped if a trigger took the row, perhaps because the table already had its values.
	Dropped bool
	// Duplicate is set beside Skipped if on_duplicate = skip is why.
	Duplicate bool
	// InsertOnly makes an insert of each upsert, and rejects the unit if it would change a stored row any other way.
	InsertOnly bool
	// RejectedBy is the plugin behind Rejection, unless that is Jdbc.
	RejectedBy string
	// Outdated has the places of a rejected unit's rows that the table already had in a newer version.
	Outdated []int
	// ReadAgain is set if the job had passed the message before a reset, so that the table may hold later rows.
	ReadAgain bool
	// Keyless is set if the message has no key, so that other partitions may hold changes of the same rows.
	Keyless bool
	// HidesCascades is set if the source's log lacks the changes that its foreign keys make.
	HidesCascades bool
	// Delivery says whether the connector has sent the event before. A table with no key then passes over it.
	Delivery event.Delivery
	// DeletedAt is the time, in milliseconds, of a delete or truncate that came after the row and is already applied.
	// A table that keeps deleted rows writes the row with that mark.
	DeletedAt int64
	// IsLetter is set in a replay.
	IsLetter bool
	// Cascaded is set by Write for a delete or a key change that the target's foreign keys have passed on to other rows.
	Cascaded bool
	// PrecedesCascade is set for a letter if a later row of its partition has Cascaded.
	PrecedesCascade bool
}

// Txs are the transactions of the bookkeeping and of the rows, which are usually one. A dry run has no Store.
type Txs struct{ Store, Rows *db.Tx }

// Databases are those of a job's rows and of its bookkeeping, which are usually one.
type Databases struct{ Rows, Store *db.Pool }
