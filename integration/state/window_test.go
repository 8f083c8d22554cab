//go:build integration

package state

import (
	"syscall"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func expectSums(t *testing.T, s *e2e.Sandbox, want ...string) {
	t.Helper()
	e2e.EqualList(
		t,
		"the totals",
		s.Rows("SELECT account, SUBSTR(began, 15, 2), payments, total FROM sums ORDER BY 1, 2"),
		want...)
}

func TestWindowsCloseByEventTimeAndAtTheEndOfARun(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		j := e2e.Job{Streaming: true, Transform: window + ", idle_timeout = 1h }", Sink: "table = sums"}
		s := newJob(t, o, j, sums)
		member := s.StartMember()
		pay(s, payment{1, 7, 1, 0}, payment{2, 8, 2, 69}, payment{3, 7, 4, 59}, payment{4, 8, 8, 70}, payment{5, 7, 16, 59})
		e2e.Eventually(t, "the first total", func() bool { return s.Count("sums") > 0 })
		awaitCaughtUp(t, s)
		member.Stop(syscall.SIGTERM).Expect(0)
		expectSums(t, s, "7|00|2|5")
		e2e.EqualList(
			t,
			"the budgets, of which only the sink's counts totals",
			s.Status().Budgets,
			e2e.Budget{
				Stage:   "SOURCE",
				Mode:    "ROUTE",
				Entered: 5,
			},
			e2e.Budget{Stage: "TRANSFORM", Mode: "ROUTE", Entered: 5, Rejected: 1},
			e2e.Budget{Stage: "SINK", Mode: "ROUTE", Entered: 1},
		)

		j.Streaming = false
		s.WriteJob(j)
		s.Run("run").Expect(0)
		expectSums(t, s, "7|00|2|5", "8|01|2|10")
		e2e.EqualList(t, "the letters", briefs(s), "4 TRANSFORM RULE_ERROR at")
		e2e.Equal(t, "the ledger", s.Status().Ledger, e2e.Ledger{Consumed: 5, Written: 4, Rejected: 1})
		s.DLQ("replay", "--yes").Expect(3, "its window has closed")
	})
}

func TestAnIdlePartitionClosesItsWindows(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Options{},
		e2e.Job{Streaming: true, Transform: window + ", idle_timeout = 500ms }", Sink: "table = sums"}, sums)
	pay(s, payment{1, 7, 1, 0}, payment{2, 7, 2, 1})
	member := s.StartMember()
	e2e.Eventually(t, "the total", func() bool { return s.Count("sums") > 0 })
	member.Stop(syscall.SIGTERM).Expect(0)
	expectSums(t, s, "7|00|2|3")
}

func TestARejectedTotalIsInItsLetter(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		j := e2e.Job{
			Transform: window + " }",
			Sink:      "table = sums",
			Env:       "error_handler { include_original_data = false, max_error_records = 1 }",
		}
		s := newJob(t, o, j, sums, "ALTER TABLE sums ADD CONSTRAINT small CHECK (total < 100)")
		pay(s, payment{1, 7, 60, 0}, payment{2, 7, 60, 1}, payment{3, 8, 1, 2}, payment{4, 9, 500, 60})
		s.Run("run").Expect(3, "max_error_records", "a total of Window")
		j.Env = "error_handler.include_original_data = false"
		s.WriteJob(j)
		s.Run("run").Expect(0)
		expectSums(t, s, "8|00|1|1")
		e2e.Equal(t, "the ledger", s.Status().Ledger, e2e.Ledger{Consumed: 4, Written: 4})
		published := s.Letters()
		stored := s.Queue()
		if len(published) != 2 || len(stored) != 2 {
			t.Fatalf("the letters: %+v and %+v", published, stored)
		}
		e2e.Contains(t, "the stored letters", string(stored[0].Value)+string(stored[1].Value), `"payments":2,"total":120`,
			`"total":500`)
		e2e.Equal(t, "what the topic has of the totals", string(published[0].Value)+string(published[1].Value), "")

		s.DLQ("redrive", "--yes", "--force").Expect(3, "a window's total")
		s.Exec("ALTER TABLE sums DROP CONSTRAINT small")
		s.Act(0, "replay")
		expectSums(t, s, "7|00|2|120", "8|00|1|1", "9|01|1|500")
	})
}
