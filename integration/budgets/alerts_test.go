//go:build integration

package budgets

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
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

func alerting(alerts string) e2e.Job {
	return e2e.Job{
		Source: "schema = auto, format = maxwell_json",
		Env:    "sink_error_handler { max_error_ratio_min_records = 200, window = 1h, alerts = [" + alerts + "] }",
	}
}

func TestASmallSickTableIsNotHidden(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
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
		e2e.EqualList(t, "the levels", levels, "shop.mild 6/1005 1", "shop.warming 50/100 0", "shop.large 0/5000 0")

		// 10 of 1009 is below 1%, and 11 of 1010 is not.
		g.Produce(inserts("mild", 20, 1)...)
		e2e.Contains(t, "the reason", g.awaitPause().Reason, "table shop.mild", "ratio = 0.01", "11 of 1010")
		g.stop()
		e2e.Equal(t, "letters", g.Count("errors"), 50+10)
	})
}

func TestAnAlertOnRecordsFailsTheJob(t *testing.T) {
	t.Parallel()
	g := startGroup(t, e2e.Options{}, 2, alerting("{ records = 5, action = FAIL }"))
	g.Produce(slices.Concat(inserts("one", 5, 1), inserts("other", 4, 1))...)
	g.awaitCaughtUp()
	g.Produce(inserts("other", 10, 1)...)
	for _, member := range g.members {
		member.Wait().Expect(3, "alerts", "shop.other", "records = 5")
	}
	e2e.Equal(t, "letters", g.Count("errors"), 10)
}

func TestStatusListsTheTablesThatMatterFirst(t *testing.T) {
	t.Parallel()
	g := startGroup(t, e2e.Embedded(t), 1, alerting("{ ratio = 0.01 }"))
	long := strings.Repeat("x", 200)
	g.Produce(
		slices.Concat(inserts(long, 2, 1), inserts("clean", 1, 0), inserts("large", 300, 0), inserts("nearing", 400, 200))...)
	g.awaitCaughtUp()
	_, sink, _ := strings.Cut(g.Run("status").Expect(0, "100% (applies from 200 rows)").Output(), "\nSINK")
	g.stop()
	var tables []string
	for _, line := range strings.Split(sink, "\n")[1:5] {
		tables = append(tables, strings.Fields(line)[0])
	}
	e2e.EqualList(t, "the tables", tables, "shop.nearing", "shop."+long[:55]+"…", "shop.large", "shop.clean")
}

func TestMessagesCannotMultiplyTheSeriesOfTables(t *testing.T) {
	t.Parallel()
	j := alerting("{ ratio = 0.01 }")
	j.Env += "\nhttp.listen = 0"
	g := startGroup(t, e2e.Embedded(t), 1, j)
	events := inserts("sick", 1, 1)
	for i := range 510 {
		events = append(events, inserts(fmt.Sprint("day", i), 1, 0)...)
	}
	g.Produce(events...)
	g.awaitCaughtUp()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet,
		regexp.MustCompile(`http://[0-9.:]+`).FindString(g.members[0].Log())+"/metrics", nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	scrape, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	e2e.Equal(t, "the series", strings.Count(string(scrape), "\nspillway_alert_level{"), 500)
	e2e.Contains(t, "the metrics", string(scrape), `stage="SINK",table="shop.sick"} 1`)
	g.stop()
}
