package processor

import (
	"time"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/audit"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/notify"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/redisdb"
	"github.com/spillway/spillway/internal/replay"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
)

// Options are what a member needs of its job. Each part that it runs has options of its own.
type Options struct {
	JobName string
	// Streaming is false for a BATCH run. With AllOrNothing, that is one transaction.
	Streaming, AllOrNothing bool
	// Parallelism is the number of workers.
	Parallelism int
	// BatchSize and BatchInterval, unless that is zero, bound a transaction.
	BatchSize int
	// BatchesGrow lets a batch for many tables, or for a distant database, be larger than BatchSize.
	BatchesGrow   bool
	BatchInterval time.Duration
	OutageTimeout time.Duration
	Intervals     Intervals
	ReadLimit     kafka.ReadLimit
	// Shared may be nil for the only member of a process.
	Shared *Shared
	// Notices are logged at start.
	Notices []string

	Pipeline *pipeline.Options
	SQL      *sqlsink.Options
	// OpenSinks returns the sinks that are not SQL.
	OpenSinks func() (sink.Externals, error)
	Store     store.Location
	// Setup is compared with that of the group's other members.
	Setup  offsets.Setup
	Limits budget.Limits
	// Redis is nil when budgets are counted in the process.
	Redis   *redisdb.Settings
	Letters *dlq.Options
	Replay  *replay.Options
	Notify  *notify.Options
	Audit   *audit.Options
	// VerifyEvery is zero unless the job verifies what it writes.
	VerifyEvery time.Duration
}

// Intervals pace a member's background work. Tests shorten them.
type Intervals struct {
	// Review is how soon a member notices another's halt, pause or limits.
	Review time.Duration
	// ComparePositions is how soon a member with nothing to write notices that its database was restored.
	ComparePositions time.Duration
	// WatchTopics is how often the cluster is asked about the topics that the member reads.
	WatchTopics time.Duration
	// CommitOffsets is the least time between two commits to the group.
	CommitOffsets time.Duration
	// CloseWindows is how soon a closed window's total is written.
	CloseWindows time.Duration
	// RetryLetters is how late a letter's automatic retry may be.
	RetryLetters time.Duration
	// Rejoin is the least time between two sessions, so that a reason that lasts makes no hot loop.
	Rejoin time.Duration
}

// DefaultIntervals returns those of a real job.
func DefaultIntervals() Intervals {
	return Intervals{
		Review:           500 * time.Millisecond,
		ComparePositions: 3 * time.Second,
		WatchTopics:      2 * time.Second,
		CommitOffsets:    50 * time.Millisecond,
		CloseWindows:     250 * time.Millisecond,
		RetryLetters:     500 * time.Millisecond,
		Rejoin:           time.Second,
	}
}
