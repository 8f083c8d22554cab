package dlq

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/store"
)

// queueConnections lets pages be read while an action runs.
const queueConnections = 4

// ErrNoLetter means that the job has no letter with an id.
var ErrNoLetter = errors.New("the job has no such letter")

// Queue is a job's letters, for the command line, the API and the console. It works whether or not the job
// is running, and is safe for concurrent use. A job that has not run has an empty one.
type Queue struct {
	job     *QueueOptions
	log     *slog.Logger
	letters letterStore
	fetcher *kafka.Fetcher

	mu sync.Mutex
	db *db.Pool
	// hasTables is set once the bookkeeping has been seen to exist.
	hasTables bool
}

// OpenQueue connects to nothing yet.
func OpenQueue(j *QueueOptions, log *slog.Logger) (*Queue, error) {
	q := &Queue{job: j, log: log, letters: letterStore{job: j.Letters.JobName}, fetcher: kafka.NewFetcher(kafka.Options(j.Pipeline.Source.Config))}
	if _, err := q.connect(); err != nil && !errors.Is(err, store.ErrNoJob) {
		return nil, err
	}
	return q, nil
}

// Close ends the queue's connections.
func (q *Queue) Close() {
	q.fetcher.Close()
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.db != nil {
		q.db.Close()
	}
}

// makesDatabase reports whether the job's first run creates the database of its bookkeeping.
func (q *Queue) makesDatabase() bool { return q.job.Store.IsCreated }

func (q *Queue) connect() (_ *db.Pool, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.db == nil {
		q.db, err = db.Open(q.job.Store.Database, queueConnections, false)
		if errors.Is(err, fs.ErrNotExist) && q.makesDatabase() {
			err = store.ErrNoJob
		}
	}
	return q.db, err
}

// read runs body on the job's bookkeeping, unless it has none yet.
func (q *Queue) read(ctx context.Context, body func(*db.Pool, store.Job) error) error {
	pool, err := q.connect()
	var state store.State
	if err == nil {
		state, err = q.state(ctx, pool)
	}
	switch {
	case errors.Is(err, store.ErrNoJob), err != nil && pool != nil && !q.job.Store.IsSeparate && q.makesDatabase() && pool.Dialect().IsNoDatabase(err):
		return nil
	case err != nil:
		return fmt.Errorf("read the bookkeeping in %s: %w", q.job.Store.Database, err)
	}
	return body(pool, state.Job)
}

func (q *Queue) state(ctx context.Context, pool *db.Pool) (store.State, error) {
	q.mu.Lock()
	hasTables := q.hasTables
	q.mu.Unlock()
	var state store.State
	var err error
	if hasTables {
		state, err = store.Read(ctx, pool, q.job.Letters.JobName)
	} else {
		state, err = store.Find(ctx, pool, q.job.Letters.JobName)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.hasTables = err == nil
	return state, err
}

// Revision changes when letters arrive, and when someone acts on them.
func (q *Queue) Revision(ctx context.Context) (string, error) {
	var rejected, acted int64
	err := q.read(ctx, func(pool *db.Pool, owner store.Job) error {
		return db.Select(ctx, pool, db.Into(&rejected, &acted), `SELECT
			(SELECT COALESCE(SUM(rejected), 0) FROM spillway_positions WHERE job = ?),
			(SELECT COALESCE(MAX(updated_at), 0) FROM spillway_activity WHERE job = ? AND action IN ('replay', 'retry', 'ignore', 'purge'))`,
			owner.Name, owner.Name)
	})
	return fmt.Sprint(rejected, "-", acted), err
}

// ActivityPage is part of the activity log, newest first.
type ActivityPage struct {
	Actions []store.Action `json:"actions"`
	// Next is empty on the last page.
	Next string `json:"next"`
}

// Activity returns the page at a cursor, which is empty for the first.
func (q *Queue) Activity(ctx context.Context, cursor string, limit int) (*ActivityPage, error) {
	if err := checkPaging(cursor, limit); err != nil {
		return nil, err
	}
	page := &ActivityPage{Actions: []store.Action{}}
	err := q.read(ctx, func(pool *db.Pool, owner store.Job) (err error) {
		page.Actions, err = owner.Actions(ctx, pool, cursor, limit+1)
		if len(page.Actions) > limit {
			page.Next = page.Actions[limit-1].ID
			page.Actions = page.Actions[:limit]
		}
		return err
	})
	return page, err
}

// Log adds to the activity log something that was done outside the queue.
func (q *Queue) Log(ctx context.Context, action store.Action) error {
	return q.read(ctx, func(pool *db.Pool, owner store.Job) error {
		_, err := owner.Log(ctx, pool, action)
		return err
	})
}
