package budget

import (
	"context"
	"fmt"
	"sync"

	"github.com/spillway/spillway/internal/sqldb"
)

// CapError means that the jobs which share a bookkeeping have as many pending letters as one of them allows.
type CapError struct{ Cap int64 }

func (e *CapError) Error() string {
	return fmt.Sprintf("the jobs that share this bookkeeping have reached max_pending_letters = %d; replay or ignore some letters, or raise the cap", e.Cap)
}

// CheckCap fails with a *CapError if no more letters may be made.
func CheckCap(ctx context.Context, q sqldb.Querier, limits *Limits) error {
	if limits.MaxPendingLetters == 0 {
		return nil
	}
	pending, err := countPending(ctx, q)
	if err == nil && pending >= limits.MaxPendingLetters {
		return &CapError{Cap: limits.MaxPendingLetters}
	}
	return err
}

func countPending(ctx context.Context, q sqldb.Querier) (pending int64, err error) {
	err = sqldb.Select(ctx, q, sqldb.Into(&pending),
		"SELECT COUNT(*) FROM spillway_jobs j JOIN spillway_letters l ON l.job = j.job AND l.status = 'pending'")
	return pending, err
}

// Cap holds one member to max_pending_letters. Its zero value is ready.
type Cap struct {
	mu sync.Mutex
	// Only a rejection or a total makes a pending letter. So the positions bound how far they have risen since they were
	// counted, and they need counting only near the cap.
	counted           bool
	pending, rejected int64
}

// Allow returns how many of some letters a transaction may make. Other transactions that ask wait until it ends.
func (c *Cap) Allow(ctx context.Context, tx *sqldb.Tx, limits *Limits, letters int) (int, error) {
	if limits.MaxPendingLetters == 0 || letters == 0 {
		return letters, nil
	}
	// This table's one row is all that the jobs have in common.
	if _, err := tx.ExecContext(ctx, "UPDATE spillway_format SET version = version"); err != nil {
		return 0, err
	}
	var rejected int64
	if err := sqldb.Select(ctx, tx, sqldb.Into(&rejected), "SELECT COALESCE(SUM(rejected + totals), 0) FROM spillway_positions"); err != nil {
		return 0, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counted && rejected >= c.rejected && c.pending+rejected-c.rejected+int64(letters) <= limits.MaxPendingLetters {
		return letters, nil
	}
	pending, err := countPending(ctx, tx)
	if err != nil {
		return 0, err
	}
	c.counted, c.pending, c.rejected = true, pending, rejected
	return int(min(int64(letters), max(limits.MaxPendingLetters-pending, 0))), nil
}
