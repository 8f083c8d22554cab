// Package config reads a job file into typed, validated settings.
package config

import (
	"slices"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/notify"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/redisdb"
	"github.com/spillway/spillway/row"
)

// Job is a job file with its defaults filled in.
type Job struct {
	File string
	// FileVersion is the same for files that say the same, apart from what may differ between members.
	FileVersion string
	// Files are those that the file includes or names, such as certificates and secrets.
	Files []hocon.File
	Name  string
	// ID is env.job.id, else a stable number derived from Name.
	ID int64
	// Streaming is false for a BATCH run.
	Streaming   bool
	Parallelism int
	ReadLimit   kafka.ReadLimit
	// Coercer holds job.time_zone, date_format and epoch_unit.
	Coercer row.Coercer
	// OutageTimeout is math.MaxInt64 for "forever".
	OutageTimeout time.Duration
	// MaxPendingLetters, unless zero, caps those of all jobs that share the bookkeeping.
	MaxPendingLetters int64
	// Redis is nil when budgets are counted in the process.
	Redis    *redisdb.Settings
	HTTP     HTTP
	Notify   notify.Settings
	Handlers [row.Stages]dlq.Handler
	Source   pipeline.SourceSettings
	Chain    []chain.Link
	// Lifecycle is shared by the job's copies.
	Lifecycle *chain.Lifecycle
	Sinks     []Sink
	// Database is that of the Jdbc sinks, if there are any.
	Database db.Settings
	// BatchSize and BatchInterval, unless that is zero, bound a transaction.
	BatchSize int
	// BatchesGrow is set if the job file gives no batch_size.
	BatchesGrow   bool
	BatchInterval time.Duration
	AllOrNothing  bool
	// Bookkeeping is the database of Spillway's own tables. Unless SeparateStore, that is Database.
	Bookkeeping   db.Settings
	SeparateStore bool
	// VerifyEvery is zero unless the running job verifies what it writes.
	VerifyEvery time.Duration
	// LetterRetention is how long a letter is kept once it is no longer pending; zero is for ever.
	LetterRetention time.Duration
	// Warnings are ready to print, each with its file and line.
	Warnings []string
}

// HasSQL reports whether any sink writes to a database.
func (j *Job) HasSQL() bool { return j.Database.IsSet() }

// Notices says plainly in what ways the job gives less than exactly once.
func (j *Job) Notices() []string {
	if j.Source.IsFake() {
		return nil // it has no position to go on from
	}
	var notices []string
	if j.SeparateStore && j.HasSQL() {
		notices = append(
			notices,
			"delivery is at least once: env.bookkeeping keeps positions outside the sink's transaction, "+
				"so after a crash the last batch is written again, and only a unique key keeps its rows from repeating",
		)
	}
	for _, sink := range j.Sinks {
		notice := "delivery to the " + sink.Plugin() + " sink is at least once: after a crash or a failed commit the last " +
			"batch is sent again"
		if sink.Jdbc == nil && sink.Assert == nil && !slices.Contains(notices, notice) {
			notices = append(notices, notice)
		}
	}
	if j.Bookkeeping.InMemory() {
		notices = append(
			notices,
			"with no SQL sink and no env.bookkeeping, the group's offsets are the job's only position, "+
				"and the ledger and any error limit count from the start of each process",
		)
	}
	return notices
}

// SharePools lets the job use the connections of other jobs that reach a database in the same way.
func (j *Job) SharePools(pools *db.Pools) {
	j.Database.Pools = pools
	j.Bookkeeping.Pools = pools
	for _, handler := range j.Handlers {
		if handler.Table != nil {
			handler.Table.Database.Pools = pools
		}
	}
}

// CloseChain closes the transforms that have opened.
func (j *Job) CloseChain() error {
	if len(j.Chain) == 0 {
		return nil
	}
	return j.Lifecycle.Close(j.Chain)
}
