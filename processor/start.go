package processor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
)

// start does all that comes before the first session. A server that is down is waited for; one that
// refuses the job's settings is not.
func (m *Member) start(ctx context.Context) (err error) {
	for _, notice := range m.job.Notices {
		m.log.Warn(notice)
	}
	if err := m.connect(); err != nil {
		return err
	}
	m.sink, err = sqlsink.New(m.job.SQL, m.sinkDB.Dialect(), m.log)
	if err != nil {
		return err
	}
	m.externals, err = m.job.OpenSinks()
	if err != nil {
		return err
	}
	m.admin, err = kafka.NewAdmin(m.job.Pipeline.Source.Config)
	if err != nil {
		return fmt.Errorf("kafka.config: %w", err)
	}
	err = m.runPhases(ctx, []phase{
		{"check the source", m.checkSource},
		{"check the sink", m.checkSink},
		{"name the sink's tables", m.describeSetup},
		{"check Redis", m.checkRedis},
		{"open the transforms", m.job.Pipeline.OpenChain},
		{"open the bookkeeping", m.openStore},
	})
	if err != nil {
		return err
	}
	return m.checkGroup(ctx)
}

type phase struct {
	name string
	run  func(context.Context) error
}

func (m *Member) runPhases(ctx context.Context, phases []phase) error {
	for _, next := range phases {
		if err := m.runPhase(ctx, next.name, next.run); err != nil {
			return err
		}
	}
	return nil
}

func (m *Member) runPhase(ctx context.Context, name string, run func(context.Context) error) error {
	return m.watch.Retry(ctx, name, func(ctx context.Context) error {
		err := run(ctx)
		if errors.Is(err, offsets.ErrNoTopic) && m.job.Pipeline.Source.Pattern == nil {
			return retry.Permanent(err)
		}
		return kafka.Final(m.db.Final(err))
	})
}

func (m *Member) describeSetup(ctx context.Context) error {
	destinations, err := m.sink.Destinations(ctx, m.sinkDB)
	m.setup = m.job.Setup.WithDestinations(destinations)
	return m.sinkDB.Final(err)
}

func (m *Member) sharesBudget() bool {
	return m.job.Redis != nil && !m.job.AllOrNothing && !m.job.Store.Database.InMemory()
}

// connect makes pools, which connect when they are first used.
func (m *Member) connect() (err error) {
	database := m.job.SQL.Database
	connections := m.job.Parallelism
	if limits := m.job.Limits; limits.HasAlerts() {
		connections++ // so that judging them, and seeking their causes, holds up no lane
	}
	if m.job.AllOrNothing {
		// MySQL's driver hangs up when a bulk load fails, which would end the run.
		database.NoLocalInfile = true
		connections = 2
	}
	if m.job.SQL.HasTables() {
		m.sinkDB, err = sqlsink.Connect(database, connections, m.job.SQL.Creates())
		if err != nil {
			return err
		}
	}
	m.db = m.sinkDB
	if m.job.Store.IsSeparate {
		m.db, err = sqlsink.Connect(m.job.Store.Database, connections, true)
	}
	m.sinkDB = cmp.Or(m.sinkDB, m.db)
	return err
}

// checkSink changes nothing in a database that exists, so that a job which cannot run leaves no trace.
func (m *Member) checkSink(ctx context.Context) error {
	if m.job.SQL.Creates() {
		if err := sqlsink.CreateDatabase(ctx, m.sinkDB); err != nil {
			return m.sinkDB.Final(err)
		}
	}
	if _, err := m.sink.Verify(ctx, m.sinkDB); err != nil {
		return m.sinkDB.Final(err)
	}
	return m.externals.Verify(ctx)
}

func (m *Member) prepareTables(ctx context.Context) error {
	if m.started {
		return nil
	}
	if err := m.sink.PrepareTables(ctx, sink.Databases{Rows: m.sinkDB, Store: m.db}); err != nil {
		return m.sinkDB.Final(err)
	}
	warnings, err := m.sink.Verify(ctx, m.sinkDB)
	for _, warning := range warnings {
		m.log.Warn(warning)
	}
	return m.sinkDB.Final(err)
}

