// Package config reads a job file into typed, validated settings.
package config

import (
	"regexp"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/pipeline/fake"
	"github.com/spillway/spillway/internal/redisdb"
	"github.com/spillway/spillway/row"
)

// Job is a job file with its defaults filled in.
type Job struct {
	File string
	// FileVersion is the same for files that say the same, apart from what may differ between members.
	FileVersion string
	Name        string
	// ID is env.job.id, else a stable number derived from Name.
	ID int64
	// Streaming is false for a BATCH run.
	Streaming   bool
	Parallelism int
	// Coercer holds job.time_zone, date_format and epoch_unit.
	Coercer row.Coercer
	// OutageTimeout is math.MaxInt64 for "forever".
	OutageTimeout time.Duration
	// MaxPendingLetters, unless zero, caps those of all jobs that share the bookkeeping.
	MaxPendingLetters int64
	// Redis is nil when budgets are counted in the process.
	Redis    *redisdb.Settings
	HTTP     HTTP
	Notify   Notifications
	Handlers [row.Stages]Handler
	Source   Source
	Chain    []chain.Link
	// lifecycle is shared by the job's copies.
	lifecycle *chain.Lifecycle
	Sinks     []Sink
	// Database is that of the Jdbc sinks, if there are any.
	Database db.Settings
	// BatchSize and BatchInterval, unless that is zero, bound a transaction.
	BatchSize     int
	BatchInterval time.Duration
	AllOrNothing  bool
	// Bookkeeping is the database of Spillway's own tables. Unless BooksApart, that is Database.
	Bookkeeping   db.Settings
	SeparateStore bool
	// LetterRetention is how long a letter is kept once it is no longer pending; zero is for ever.
	LetterRetention time.Duration
	// Warnings are ready to print, each with its file and line.
	Warnings []string
}

// Mode is what a stage does with a bad row.
type Mode string

// The modes of an error handler.
const (
	Disable Mode = "DISABLE"
	Log     Mode = "LOG"
	Route   Mode = "ROUTE"
)

// Overflow is what happens when letters fill their queue while a destination is failing.
type Overflow string

// The values of queue_overflow_policy.
const (
	OverflowFail  Overflow = "FAIL"
	OverflowBlock Overflow = "BLOCK"
	OverflowDrop  Overflow = "DROP"
)

// Handler is one stage's error handler.
type Handler struct {
	Mode                Mode
	MaxErrorRecords     int64
	MaxErrorRatio       float64
	RatioMinRecords     int64
	OnExceed            Action
	QueueCapacity       int
	Overflow            Overflow
	IncludeOriginalData bool
	// KeepsMessage stores a letter's message. IncludeOriginalData publishes it too.
	KeepsMessage          bool
	IncludeStacktrace     bool
	OriginalDataMaxLength int
	// Window is zero where rows are counted for good. Alerts have the mildest first.
	Window time.Duration
	Alerts []Alert
	// RejectOnPanic is on_panic = REJECT.
	RejectOnPanic bool
	// Retry is empty unless Mode is Route.
	Retry Retry
	// These are where letters go, and all nil unless Mode is Route. A stage never has both Table and File.
	Topic *LetterTopic
	Table *ErrorTable
	File  *ErrorFile
}

// LetterTopic is a dead-letter topic on the source's cluster.
type LetterTopic struct {
	Name string
	Avro bool
	// Partitions and ReplicationFactor are -1 for the broker's defaults.
	Partitions        int32
	ReplicationFactor int16
	// Retention is negative for no limit.
	Retention time.Duration
}

// ErrorTable is the user's table of letters.
type ErrorTable struct {
	Database db.Settings
	Table    row.TableName
	Columns  ColumnNames
}

// StartMode is where a job begins in a partition that it has no position in.
type StartMode string

// The values of start_mode.
const (
	StartGroupOffsets StartMode = "group_offsets"
	StartEarliest     StartMode = "earliest"
	StartLatest       StartMode = "latest"
	StartTimestamp    StartMode = "timestamp"
	StartSpecific     StartMode = "specific_offsets"
)

// Start holds start_mode and its companions.
type Start struct {
	Mode StartMode
	// Timestamp goes with StartTimestamp, and Offsets with StartSpecific.
	Timestamp time.Time
	Offsets   map[kafka.Partition]int64
	// LatestWithoutGroupOffset is an explicit auto.offset.reset = latest.
	LatestWithoutGroupOffset bool
	// End, unless zero, bounds a BATCH run.
	End time.Time
}

// Source is the Kafka source, or FakeSource.
type Source struct {
	kafka.Config
	Feeds []Feed
	// Fakes follows Feeds, and is nil for Kafka.
	Fakes []*fake.Table
	// Topics are those that the feeds list. Pattern is nil unless a feed has one, and then matches every topic that is read.
	Topics        []string
	Pattern       *regexp.Regexp
	UnknownFields UnknownFields
	// IgnoredFields are those that the Jdbc sinks drop.
	IgnoredFields []string
}

// UnknownFields is what becomes of a field that has no column, under schema = auto.
type UnknownFields string

// The values of unknown_fields.
const (
	// DefaultUnknown leaves the choice to each table.
	DefaultUnknown UnknownFields = ""
	IgnoreUnknown  UnknownFields = "ignore"
	RejectUnknown  UnknownFields = "reject"
	AddUnknown     UnknownFields = "add_column"
)
