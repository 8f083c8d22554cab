package e2e

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/testenv"
)

// Options says where a sandbox is. A server that is left out is testenv's.
type Options struct {
	// Kafka is host:port.
	Kafka string
	// SQL is MySQL by default, and may be SQLite.
	SQL testenv.Server
	// Redis is a URL. NoRedis makes jobs count their budgets in the process.
	Redis   string
	NoRedis bool
	// Partitions is 1 by default.
	Partitions   int
	TopicConfigs map[string]string
}

// Sandbox is a fresh topic, database and job file.
type Sandbox struct {
	*Broker
	*Database
	// Name is the job's and its topic's.
	Name, LetterTopic, Group string
	// Kafka and Redis are what WriteJob puts in the file, and may be changed to a proxy's.
	Kafka, Redis string
	Dir, JobFile string

	t          testing.TB
	partitions int
}

// New makes a sandbox that lasts as long as the test.
func New(t testing.TB, o Options) *Sandbox {
	t.Helper()
	skipIfShort(t)
	if o.Kafka == "" {
		o.Kafka = testenv.Kafka(t)
	}
	if o.SQL == (testenv.Server{}) {
		o.SQL = testenv.MySQLFamily(t)[0]
	}
	if o.Redis == "" && !o.NoRedis {
		o.Redis = testenv.Redis(t)
	}
	name := "t" + strings.ToLower(rand.Text()[:12])
	dir := t.TempDir()
	s := &Sandbox{
		Broker: NewBroker(t, o.Kafka), Database: NewDatabase(t, o.SQL),
		Name: name, LetterTopic: name + ".dlq", Group: "spillway-" + name, Kafka: o.Kafka, Redis: o.Redis,
		Dir: dir, JobFile: filepath.Join(dir, "job.conf"), t: t, partitions: max(o.Partitions, 1),
	}
	s.CreateTopic(name, s.partitions, o.TopicConfigs)
	s.DeleteAtEnd(s.LetterTopic)
	return s
}

// Job is what a test adds to the job file. The file routes every bad row, with its data, to LetterTopic
// and the table "errors". Text given here comes last in its block, so it overrides the file's own keys.
type Job struct {
	Streaming bool
	Env       string
	// Source is "schema = auto" by default.
	Source    string
	Transform string
	// Sink is `table = "t"` by default.
	Sink string
	// URLParameters is like "?useSSL=false".
	URLParameters string
}

const jobTemplate = `env {
  job.name = "<name>"
  job.mode = <mode>
  <budget>
  error_handler {
    mode = ROUTE
    include_original_data = true
    dlq { topic = "<letters>" }
    sink { plugin_name = Jdbc, <connection>, error_table = "errors" }
  }
  <env>
}
source {
  Kafka {
    bootstrap.servers = "<kafka>"
    topic = "<name>"
    kafka.config { session.timeout.ms = 6000, heartbeat.interval.ms = 500 }
    <source>
  }
}
transform {
  <transform>
}
sink {
  Jdbc {
    <connection>
    <sink>
  }
}
`

// JobText returns what WriteJob writes.
func (s *Sandbox) JobText(j Job) string {
	mode := "BATCH"
	budget := ""
	if j.Streaming {
		mode = "STREAMING"
	}
	if s.Redis != "" {
		budget = fmt.Sprintf("budget { redis_url = %q }", s.Redis)
	}
	return strings.NewReplacer(
		"<name>", s.Name, "<mode>", mode, "<budget>", budget, "<letters>", s.LetterTopic, "<kafka>", s.Kafka,
		"<connection>", s.Connection(j.URLParameters), "<env>", j.Env, "<source>", cmp.Or(j.Source, "schema = auto"),
		"<transform>", j.Transform, "<sink>", cmp.Or(j.Sink, `table = "t"`),
	).Replace(jobTemplate)
}

// WriteJob writes JobFile.
func (s *Sandbox) WriteJob(j Job) {
	s.t.Helper()
	must(s.t, "writing the job file", os.WriteFile(s.JobFile, []byte(s.JobText(j)), 0o600))
}

// Produce deals messages out to the topic's partitions, starting with the first.
func (s *Sandbox) Produce(messages ...string) {
	s.t.Helper()
	records := make([]*kgo.Record, len(messages))
	for i, message := range messages {
		records[i] = &kgo.Record{Partition: int32(i % s.partitions), Value: []byte(message)}
	}
	s.ProduceRecords(records...)
}

// ProduceRecords sends records to the topic, each to the partition that it names.
func (s *Sandbox) ProduceRecords(records ...*kgo.Record) {
	s.t.Helper()
	for _, record := range records {
		record.Topic = s.Name
	}
	s.Send(records...)
}

// Run runs a command on JobFile, to its end.
func (s *Sandbox) Run(command string, flags ...string) Result {
	s.t.Helper()
	return Start(s.t, Command{Args: append([]string{command, s.JobFile}, flags...), Dir: s.Dir}).Wait()
}

// StartMember starts "spillway run", with more environment variables given as NAME=value.
func (s *Sandbox) StartMember(env ...string) *Process {
	s.t.Helper()
	return Start(s.t, Command{Args: []string{"run", s.JobFile}, Env: env, Dir: s.Dir})
}

// Committed returns the group's offset in each partition; 0 where it has none.
func (s *Sandbox) Committed() []int64 {
	s.t.Helper()
	return s.GroupOffsets(s.Group, s.Name)
}
