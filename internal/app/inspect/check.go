package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/app"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
)

// Report is what checking a job found.
type Report struct {
	OK       bool      `json:"ok"`
	Findings []Finding `json:"checks"`
	Warnings []string  `json:"warnings"`
}

// Finding is the result of one check.
type Finding struct {
	Subject string `json:"subject"`
	OK      bool   `json:"ok"`
	Detail  string `json:"detail"`
}

// Print shows a line for each finding.
func (r *Report) Print(w io.Writer) {
	table := NewTable(w)
	for _, finding := range r.Findings {
		verdict := "ok"
		if !finding.OK {
			verdict = "FAIL"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", verdict, finding.Subject,
			strings.Join(strings.Fields(Printable(finding.Detail)), " "))
	}
	for _, warning := range r.Warnings {
		fmt.Fprintf(table, "note\t\t%s\n", warning)
	}
	_ = table.Flush()
}

// Err names what failed, or is nil.
func (r *Report) Err() error {
	var failed []string
	for _, finding := range r.Findings {
		if !finding.OK {
			failed = append(failed, finding.Subject)
		}
	}
	if len(failed) == 0 {
		return nil
	}
	return errors.New("the job is not ready; see " + strings.Join(slices.Compact(failed), ", "))
}

func (r *Report) try(ctx context.Context, subject string, check func(context.Context) (string, error)) bool {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	detail, err := check(ctx)
	if err != nil {
		r.OK = false
		detail = err.Error()
	}
	r.Findings = append(r.Findings, Finding{Subject: subject, OK: err == nil, Detail: detail})
	return err == nil
}

func (r *Report) fail(subject, detail string) {
	r.OK = false
	r.Findings = append(r.Findings, Finding{Subject: subject, Detail: detail})
}

type checker struct {
	*Report
	job    *config.Job
	sink   *sqlsink.Sink
	client *kgo.Client
	// topics and owner are what earlier checks found.
	topics []string
	owner  store.Job
	// migrates is set if the bookkeeping has an older format, which check leaves as it is.
	migrates bool
}

// Check tries all that a job needs. Its error is for a mistake in the job file; the rest is in the report.
func Check(ctx context.Context, j *config.Job, offline bool) (*Report, error) {
	c := &checker{Report: &Report{OK: true, Warnings: Cautions(j)}, job: j, owner: store.Job{Name: j.Name}}
	var err error
	c.sink, err = offlineSink(j)
	if err != nil {
		return nil, err
	}
	externals, err := app.OpenSinks(j, io.Discard)
	if err != nil {
		return nil, err
	}
	defer externals.Close()
	c.Findings = []Finding{{Subject: "job file", OK: true, Detail: describe(j)}}
	if limits := j.Limits(); j.Redis == nil && limits.Gated() && !j.Source.IsFake() {
		c.Warnings = append(c.Warnings,
			"without env.budget.redis_url the error limits are counted in the process, so only one member can run")
	}
	if offline {
		return c.Report, nil
	}
	checkSource := c.checkFakeSource
	if !j.Source.IsFake() {
		c.client, err = kafka.NewAdmin(j.Source.Config)
		if err != nil {
			return nil, err
		}
		defer c.client.Close()
		checkSource = c.checkSource
	}
	sourceOK := c.try(ctx, "source", checkSource)
	if len(j.Chain) > 0 {
		c.try(ctx, "transforms", func(ctx context.Context) (string, error) { return "ready", j.Pipeline().OpenChain(ctx) })
	}
	createsDatabase := j.Creates()
	if j.HasSQL() {
		c.try(ctx, "sink", onDatabase(j.Database, createsDatabase, c.checkSink))
	}
	if j.HasSQL() && c.OK {
		c.checkTables(ctx)
	}
	if slices.ContainsFunc(j.Sinks, func(s config.Sink) bool { return s.Jdbc == nil }) {
		c.try(ctx, "other sinks", func(ctx context.Context) (string, error) { return "ready", externals.Verify(ctx) })
	}
	mayBeNew := j.SeparateStore && j.Bookkeeping.Abilities().IsFile || !j.SeparateStore && createsDatabase
	storeOK := j.Bookkeeping.InMemory() || c.try(ctx, "bookkeeping", onDatabase(j.Bookkeeping, mayBeNew, c.checkStore))
	if storeOK && sourceOK && !j.Source.IsFake() {
		c.try(ctx, "group", c.checkGroup)
	}
	if storeOK && sourceOK && !j.Bookkeeping.InMemory() && !c.migrates {
		c.try(ctx, "positions", onDatabase(j.Bookkeeping, mayBeNew, c.checkPositions))
	}
	for _, table := range errorTables(j) {
		mayBeNew := table.Database.Abilities().IsFile || createsDatabase && table.Database.String() == j.Database.String()
		c.try(
			ctx,
			"error table",
			onDatabase(table.Database, mayBeNew, func(ctx context.Context, pool *db.Pool) (string, error) {
				return checkErrorTable(ctx, pool, table)
			}),
		)
	}
	for _, file := range j.ErrorFiles() {
		c.try(ctx, "error file", func(context.Context) (string, error) { return dlq.CheckErrorFile(file) })
	}
	for _, topic := range j.LetterTopics() {
		c.try(ctx, "dead-letter topic", func(ctx context.Context) (string, error) { return c.checkLetterTopic(ctx, topic) })
	}
	if j.Redis != nil {
		c.try(ctx, "redis", func(ctx context.Context) (string, error) { return j.Redis.String(), budget.Ping(ctx, j.Redis) })
	}
	c.checkFields(ctx)
	return c.Report, nil
}

