//go:build integration

package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// copied returns the same job in a file of its own, to be edited.
func (p *pipeline) copied() *pipeline {
	sandbox := *p.Sandbox
	sandbox.JobFile = filepath.Join(p.t.TempDir(), "copy.conf")
	return &pipeline{Sandbox: &sandbox, t: p.t}
}

// staging returns the same job on another database.
func (p *pipeline) staging() *pipeline {
	staging := p.copied()
	staging.Database = e2e.NewDatabase(p.t, p.Server)
	staging.Exec(keylessTable)
	return staging
}

// consoleJob returns a job that has no database.
func (p *pipeline) consoleJob(mode, env string) string {
	return fmt.Sprintf(`env { job.name = %q, job.mode = %s, %s }
source { Kafka { bootstrap.servers = %q, topic = %[1]q, schema = auto, kafka.config { session.timeout.ms = 6000 } } }
sink { Console {} }`, p.Name, mode, env, p.Kafka)
}

func (p *pipeline) expectNoPlaceInTheGroup(says ...string) {
	p.t.Helper()
	p.Run("run").Expect(2, says...)
	p.Run("check").Expect(1, says...)
}

// consume keeps another program in the job's group until it is closed.
func (p *pipeline) consume(options ...kgo.Opt) *kgo.Client {
	p.t.Helper()
	options = append(options, kgo.SeedBrokers(p.Kafka), kgo.ConsumerGroup(p.Group), kgo.ConsumeTopics(p.Name),
		kgo.DisableAutoCommit())
	consumer, err := kgo.NewClient(options...)
	must(p.t, err)
	p.t.Cleanup(consumer.Close)
	e2e.Eventually(p.t, "the consumer to join", func() bool {
		_, generation := consumer.GroupMetadata()
		return generation > 0
	})
	return consumer
}

func TestACopyThatWritesAnotherTableIsRefused(t *testing.T) {
	t.Parallel()
	e2e.OnEveryServer(t, func(t *testing.T, o e2e.Options) {
		o.Partitions = 2
		p := newPipeline(t, o, keylessTable, "CREATE TABLE other (id int)", "INSERT INTO other VALUES (0)")
		p.WriteJob(e2e.Job{Streaming: true})
		member := p.start()
		copied := p.copied()
		copied.WriteJob(e2e.Job{Streaming: true, Sink: "table = other, data_save_mode = DROP_DATA"})
		copied.expectNoPlaceInTheGroup("other", "job.name")
		copied.WriteJob(e2e.Job{Streaming: true, Source: "schema = auto, consumer.group = elsewhere-" + p.Name})
		copied.expectNoPlaceInTheGroup(p.Group, "job.name")

		schema := p.Database.Name
		if p.Server.IsPostgres() {
			schema = "public"
		}
		copied.WriteJob(e2e.Job{Streaming: true, Sink: fmt.Sprintf(`table = "%s.t"`, schema)})
		respelt := copied.start()
		e2e.Contains(t, "the warnings", strings.Join(p.Status().Warnings, "\n"), "different versions of the job file")
		p.feed(100)
		p.finish(member, respelt)
		e2e.Equal(t, "rows of the other table", p.Count("other"), 1)
	})
}

func TestMembersOfOneFileHaveOneVersion(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{}, keylessTable)
	p.WriteJob(e2e.Job{Streaming: true, Source: "schema = auto, kafka.config { group.instance.id = ${INSTANCE} }"})
	p.start("INSTANCE=a")
	p.start("INSTANCE=b")
	p.WriteJob(e2e.Job{Streaming: true})
	e2e.EqualList(t, "the warnings", p.Status().Warnings)
}

func TestAnotherDatabaseOnTheSameGroupIsRefused(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{Partitions: 2}, keylessTable)
	job := e2e.Job{Streaming: true, Source: "schema = auto, start_mode = earliest"}
	p.WriteJob(job)
	member := p.start()
	staging := p.staging()
	staging.WriteJob(job)
	staging.expectNoPlaceInTheGroup(p.Group, "consumer.group")
	p.feed(100)
	p.finish(member)
}

func TestARestoredCopyOfTheDatabaseIsRefused(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{Partitions: 2}, keylessTable)
	p.WriteJob(e2e.Job{Streaming: true})
	member := p.start()
	p.awaitOwners(1)
	staging := p.staging()
	for _, table := range slices.DeleteFunc(p.Tables(), func(name string) bool { return name == "t" }) {
		staging.Exec("CREATE TABLE "+table+" LIKE "+p.Database.Name+"."+table,
			"INSERT INTO "+table+" SELECT * FROM "+p.Database.Name+"."+table)
	}
	staging.WriteJob(
		e2e.Job{
			Streaming: true,
			Source:    "schema = auto, kafka.config { session.timeout.ms = 1000, heartbeat.interval.ms = 300 }",
		},
	)
	staging.expectNoPlaceInTheGroup("may be a copy", "consumer.group")
	p.feed(100)
	p.finish(member)
}

