package store

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/spillway/spillway/internal/db"
)

// Lock implements sink.Store. It takes the locks in ascending order, so that two callers cannot deadlock.
func (Sink) Lock(ctx context.Context, tx *db.Tx, ids []int64, exclusive, wereHeld bool) error {
	d := tx.Dialect()
	if len(ids) == 0 || tx.Abilities().SingleWriter {
		return nil
	}
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	var advisory []db.Request
	var numbers []string
	for _, id := range ids {
		advisory = append(advisory, db.Request{SQL: d.AdvisoryLock(id, exclusive), Row: db.IgnoreRow})
		numbers = append(numbers, strconv.FormatInt(id, 10))
	}
	switch {
	case advisory[0].SQL != "":
		return tx.Later(ctx, advisory...)
	case wereHeld && !exclusive && tx.IsPipelined():
		return shareRows(ctx, tx, numbers)
	default:
		return lockRows(ctx, tx, numbers, exclusive)
	}
}

func rowsToShare(tx *db.Tx, ids []string) db.Query {
	return db.Query{
		Columns: "lock_id",
		From:    nameOf(tx, locks),
		Where:   "lock_id IN (" + strings.Join(ids, ", ") + ")",
		Lock:    db.ForShare,
	}
}

// shareRows is lockRows for rows that are expected to be there, so that it need not wait for the answer.
func shareRows(ctx context.Context, tx *db.Tx, ids []string) error {
	held := 0
	return tx.Later(ctx, db.Request{
		SQL: tx.Dialect().Select(rowsToShare(tx, ids)),
		Row: func([][]byte) error {
			held++
			return nil
		},
		Done: func(int64) error {
			if held < len(ids) {
				return errors.New("a row of spillway_locks has been deleted")
			}
			return nil
		},
	})
}

// lockRows is for a server without advisory locks.
// An exclusive lock changes its row, so that the other nodes of a cluster notice it.
func lockRows(ctx context.Context, tx *db.Tx, ids []string, exclusive bool) error {
	if !exclusive {
		held, err := selectTexts(ctx, tx, rowsToShare(tx, ids))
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
