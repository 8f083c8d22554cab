package dlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
)

// ErrNoLetter means that the job has no letter with an id.
var ErrNoLetter = errors.New("the job has no such letter")

// Queue is a job's letters, for the command line, the API and the console. It works whether or not the job
// is running, and is safe for concurrent use. A job that has not run has an empty one.
type Queue struct {
	job    QueueOptions
	finder Finder
	log    *slog.Logger
	// Fetcher reads messages from the source topics.
	Fetcher *kafka.Fetcher
}

// NewQueue returns a queue that connects to nothing yet. It closes the finder when it is closed.
func NewQueue(options QueueOptions, finder Finder, log *slog.Logger) *Queue {
	fetcher := kafka.NewFetcher(kafka.Options(options.Pipeline.Source.Config))
	return &Queue{job: options, finder: finder, log: log, Fetcher: fetcher}
}

// Close ends the queue's connections.
func (q *Queue) Close() {
	q.Fetcher.Close()
	q.finder.Close()
}

// Zone is the one in which a filter's times are read, unless they name their own.
func (q *Queue) Zone() *time.Location { return cmp.Or(q.job.Pipeline.Coercer.Zone, time.UTC) }

// read runs body on the job's bookkeeping, unless it has none yet.
func (q *Queue) read(ctx context.Context, body func(*db.Pool, Store) error) error {
	pool, store, err := q.finder.Find(ctx)
	if err != nil || store == nil {
		return err
	}
	return body(pool, store)
}

// Revision changes when letters arrive, and when someone acts on them.
func (q *Queue) Revision(ctx context.Context) (string, error) {
	var rejected, acted int64
	err := q.read(ctx, func(pool *db.Pool, store Store) (err error) {
		rejected, acted, err = store.LastChange(ctx, pool)
		return err
	})
	return fmt.Sprint(rejected, "-", acted), err
}

// ActivityPage is part of the activity log, newest first.
type ActivityPage struct {
	Actions []Action `json:"actions"`
	// Next is empty on the last page.
	Next string `json:"next"`
}

// Activity returns the page at a cursor, which is empty for the first.
func (q *Queue) Activity(ctx context.Context, cursor string, limit int) (*ActivityPage, error) {
	if err := checkPaging(cursor, limit); err != nil {
		return nil, err
	}
	page := &ActivityPage{Actions: []Action{}}
	err := q.read(ctx, func(pool *db.Pool, store Store) (err error) {
		page.Actions, err = store.Actions(ctx, pool, cursor, limit+1)
		if len(page.Actions) > limit {
			page.Next = page.Actions[limit-1].ID
			page.Actions = page.Actions[:limit]
		}
		return err
	})
	return page, err
}

// Log adds to the activity log something that was done outside the queue.
func (q *Queue) Log(ctx context.Context, action Action) error {
	return q.read(ctx, func(pool *db.Pool, store Store) error {
		_, err := store.Log(ctx, pool, action)
		return err
	})
}