func TestAnotherConsumerInTheGroupIsRefused(t *testing.T) {
	t.Parallel()
	for name, protocol := range map[string]kgo.Opt{
		"cooperative": kgo.Balancers(kgo.CooperativeStickyBalancer()),
		"range":       kgo.Balancers(kgo.RangeBalancer()),
		"server-side": kgo.ServerSideBalancer(),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPipeline(t, e2e.Options{Partitions: 2}, keylessTable)
			p.WriteJob(e2e.Job{})
			p.feed(10)
			connector := p.consume(protocol, kgo.ClientID("connector-consumer-orders-0"))
			p.expectNoPlaceInTheGroup("connector-consumer-orders-0")
			p.Run("reset", "--to", "earliest", "--yes").Expect(1, "stop the job first")
			connector.Close()
			p.Run("run").Expect(0)
			p.expectEveryRowOnce()
		})
	}
}

func TestOfTwoCopiesThatStartTogetherOneRuns(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]func(*pipeline) (*pipeline, string){
		"table":    func(p *pipeline) (*pipeline, string) { return p.copied(), "other" },
		"database": func(p *pipeline) (*pipeline, string) { return p.staging(), "t" },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPipeline(t, e2e.Options{Partitions: 4}, keylessTable, "CREATE TABLE other (id int)")
			const source = "schema = auto, start_mode = earliest"
			p.WriteJob(e2e.Job{Streaming: true, Source: source})
			copied, table := edit(p)
			copied.WriteJob(e2e.Job{Streaming: true, Source: source, Sink: "table = " + table})
			members := []*e2e.Process{p.StartMember(), copied.StartMember()}
			e2e.Eventually(t, "one to be refused", func() bool { return slices.ContainsFunc(members, (*e2e.Process).Exited) })
			members[slices.IndexFunc(members, (*e2e.Process).Exited)].Wait().Expect(2)
			p.feed(100)
			p.awaitCaughtUp()
			e2e.EqualList(t, "the rows of each", slices.Sorted(slices.Values([]int{p.Count("t"), copied.Count(table)})), 0, 100)
		})
	}
}

func TestAStoppedJobSaysWhatAnotherTableWillLack(t *testing.T) {
	t.Parallel()
	p := afterARun(t)
	p.Exec("CREATE TABLE other (id int)")
	p.WriteJob(e2e.Job{Sink: "table = other"})
	p.feed(2)
	for _, command := range []string{"check", "status", "run"} {
		p.Run(command).Expect(0, ".other will not have", "before offset 5", "--to earliest")
	}
	e2e.Equal(t, "rows of the other table", p.Count("other"), 2)
	e2e.Equal(t, "entries of the activity log", p.Count("spillway_activity"), 1)
	e2e.EqualList(t, "the warnings afterwards", p.Status().Warnings)
}

// lingerAsTheRelease leaves the group as a member of format 1 does until its session ends.
func (p *pipeline) lingerAsTheRelease(uid string, options ...kgo.Opt) *kgo.Client {
	p.t.Helper()
	var offsets kadm.Offsets
	offsets.Add(
		kadm.Offset{Topic: p.Name, At: p.Ends(p.Name)[0], LeaderEpoch: -1, Metadata: "spillway:1:" + uid + ":" + p.Name},
	)
	must(p.t, p.Admin.CommitAllOffsets(p.t.Context(), p.Group, offsets))
	return p.consume(append(options, kgo.ClientID("spillway"), kgo.Balancers(kgo.CooperativeStickyBalancer()))...)
}

func TestAnUpgradeWaitsForOlderMembersToLeave(t *testing.T) {
	t.Parallel()
	p := afterARun(t)
	older := p.lingerAsTheRelease(p.Rows("SELECT uid FROM spillway_jobs")[0])
	p.Run("check").Expect(0, "older")
	p.feed(5)
	member := p.StartMember()
	p.awaitLog(member, "older")
	older.Close()
	member.Wait().Expect(0)
	p.expectEveryRowOnce()
}

func TestAnUpgradedStaticMemberTakesItsPlaceAtOnce(t *testing.T) {
	t.Parallel()
	p := afterARun(t)
	p.lingerAsTheRelease(p.Rows("SELECT uid FROM spillway_jobs")[0], kgo.InstanceID("a"),
		kgo.SessionTimeout(2*e2e.Patience)).
		Close()
	p.WriteJob(e2e.Job{Source: "schema = auto, kafka.config { group.instance.id = a }"})
	p.feed(5)
	p.Run("run").Expect(0)
	p.expectEveryRowOnce()
}

func TestAJobWithNoDatabaseIsUpgradedMemberByMember(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{SQL: e2e.SQLite})
	p.Committed() // waits for the group's coordinator
	older := p.lingerAsTheRelease("none")
	must(t, os.WriteFile(p.JobFile, []byte(p.consoleJob("STREAMING", "")), 0o600))
	member := p.StartMember()
	e2e.Eventually(t, "both to be members", func() bool { return p.GroupMembers(p.Group) == 2 })
	older.Close()
	p.awaitLog(member, "joining the group again")
	p.feed(3)
	p.awaitCaughtUp()
	e2e.Equal(t, "rows", strings.Count(member.Stop(syscall.SIGTERM).Expect(0).Stdout, "\n"), 3)
}
