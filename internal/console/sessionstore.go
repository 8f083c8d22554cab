package console

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/store"
)

const (
	sessionConnections = 2
	sessionTimeout     = 3 * time.Second
	signOutRetryWait   = time.Second
	// knownSessionPatience is how long a request waits to hear whether its session was ended on another member.
	knownSessionPatience = time.Second
)

// sessionStore knows which sessions are open. They are in the bookkeeping, so that a sign-in and a sign-out
// count for every member. They are in memory too, because the console is wanted most when a server is failing.
type sessionStore struct {
	database db.Settings
	log      *slog.Logger
	retries  sync.WaitGroup
	lookups  singleflight.Group
	// isSlow is set while the bookkeeping does not answer.
	isSlow atomic.Bool

	mu    sync.Mutex
	db    *db.Pool
	known map[string]knownSession
}

type knownSession struct {
	state  sessionState
	expiry time.Time
}

type sessionState int

const (
	sessionUnknown sessionState = iota
	// A stored session was in the bookkeeping when this process last looked.
	sessionStored
	// A local session could not be stored, and lasts only as long as this process.
	sessionLocal
	sessionEnded
)

func newSessionStore(database db.Settings, log *slog.Logger) *sessionStore {
	return &sessionStore{database: database, log: log, known: map[string]knownSession{}}
}

func (st *sessionStore) begin(ctx context.Context, s session) {
	err := st.query(ctx,
		func(ctx context.Context, pool *db.Pool) error { return store.AddSession(ctx, pool, s.id, s.expiry) })
	if err != nil {
		st.log.Info("a session cannot be stored in the bookkeeping, so only this process knows it", "error", err)
		st.remember(s, sessionLocal)
		return
	}
	st.remember(s, sessionStored)
}

// isOpen fails only for a session that this process has never seen, while the bookkeeping does not answer.
func (st *sessionStore) isOpen(ctx context.Context, s session) (bool, error) {
	state := st.stateOf(s)
	if state == sessionLocal || state == sessionEnded {
		return state == sessionLocal, nil
	}
	if state == sessionUnknown {
		return st.lookUp(ctx, s)
	}
	// An outage signs nobody out, and must not slow the pages of jobs on other databases.
	answered := st.lookups.DoChan(s.id, func() (any, error) { return st.lookUp(context.WithoutCancel(ctx), s) })
	if !st.isSlow.Load() {
		select {
		case <-answered:
		case <-time.After(knownSessionPatience):
			st.isSlow.Store(true)
		}
	}
	return st.stateOf(s) == sessionStored, nil
}

func (st *sessionStore) lookUp(ctx context.Context, s session) (found bool, err error) {
	began := time.Now()
	err = st.query(ctx, func(ctx context.Context, pool *db.Pool) (err error) {
		found, err = store.HasSession(ctx, pool, s.id)
		return err
	})
	switch {
	case err != nil:
		err = fmt.Errorf("look for a session in the bookkeeping: %w", err)
	case found:
		st.remember(s, sessionStored)
	case st.stateOf(s) == sessionStored:
		st.remember(s, sessionEnded)
	}
	st.isSlow.Store(err != nil && time.Since(began) > knownSessionPatience)
	return found, err
}

// end closes a session here at once. If the bookkeeping does not answer, it keeps trying until ctx ends.
func (st *sessionStore) end(ctx context.Context, s session) {
	state := st.stateOf(s)
	st.remember(s, sessionEnded)
	if state == sessionLocal {
		return
	}
	remove := func(ctx context.Context, pool *db.Pool) error { return store.DeleteSession(ctx, pool, s.id) }
	err := st.query(ctx, remove)
	if err == nil || state == sessionEnded { // the first sign-out is still trying
		return
	}
	st.log.Warn("other members have yet to learn of a sign-out; will retry", "error", err)
	st.retries.Go(func() {
		for err != nil && time.Now().Before(s.expiry) {
			if retry.Sleep(ctx, signOutRetryWait) != nil {
				return
			}
			err = st.query(ctx, remove)
		}
	})
}

func (st *sessionStore) stateOf(s session) sessionState {
	st.mu.Lock()
	defer st.mu.Unlock()
	return st.known[s.id].state
}

// remember records the state of a session, unless it has ended. A request may read the session as stored just before a
// sign-out and record that just after, which must not open it again.
func (st *sessionStore) remember(s session, state sessionState) {
	st.mu.Lock()
	defer st.mu.Unlock()
	switch st.known[s.id].state {
	case sessionEnded:
		return
	case sessionUnknown:
		maps.DeleteFunc(st.known, func(_ string, other knownSession) bool { return time.Now().After(other.expiry) })
	}
	st.known[s.id] = knownSession{state: state, expiry: s.expiry}
}

func (st *sessionStore) query(ctx context.Context, run func(context.Context, *db.Pool) error) error {
	pool, err := st.connect()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, sessionTimeout)
	defer cancel()
	return run(ctx, pool)
}

// connect waits for the first use, since an SQLite file does not exist before the job has run.
func (st *sessionStore) connect() (_ *db.Pool, err error) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.db == nil {
		st.db, err = db.Open(st.database, sessionConnections, false)
	}
	return st.db, err
}

// close waits for the retries of sign-outs, so the context that was passed to end must be cancelled first.
func (st *sessionStore) close() {
	st.retries.Wait()
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.db != nil {
		st.db.Close()
	}
}
