package processor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/books"
	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/outage"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sqldb"
	"github.com/spillway/spillway/offsets"
)

// ErrSecondMember refuses a member that could not share the job's budget.
var ErrSecondMember = errors.New("this job has an error limit, which several members can share only through Redis; " +
	"set env.budget.redis_url on all of them, or run one")

func newMemberID() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("%.80s-%d-%s", strings.ToValidUTF8(host, ""), os.Getpid(), strings.ToLower(rand.Text()[:6]))
}

// start does all that comes before joining the group. A server that is down is waited for; one that
// refuses the job's settings is not.
func (m *member) start(ctx context.Context) (err error) {
	if m.sinkDB, err = sink.Connect(m.job.Sink.Database, m.job.Parallelism, false); err != nil {
		return err
	}
	if m.db = m.sinkDB; m.job.AtLeastOnce {
		m.log.Warn(job.AtLeastOnceNotice)
		if m.db, err = sink.Connect(m.job.Bookkeeping, m.job.Parallelism, true); err != nil {
			return err
		}
	}
	if m.sink, err = sink.New(m.job, m.sinkDB.Dialect(), m.log); err != nil {
		return err
	}
	if m.admin, err = kafka.NewAdmin(m.job.Source); err != nil {
		return fmt.Errorf("kafka.config: %w", err)
	}
	for _, phase := range []struct {
		name string
		run  func(context.Context) error
	}{
		{"check the sink", m.checkSink},
		{"check the source", m.checkSource},
		{"check Redis", m.checkRedis},
		{"open the bookkeeping", m.openBooks},
		{"open the dead-letter destinations", m.openLetters},
		{"find the job's positions", m.findPositions},
		{"register as a member", m.register},
	} {
		err := m.watch.Retry(ctx, phase.name, func(ctx context.Context) error {
			err := phase.run(ctx)
			if errors.Is(err, offsets.ErrNoTopic) && m.job.Source.Pattern == nil {
				return outage.Permanent(err)
			}
			return kafka.Final(m.db.Final(err))
		})
		if err != nil {
			return err
		}
	}
	m.gate = budget.NewGate(m.db, m.books.Job, m.job.Redis, m.log)
	m.log.Info("starting", "job", m.job.Name, "member", m.id, "group", m.job.Source.Group, "sink", m.sink.Target())
	return nil
}

func (m *member) checkSink(ctx context.Context) error {
	warnings, err := m.sink.Verify(ctx, m.sinkDB, m.job.Output)
	for _, warning := range warnings {
		m.log.Warn(warning)
	}
	return m.sinkDB.Final(err)
}

func (m *member) checkSource(ctx context.Context) error {
	topics, err := offsets.Topics(ctx, m.admin, m.job)
	if err == nil && len(topics) == 0 {
		m.log.Warn("no topic matches the pattern", "pattern", m.job.Source.Pattern)
	}
	return err
}

// checkRedis does not wait for a Redis that is down, since clean rows can flow without it.
func (m *member) checkRedis(ctx context.Context) error {
	if m.job.Redis == nil || !budget.LimitsOf(m.job).Any() {
		return nil
	}
	if err := budget.Ping(ctx, m.job.Redis); outage.IsPermanent(err) {
		return err
	}
	return nil
}

func (m *member) openBooks(ctx context.Context) (err error) {
	if err := books.Create(ctx, m.db); err != nil {
		return err
	}
	m.books, err = books.Open(ctx, m.db, m.job.Name)
	m.group = offsets.NewGroup(m.admin, m.job.Source, m.books.Job)
	return err
}

func (m *member) openLetters(ctx context.Context) (err error) {
	m.letters, err = dlq.Open(ctx, dlq.Setup{
		Job: m.job, Owner: m.books.Job, DB: m.db, Kafka: m.admin, KafkaOptions: kafka.Options(m.job.Source),
		Watch: m.watch, Log: m.log, OnPublished: m.mirrorDue.raise,
	})
	return err
}

// findPositions gives every partition a position at once, so that "latest" means the job's start for all.
func (m *member) findPositions(ctx context.Context) error {
	topics, err := offsets.Topics(ctx, m.admin, m.job)
	if err != nil {
		return err
	}
	survey, known, err := m.survey(ctx, topics, true)
	if err != nil {
		return err
	}
	if err := survey.Verify(ctx, known); err != nil || m.job.Streaming {
		return err
	}
	m.ends = map[job.Partition]int64{}
	byTime := map[time.Time]map[job.Partition]int64{}
	for partition, log := range survey.Logs {
		end := m.job.Source.StartOf(partition.Topic).End
		if m.ends[partition] = log.End; end.IsZero() {
			continue
		}
		if byTime[end] == nil {
			if byTime[end], err = survey.Logs.After(ctx, m.admin, end); err != nil {
				return err
			}
		}
		m.ends[partition] = byTime[end][partition]
	}
	return nil
}

// register makes the member known, and its limits the group's.
func (m *member) register(ctx context.Context) error {
	limits := budget.LimitsOf(m.job)
	if err := m.report(ctx); err != nil {
		return err
	}
	if limits.Any() {
		if err := m.refuseSecondMember(ctx); err != nil {
			return err
		}
	}
	// Read before clearing the halt, so that a halt in between is still seen.
	state, err := books.Read(ctx, m.db, m.job.Name)
	if err != nil {
		return err
	}
	m.books = state
	m.policy.Store(&budget.Policy{Generation: state.BudgetGeneration, Limits: limits})
	return m.books.Start(ctx, m.db, limits.Encode())
}

// refuseSecondMember fails if an older member is running that this one cannot count with. One that was
// just killed looks the same, until it has missed its heartbeats.
func (m *member) refuseSecondMember(ctx context.Context) error {
	firstSeen := map[string]int64{}
	for {
		members, err := m.books.Members(ctx, m.db)
		if err != nil {
			return err
		}
		inDoubt := false
		for _, other := range members {
			if other.ID == m.id {
				break
			}
			if !other.Alive() || other.SharesBudget && m.job.Redis != nil {
				continue
			}
			if seenAt, known := firstSeen[other.ID]; known && other.SeenAt != seenAt {
				return outage.Permanent(fmt.Errorf("member %s is running: %w", other.ID, ErrSecondMember))
			}
			firstSeen[other.ID], inDoubt = other.SeenAt, true
		}
		if !inDoubt {
			return nil
		}
		if !sleep(ctx, books.Heartbeat/4) {
			return ctx.Err()
		}
		if err := m.report(ctx); err != nil {
			return err
		}
	}
}

func (m *member) close() {
	if m.books.UID != "" {
		ctx, cancel := context.WithTimeout(context.Background(), partingTimeout)
		defer cancel()
		_ = m.books.Leave(ctx, m.db, m.id) // a member that cannot say goodbye is seen to be gone within seconds
	}
	if m.gate != nil {
		m.gate.Close()
	}
	if m.letters != nil {
		m.letters.Close()
	}
	if m.admin != nil {
		m.admin.Close()
	}
	for _, db := range []*sqldb.DB{m.db, m.sinkDB} {
		if db != nil {
			db.Close()
		}
	}
}
