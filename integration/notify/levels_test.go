//go:build integration

package notify

import (
	"fmt"
	"slices"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func inserts(table string, count int, data string) []string {
	return times(count, fmt.Sprintf(`{"database":"shop","table":%q,"type":"insert","data":%s}`, table, data))
}

func TestTheGroupSpeaksOnceForEachChangeOfLevel(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		g := newGroup(t, o, 2)
		g.start(e2e.Job{
			Source: "schema = auto, format = maxwell_json",
			Env: "sink_error_handler { max_error_ratio_min_records = 500, alerts = [{ ratio = 0.005 }, { ratio = 0.01, " +
				"action = PAUSE }] }",
		})
		g.Produce(slices.Concat(inserts("large", 3000, good), inserts("small", 999, good))...)
		g.awaitCaughtUp()
		g.Produce(slices.Concat(inserts("large", 3, bad), inserts("small", 1, `{"id":null}`), inserts("small", 4, bad))...)
		g.awaitCaughtUp()
		g.Produce(inserts("small", 1, bad)...)
		m := g.await(1, "alert")
		e2e.Equal(t, "the subject", m.Job+" "+m.Stage+" "+m.Table, g.Name+" SINK shop.small")
		e2e.Equal(t, "the figures", fmt.Sprint(m.Figures), "{1005 6 1}")
		e2e.EqualList(t, "the causes", m.Causes, cause{"SINK", "BAD_VALUE", "shop.small", "id", 5},
			cause{"SINK", "NULL_NOT_ALLOWED", "shop.small", "id", 1})
		e2e.Equal(t, "the link", m.Link, "http://localhost:7745/jobs/"+g.Name+"/letters?table=shop.small")

		g.Produce(inserts("small", 5, bad)...)
		m = g.await(2, "paused")
		e2e.Equal(t, "the pause", fmt.Sprint(m.Table, m.Figures, len(m.Causes)), "shop.small{1010 11 2} 2")

		g.Run("resume", "--reset-budget").Expect(0)
		g.await(3, "resumed")
		g.awaitCaughtUp()
		// Whenever the new count is judged, the row that waited is under 0.5% of it or within the warm-up.
		g.Produce(inserts("small", 2000, good)...)
		g.await(4, "recovered")
		g.stop("alert", "paused", "resumed", "recovered")
	})
}

func TestAWindowThatEmptiesIsARecovery(t *testing.T) {
	t.Parallel()
	g := newGroup(t, e2e.Options{}, 2)
	g.start(e2e.Job{Env: "sink_error_handler { window = 8s, alerts = [{ records = 3 }] }"})
	g.Produce(times(4, bad)...)
	g.await(1, "alert")
	g.await(2, "recovered")
	g.Run("pause").Expect(0)
	g.await(3, "paused")
	g.stop("alert", "recovered", "paused")
}

func TestAHaltIsToldOnceHoweverOftenTheJobMeetsIt(t *testing.T) {
	t.Parallel()
	g := newGroup(t, e2e.Options{}, 2)
	g.start(e2e.Job{Env: "sink_error_handler { max_error_records = 3 }"})
	g.Produce(times(10, bad)...)
	for _, member := range g.members {
		member.Wait().Expect(3)
	}
	g.stop("halted")
	m := g.await(1, "halted")
	e2e.Contains(t, "the summary", m.Summary, "max_error_records = 3")
	e2e.Equal(t, "the figures", fmt.Sprint(m.Figures), "{4 4 0}")
	e2e.EqualList(t, "the causes", m.Causes, cause{"SINK", "BAD_VALUE", g.Name, "id", 4})

	g.Run("run").Expect(3)
	g.start(e2e.Job{})
	g.await(2, "restarted")
	g.stop("halted", "restarted")
}

func TestARunThatStopsSaysWhyBeforeItExits(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		job  e2e.Job
		says string
	}{
		"a bad row": {e2e.Job{Env: "sink_error_handler { mode = DISABLE }"}, "mode = DISABLE"},
		"all or nothing": {e2e.Job{Env: "sink_error_handler { max_error_records = 1 }", Sink: "table = t, commit = " +
			"ALL_OR_NOTHING"}, "max_error_records = 1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := newGroup(t, e2e.Embedded(t), 1)
			g.writeJob(c.job)
			g.Produce(good, bad, bad)
			g.Run("run").Expect(3)
			g.stop("halted")
			m := g.await(1, "halted")
			e2e.Contains(t, "the message", fmt.Sprint(m), c.says, "BAD_VALUE")
		})
	}
}

func TestTheCapOnLettersIsTold(t *testing.T) {
	t.Parallel()
	g := newGroup(t, e2e.Embedded(t), 1)
	g.start(e2e.Job{Env: "budget.max_pending_letters = 2"})
	g.Produce(times(3, bad)...)
	e2e.Contains(t, "the summary", g.await(1, "paused").Summary, "max_pending_letters = 2")
	g.stop("paused")
}

func TestAResumeIsToldThoughTheJobPausesAgainAtOnce(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		g := newGroup(t, o, 2)
		g.start(e2e.Job{Env: "sink_error_handler { max_error_records = 2, on_exceed = PAUSE }"})
		g.Produce(times(3, bad)...)
		g.await(1, "paused")
		for _, told := range []int{3, 5} {
			g.Run("resume").Expect(0)
			g.await(told, "paused")
		}
		g.stop("paused", "resumed", "paused", "resumed", "paused")
	})
}

func TestEachBatchRunIsJudgedBeforeItsBudgetsClose(t *testing.T) {
	t.Parallel()
	g := newGroup(t, e2e.Embedded(t), 1)
	g.writeJob(e2e.Job{Env: "sink_error_handler { max_error_ratio_min_records = 2, alerts = [{ ratio = 0.5 }] }"})
	for _, rows := range [][]string{{good, bad}, {}, {bad, good}, {good, good}, {good, good}} {
		g.Produce(rows...)
		g.Run("run").Expect(0)
	}
	g.stop("alert", "alert", "recovered")
}

func TestAChangeOfATableIsToldOnceIfAskedFor(t *testing.T) {
	t.Parallel()
	g := newGroup(t, e2e.Options{}, 2)
	g.start(e2e.Job{Source: "schema = auto, format = maxwell_json", Env: "notify { schema_changes = true }"})
	g.Produce(inserts("t", 20, `{"id":1,"city":"`+payload+`"}`)...)
	e2e.Contains(t, "the summary", g.await(1, "schema_changed").Summary, "Column city of t was added")
	g.awaitCaughtUp()
	g.stop("schema_changed")
}