func describe(j *config.Job) string {
	mode := "BATCH"
	delivery := "exactly once"
	if j.Streaming {
		mode = "STREAMING"
	}
	if j.Notices() != nil {
		delivery = "at least once"
	} else if j.Source.IsFake() {
		delivery = "afresh on each run"
	}
	return fmt.Sprintf("%s: job %s, %s, %s", j.File, j.Name, mode, delivery)
}

// offlineSink returns the job's Jdbc sinks, having connected to nothing.
func offlineSink(j *config.Job) (*sqlsink.Sink, error) {
	database := j.Database
	if !j.HasSQL() {
		database = j.Bookkeeping
	}
	idle, err := db.Open(database, 1, true)
	if err != nil {
		return nil, err
	}
	defer idle.Close()
	return sqlsink.New(j.SQLSink(), idle.Dialect(), slog.Default())
}

type databaseCheck func(context.Context, *db.Pool) (string, error)

// onDatabase connects for one check. With mayBeNew, a database that is not there yet passes.
func onDatabase(settings db.Settings, mayBeNew bool, check databaseCheck) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		pool, err := db.Open(settings, 1, false)
		if mayBeNew && errors.Is(err, fs.ErrNotExist) {
			return settings.String() + " will be created", nil
		} else if err != nil {
			return "", err
		}
		defer pool.Close()
		detail, err := check(ctx, pool)
		if mayBeNew && pool.Dialect().IsNoDatabase(err) {
			return settings.String() + " will be created", nil
		}
		return detail, err
	}
}

func (c *checker) checkSource(ctx context.Context) (detail string, err error) {
	c.topics, err = offsets.Topics(ctx, c.client, c.job.Source.Subscription)
	if err != nil {
		return "", err
	}
	if len(c.topics) == 0 {
		c.Warnings = append(c.Warnings, "no topic matches the pattern yet")
		return "no topics", nil
	}
	snapshot, err := offsets.NewGroup(c.client, c.job.Source.Config, store.Job{}).Snapshot(ctx, c.topics)
	if err != nil {
		return "", err
	}
	c.sink.NotePartitions(snapshot.Logs.Partitions())
	detail = fmt.Sprintf("%s (%d partitions), group %s", Several(c.topics), len(snapshot.Logs),
		c.job.Source.Group)
	return detail, c.requireOperation(ctx, kadm.OpRead, c.topics...)
}

func (c *checker) checkFakeSource(context.Context) (string, error) {
	var tables []string
	for i, table := range c.job.Source.Fakes {
		tables = append(tables, fmt.Sprintf("%s (%s rows)", c.job.Source.Feeds[i].Table, Grouped(int64(table.Rows()))))
	}
	return "FakeSource: " + strings.Join(tables, ", "), nil
}

func (c *checker) requireOperation(ctx context.Context, operation kadm.ACLOperation, topics ...string) error {
	details, err := kadm.NewClient(c.client).ListTopics(kadm.WithAuthorizedOps(ctx), topics...)
	for _, topic := range details {
		// A broker that lists no operation at all does not report them.
		if allowed := topic.AuthorizedOperations; len(allowed) > 0 && !slices.Contains(allowed, operation) {
			return fmt.Errorf("this client has no %s permission on topic %s", operation, topic.Topic)
		}
	}
	return err
}

func (c *checker) checkLetterTopic(ctx context.Context, topic string) (string, error) {
	if exists, err := dlq.TopicExists(ctx, c.client, topic); err != nil || !exists {
		return topic + " will be created", err
	}
	return topic, c.requireOperation(ctx, kadm.OpWrite, topic)
}

func (c *checker) checkSink(ctx context.Context, pool *db.Pool) (string, error) {
	warnings, err := c.sink.Verify(ctx, pool)
	c.Warnings = append(c.Warnings, warnings...)
	if err == nil {
		err = c.checkCascades(ctx)
	}
	return c.sink.String() + " in " + pool.Settings.String(), err
}

func checkErrorTable(ctx context.Context, pool *db.Pool, table *dlq.ErrorTable) (string, error) {
	name := table.Table
	exists, err := dlq.CheckErrorTable(ctx, pool, name, table.Columns)
	if err != nil || exists {
		return name.String() + " in " + pool.Settings.String(), err
	}
	return name.String() + " will be created in " + pool.Settings.String(), mayCreate(ctx, pool,
		dlq.ErrorTableDef(name, table.Columns))
}

func mayCreate(ctx context.Context, pool *db.Pool, table db.TableDef) error {
	if err := pool.Try(ctx, pool.Dialect().CreateTable(table)[0]); err != nil {
		return fmt.Errorf("cannot create %s (`spillway ddl` prints the tables for an administrator): %w", table.Name, err)
	}
	return nil
}
