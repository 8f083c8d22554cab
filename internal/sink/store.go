package sink

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/schema"
	"github.com/spillway/spillway/row"
)

// Store is what the SQL sink remembers in its job's bookkeeping. Package store implements it.
type Store interface {
	// IsCurrent reports whether the bookkeeping tables exist and have this program's format.
	IsCurrent(ctx context.Context, q db.Querier) (bool, error)
	// PreparedTables returns the tables whose save modes have been applied.
	PreparedTables(ctx context.Context, q db.Querier) ([]PreparedTable, error)
	// MarkPrepared records that a table is ready for rows.
	MarkPrepared(ctx context.Context, q db.Querier, table PreparedTable) error
	// LogChange adds a change of a table to the activity log.
	LogChange(ctx context.Context, q db.Querier, change TableChange) error
	// Alters returns the known statements that have added, renamed or dropped a source table's columns, in any order.
	Alters(ctx context.Context, q db.Querier, source string) ([]event.Alter, error)
	// SaveAlters records those that are not known yet.
	SaveAlters(ctx context.Context, q db.Querier, alters []event.Alter) error
	// CountAlters counts those of all source tables.
	CountAlters(ctx context.Context, q db.Querier) (int64, error)
	// RenameMark returns how far a table has followed the statements of a source table, or nil.
	RenameMark(ctx context.Context, q db.Querier, table row.TableName, source string) (*schema.Mark, error)
	SaveRenameMark(ctx context.Context, q db.Querier, table row.TableName, source string, mark schema.Mark) error
	// HasOtherMark reports whether a table follows another source table too.
	HasOtherMark(ctx context.Context, q db.Querier, table row.TableName, source string) (bool, error)
	// NextOffset returns the job's position in a partition, or 0.
	NextOffset(ctx context.Context, q db.Querier, partition kafka.Partition) (int64, error)
	// SourceOf returns the source table that a table is a copy of, or "".
	SourceOf(ctx context.Context, q db.Querier, table row.TableName) (string, error)
	// SetSource makes a table the copy of a source table, unless it is already the copy of another.
	SetSource(ctx context.Context, q db.Querier, table row.TableName, source string) error
	// OpenDeletes returns a table's deletes of the last keepFor, and purges older ones.
	OpenDeletes(ctx context.Context, tx *db.Tx, table string, keepFor time.Duration) (Deletes, error)
	// MovedValues returns the values that are kept under an id.
	MovedValues(id string) MovedValues
	// HasPendingLetter reports whether a record may have one that has its key, in its partition and after an offset.
	HasPendingLetter(ctx context.Context, q db.Querier, before *kgo.Record, after int64) (bool, error)
	// Lock locks some numbers, for all jobs, until the transaction ends. That is quicker if the caller knows that
	// committed transactions have held them all.
	Lock(ctx context.Context, tx *db.Tx, ids []int64, exclusive, wereHeld bool) error
}

// PreparedTable is a table of the sink that a member of the job has made ready for rows.
type PreparedTable struct {
	// Name is spelt as the job file had it. A table has one entry for each spelling.
	Name row.TableName
	// FoundIn is the schema that the name led to. Format 1 did not record it.
	FoundIn string
	// Created is set if the job made the table. Format 1 did not record that either.
	Created bool
	// Unfinished is set beside Created from just before the table is made until it is ready.
	Unfinished bool
}

// TableChange is DDL that the job has run on one of the sink's tables.
type TableChange struct {
	Table row.TableName
	// Summary says in a sentence what has changed.
	Summary    string
	Statements []string
}

// Delete is what is remembered of a deleted row.
type Delete struct {
	Version string
	// From is the partition that the delete came from.
	From kafka.Partition
	// FoundRow is false if the table had no such row.
	FoundRow bool
}

// Deletes is one transaction's view of the deletes that a job remembers for one table.
type Deletes interface {
	// IsEmpty reports whether the table had no deletes when the view was opened.
	IsEmpty() bool
	// Load returns the deletes of those keys that have one.
	Load(ctx context.Context, keys []string) (map[string]*Delete, error)
	// Save stores deletes by their keys.
	Save(ctx context.Context, deletes map[string]*Delete) error
	// Forget drops the deletes of some keys.
	Forget(ctx context.Context, keys []string) error
	// ForgetAll drops all deletes of the table.
	ForgetAll(ctx context.Context) error
}

// MovedValues holds values of a row, by column, between the delete of its old key and the insert of its new one.
type MovedValues interface {
	// Save stores values, except any that is too large for a statement. Values that are already stored stay.
	// It also purges those of other rows that no insert has taken within keepFor.
	Save(ctx context.Context, tx *db.Tx, values map[string][]byte, keepFor time.Duration) error
	Load(ctx context.Context, tx *db.Tx) (map[string][]byte, error)
	Forget(ctx context.Context, tx *db.Tx) error
}
