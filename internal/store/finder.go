package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
)

// FinderConnections is the size of a LetterFinder's pool, which lets pages be read while an action runs.
const FinderConnections = 4

// LetterFinder implements dlq.Finder. It is safe for concurrent use.
type LetterFinder struct {
	location Location
	job      string

	mu   sync.Mutex
	pool *db.Pool
	// hasTables is set while the bookkeeping is known to exist, which saves asking the catalog.
	hasTables bool
}

// NewLetterFinder returns a finder of one job's letters. It fails if the location is wrong, as far as that shows
// without a connection.
func NewLetterFinder(location Location, job string) (*LetterFinder, error) {
	f := &LetterFinder{location: location, job: job}
	if _, err := f.open(); err != nil && !errors.Is(err, ErrNoJob) {
		return nil, err
	}
	return f, nil
}

// Find implements dlq.Finder.
func (f *LetterFinder) Find(ctx context.Context) (*db.Pool, dlq.Store, error) {
	pool, err := f.open()
	var state State
	if err == nil {
		state, err = f.readState(ctx, pool)
	}
	if err == nil {
		return pool, Letters{Job: state.Job}, nil
	}
	databaseIsToCome := pool != nil && f.location.IsYetToBeCreated(pool, err)
	if errors.Is(err, ErrNoJob) || databaseIsToCome {
		return nil, nil, nil
	}
	return nil, nil, fmt.Errorf("read the bookkeeping in %s: %w", f.location.Database.OwnPlace(), err)
}

// Close implements dlq.Finder.
func (f *LetterFinder) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.pool != nil {
		f.pool.Close()
	}
}

// open fails with ErrNoJob if the database is a file that the job's first run has yet to create.
func (f *LetterFinder) open() (_ *db.Pool, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.pool == nil {
		f.pool, err = db.Open(f.location.Database, FinderConnections, false)
		if errors.Is(err, fs.ErrNotExist) && f.location.IsCreated {
			err = ErrNoJob
		}
	}
	return f.pool, err
}

func (f *LetterFinder) readState(ctx context.Context, pool *db.Pool) (state State, err error) {
	f.mu.Lock()
	hasTables := f.hasTables
	f.mu.Unlock()
	if hasTables {
		state, err = Read(ctx, pool, f.job)
	} else {
		state, err = Find(ctx, pool, f.job)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hasTables = err == nil
	return state, err
}
