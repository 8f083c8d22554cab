package store

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spillway/spillway/internal/db"
)

// Lock implements sink.Store. It takes the locks in ascending order, so that two callers cannot deadlock.
func (Sink) Lock(ctx context.Context, tx *db.Tx, ids []int64, exclusive bool) error {
	d := tx.Dialect()
	if len(ids) == 0 || tx.Abilities().SingleWriter {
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

// lockRows is for a server without advisory locks.
// An exclusive lock changes its row, so that the other nodes of a cluster notice it.
func lockRows(ctx context.Context, tx *db.Tx, ids []string, exclusive bool) error {
	if !exclusive {
		held, err := selectTexts(ctx, tx, db.Query{
			Columns: "lock_id",
			From:    nameOf(tx, locks),
			Where:   "lock_id IN (" + strings.Join(ids, ", ") + ")",
			Lock:    db.ForShare,
		})
		if err != nil {
			return err
		}
		ids = slices.DeleteFunc(ids, func(id string) bool { return slices.Contains(held, id) })
	}
	if len(ids) == 0 {
		return nil
	}
	into := locks.InsertIfAbsent()
	into.Increment = []string{"turns"}
	_, err := tx.ExecContext(ctx, insertSQL(tx.Dialect(), into, "("+strings.Join(ids, ", 0), (")+", 0)"))
	return err
}
