//go:build integration

package budgets

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestASpentBudgetPausesTheGroupUntilItIsReset(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		g := startGroup(t, o, 3, e2e.Job{Env: "error_handler { max_error_records = 10, on_exceed = PAUSE }"})
		g.Produce(slices.Concat(times(30, good), times(18, bad), times(30, good))...)
		e2e.Contains(t, "the reason", g.awaitPause().Reason, "max_error_records = 10", "NULL_NOT_ALLOWED")

		g.members[0].Stop(syscall.SIGTERM).Expect(0)
		g.members[0] = g.StartMember()
		g.awaitPause()
		e2e.Eventually(t, "three members in the group", func() bool { return g.GroupMembers(g.Group) == 3 })

		g.Run("resume").Expect(0, "resumed", "no room left")
		e2e.Eventually(t, "the refused row to pause the job again", func() bool { return g.Status().State == "paused" })
		e2e.Equal(t, "rejected rows", g.Status().Rejected, 10)

		if output := g.Run("resume", "--reset-budget").Expect(0, "afresh").Output(); strings.Contains(output, "no room") {
			t.Errorf("a fresh budget has no room: %s", output)
		}
		g.awaitCaughtUp()
		g.stop()
		status := g.Status()
		e2e.Equal(t, "the ledger", status.Ledger, e2e.Ledger{Consumed: 78, Written: 60, Rejected: 18})
		e2e.Equal(t, "rows", g.Count("t"), 60)
		e2e.Equal(t, "the new budget's rejections", status.Budgets[2].Rejected, 8)
		e2e.EqualList(t, "the activity log", g.Rows("SELECT outcome FROM spillway_activity ORDER BY action_id"),
			"paused", "resumed", "paused", "resumed; budgets start afresh")
	})
}

func TestResumeTriesTheRefusedRowAgain(t *testing.T) {
	t.Parallel()
	g := startGroup(t, e2e.Options{}, 1, e2e.Job{Env: "error_handler { max_error_records = 1, on_exceed = PAUSE }"})
	g.Produce(bad, bad, good)
	g.awaitPause()
	g.Exec("ALTER TABLE t MODIFY id int NULL")
	g.Run("resume").Expect(0)
	g.awaitCaughtUp()
	g.stop()
	e2e.EqualList(t, "the rows", g.Rows("SELECT id FROM t ORDER BY id"), "NULL", "1")
}

func TestPauseHoldsEveryMember(t *testing.T) {
	t.Parallel()
	g := startGroup(t, e2e.Options{}, 2, e2e.Job{})
	g.Run("pause").Expect(0)
	g.awaitPause()
	g.Produce(times(10, good)...)
	g.members = append(g.members, g.StartMember())
	e2e.Eventually(t, "the new member to join", func() bool { return g.Status().Members == 3 })
	e2e.Equal(t, "rows consumed", g.awaitPause().Consumed, 0)
	g.Run("resume").Expect(0)
	g.awaitCaughtUp()
	g.stop()
	e2e.Equal(t, "rows", g.Count("t"), 10)
}

// sibling returns another job that keeps its bookkeeping in the same database.
func sibling(t *testing.T, of *group, j e2e.Job) *group {
	t.Helper()
	other := &group{Sandbox: e2e.New(t, e2e.Options{SQL: of.Server}), t: t}
	other.Database = of.Database
	other.WriteJob(j)
	return other
}

func TestPendingLettersAreCappedAcrossJobs(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		capped := e2e.Job{Streaming: true, Env: "budget.max_pending_letters = 25", Sink: "table = t, batch_size = 3"}
		first := startGroup(t, o, 2, capped)
		second := sibling(t, first, capped)
		healthy := sibling(t, first, capped)
		late := sibling(t, first, capped)
		for _, g := range []*group{second, healthy} {
			g.members = append(g.members, g.StartMember())
			g.Produce(good)
			g.awaitCaughtUp()
		}
		first.Produce(times(26, bad)...)
		second.Produce(times(26, bad)...)
		e2e.Contains(t, "the reason", first.awaitPause().Reason, "max_pending_letters = 25")
		second.awaitPause()
		e2e.Equal(t, "letters", first.Count("spillway_letters"), 25)

		healthy.Produce(good)
		healthy.awaitCaughtUp()
		late.Run("run").Expect(3, "may not start", "max_pending_letters = 25")
		first.Run("resume").Expect(3, "may not resume", "replay or ignore")

		first.Act(0, "ignore")
		second.Act(0, "ignore")
		first.Exec("DROP TABLE t", "CREATE TABLE t (id int)")
		for _, g := range []*group{first, second} {
			g.Run("resume").Expect(0)
			g.awaitCaughtUp()
			g.stop()
		}
		healthy.stop()
		e2e.Equal(t, "the rows that had waited", first.Count("t"), 52-25)
	})
}
