package dlq

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/store"
)

// walk goes through a selection one partition after another, in offset order. It meets no letter twice,
// whatever is done to them meanwhile.
type walk struct {
	owner      store.Job
	filter     Filter
	partitions []kafka.Partition
	// after is the last id that has been dealt with in the first partition.
	after string
}

func newWalk(ctx context.Context, q db.Querier, owner store.Job, f Filter) (*walk, error) {
	positions, err := store.Positions{Job: owner.Name}.List(ctx, q)
	w := &walk{owner: owner, filter: f}
	for _, position := range positions {
		prefix := idPrefix(owner, position.Partition)
		if f.ids == nil || slices.ContainsFunc(f.ids, func(id string) bool { return strings.HasPrefix(id, prefix) }) {
			w.partitions = append(w.partitions, position.Partition)
		}
	}
	return w, err
}

// peek returns the next ids, all of the first partition, and none at the end. They come again until pass.
func (w *walk) peek(ctx context.Context, q db.Querier, limit int) ([]string, error) {
	return peek(w, q.Dialect(), limit, func(condition string) ([]string, error) {
		return db.Texts(ctx, q, "SELECT error_id FROM spillway_letters WHERE "+condition)
	})
}

// peekLetters is peek for whole letters, as many as fit in memory.
func (w *walk) peekLetters(ctx context.Context, q db.Querier, limit int) ([]*letter, error) {
	letters, err := peek(w, q.Dialect(), limit, func(condition string) ([]*letter, error) {
		return letterStore{job: w.owner.Name}.read(ctx, q, condition)
	})
	if err != nil {
		return nil, err
	}
	letters = withinBytes(letters, readBytes)
	return letters, loadMessages(ctx, q, letters)
}

func peek[T any](w *walk, d db.Dialect, limit int, read func(condition string) ([]T, error)) ([]T, error) {
	for ; len(w.partitions) > 0; w.partitions, w.after = w.partitions[1:], "" {
		prefix := idPrefix(w.owner, w.partitions[0])
		// With no word of the job, no index but the primary key applies.
		found, err := read(fmt.Sprintf("%s AND %s ORDER BY error_id LIMIT %d", idsBetween(d, max(w.after, prefix), prefix), w.filter.where(d), limit))
		if err != nil || len(found) > 0 {
			return found, err
		}
	}
	return nil, nil
}

func (w *walk) pass(id string) { w.after = id }
