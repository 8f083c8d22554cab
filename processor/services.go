package processor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/internal/telemetry/metrics"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/transforms"
)

// services are the options, connections and stores that every part of a member uses. They last as long as it does.
type services struct {
	// id names the member in the bookkeeping.
	id      string
	job     *Options
	log     *slog.Logger
	watch   *retry.Watch
	metrics *metrics.Member
	journal *journal
	shared  *Shared

	// db holds the bookkeeping. It is sinkDB too, unless the job keeps its bookkeeping apart from a SQL sink.
	db, sinkDB *db.Pool
	admin      *kgo.Client
	sink       *sqlsink.Sink
	externals  sink.Externals
	// stopWatching is set once the sink watches the source's DDL.
	stopWatching func()

	positions store.Positions
	counts    store.Budgets
	cap       budget.Cap
	state     store.TransformState

	aggregators map[string]transforms.Aggregator
	// partitionCounts has those of topics whose state is known to fit them.
	partitionCounts sync.Map
	// tablesAreVerified is set if preparing the tables can change nothing that checkSink has looked at.
	tablesAreVerified bool
	// tablesArePrepared is set once the sink has applied its save modes.
	tablesArePrepared bool
}

func newServices(job *Options, log *slog.Logger) *services {
	return &services{
		id:          newMemberID(),
		job:         job,
		log:         log,
		watch:       retry.NewWatch(job.OutageTimeout, log),
		journal:     newJournal(),
		shared:      cmp.Or(job.Shared, &Shared{}),
		positions:   store.Positions{Job: job.JobName},
		counts:      store.Budgets{Job: job.JobName},
		cap:         budget.Cap{Store: store.Budgets{Job: job.JobName}},
		state:       store.TransformState{Job: job.JobName},
		aggregators: chain.Aggregators(job.Pipeline.Chain),
	}
}

// open makes the pools and clients. None of them connects before it is used.
func (s *services) open() (err error) {
	s.tablesArePrepared = false
	if err := s.connect(); err != nil {
		return err
	}
	s.sink, err = sqlsink.New(s.job.SQL, s.sinkDB.Dialect(), s.log)
	if err != nil {
		return err
	}
	s.stopWatching = s.sink.WatchSchemaTopics()
	s.externals, err = s.job.OpenSinks()
	if err != nil {
		return err
	}
	s.admin, err = kafka.NewAdmin(s.job.Pipeline.Source.Config)
	if err != nil {
		return fmt.Errorf("kafka.config: %w", err)
	}
	return nil
}

func (s *services) close() {
	s.externals.Close()
	if s.stopWatching != nil {
		s.stopWatching()
	}
	if s.admin != nil {
		s.admin.Close()
	}
	for _, pool := range []*db.Pool{s.db, s.sinkDB} {
		if pool != nil {
			pool.Close()
		}
	}
}

func (s *services) databases() sink.Databases { return sink.Databases{Rows: s.sinkDB, Store: s.db} }

// connect makes pools, which connect when they are first used.
func (s *services) connect() (err error) {
	database := s.job.SQL.Database
	connections := s.job.Parallelism
	if limits := s.job.Limits; limits.HasAlerts() {
		connections++ // so that judging them, and seeking their causes, holds up no worker
	}
	if s.job.AllOrNothing {
		database.KeepTransaction = true
		connections = 2
	}
	database.Pipelines = !s.job.SQL.HasUsersSQL() && !s.job.AllOrNothing
	if s.job.SQL.HasTables() {
		s.sinkDB, err = db.Open(database, connections, s.job.SQL.Creates())
		if err != nil {
			return err
		}
	}
	s.db = s.sinkDB
	if s.job.Store.IsSeparate {
		s.db, err = db.Open(s.job.Store.Database, connections, true)
	}
	s.sinkDB = cmp.Or(s.sinkDB, s.db)
	return err
}

func (s *services) sharesBudget() bool {
	return s.job.Redis != nil && !s.job.AllOrNothing && !s.job.Store.Database.InMemory()
}

// transformsServer stands for a service that a transform asks. Its error says which.
const transformsServer = "the service of a transform"

type phase struct {
	name string
	run  func(context.Context) error
}

func (s *services) runPhases(ctx context.Context, phases []phase) error {
	for _, next := range phases {
		if err := s.runPhase(ctx, next.name, next.run); err != nil {
			return err
		}
	}
	return nil
}

func (s *services) runPhase(ctx context.Context, name string, run func(context.Context) error) error {
	return s.watch.Retry(ctx, name, func(ctx context.Context) error {
		err := run(ctx)
		if errors.Is(err, offsets.ErrNoTopic) && s.job.Pipeline.Source.Pattern == nil {
			return retry.Permanent(err)
		}
		return kafka.Final(s.db.Final(err))
	})
}

// askKafka is for work in which Kafka is the one server that does not name itself when it fails.
func (s *services) askKafka(try func(context.Context) error) func(context.Context) error {
	return retry.Asking(s.job.Pipeline.Source.Server(), try)
}

func (s *services) retryKafka(ctx context.Context, name string, try func(context.Context) error) error {
	return s.watch.Retry(ctx, name, s.askKafka(try))
}

func (s *services) checks() []phase {
	return []phase{
		{"check the source", s.askKafka(s.checkSource)}, {"check the sink", s.checkSink}, {"check Redis", s.checkRedis},
	}
}

// checkSink changes nothing in a database that exists, so that a job which cannot run leaves no trace.
func (s *services) checkSink(ctx context.Context) error {
	if s.job.SQL.Creates() {
		if err := sqlsink.CreateDatabase(ctx, s.sinkDB); err != nil {
			return s.sinkDB.Final(err)
		}
	}
	warnings, err := s.sink.Verify(ctx, s.sinkDB)
	if err != nil {
		return s.sinkDB.Final(err)
	}
	// A table that is still to be made has a warning.
	s.tablesAreVerified = len(warnings) == 0 && !s.job.SQL.HasUsersSQL()
	return s.externals.Verify(ctx)
}

func (s *services) checkSource(ctx context.Context) error {
	topics, err := offsets.Topics(ctx, s.admin, s.job.Pipeline.Source.Subscription)
	if err == nil && len(topics) == 0 {
		s.log.Warn("no topic matches the pattern", "pattern", s.job.Pipeline.Source.Pattern)
	}
	if err != nil || len(topics) == 0 || !s.job.Pipeline.CopiesChanges() {
		return err
	}
	// Whether the sink may let a foreign key cascade depends on the partitions.
	snapshot, err := offsets.NewGroup(s.admin, s.job.Pipeline.Source.Config, store.Job{}).Snapshot(ctx, topics)
	if err == nil {
		s.sink.NotePartitions(snapshot.Logs.Partitions())
	}
	return err
}

// checkRedis does not wait for a Redis that is down, since clean rows can flow without it.
func (s *services) checkRedis(ctx context.Context) error {
	if limits := s.job.Limits; s.job.Redis == nil || !limits.UsesCounter() {
		return nil
	}
	if err := budget.Ping(ctx, s.job.Redis); retry.IsPermanent(err) {
		return err
	}
	return nil
}
