package processor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/redisdb"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
)

// A session is one stay in the consumer group, within one generation of the job. A member that can no longer trust
// what it holds in memory ends its session and begins another, which finds everything out as a starting member does.

// shortestSession keeps a reason that lasts from making a hot loop.
const shortestSession = time.Second

// rejoinError ends a session, and not the member.
type rejoinError struct{ reason string }

func (e *rejoinError) Error() string { return "joining the group again: " + e.reason }

func rejoin(format string, args ...any) error {
	return retry.Permanent(&rejoinError{reason: fmt.Sprintf(format, args...)})
}

// runSessions returns why the last one ended.
func (m *Member) runSessions(ctx context.Context) error {
	for {
		began := time.Now()
		err := m.runSession(ctx)
		again, isRejoin := errors.AsType[*rejoinError](err)
		if !isRejoin {
			return err
		}
		m.log.Info("joining the group again", "reason", again.reason)
		// The old consumer's callbacks must not meet the new one's partitions.
		select {
		case <-m.consumerClosed:
		case <-ctx.Done():
			return ctx.Err()
		}
		m.forgetSession()
		if !sleep(ctx, shortestSession-time.Since(began)) {
			return ctx.Err()
		}
	}
}

func (m *Member) runSession(ctx context.Context) error {
	if err := m.beginSession(ctx); err != nil {
		return err
	}
	var telling sync.WaitGroup
	running, stopTelling := context.WithCancel(ctx)
	telling.Go(func() { m.logProgress(running, m.ProgressInterval) })
	telling.Go(func() { m.showProgress(running, m.OnProgress) })
	m.process(ctx)
	stopTelling()
	telling.Wait()
	m.logCauses()
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.verdict
}

func (m *Member) beginSession(ctx context.Context) error {
	if err := m.enrol(ctx); err != nil {
		return err
	}
	err := m.runPhases(ctx, []phase{
		{"read the job's generation", m.adoptGeneration},
		{"open the dead-letter destinations", m.openLetters},
		{"find the job's positions", m.findPositions},
		{"read the state", m.warnOfOrphans},
		{"register as a member", m.register},
		{"prepare the sink's tables", m.prepareTables},
		{"record the job's tables", m.recordSetup},
	})
	if err != nil {
		return err
	}
	var shared *redisdb.Settings
	if m.sharesBudget() {
		shared = m.job.Redis
	}
	m.gate = budget.NewGate(m.db, m.jobState.Job, shared, m.log)
	if !m.started {
		m.log.Info("starting", "job", m.job.JobName, "member", m.id, "group", m.job.Pipeline.Source.Group)
		m.started = true
	}
	return nil
}

func (m *Member) forgetSession() {
	m.closeSession()
	m.workers = nil
	m.stopped.Store(false)
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.owned)
	clear(m.unclaimed)
	m.joined = false
	m.verdict = nil
}

func (m *Member) closeSession() {
	if m.gate != nil {
		m.gate.Close()
		m.gate = nil
	}
	if m.letters != nil {
		m.letters.Close()
		m.letters = nil
	}
}

func (m *Member) adoptGeneration(ctx context.Context) error {
	state, err := m.readState(ctx, m.db)
	if err != nil && !errors.As(err, new(*rejoinError)) {
		return err
	}
	m.jobState.Generation = state.Generation
	m.group = offsets.NewGroup(m.admin, m.job.Pipeline.Source.Config, m.jobState.Job)
	return nil
}

// readState fails unless the job is still the one of this session.
func (m *Member) readState(ctx context.Context, q db.Querier) (store.State, error) {
	state, err := store.Read(ctx, q, m.job.JobName)
	switch {
	case err != nil && !errors.Is(err, store.ErrNoJob):
		return state, err
	case state.UID != m.jobState.UID || state.Generation < m.jobState.Generation:
		return state, offsets.OutsideChange("the job's bookkeeping was reset or replaced while this member ran")
	case state.Generation > m.jobState.Generation:
		return state, rejoin("the job's positions have been moved")
	}
	return state, nil
}

// unlessMoved passes on an outside change, unless it is only that another member has moved positions back meanwhile.
func (m *Member) unlessMoved(ctx context.Context, change error) error {
	if change == nil {
		return nil
	}
	if _, err := m.readState(ctx, m.db); err != nil {
		return err
	}
	return change
}
