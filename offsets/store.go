package offsets

import (
	"context"
	"errors"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// ErrFenced means that a member may not commit, because a position has changed since the member last wrote it.
var ErrFenced = errors.New("another member has claimed the partition")

// Job identifies one job's bookkeeping.
type Job struct {
	Name string
	// UID is made with the bookkeeping, so that a job of the same name in another database is a different job.
	UID string
	// Generation rises when positions are reset.
	Generation int64
	// Recovery is when the job last went on after its database had lost commits, in milliseconds, or zero. It is a time
	// and not a count, because the database may lose a recovery too, and the next must still be greater.
	Recovery int64
}

// NoUID is the UID of a job that has no database, whose bookkeeping lasts only as long as its process.
const NoUID = "none"

// InOwnSchema ends the UID of a job whose bookkeeping was made in a schema of its own. The group's offsets carry the
// UID, so they show that the job has run there even to a user who cannot see that schema.
const InOwnSchema = "-own"

// Store is what this package reads of one job's bookkeeping. Package store implements it, and also has the
// statements that claim, fence and save positions.
type Store interface {
	Identity() Job
	// Positions returns every position, in the order of ComparePartitions.
	Positions(ctx context.Context, q db.Querier) ([]Position, error)
	// Members returns the members that have not left, alive or not, oldest first.
	Members(ctx context.Context, q db.Querier) ([]Member, error)
	// LastSetup returns the setup of the member that started last.
	LastSetup(ctx context.Context, q db.Querier) (Setup, error)
	// PreparedTableNames returns the sink's tables whose save modes have been applied.
	PreparedTableNames(ctx context.Context, q db.Querier) ([]row.TableName, error)
}
