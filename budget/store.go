package budget

import (
	"context"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/offsets"
)

// Store holds one job's committed counts. They are the truth, from which a counter is rebuilt.
// Package store implements it, and also saves each Grant.
type Store interface {
	// LockPositions returns every position once the transactions in flight have ended, and holds off new ones.
	LockPositions(ctx context.Context, tx *db.Tx) ([]offsets.Position, error)
	// Load returns the counts of a generation, by partition.
	Load(ctx context.Context, q db.Querier, generation int64) (map[kafka.Partition]Counts, error)
	// Totals returns the whole group's counts, within windows that end now.
	Totals(ctx context.Context, q db.Querier, policy Policy, now int64) (Totals, error)
	// Now returns the database's time.
	Now(ctx context.Context, q db.Querier) (time.Time, error)
}

// CapStore is one job's view of what all the jobs of a bookkeeping share for max_pending_letters.
type CapStore interface {
	// CountPending counts the pending letters of all jobs. It is slow if there are many.
	CountPending(ctx context.Context, q db.Querier) (int64, error)
	// CountRejected returns how many rows all jobs have ever rejected or closed as a window's total, and how many jobs
	// have registered a cap. It reads no letter.
	CountRejected(ctx context.Context, q db.Querier) (rejected, cappedJobs int64, err error)
	// RegisterCap gives the job a row to lock, unless it has one.
	RegisterCap(ctx context.Context, q db.Querier) error
	// LockOwnCap locks that row until the transaction ends.
	LockOwnCap(ctx context.Context, tx *db.Tx) error
	// LockAllCaps locks the rows of all jobs.
	LockAllCaps(ctx context.Context, tx *db.Tx) error
}
