package notify

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/store"
)

// Entry is a message and what has come of it.
type Entry struct {
	Message
	Deliveries []store.Delivery `json:"deliveries"`
}

// Page is part of a job's notifications, newest first.
type Page struct {
	Notifications []Entry `json:"notifications"`
	// Next is empty on the last page.
	Next string `json:"next"`
}

// List returns the page at a cursor, which is empty for the first. A job that has not run has an empty one.
func List(ctx context.Context, options *Options, cursor string, limit int) (*Page, error) {
	stored, err := readStored(ctx, options, cursor, limit+1)
	if err != nil {
		return nil, fmt.Errorf("read the bookkeeping in %s: %w", options.Location.Database, err)
	}
	page := &Page{Notifications: []Entry{}}
	if len(stored) > limit {
		page.Next = stored[limit-1].ID
		stored = stored[:limit]
	}
	for _, one := range stored {
		m, err := decode(one.Body)
		if err != nil {
			return nil, err
		}
		page.Notifications = append(page.Notifications, Entry{Message: m, Deliveries: one.Deliveries})
	}
	return page, nil
}

func readStored(ctx context.Context, options *Options, before string, limit int) ([]store.Notification, error) {
	pool, err := db.Open(options.Location.Database, 1, false)
	if errors.Is(err, fs.ErrNotExist) && options.Location.IsCreated {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer pool.Close()
	state, err := store.Find(ctx, pool, options.JobName)
	if errors.Is(err, store.ErrNoJob) || options.Location.IsYetToBeCreated(pool, err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return state.Notifications(ctx, pool, before, limit)
}
