package dlq

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync"

	"github.com/spillway/spillway/internal/books"
	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sqldb"
)

// queueConnections lets pages be read while an action runs.
const queueConnections = 4

// ErrNoLetter means that the job has no letter with an id.
var ErrNoLetter = errors.New("the job has no such letter")

// RequestError is a request that cannot be met as it stands.
type RequestError struct{ Unreplayed string }

func (e *RequestError) Error() string { return e.Unreplayed }

func refuse(format string, args ...any) error {
	return &RequestError{Unreplayed: fmt.Sprintf(format, args...)}
}

// Queue is a job's letters, for the command line, the API and the console. It works whether or not the job
// is running, and is safe for concurrent use. A job that has not run has an empty one.
type Queue struct {
	job     *job.Job
	log     *slog.Logger
	letters letterStore
	fetcher *kafka.Fetcher

	mu sync.Mutex
	db *sqldb.Pool
	// hasTables is set once the bookkeeping has been seen to exist.
	hasTables bool
}

// OpenQueue connects to nothing yet.
func OpenQueue(j *job.Job, log *slog.Logger) (*Queue, error) {
	q := &Queue{job: j, log: log, letters: letterStore{job: j.Name}, fetcher: kafka.NewFetcher(kafka.Options(j.Source))}
	if _, err := q.connect(); err != nil && !errors.Is(err, books.ErrNoJob) {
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
func (q *Queue) makesDatabase() bool { return q.job.SeparateStore || sink.Creates(q.job) }

func (q *Queue) connect() (_ *sqldb.Pool, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.db == nil {
		q.db, err = sink.Connect(q.job.Bookkeeping, queueConnections, false)
		if errors.Is(err, fs.ErrNotExist) && q.makesDatabase() {
			err = books.ErrNoJob
		}
	}
	return q.db, err
}

// read runs body on the job's bookkeeping, unless it has none yet.
func (q *Queue) read(ctx context.Context, body func(*sqldb.Pool, books.Job) error) error {
	pool, err := q.connect()
	var state books.State
	if err == nil {
		state, err = q.state(ctx, pool)
	}
	switch {
	case errors.Is(err, books.ErrNoJob), err != nil && pool != nil && !q.job.SeparateStore && q.makesDatabase() && pool.Dialect().IsNoDatabase(err):
		return nil
	case err != nil:
		return fmt.Errorf("read the bookkeeping in %s: %w", q.job.Bookkeeping, err)
	}
	return body(pool, state.Job)
}

func (q *Queue) state(ctx context.Context, pool *sqldb.Pool) (books.State, error) {
	q.mu.Lock()
	hasTables := q.hasTables
	q.mu.Unlock()
	var state books.State
	var err error
	if hasTables {
		state, err = books.Read(ctx, pool, q.job.Name)
	} else {
		state, err = books.Find(ctx, pool, q.job.Name)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.hasTables = err == nil
	return state, err
}

// Revision changes when letters arrive, and when someone acts on them.
func (q *Queue) Revision(ctx context.Context) (string, error) {
	var rejected, acted int64
	err := q.read(ctx, func(pool *sqldb.Pool, owner books.Job) error {
		return sqldb.Select(ctx, pool, sqldb.Into(&rejected, &acted), `SELECT
			(SELECT COALESCE(SUM(rejected), 0) FROM spillway_positions WHERE job = ?),
			(SELECT COALESCE(MAX(updated_at), 0) FROM spillway_activity WHERE job = ? AND action IN ('replay', 'retry', 'ignore', 'purge'))`,
			owner.Name, owner.Name)
	})
	return fmt.Sprint(rejected, "-", acted), err
}

// ActivityPage is part of the activity log, newest first.
type ActivityPage struct {
	Actions []books.Action `json:"actions"`
	// Next is empty on the last page.
	Next string `json:"next"`
}

// Activity returns the page at a cursor, which is empty for the first.
func (q *Queue) Activity(ctx context.Context, cursor string, limit int) (*ActivityPage, error) {
	if err := checkPaging(cursor, limit); err != nil {
		return nil, err
	}
	page := &ActivityPage{Actions: []books.Action{}}
	err := q.read(ctx, func(pool *sqldb.Pool, owner books.Job) (err error) {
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
func (q *Queue) Log(ctx context.Context, action books.Action) error {
	return q.read(ctx, func(pool *sqldb.Pool, owner books.Job) error {
		_, err := owner.Log(ctx, pool, action)
		return err
	})
}