func (m *Member) checkSource(ctx context.Context) error {
	topics, err := offsets.Topics(ctx, m.admin, m.job.Pipeline.Source.Subscription)
	if err == nil && len(topics) == 0 {
		m.log.Warn("no topic matches the pattern", "pattern", m.job.Pipeline.Source.Pattern)
	}
	if err != nil || len(topics) == 0 || !m.job.Pipeline.CopiesChanges() {
		return err
	}
	// Whether the sink may let a foreign key cascade depends on the partitions.
	snapshot, err := offsets.NewGroup(m.admin, m.job.Pipeline.Source.Config, store.Job{}).Snapshot(ctx, topics)
	if err == nil {
		m.sink.NotePartitions(snapshot.Logs.Partitions())
	}
	return err
}

// checkRedis does not wait for a Redis that is down, since clean rows can flow without it.
func (m *Member) checkRedis(ctx context.Context) error {
	if limits := m.job.Limits; m.job.Redis == nil || !limits.UsesCounter() {
		return nil
	}
	if err := budget.Ping(ctx, m.job.Redis); retry.IsPermanent(err) {
		return err
	}
	return nil
}

func (m *Member) openStore(ctx context.Context) (err error) {
	if err := store.Migrate(ctx, m.db, m.log); err != nil {
		return err
	}
	if err := store.Create(ctx, m.db); err != nil {
		return err
	}
	m.jobState, err = store.Open(ctx, m.db, m.job.JobName)
	m.group = offsets.NewGroup(m.admin, m.job.Pipeline.Source.Config, m.jobState.Job)
	if limits := m.job.Limits; err != nil || m.job.Redis == nil || !limits.UsesCounter() {
		return err
	}
	return budget.ClaimKeys(ctx, m.job.Redis, m.jobState.Job)
}

func (m *Member) openLetters(ctx context.Context) (err error) {
	m.letters, err = dlq.Open(ctx, dlq.Setup{
		Job: m.job.Letters, Owner: m.jobState.Job, DB: m.db, Kafka: m.admin, KafkaOptions: kafka.Options(m.job.Pipeline.Source.Config),
		Watch: m.watch, Log: m.log, OnPublished: m.offsetsDue.raise,
	})
	return err
}

// findPositions gives every partition a position at once, so that "latest" means the job's start for all.
func (m *Member) findPositions(ctx context.Context) error {
	topics, err := offsets.Topics(ctx, m.admin, m.job.Pipeline.Source.Subscription)
	if err != nil {
		return err
	}
	snapshot, err := m.snapshot(ctx, topics, !m.started)
	if err != nil {
		return err
	}
	// With no database, a position is the group's offset, and is verified when it is claimed.
	if !m.db.Settings.InMemory() {
		if err := m.verifyPositions(ctx, snapshot); err != nil {
			return err
		}
	}
	if m.job.Streaming {
		return nil
	}
	positions, err := m.positions.List(ctx, m.db)
	if err != nil {
		return err
	}
	m.journal.addPositions(positions)
	m.ends = map[kafka.Partition]int64{}
	byTime := map[time.Time]map[kafka.Partition]int64{}
	for partition, log := range snapshot.Logs {
		end := m.job.Pipeline.Source.StartOf(partition.Topic).End
		m.ends[partition] = log.End
		if end.IsZero() {
			continue
		}
		if byTime[end] == nil {
			byTime[end], err = snapshot.Logs.After(ctx, m.admin, end)
			if err != nil {
				return err
			}
		}
		m.ends[partition] = byTime[end][partition]
	}
	return nil
}

func (m *Member) close() {
	if m.jobState.UID != "" {
		ctx, cancel := context.WithTimeout(context.Background(), partingTimeout)
		defer cancel()
		_ = m.jobState.Leave(ctx, m.db, m.id) // a member that cannot say goodbye is seen to be gone within seconds
	}
	if m.presence != nil {
		m.presence.Close()
	}
	m.closeSession()
	if m.externals != nil {
		m.externals.Close()
	}
	if m.admin != nil {
		m.admin.Close()
	}
	for _, pool := range []*db.Pool{m.db, m.sinkDB} {
		if pool != nil {
			pool.Close()
		}
	}
}
