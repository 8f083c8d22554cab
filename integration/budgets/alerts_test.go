package budgets

import (
	"fmt"
	"slices"
	"testing"

	"github.com/spillway/spillway/integration/rig"
)

// inserts returns change events of a table, of which every so many is bad.
func inserts(table string, count, badEvery int) []string {
	events := make([]string, count)
	for i := range events {
		id := "1"
		if badEvery > 0 && i%badEvery == badEvery-1 {
			id = "null"
		}
		events[i] = fmt.Sprintf(`{"database":"shop","table":%q,"type":"insert","data":{"id":%s}}`, table, id)
	}
	return events
}

func alerting(alerts string) rig.Job {
	return rig.Job{
		Source: "schema = auto, format = maxwell_json",
		Env:    "sink_error_handler { max_error_ratio_min_records = 200, window = 1h, alerts = [" + alerts + "] }",
	}
}

func TestASmallSickTableIsNotHidden(t *testing.T) {
	t.Parallel()
	rig.OnServers(t, func(t *testing.T, o rig.Options) {
		g := startGroup(t, o, 2, alerting("{ ratio = 0.01, action = PAUSE }, { ratio = 0.005, action = NOTIFY }"))
		g.Produce(slices.Concat(inserts("large", 5000, 0), inserts("warming", 100, 2), inserts("mild", 999, 0))...)
		g.awaitCaughtUp()
		g.Produce(inserts("mild", 6, 1)...)
		g.awaitCaughtUp()
		var levels []string
		var status struct {
			Budgets []struct {
				Tables []struct {
					Table                    string
					Entered, Rejected, Level int
				}
			}
		}
		g.Run("status", "--json").Expect(0).Decode(&status)
		for _, table := range status.Budgets[2].Tables {
			levels = append(levels, fmt.Sprint(table.Table, " ", table.Rejected, "/", table.Entered, " ", table.Level))
		}
		rig.EqualList(t, "the levels", levels, "shop.mild 6/1005 1", "shop.warming 50/100 0", "shop.large 0/5000 0")

		// 10 of 1009 is below 1%, and 11 of 1010 is not.
		g.Produce(inserts("mild", 20, 1)...)
		rig.Contains(t, "the reason", g.awaitPause().Reason, "table shop.mild", "ratio = 0.01", "11 of 1010")
		g.stop()
		rig.Equal(t, "letters", g.Count("errors"), 50+10)
	})
}

func TestAnAlertOnRecordsFailsTheJob(t *testing.T) {
	t.Parallel()
	g := startGroup(t, rig.Options{}, 2, alerting("{ records = 5, action = FAIL }"))
	g.Produce(slices.Concat(inserts("one", 5, 1), inserts("other", 4, 1))...)
	g.awaitCaughtUp()
	g.Produce(inserts("other", 10, 1)...)
	for _, member := range g.members {
		member.Wait().Expect(3, "alerts", "shop.other", "records = 5")
	}
	rig.Equal(t, "letters", g.Count("errors"), 10)
}
