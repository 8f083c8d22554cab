package console

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/store"
)

const (
	sessionConnections = 2
	sessionTimeout     = 3 * time.Second
	signOutRetryWait   = time.Second
)

// sessionStore knows which sessions are open. They are in the bookkeeping, so that a sign-in and a sign-out
// count for every member. They are in memory too, because the console is wanted most when a server is failing.
type sessionStore struct {
	database db.Settings
	log      *slog.Logger
	retries  sync.WaitGroup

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
	var found bool
	err := st.query(ctx, func(ctx context.Context, pool *db.Pool) (err error) {
		found, err = store.HasSession(ctx, pool, s.id)
		return err
	})
	switch {
	case err != nil && state == sessionStored:
		return true, nil // an outage signs nobody out
	case err != nil:
		return false, fmt.Errorf("look for a session in the bookkeeping: %w", err)
	case found:
		st.remember(s, sessionStored)
	case state == sessionStored:
		st.remember(s, sessionEnded)
	}
	return found, nil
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
