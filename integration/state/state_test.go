//go:build integration

package state

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func expectBalances(t *testing.T, s *e2e.Sandbox, want ...string) {
	t.Helper()
	e2e.EqualList(t, "the balances", s.Rows("SELECT id, balance FROM t ORDER BY id"), want...)
}

func TestARejectedRowLeavesNoTraceAndAReplayedOneDoes(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := newJob(
			t,
			o,
			e2e.Job{
				Source:    amountsAreNotStored,
				Transform: "Deduplicate { key_field = account, fields = [id] }\n" + runningTotal,
			},
			balances,
		)
		pay(s, payment{1, 7, 10, 0}, payment{2, 7, -15, 0}, payment{3, 7, -5, 0}, payment{3, 7, -5, 0})
		s.Run("run").Expect(0)
		s.Act(3, "replay")
		pay(s, payment{1, 7, 10, 0}, payment{4, 7, 30, 0})
		s.Run("run").Expect(0)
		expectBalances(t, s, "1|10", "3|5", "4|35")

		s.Act(0, "replay", "--dry-run")
		s.Act(0, "replay")
		pay(s, payment{2, 7, -15, 0}, payment{5, 7, 1, 0})
		s.Run("run").Expect(0)
		expectBalances(t, s, "1|10", "2|20", "3|5", "4|35", "5|21")
		e2e.Equal(t, "the ledger", s.Status().Ledger, e2e.Ledger{Consumed: 8, Written: 4, Filtered: 3, Rejected: 1})
	})
}

func TestARowThatABudgetRefusesLeavesNoTrace(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Embedded(t),
		e2e.Job{Source: amountsAreNotStored, Transform: runningTotal, Env: "error_handler.mode = DISABLE"}, balances)
	pay(s, payment{1, 7, 10, 0}, payment{2, 7, -15, 0}, payment{3, 7, 1, 0})
	s.Run("run").Expect(3)
	s.WriteJob(e2e.Job{Source: amountsAreNotStored, Transform: runningTotal})
	s.Run("run").Expect(0)
	expectBalances(t, s, "1|10", "3|11")
}

func TestARowMustHaveItsMessagesKey(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Embedded(t), e2e.Job{Source: amountsAreNotStored, Transform: runningTotal}, balances)
	value := payment{1, 7, 10, 0}.record(1).Value
	s.ProduceRecords(&kgo.Record{Key: []byte("8"), Value: value}, &kgo.Record{Value: value},
		&kgo.Record{Key: []byte("7"), Value: []byte("{}")})
	s.Run("run").Expect(0)
	e2e.EqualList(t, "the letters", briefs(s), "0 TRANSFORM RULE_ERROR account", "1 TRANSFORM MISSING_KEY account",
		"2 TRANSFORM MISSING_KEY account")
}

func TestASessionRefusesAReplay(t *testing.T) {
	t.Parallel()
	s := newJob(
		t,
		e2e.Embedded(t),
		e2e.Job{
			Source:    "schema = auto, unknown_fields = ignore",
			Transform: "Session { key_field = account, time_field = at, gap = 1m }",
		},
		"CREATE TABLE t (amount int CHECK (amount > 0), session_position int)",
	)
	pay(s, payment{1, 7, 1, 0}, payment{2, 7, -1, 1}, payment{3, 7, 3, 2})
	s.Run("run").Expect(0)
	s.DLQ("stats").Expect(0, "But a row that goes through Session cannot be replayed")
	s.DLQ("replay", "--yes", "--set", "amount=2").Expect(3, "cannot be replayed through Session")
	e2e.EqualList(t, "the rows", s.Rows("SELECT * FROM t ORDER BY 1"), "1|1", "3|2")
}

func TestStateHasALifetime(t *testing.T) {
	t.Parallel()
	s := newJob(
		t,
		e2e.Options{},
		e2e.Job{
			Source:    "schema = auto, unknown_fields = ignore",
			Transform: "Deduplicate { key_field = account, lifetime = 1ms }",
		},
		"CREATE TABLE t (id int)",
	)
	for id := range 2 {
		pay(s, payment{id, 7, 0, 0})
		s.Run("run").Expect(0)
	}
	e2e.Equal(t, "rows", s.Count("t"), 2)
	s.WriteJob(e2e.Job{Streaming: true, Transform: "Deduplicate { key_field = account }"})
	member := s.StartMember()
	e2e.Eventually(t, "the item to be deleted",
		func() bool { return len(s.Rows("SELECT 1 FROM spillway_state WHERE partition_id = 0")) == 0 })
	member.Stop(syscall.SIGTERM).Expect(0)
}

func TestMorePartitionsStopTheJob(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Options{}, e2e.Job{Streaming: true, Source: amountsAreNotStored, Transform: runningTotal}, balances)
	member := s.StartMember()
	pay(s, payment{1, 7, 10, 0})
	awaitCaughtUp(t, s)
	if _, err := s.Admin.UpdatePartitions(t.Context(), 2, s.Name); err != nil {
		t.Fatal(err)
	}
	member.Wait().Expect(1, "has 2 partitions, and had 1", "--drop-state")
	s.WriteJob(e2e.Job{Source: amountsAreNotStored, Transform: runningTotal})
	s.Run("reset", "--to", "group", "--yes").Expect(0, "state stays")
	s.Run("run").Expect(1, "--drop-state")

	s.Run("reset", "--to", "group", "--drop-state", "--yes").Expect(0, "state goes")
	s.Broker = e2e.NewBroker(t, s.Kafka) // one that knows of both partitions
	pay(s, payment{2, 7, 1, 0}, payment{3, 8, 2, 0})
	s.Run("run").Expect(0)
	expectBalances(t, s, "1|10", "2|1", "3|2")
}

func TestTryKeepsStateInMemory(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Embedded(t), e2e.Job{Transform: window + " }", Sink: "table = sums"}, sums)
	file := filepath.Join(t.TempDir(), "payments.jsonl")
	err := os.WriteFile(file,
		append(append(payment{1, 7, 10, 0}.record(1).Value, '\n'), payment{2, 7, 5, 1}.record(1).Value...), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	s.Run("try", file, "--against-sink").Expect(0, "into a window", `"payments":2,"total":15`, "2 written")
	e2e.EqualList(t, "the tables", s.Tables(), "sums")
}
