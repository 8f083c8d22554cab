package dlq

import (
	"context"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
)

// Walk goes through a selection one partition after another, in offset order. It visits no letter twice,
// whatever is done to them meanwhile.
type Walk struct {
	store      Store
	Filter     Filter
	Partitions []kafka.Partition
	// after is the last id that has been dealt with in the first partition.
	after string
}

// NewWalk returns a walk through some partitions, in their order.
func NewWalk(store Store, f Filter, partitions []kafka.Partition) *Walk {
	return &Walk{store: store, Filter: f, Partitions: partitions}
}

// walkAll returns a walk through all the partitions in which the filter may select a letter.
func walkAll(ctx context.Context, q db.Querier, store Store, f Filter) (*Walk, error) {
	positions, err := store.Positions(ctx, q)
	w := NewWalk(store, f, nil)
	for _, position := range positions {
		prefix := IDPrefix(store.Identity(), position.Partition)
		if f.IDs == nil || slices.ContainsFunc(f.IDs, func(id string) bool { return strings.HasPrefix(id, prefix) }) {
			w.Partitions = append(w.Partitions, position.Partition)
		}
	}
	return w, err
}

// peek returns the next ids, which are all of one partition, or none at the end. It returns the same ones again
// until Pass is called.
func (w *Walk) peek(ctx context.Context, q db.Querier, limit int) ([]string, error) {
	return peek(w, limit, func(next Next) ([]string, error) { return w.store.NextIDs(ctx, q, next) })
}

// PeekLetters is peek for whole letters, as many as fit in memory.
func (w *Walk) PeekLetters(ctx context.Context, q db.Querier, limit int) ([]*Letter, error) {
	letters, err := peek(w, limit, func(next Next) ([]*Letter, error) { return w.store.NextLetters(ctx, q, next) })
	if err != nil {
		return nil, err
	}
	letters = WithinBytes(letters, MaxReadBytes)
	return letters, w.store.LoadMessages(ctx, q, letters)
}

func peek[T any](w *Walk, limit int, read func(Next) ([]T, error)) ([]T, error) {
	for len(w.Partitions) > 0 {
		found, err := read(Next{Filter: w.Filter, Partition: w.Partitions[0], After: w.after, Limit: limit})
		if err != nil || len(found) > 0 {
			return found, err
		}
		w.Partitions = w.Partitions[1:]
		w.after = ""
	}
	return nil, nil
}

// Pass moves on to the letters after an id of the first partition.
func (w *Walk) Pass(id string) { w.after = id }
