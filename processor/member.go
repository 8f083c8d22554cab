// Package processor runs one member of a job.
//
//	Kafka ─▶ decode ─▶ transforms ─▶ ┌─ one SQL transaction ───────┐ ─▶ publish letters ─▶ commit the
//	          │           │          │ check position and epoch    │                       group offset
//	          └─ rejected ┴─────────▶│ write rows, isolate the bad │
//	                                 │ reserve budget              │
//	                                 │ store letters and counts    │
//	                                 └─────────────────────────────┘
//
// To follow one batch, read these files in order:
//
//   - consumer.go polls the group, and gives each partition's records to a worker.
//   - decode.go builds the worker's next batch while worker.go commits this one.
//   - commit/commit.go is the commit protocol, and steps.go is what a batch does at each of its steps.
//   - groupoffsets.go commits the group's offsets, once the dlq package has published the letters.
//   - claim.go is the one way back from every failure.
//
// session.go starts all these goroutines. docs/architecture.md has a worked example.
package processor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/spillway/spillway/internal/notify"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/telemetry/metrics"
	"github.com/spillway/spillway/offsets"
)

// HaltError is a stop caused by the data: a budget is spent, or a row failed under mode = DISABLE.
type HaltError struct {
	Reason string
	notice *notify.Stop
}

func (e *HaltError) Error() string { return "halted: " + e.Reason }

// Member is one process of a job.
type Member struct {
	// These may be changed before Run. OnProgress is told often how many of a BATCH run's messages the group has done.
	ProgressInterval time.Duration
	OnProgress       func(done, total int64)

	*services
	registration *registration
	assignment   *assignment
	stop         *stopSignal
}

// New returns a Member that has connected to nothing yet.
func New(options *Options, log *slog.Logger) *Member {
	m := &Member{
		ProgressInterval: ProgressInterval,
		services:         newServices(options, log),
		assignment:       newAssignment(),
		stop:             &stopSignal{},
	}
	m.registration = &registration{services: m.services, assignment: m.assignment}
	m.metrics = metrics.NewMember(options.JobName, options.Pipeline.Chain, m.Ready)
	return m
}

// Metrics returns those of the member's own work.
func (m *Member) Metrics() prometheus.Gatherer { return m.metrics.Registry }

// Ready returns nil while the member is in its group and no server is failing it. A paused member is ready.
func (m *Member) Ready() error {
	if reason := m.stop.reason(); reason != nil {
		return reason
	}
	if outages := m.Outages(); len(outages) > 0 {
		return errors.New(outages.String())
	}
	if !m.assignment.hasJoined() {
		return errors.New("not yet in the consumer group")
	}
	return nil
}

// HasJoined reports whether the member is in its group.
func (m *Member) HasJoined() bool { return m.assignment.hasJoined() }

// Outages returns the servers that are failing the member.
func (m *Member) Outages() retry.Outages { return m.watch.Outages() }

// Check tries once whether a member with these options can reach its topics, tables and Redis. It starts nothing.
func Check(ctx context.Context, options *Options) error {
	s := newServices(options, slog.New(slog.DiscardHandler))
	defer s.close()
	if err := s.open(); err != nil {
		return err
	}
	for _, check := range s.checks() {
		if err := check.run(ctx); err != nil {
			return fmt.Errorf("%s: %w", check.name, err)
		}
	}
	return nil
}

// Run joins the job's consumer group and processes until ctx ends, a BATCH run is complete, or the job
// fails. It returns what this member committed. When ctx ends it finishes its batches, commits and
// leaves the group, and that is no error. It may be called once.
func (m *Member) Run(ctx context.Context) (offsets.Ledger, error) {
	m.shared.members.Add(1)
	defer m.shared.members.Add(-1)
	defer m.close()
	defer m.registration.close()
	for _, notice := range m.job.Notices {
		m.log.Warn(notice)
	}
	err := m.start(ctx)
	if err == nil {
		err = m.runSessions(ctx)
	}
	ledger := m.journal.committed()
	switch {
	case err == nil:
		return ledger, m.externals.Finish()
	case errors.Is(err, context.Canceled) && ctx.Err() != nil:
		return ledger, nil
	default:
		return ledger, err
	}
}

// start does all that comes before the first session. A server that is down is waited for; one that
// refuses the job's settings is not.
func (m *Member) start(ctx context.Context) error {
	if err := m.open(); err != nil {
		return err
	}
	err := m.runPhases(ctx, append(m.checks(),
		phase{"name the sink's tables", m.registration.describeSetup},
		phase{"open the transforms", retry.Asking(transformsServer, m.job.Pipeline.OpenChain)},
		phase{"open the bookkeeping", m.registration.openStore},
	))
	if err != nil {
		return err
	}
	return m.registration.checkGroup(ctx)
}

// runSessions returns why the last one ended.
func (m *Member) runSessions(ctx context.Context) error {
	for {
		began := time.Now()
		s := m.newSession()
		reason := m.runSession(ctx, s)
		if lost, ok := errors.AsType[*offsets.LostCommitsError](reason); ok {
			reason = s.checker.recoverLostCommits(ctx, lost)
		}
		again, isRejoin := errors.AsType[*rejoinError](reason)
		if !isRejoin {
			s.close()
			return reason
		}
		m.log.Info("joining the group again", "reason", again.reason)
		// The old consumer's callbacks must not meet the new one's partitions.
		err := s.awaitConsumer(ctx)
		s.close()
		if err != nil {
			return err
		}
		m.assignment.reset()
		m.stop.reset()
		if !sleep(ctx, m.job.Intervals.Rejoin-time.Since(began)) {
			return ctx.Err()
		}
		if errors.Is(reason, errRecovered) {
			if err := m.startAgain(ctx); err != nil {
				return err
			}
		}
	}
}

func (m *Member) runSession(ctx context.Context, s *session) error {
	if err := s.begin(ctx); err != nil {
		return err
	}
	var reporters sync.WaitGroup
	running, stopReporting := context.WithCancel(ctx)
	reporters.Go(func() { m.journal.logProgress(running, m.log, m.ProgressInterval) })
	reporters.Go(func() { m.journal.showProgress(running, s.batchRun.ends, m.OnProgress) })
	s.run(ctx)
	stopReporting()
	reporters.Wait()
	m.journal.logCauses(m.log)
	return m.stop.reason()
}
