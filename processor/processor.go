// Package processor runs one member of a job.
//
//	Kafka ─▶ decode ─▶ transforms ─▶ ┌─ one SQL transaction ───────┐ ─▶ publish letters ─▶ commit the
//	          │           │          │ check position and epoch    │                       group offset
//	          └─ rejected ┴─────────▶│ write rows, isolate the bad │
//	                                 │ reserve budget              │
//	                                 │ store letters and counts    │
//	                                 └─────────────────────────────┘
//
// consumer.go polls the group and deals partitions to lanes. Each lane decodes its next batch
// (decode.go) while it commits this one (commit.go). The dlq package publishes letters, and mirror.go
// commits the group's offsets behind them. keep.go retries and expires letters, state.go runs a chain that keeps state,
// and windows.go writes its totals.
// empty.go applies a source's TRUNCATE.
// claim.go is the one way back from every failure, and session.go from positions that have been moved.
package processor

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/notify"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/internal/store/state"
	"github.com/spillway/spillway/internal/telemetry/metrics"
	"github.com/spillway/spillway/offsets"
)

const (
	// A stopping member finishes its work within stopGrace, or within stalledGrace if a server is failing.
	// What it leaves undone is safe in SQL or still in Kafka.
	stopGrace    = 20 * time.Second
	stalledGrace = 2 * time.Second
	// partingTimeout bounds each last word to Kafka and the database.
	partingTimeout = 3 * time.Second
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

	id      string
	job     *Options
	log     *slog.Logger
	watch   *retry.Watch
	metrics *metrics.Member
	journal *journal

	// db holds the bookkeeping. It is sinkDB too, unless the job keeps its books apart from a SQL sink.
	db, sinkDB *db.Pool
	admin      *kgo.Client
	sink       *sqlsink.Sink
	externals  sink.Externals
	jobState   store.State
	setup      store.Setup
	positions  offsets.Store
	counts     budget.Store
	group      *offsets.Group
	gate       *budget.Gate
	presence   *budget.Presence
	cap        budget.Cap
	letters    *dlq.Publisher
	notifier   *notify.Notifier

	state       state.Store
	aggregators map[string]chain.Aggregator
	// partitionCounts has those of topics whose state is known to fit them.
	partitionCounts sync.Map
	// ends is where a BATCH run stops in each partition.
	ends map[kafka.Partition]int64

	// started is set once the first session has begun.
	started bool
	// amongOlder is set while the group may have members of format 1, as only that of a job with no database can.
	amongOlder bool
	// consumerClosed is closed unless the session has a consumer that may still call back.
	consumerClosed chan struct{}

	consumer atomic.Pointer[kgo.Client]
	policy   atomic.Pointer[budget.Policy]
	workers  []*worker
	pause    pause
	// undecided is set until an ALL_OR_NOTHING run has committed. Positions in memory are then ahead of SQL.
	undecided atomic.Bool
	// stopped is set once no lane is writing any more.
	stopped atomic.Bool
	// offsetsDue and reviewDue wake the goroutines of mirror.go and monitor.go.
	offsetsDue, reviewDue signal
	// committingOffsets keeps group commits in order.
	committingOffsets chan struct{}
	// holding keeps letters from being forgotten while safe offsets are worked out.
	holding sync.Mutex
	// stopPolling ends polling and the starting of batches.
	stopPolling context.CancelFunc

	mu    sync.Mutex
	owned map[kafka.Partition]*partition
	// joined is set by the first assignment, and unclaimed holds what has been assigned and not yet claimed.
	joined    bool
	unclaimed map[kafka.Partition]bool
	ledger    offsets.Ledger
	verdict   error
}

// New returns a Member that has connected to nothing yet.
func New(j *Options, log *slog.Logger) *Member {
	m := &Member{
		ProgressInterval: ProgressInterval, journal: newJournal(),
		id: newMemberID(), job: j, log: log, watch: retry.NewWatch(j.OutageTimeout, log),
		positions: offsets.Store{Job: j.JobName}, counts: budget.Store{Job: j.JobName}, state: state.Store{Job: j.JobName}, aggregators: chain.Aggregators(j.Pipeline.Chain),
		offsetsDue: newSignal(), reviewDue: newSignal(), committingOffsets: make(chan struct{}, 1),
		owned: map[kafka.Partition]*partition{}, unclaimed: map[kafka.Partition]bool{},
		cap: budget.Cap{Job: j.JobName}, consumerClosed: make(chan struct{}),
	}
	close(m.consumerClosed)
	m.metrics = metrics.NewMember(j.JobName, j.Pipeline.Chain, m.Ready)
	return m
}

