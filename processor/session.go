package processor

import (
	"context"
	"sync"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/notify"
	"github.com/spillway/spillway/internal/redisdb"
	"github.com/spillway/spillway/internal/store"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/row"
)

// session is one stay in the consumer group, within one generation of the job. A member that can no longer trust
// what it holds in memory ends its session and begins another, which finds everything out as a starting member does.
// The session builds the parts that work together, and runs their goroutines.
type session struct {
	*services
	registration *registration
	assignment   *assignment
	stop         *stopSignal

	batchRun *batchRun
	checker  *positionChecker
	letters  *dlq.Publisher
	gate     *budget.Gate
	notifier *notify.Notifier
	// offsetsDue wakes the offsetCommitter, and reviewDue the monitor.
	offsetsDue, reviewDue signal
	// subscription has the poller's summary of the job.
	subscription *subscription

	// These are set by connectParts.
	workers   []*worker
	holder    *holder
	committer *offsetCommitter
	consumer  *groupConsumer
	monitor   *monitor
	topics    *topicWatcher
	upkeep    *maintenance
}

func (m *Member) newSession() *session {
	s := &session{
		services:     m.services,
		registration: m.registration,
		assignment:   m.assignment,
		stop:         m.stop,
		batchRun:     &batchRun{services: m.services},
		offsetsDue:   newSignal(),
		reviewDue:    newSignal(),
	}
	s.subscription = &subscription{job: s.job.JobName, member: s.id, pool: s.db, changed: s.reviewDue}
	s.checker = &positionChecker{services: s.services, registration: s.registration, batchRun: s.batchRun}
	return s
}

// begin does all that comes before the member joins the group.
func (s *session) begin(ctx context.Context) error {
	r := s.registration
	if err := r.enrol(ctx); err != nil {
		return err
	}
	err := s.runPhases(ctx, []phase{
		{"read the job's generation", r.adoptGeneration},
		{"open the dead-letter destinations", s.openLetters},
		{"find the job's positions", s.askKafka(s.checker.findPositions)},
		{"read the state", s.warnOfOrphans},
		{"register as a member", func(ctx context.Context) error { return r.register(ctx, s.letters) }},
		{"prepare the sink's tables", s.prepareTables},
		{"record the job's tables", r.recordSetup},
	})
	if err != nil {
		return err
	}
	var shared *redisdb.Settings
	if s.sharesBudget() {
		shared = s.job.Redis
	}
	s.gate = budget.NewGate(s.db, store.Budgets{Job: r.jobState.Name}, r.jobState.Identity(), shared, s.log)
	if !r.started {
		s.log.Info("starting", "member", s.id, "group", s.job.Pipeline.Source.Group)
		r.started = true
	}
	return nil
}

func (s *session) openLetters(ctx context.Context) (err error) {
	s.letters, err = dlq.Open(ctx, dlq.Setup{
		Job:          s.job.Letters,
		Store:        s.registration.jobState.Letters(),
		DB:           s.db,
		Kafka:        s.admin,
		KafkaOptions: kafka.Options(s.job.Pipeline.Source.Config),
		Watch:        s.watch,
		Log:          s.log,
		OnPublished:  s.offsetsDue.raise,
	})
	return err
}

func (s *session) prepareTables(ctx context.Context) error {
	if s.tablesArePrepared {
		return nil
	}
	var warnings []string
	err := s.sink.PrepareTables(ctx, s.databases())
	if err == nil && !s.tablesAreVerified {
		warnings, err = s.sink.Verify(ctx, s.sinkDB)
	}
	for _, warning := range warnings {
		s.log.Warn(warning)
	}
	s.tablesArePrepared = err == nil
	return s.sinkDB.Final(err)
}

