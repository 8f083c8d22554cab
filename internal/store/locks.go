package store

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spillway/spillway/internal/db"
)

// Lock holds some numbers, for all jobs, until the transaction ends. It takes them in one order.
func (Sink) Lock(ctx context.Context, tx *db.Tx, ids []int64, exclusive bool) error {
	d := tx.Dialect()
	if len(ids) == 0 || d.Syntax().ForUpdate == "" { // a database that locks no rows has one writer
		return nil
	}
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	var advisory, numbers []string
	for _, id := range ids {
		advisory = append(advisory, d.AdvisoryLock(id, exclusive))
		numbers = append(numbers, strconv.FormatInt(id, 10))
	}
	if advisory[0] == "" {
		return lockRows(ctx, tx, numbers, exclusive)
	}
	_, err := tx.ExecContext(ctx, strings.Join(advisory, "; "))
	return err
}

// lockRows is for MySQL. An exclusive lock changes its row, so that the other nodes of a cluster notice it.
func lockRows(ctx context.Context, tx *db.Tx, ids []string, exclusive bool) error {
	if !exclusive {
		held, err := db.Texts(ctx, tx,
			"SELECT lock_id FROM spillway_locks WHERE lock_id IN ("+strings.Join(ids, ", ")+") LOCK IN SHARE MODE")
		if err != nil {
			return err
		}
		ids = slices.DeleteFunc(ids, func(id string) bool { return slices.Contains(held, id) })
	}
	if len(ids) == 0 {
		return nil
	}
	_, err := tx.ExecContext(ctx, "INSERT INTO spillway_locks (lock_id, turns) VALUES ("+strings.Join(ids, ", 0), (")+
		", 0) ON DUPLICATE KEY UPDATE turns = turns + 1")
	return err
}