// Metrics returns those of the member's own work.
func (m *Member) Metrics() prometheus.Gatherer { return m.metrics.Registry }

// Ready returns nil while the member is in its group and no server is failing it. A paused member is ready.
func (m *Member) Ready() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch stall := m.watch.Reason(); {
	case m.verdict != nil:
		return m.verdict
	case stall != "":
		return errors.New(stall)
	case !m.joined:
		return errors.New("not yet in the consumer group")
	}
	return nil
}

// Run joins the job's consumer group and processes until ctx ends, a BATCH run is complete, or the job
// fails. It returns what this member committed. When ctx ends it finishes its batches, commits and
// leaves the group, and that is no error. It may be called once.
func (m *Member) Run(ctx context.Context) (offsets.Ledger, error) {
	defer m.close()
	err := m.start(ctx)
	if err == nil {
		err = m.runSessions(ctx)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case err == nil:
		return m.ledger, m.externals.Finish()
	case errors.Is(err, context.Canceled) && ctx.Err() != nil:
		return m.ledger, nil
	default:
		return m.ledger, err
	}
}

func (m *Member) process(ctx context.Context) {
	pollCtx, stopPolling := context.WithCancel(ctx)
	defer stopPolling()
	m.stopPolling = stopPolling
	// Work in hand outlives intake, until patience runs out.
	work, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()

	m.undecided.Store(m.job.AllOrNothing)
	for len(m.workers) == 0 || len(m.workers) < m.job.Parallelism && !m.job.AllOrNothing {
		m.workers = append(m.workers, newWorker(m))
	}
	m.startNotifier()
	defer m.closeNotifier()
	allowance := kafka.NewAllowance(m.admin)
	consumer, err := m.join(allowance)
	if err != nil {
		m.fail(err)
		return
	}
	var pipeline, background sync.WaitGroup
	pipeline.Go(func() { m.poll(pollCtx, consumer, allowance) })
	for _, l := range m.workers {
		batches := make(chan *batch)
		pipeline.Go(func() { l.decode(pollCtx, batches) })
		pipeline.Go(func() { m.fail(l.write(pollCtx, work, batches)) })
	}
	background.Go(func() { m.fail(m.letters.Run(work)); abandon() })
	background.Go(func() { m.fail(m.commitOffsetsOften(work)) })
	background.Go(func() { m.gate.Run(work) })
	background.Go(func() { m.fail(m.monitor(pollCtx)) })
	background.Go(func() { m.fail(m.watchTopics(pollCtx)) })
	background.Go(func() { m.expireState(pollCtx) })
	pipeline.Go(func() { m.fail(m.keepLetters(ctx, pollCtx, work)) })

	<-pollCtx.Done()
	background.Go(func() { m.runOutOfPatience(work); abandon() })
	pipeline.Wait()
	if err := m.letters.Drain(work); err != nil {
		m.log.Warn("some dead letters are stored but not yet published; the next owner of their partitions publishes them")
	}
	abandon()
	background.Wait()
	m.leave(consumer)
}

func (m *Member) runOutOfPatience(work context.Context) {
	const tick = 100 * time.Millisecond
	var stalled time.Duration
	for began := time.Now(); time.Since(began) < stopGrace && stalled < stalledGrace; {
		if !sleep(work, tick) {
			return
		}
		stalled += tick
		if m.watch.Reason() == "" {
			stalled = 0
		}
	}
}

// fail stops the member for a reason, unless the reason is nil or only that it is already stopping.
func (m *Member) fail(err error) {
	if err == nil || errors.Is(err, context.Canceled) {
		return
	}
	m.mu.Lock()
	if m.verdict == nil {
		m.verdict = err
	}
	m.mu.Unlock()
	m.stopPolling()
}

// signal wakes one goroutine, however often it is raised meanwhile.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
