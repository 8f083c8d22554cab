package dlq

import (
	"context"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

// Store is one job's letters in its bookkeeping. Package store implements it. A method that takes a *db.Tx is part of
// the caller's transaction.
type Store interface {
	LetterStore
	OutboxStore
	KeyStore
	OutcomeStore
	SearchStore
	ActivityStore
	ErasureStore
	NoteStore

	Identity() offsets.Job
	// Positions returns those of all the job's partitions.
	Positions(ctx context.Context, q db.Querier) ([]offsets.Position, error)
	// HoldPartition locks a partition's position until the transaction ends. Its owner and every action take the same
	// lock, so none of the partition's letters changes meanwhile.
	HoldPartition(ctx context.Context, tx *db.Tx, partition kafka.Partition) error
	// Members returns those that have not left, alive or not.
	Members(ctx context.Context, q db.Querier) ([]offsets.Member, error)
	// Truncations returns the runs of offsets that Kafka has lost.
	Truncations(ctx context.Context, q db.Querier) (offsets.Truncations, error)
}

// Finder finds a job's Store, for a process that is not one of the job's members.
type Finder interface {
	// Find returns the store as of the job's present generation. It returns nils if the job has never run.
	Find(ctx context.Context) (*db.Pool, Store, error)
	Close()
}

// LetterStore holds the letters themselves.
type LetterStore interface {
	// Add stores new letters with their messages.
	Add(ctx context.Context, tx *db.Tx, letters []*Letter) error
	// Load returns those of the letters that exist, in the order given, without the messages that are stored apart.
	Load(ctx context.Context, q db.Querier, ids []string) ([]*Letter, error)
	// LoadMessages gives letters the messages that are stored apart.
	LoadMessages(ctx context.Context, q db.Querier, letters []*Letter) error
	// CountCopies counts the letters that a stage has stored for a message, but no further than most.
	CountCopies(ctx context.Context, q db.Querier, message string, stage row.Stage, most int) (int, error)
	// States reads the letters' states again. They stay true only if the transaction holds their partition.
	States(ctx context.Context, q db.Querier, ids []string) (map[string]State, error)
	// Attempts returns a letter's history, in order. It is empty until a replay has something to add.
	Attempts(ctx context.Context, q db.Querier, id string) ([]StoredAttempt, error)
	// Settle takes letters out of the queue, in the name of an action.
	Settle(ctx context.Context, q db.Querier, ids []string, as Status, action string) error
	// Purge deletes letters with their histories and keys, and the messages that no other letter shares.
	Purge(ctx context.Context, tx *db.Tx, ids []string) error
	// DeleteRolledBack deletes the letters that have the status RolledBack.
	DeleteRolledBack(ctx context.Context, q db.Querier) error
}

// OutboxStore knows which letters have yet to be published.
type OutboxStore interface {
	AddOutboxBatches(ctx context.Context, tx *db.Tx, batches []*OutboxBatch) error
	// Unsent returns the unpublished letters of some partitions, batch by batch and oldest first.
	Unsent(ctx context.Context, q db.Querier, partitions []kafka.Partition) ([]OutboxRef, error)
	// MarkSent records that whole batches have reached some destinations.
	MarkSent(ctx context.Context, q db.Querier, refs []OutboxRef, reached Destinations) error
	// MarkDropped records that letters will not be published. They are whole batches, except that the last batch has
	// spared more letters, which stay.
	MarkDropped(ctx context.Context, pool *db.Pool, refs []OutboxRef, spared int) error
}

// KeyStore holds the row keys of open letters, and those that replays have written.
type KeyStore interface {
	// SaveKeys stores new keys. Of one that is stored, it updates what has been overwritten.
	SaveKeys(ctx context.Context, q db.Querier, keys []LetterKey) error
	// LookForKeys asks whether some partitions' letters have any keys, if that takes no round trip of its own. The answer
	// comes with that of the transaction's next statement.
	LookForKeys(ctx context.Context, tx *db.Tx, partitions []kafka.Partition, answer func(found bool)) error
	// KeysIn returns all the keys of some partitions' letters. If there are more than most, it may stop early.
	KeysIn(ctx context.Context, q db.Querier, partitions []kafka.Partition, most int) ([]LetterKey, error)
	KeysByHash(ctx context.Context, q db.Querier, hashes []int64) ([]LetterKey, error)
	KeysByLetter(ctx context.Context, q db.Querier, ids []string) (map[string][]LetterKey, error)
	// DeleteKeys deletes the keys of some letters.
	DeleteKeys(ctx context.Context, q db.Querier, ids []string) error
	// SaveReplayed records what a replay has written.
	SaveReplayed(ctx context.Context, q db.Querier, writes []KeyWrite) error
	// ForgetReplayed deletes those records that come before all of a partition's open letters.
	ForgetReplayed(ctx context.Context, q db.Querier, partition kafka.Partition) error
}

// OutcomeStore tells which of the rows that a job has passed were not simply written. A letter is open if it is
// pending or ignored.
type OutcomeStore interface {
	// OpenRows returns the rows of the open letters in a span, by id, from the first generation up to another.
	OpenRows(ctx context.Context, q db.Querier, in Span, upTo int64) (map[string]SourceRow, error)
	// SettledRows says, for the RowOf each settled or purged letter in a span, whether a replay has written it.
	// It leaves out the replays of format 1, which recorded no keys.
	SettledRows(ctx context.Context, q db.Querier, in Span) (map[string]bool, error)
	// RepairedRows has the RowOf each letter in a span that was replayed with a repair.
	RepairedRows(ctx context.Context, q db.Querier, in Span) (map[string]bool, error)
	// LastEarlierOffset returns the highest offset of an open letter of an earlier generation, or -1.
	LastEarlierOffset(ctx context.Context, q db.Querier, partition kafka.Partition) (int64, error)
	// SkippedOffsets returns those that resets have passed over.
	SkippedOffsets(ctx context.Context, q db.Querier, partition kafka.Partition) ([]OffsetRange, error)
	// RepeatedOffsets returns those that resets have gone back over.
	RepeatedOffsets(ctx context.Context, q db.Querier, partition kafka.Partition) ([]OffsetRange, error)
}

// SearchStore finds and counts letters. Its times are in milliseconds since 1970.
type SearchStore interface {
	// Newest returns the first letters of a selection, latest failure first. It starts after a mark, unless that is
	// nil.
	Newest(ctx context.Context, q db.Querier, f Filter, after *PageMark, limit int) ([]PageMark, error)
	// Groups sums up a selection by status and cause. With anyStatus it ignores the filter's statuses.
	Groups(ctx context.Context, q db.Querier, f Filter, anyStatus bool) ([]Group, error)
	NextIDs(ctx context.Context, q db.Querier, next Next) ([]string, error)
	// NextLetters leaves out the messages that are stored apart.
	NextLetters(ctx context.Context, q db.Querier, next Next) ([]*Letter, error)
	// CountByTime counts the letters that failed since a time, under the multiple of width at or before each.
	CountByTime(ctx context.Context, q db.Querier, by Failure, since, width int64) (map[int64]int64, error)
	// LastChange returns how many rows the job has ever rejected, and when an action last changed a letter.
	LastChange(ctx context.Context, q db.Querier) (rejected, actedAt int64, err error)
}

// Next asks for the next letters of a selection in one partition, in the order of their ids.
type Next struct {
	Filter    Filter
	Partition kafka.Partition
	// After is an id, or empty for the partition's start.
	After string
	Limit int
}

// ActivityStore holds the activity log.
type ActivityStore interface {
	// Log adds an action unless its id is there, and returns the id. It fills in an empty ID and State.
	Log(ctx context.Context, q db.Querier, a Action) (string, error)
	// AddTally adds to an action's counts. In the transaction of the work itself, that keeps them exact through a
	// crash.
	AddTally(ctx context.Context, q db.Querier, id string, t Tally) error
	// Finish records how an action ended.
	Finish(ctx context.Context, q db.Querier, id string, state ActionState, outcome string) error
	// Actions returns those before an id, newest first. An empty id is the present.
	Actions(ctx context.Context, q db.Querier, before string, limit int) ([]Action, error)
	ActionsByID(ctx context.Context, q db.Querier, ids ...string) (map[string]Action, error)
	// Payload returns what an action put in the place of a letter's message.
	Payload(ctx context.Context, q db.Querier, id string) ([]byte, error)
	// ForgetPayloads erases the payloads that no letter's history refers to any more.
	ForgetPayloads(ctx context.Context, q db.Querier) error
}

// ErasureStore removes letters' data, and remembers which messages have been erased.
type ErasureStore interface {
	// ErasedMessages returns those from one MessageID to another, both included.
	ErasedMessages(ctx context.Context, q db.Querier, first, last string) (map[string]ErasedMessage, error)
	// LettersAt returns the letters of all generations at some offsets, with only their sources and Erased.
	LettersAt(ctx context.Context, q db.Querier, partition kafka.Partition, offsets []int64) ([]*Letter, error)
	// WasPurged reports whether an id is known to be that of a purged letter.
	WasPurged(ctx context.Context, q db.Querier, partition kafka.Partition, id string) (bool, error)
	// Erase cleans letters, ignores the pending ones among batch.Letters, and records the messages as unfinished.
	Erase(ctx context.Context, tx *db.Tx, batch EraseBatch) error
	FinishErasures(ctx context.Context, q db.Querier, messages []string) error
	// EraseReplayedKeys deletes what replays of some messages have recorded, and counts what older letters still need.
	EraseReplayedKeys(ctx context.Context, q db.Querier, partition kafka.Partition, messages []string) (int64, error)
	// EraseMovedValues deletes the saved values of moving rows that hold a text, unless that is empty.
	EraseMovedValues(ctx context.Context, q db.Querier, text string) (erased, kept int64, err error)
	// EraseAttempts erases the errors of attempts that hold a text, and returns how many.
	EraseAttempts(ctx context.Context, q db.Querier, text string) (int64, error)
}

// NoteStore finds and replaces the texts of the activity log that may quote a letter.
type NoteStore interface {
	// SaveNoted records that an action with a reason or a repair was about some letters of one partition.
	SaveNoted(ctx context.Context, q db.Querier, action string, ids []string) error
	// ActionsAt returns the ids of the actions on the letters at some sorted offsets, purged ones too.
	ActionsAt(ctx context.Context, q db.Querier, partition kafka.Partition, offsets []int64) ([]string, error)
	// EachNote visits the actions that have a note or have failed, with their Payload and Repair.
	EachNote(ctx context.Context, q db.Querier, visit func(Action)) error
	// ReplaceNote stores an action's Note and Outcome, and deletes its Payload and Repair.
	ReplaceNote(ctx context.Context, q db.Querier, a Action) error
	// EditStopReasons changes the reasons for the job's pause and halt.
	EditStopReasons(ctx context.Context, q db.Querier, edit func(string) string) error
}
