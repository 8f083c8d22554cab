package console

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/retry"
)

// A page that takes longer than suspiciousPage has its database pinged, which gets pingPatience to answer.
const suspiciousPage, pingPatience = 2 * time.Second, 3 * time.Second

// watchDatabase ends a page's work if its database has hung, and not if its query is only slow.
func (j *servedJob) watchDatabase(ctx context.Context, cancel context.CancelCauseFunc) {
	if j.Bookkeeping.Abilities().IsFile {
		return
	}
	for retry.Sleep(ctx, suspiciousPage) == nil {
		if err := j.ping(ctx); err != nil && ctx.Err() == nil {
			cancel(err)
		}
	}
}

// ping fails only if there is no answer.
func (j *servedJob) ping(ctx context.Context) error {
	alone := j.Bookkeeping
	alone.Pools = nil // a shared pool may only be busy
	pool, err := db.Open(alone, 1, false)
	if err != nil {
		return err
	}
	defer pool.Close()
	ctx, cancel := context.WithTimeout(ctx, pingPatience)
	defer cancel()
	if _, err := db.Texts(ctx, pool, "SELECT 'here'"); err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("no answer within %s: %w", pingPatience, err)
	}
	return nil
}
