package budget

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/db"
)

// CapError means that the jobs which share a bookkeeping have as many pending letters as one of them allows.
type CapError struct{ Cap int64 }

func (e *CapError) Error() string {
	return fmt.Sprintf(
		"the jobs that share this bookkeeping have reached max_pending_letters = %d; replay or ignore some letters, "+
			"or raise the cap",
		e.Cap,
	)
}

// CheckCap fails with a *CapError if no more letters may be made.
func CheckCap(ctx context.Context, q db.Querier, store CapStore, limits *Limits) error {
	if limits.MaxPendingLetters == 0 {
		return nil
	}
	pending, err := store.CountPending(ctx, q)
	if err == nil && pending >= limits.MaxPendingLetters {
		return &CapError{Cap: limits.MaxPendingLetters}
	}
	return err
}

// recountInterval is how soon a member that is near the cap sees that letters have been settled.
const recountInterval = 5 * time.Second

// Cap holds one member to max_pending_letters. Call RegisterCap on its store before the job's limits have a cap.
//
// Each job with a cap has a row in spillway_caps. While half of the cap is free, the jobs have equal shares of that
// half for their transactions in flight, and one that stays within its share locks only its own job's row. Any other
// locks every row, and so counts exactly.
type Cap struct {
	Store CapStore

	mu sync.Mutex
	// Only a rejection or a total makes a pending letter. So the positions bound how far they have risen since they
	// were counted, and they need counting only near the cap.
	countedAt         time.Time
	pending, rejected int64
}

// Allow returns how many of some letters a transaction may make, which may have made others earlier.
func (c *Cap) Allow(ctx context.Context, tx *db.Tx, limits *Limits, letters int, earlier int64) (int, error) {
	limit := limits.MaxPendingLetters
	if limit == 0 || letters == 0 {
		return letters, nil
	}
	within, err := c.takeShare(ctx, tx, limit, earlier+int64(letters))
	if err != nil || within {
		return letters, err
	}
	if err := c.Store.LockAllCaps(ctx, tx); err != nil {
		return 0, err
	}
	pending, _, err := c.measure(ctx, tx, func(bound int64) bool { return bound+int64(letters) > limit })
	return int(min(int64(letters), max(limit-pending, 0))), err
}

// takeShare locks the job's own row if some letters are within its share, and reports whether they are.
func (c *Cap) takeShare(ctx context.Context, tx *db.Tx, limit, letters int64) (bool, error) {
	isWithin := func() (bool, error) {
		half := limit / 2
		pending, jobs, err := c.measure(ctx, tx, func(bound int64) bool {
			return bound > half && time.Since(c.countedAt) > recountInterval
		})
		return pending <= half && letters*jobs <= half, err
	}
	// Two transactions that each held their own row and then wanted all would deadlock, so the first look takes no
	// lock.
	if within, err := isWithin(); err != nil || !within {
		return false, err
	}
	if err := c.Store.LockOwnCap(ctx, tx); err != nil {
		return false, err
	}
	return isWithin()
}

// measure returns at least the number of pending letters, and the number of jobs with a cap.
// It counts the letters if that bound is too rough.
func (c *Cap) measure(
	ctx context.Context, tx *db.Tx, isTooRough func(bound int64) bool,
) (pending, jobs int64, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	rejected, jobs, err := c.Store.CountRejected(ctx, tx)
	if err != nil {
		return 0, 0, err
	}
	bound := c.pending + rejected - c.rejected
	if !c.countedAt.IsZero() && rejected >= c.rejected && !isTooRough(bound) {
		return bound, jobs, nil
	}
	pending, err = c.Store.CountPending(ctx, tx)
	if err != nil {
		return 0, 0, err
	}
	c.countedAt = time.Now()
	c.pending = pending
	c.rejected = rejected
	return pending, jobs, nil
}
