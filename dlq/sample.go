package dlq

import (
	"context"
	"slices"

	"github.com/spillway/spillway/internal/db"
)

// sampledNewest is how many of a selection's newest letters are in its sample.
const sampledNewest = 20

// Sample returns a letter of each of a selection's largest causes, and its newest letters, as many as fit in memory.
// Each has its message, unless that is gone.
func (q *Queue) Sample(ctx context.Context, f Filter) (letters []*Letter, err error) {
	stats, err := q.Stats(ctx, f)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, cause := range stats.Causes {
		ids = append(ids, cause.ExampleID)
	}
	err = q.read(ctx, func(pool *db.Pool, store Store) error {
		marks, err := store.Newest(ctx, pool, f, nil, sampledNewest)
		if err != nil {
			return err
		}
		for _, mark := range marks {
			if !slices.Contains(ids, mark.ID) {
				ids = append(ids, mark.ID)
			}
		}
		letters, err = store.Load(ctx, pool, ids)
		if err != nil {
			return err
		}
		letters = WithinBytes(letters, MaxReadBytes)
		return store.LoadMessages(ctx, pool, letters)
	})
	if err != nil {
		return nil, err
	}
	return FetchMessages(ctx, q.Fetcher, letters, MaxReadBytes)
}
