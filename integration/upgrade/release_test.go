//go:build integration

package upgrade

import (
	"flag"
	"fmt"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

var release = flag.String("release", "", "the binary of the last release, which make test-upgrade builds")

func startRelease(t *testing.T, s *e2e.Sandbox, args ...string) *e2e.Process {
	t.Helper()
	return e2e.Start(t, e2e.Command{Program: *release, Args: append(args, s.JobFile), Dir: s.Dir})
}

func needRelease(t *testing.T) {
	t.Helper()
	if *release == "" {
		t.Skip("this needs the binary of the last release: run make test-upgrade")
	}
	t.Parallel()
}

func TestARollingUpgradeLosesAndRepeatsNothing(t *testing.T) {
	needRelease(t)
	onEveryDatabase(t, func(t *testing.T, o e2e.Options) {
		o.Partitions = 4
		s := e2e.New(t, o)
		s.Exec("CREATE TABLE t (id int NOT NULL)")
		s.WriteJob(e2e.Job{Streaming: true, Env: "error_handler.max_error_records = 100000"})
		sent := 0
		send := func() {
			messages := make([]string, 100)
			for i := range messages {
				sent++
				messages[i] = fmt.Sprintf(`{"id":%d}`, sent)
			}
			messages[50] = `{"id":null}`
			s.Produce(messages...)
		}
		running := startRelease(t, s, "run")
		frozen := startRelease(t, s, "run")
		e2e.Eventually(t, "both members", func() bool { return s.GroupMembers(s.Group) == 2 })
		e2e.Eventually(t, "their rows", func() bool {
			send()
			return s.Count("t") > 0
		})
		// A frozen member would keep SQLite's one write lock for good.
		if o.SQL != e2e.SQLite {
			frozen.Signal(syscall.SIGSTOP)
		}

		newer := s.StartMember()
		e2e.Eventually(t, "the migration", func() bool {
			send()
			return len(s.Rows("SELECT 1 FROM spillway_format WHERE version = 1")) == 0
		})
		running.Wait().Expect(3, "a newer Spillway")
		if o.SQL != e2e.SQLite {
			frozen.Signal(syscall.SIGCONT)
		}
		frozen.Wait().Expect(3)
		startRelease(t, s, "run").Wait().Expect(1, "upgrade it")

		send()
		awaitConsumed(t, s, sent)
		newer.Stop(syscall.SIGTERM).Expect(0)
		good := sent - sent/100
		e2e.EqualList(t, "the rows", s.Rows("SELECT COUNT(*), COUNT(DISTINCT id) FROM t"), fmt.Sprintf("%d|%[1]d", good))
		e2e.Equal(t, "letters", len(s.Queue()), sent/100)
	})
}

func TestLettersThatTheReleaseSupersededWronglyAreRecovered(t *testing.T) {
	needRelease(t)
	onEveryDatabase(t, func(t *testing.T, o e2e.Options) {
		s := e2e.New(t, o)
		s.Exec("CREATE TABLE parents (id int PRIMARY KEY)",
			"CREATE TABLE t (id int PRIMARY KEY, parent int, qty int, FOREIGN KEY (parent) REFERENCES parents (id))")
		s.WriteJob(e2e.Job{
			Transform: `Sql { query = "select * from t where qty is null or cast(qty as int) > 0" }`,
			Sink:      "table = t, primary_keys = [id]",
		})
		s.ProduceRecords(
			&kgo.Record{Key: []byte("customer"), Value: []byte(`{"id":1,"qty":"two"}`)},
			&kgo.Record{Key: []byte("customer"), Value: []byte(`{"id":2,"qty":5}`)})
		s.Produce(`{"id":3,"parent":9,"qty":1}`, `{"id":3,"qty":2}`, `{"id":4,"parent":9}`, `{"id":4,"parent":null}`,
			`{"id":5,"parent":9}`)
		startRelease(t, s, "run").Wait().Expect(0)
		startRelease(t, s, "reset", "--to", "6", "--yes").Wait().Expect(0)
		startRelease(t, s, "run").Wait().Expect(0)
		e2e.EqualList(t, "as the release left them", s.Rows("SELECT status FROM spillway_letters ORDER BY error_id"),
			"superseded", "superseded", "superseded", "pending", "pending")

		e2e.Equal(t, "open letters", len(s.Queue()), 2)
		s.Exec("INSERT INTO parents VALUES (9)")
		s.Act(0, "replay", "--stage", "TRANSFORM", "--set", "qty=2")
		s.Act(0, "replay")
		e2e.Equal(t, "a second look", s.Act(0, "replay", "--status", "superseded"),
			e2e.Outcome{Selected: 2, Done: 2, Replayed: 1, Superseded: 1, LeftAlone: 1})
		e2e.EqualList(t, "the rows", s.Rows("SELECT * FROM t ORDER BY id"), "1|NULL|2", "2|NULL|5", "3|9|2", "4|NULL|NULL",
			"5|9|NULL")
	})
}