// run returns once the member has left the group. The stopSignal then has the reason, if there is one.
func (s *session) run(ctx context.Context) {
	// When pollCtx ends, no more records are fetched and no batch is begun. Batches in hand go on under work.
	pollCtx := s.stop.watch(ctx)
	defer s.stop.finish()
	work, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()

	samples := &sampler{
		services: s.services, owner: s.registration.jobState.Job, batchRun: s.batchRun, subscription: s.subscription,
	}
	samples.sample(pollCtx) // before any row, so that the first rows have a time too
	s.batchRun.undecided.Store(s.job.AllOrNothing)
	s.startNotifier()
	defer s.closeNotifier()
	s.connectParts()
	allowance := kafka.NewAllowance(s.admin, s.shared.share)
	client, err := s.consumer.join(allowance)
	if err != nil {
		s.stop.fail(err)
		return
	}

	var writers, background sync.WaitGroup
	s.holder.start = func(h *hold) {
		writers.Go(func() { s.stop.fail(s.holder.run(pollCtx, work, h, s.newHoldWorker())) })
	}
	writers.Go(func() { s.consumer.poll(pollCtx, client, allowance) })
	for _, w := range s.workers {
		batches := make(chan *batch)
		writers.Go(func() { w.decode(pollCtx, batches) })
		writers.Go(func() { s.stop.fail(w.run(pollCtx, work, batches)) })
	}
	writers.Go(func() { s.stop.fail(s.upkeep.maintainLetters(ctx, pollCtx, work)) })
	background.Go(func() {
		s.stop.fail(s.letters.Run(work))
		abandon()
	})
	background.Go(func() { s.stop.fail(s.committer.run(work)) })
	background.Go(func() { s.gate.Run(work) })
	background.Go(func() { s.stop.fail(s.monitor.run(pollCtx)) })
	if !s.db.Abilities().SingleWriter && !s.job.AllOrNothing {
		background.Go(func() { s.shared.pollers.serve(pollCtx, s.subscription, s.job.Intervals.Review) })
	}
	background.Go(func() { s.stop.fail(s.topics.run(pollCtx)) })
	background.Go(func() { s.upkeep.expireState(pollCtx) })
	background.Go(func() { s.upkeep.forgetExpired(pollCtx) })
	background.Go(func() { s.upkeep.verifyOften(pollCtx) })
	background.Go(func() { samples.run(pollCtx) })

	<-pollCtx.Done()
	background.Go(func() {
		s.waitOutGrace(work)
		abandon()
	})
	writers.Wait()
	s.holder.close()
	if err := s.letters.Drain(work); err != nil {
		s.log.Warn("some dead letters are stored but not yet published; the next owner of their partitions publishes them")
	}
	abandon()
	background.Wait()
	for _, w := range s.workers {
		w.dropQueue()
	}
	s.consumer.leave(client)
}

// connectParts gives each part the others that it uses.
func (s *session) connectParts() {
	client := &groupClient{}
	s.committer = &offsetCommitter{
		services: s.services, registration: s.registration, assignment: s.assignment, batchRun: s.batchRun,
		letters: s.letters, client: client, offsetsDue: s.offsetsDue, reviewDue: s.reviewDue,
		committingOffsets: make(chan struct{}, 1),
	}
	claimer := &claimer{
		services: s.services, registration: s.registration, checker: s.checker,
		letters: s.letters, gate: s.gate, client: client, offsetsDue: s.offsetsDue,
	}
	s.holder = &holder{
		services: s.services, client: client, turn: make(chan struct{}, 1), holds: map[row.TableName]*hold{},
	}
	count := max(s.job.Parallelism, 1)
	if s.job.AllOrNothing {
		count = 1
	}
	for range count {
		s.workers = append(s.workers, s.newWorker(claimer, client))
	}
	s.consumer = &groupConsumer{
		services: s.services, registration: s.registration, assignment: s.assignment, stop: s.stop,
		batchRun: s.batchRun, claimer: claimer, committer: s.committer, letters: s.letters, workers: s.workers,
		holder: s.holder, client: client, offsetsDue: s.offsetsDue, reviewDue: s.reviewDue,
	}
	s.monitor = &monitor{
		services: s.services, registration: s.registration, assignment: s.assignment, stop: s.stop,
		batchRun: s.batchRun, claimer: claimer, letters: s.letters, notifier: s.notifier, workers: s.workers,
		reviewDue: s.reviewDue, subscription: s.subscription,
	}
	s.topics = &topicWatcher{
		services: s.services, registration: s.registration, assignment: s.assignment, batchRun: s.batchRun,
		client: client,
	}
	s.upkeep = &maintenance{
		services: s.services, registration: s.registration, assignment: s.assignment, stop: s.stop,
		batchRun: s.batchRun, letters: s.letters, subscription: s.subscription,
	}
}

// awaitConsumer waits until the session's Kafka client can make no more callbacks.
func (s *session) awaitConsumer(ctx context.Context) error {
	if s.consumer == nil || s.consumer.closed == nil {
		return nil
	}
	select {
	case <-s.consumer.closed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *session) close() {
	if s.gate != nil {
		s.gate.Close()
	}
	if s.letters != nil {
		s.letters.Close()
	}
}
