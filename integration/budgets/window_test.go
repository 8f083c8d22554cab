//go:build integration

package budgets

import (
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func (g *group) awaitEmptyWindow() {
	g.t.Helper()
	e2e.Eventually(g.t, "the window to empty", func() bool { return g.Status().Budgets[2].Entered == 0 })
}

func TestAWindowForgetsOldRejections(t *testing.T) {
	t.Parallel()
	test := func(t *testing.T, o e2e.Options, members int) {
		g := startGroup(t, o, members, e2e.Job{Env: "error_handler { max_error_records = 10, window = 5s }"})
		g.Produce(times(10, bad)...)
		g.awaitCaughtUp()
		g.awaitEmptyWindow()
		g.Produce(times(40, bad)...)
		for _, member := range g.members {
			member.Wait().Expect(3, "max_error_records = 10 in the last 5s")
		}
		e2e.Equal(t, "letters", g.Count("errors"), 20)
		if kept := g.Rows("SELECT SUM(rejected) FROM spillway_budgets")[0]; members == 1 && kept != "10" {
			t.Errorf("SQL keeps the counts of %s rejections, want 10", kept)
		}
	}
	e2e.OnSQLite(t, func(t *testing.T, o e2e.Options) { test(t, o, 1) })
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) { test(t, o, 2) })
}

func TestAFloodIsNotHiddenByOldGoodRows(t *testing.T) {
	t.Parallel()
	g := startGroup(t, e2e.Options{}, 1,
		e2e.Job{Env: "error_handler { max_error_ratio = 0.1, max_error_ratio_min_records = 20, window = 4s }"})
	g.Produce(times(5000, good)...)
	g.awaitCaughtUp()
	g.awaitEmptyWindow()
	g.Produce(times(100, bad)...)
	g.members[0].Wait().Expect(3, "max_error_ratio", "20 of 20 rows rejected in the last 4s")
}

func TestStatusWarnsOfAWindowThatIsTooQuietForItsRatio(t *testing.T) {
	t.Parallel()
	g := startGroup(t, e2e.Embedded(t), 1, e2e.Job{Env: "error_handler { max_error_ratio = 0.1, window = 10m }"})
	g.Produce(good)
	g.awaitCaughtUp()
	g.Run("status").Expect(0, "over 10m", "fewer than max_error_ratio_min_records = 10000 rows in the window of 10m")
	g.stop()
}
