//go:build integration

package integration_test

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"testing"
	"time"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// expectTableCounts takes each table's name, inserts, updates, deletes and rejections.
func expectTableCounts(t *testing.T, s *e2e.Sandbox, want ...string) []e2e.TableCount {
	t.Helper()
	status := s.Status()
	var got []string
	for _, c := range status.Tables {
		got = append(got, fmt.Sprintf("%s %d %d %d %d", c.Table, c.Inserts, c.Updates, c.Deletes, c.Rejections))
	}
	e2e.EqualList(t, "the counts", got, want...)
	if t.Failed() {
		t.FailNow()
	}
	return status.Tables
}

func pageOf(t *testing.T, url string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	must(t, err)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return string(body)
}

func TestChangesAreCountedByTargetTable(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o,
			"CREATE TABLE copy_a (id int PRIMARY KEY, n int NOT NULL)", "CREATE TABLE copy_b (id int PRIMARY KEY, n int)")
		began := time.Now()
		change := func(table, op, before, after string) string {
			return fmt.Sprintf(`{"op":%q,"before":%s,"after":%s,"source":{"connector":"postgresql","table":%q,"ts_ms":%d}}`,
				op, before, after, table, began.Add(-time.Hour).UnixMilli())
		}
		s.Produce(
			change("a", "c", "null", `{"id":1,"n":1}`),
			change("a", "u", `{"id":1,"n":1}`, `{"id":1,"n":2}`),
			change("a", "c", "null", `{"id":2,"n":null}`),
			change("b", "r", "null", `{"id":1,"n":1}`),
			change("b", "d", `{"id":1,"n":1}`, "null"),
			change("gone", "c", "null", `{"id":1,"n":1}`),
			"{",
		)
		s.WriteJob(e2e.Job{Source: events, Sink: `table = "copy_${table_name}", schema_save_mode = IGNORE`})
		s.Run("run").Expect(0)
		counts := expectTableCounts(t, s, "(no table) 0 0 0 2", "copy_a 1 1 0 1", "copy_b 1 0 1 0")
		e2e.Equal(t, "no times without a change", counts[0].Delay == nil && counts[0].LastChange == nil, true)
		e2e.Equal(t, "hours of delay", int(*counts[1].Delay/3600), 1)
		e2e.Equal(t, "the last change is new", counts[1].LastChange.After(began), true)
		s.Run("status").Expect(0, "REJECTIONS", "copy_a")

		var published string
		for _, record := range s.Read(s.LetterTopic) {
			published += string(record.Value)
		}
		e2e.Contains(t, "the letters", published,
			`"target_table":"copy_a"`, `"target_table":"copy_gone"`, `"target_table":null`)
		letter := s.Letters()[0].ID
		s.DLQ("list").Expect(0, "TARGET", "copy_a")
		s.DLQ("show", letter).Expect(0, "Target", "copy_a")

		s.Act(3, "replay")
		s.DLQ("list", "--json").Expect(0, `"target_table":"copy_a"`)
		s.Act(0, "replay", "--code", "NULL_NOT_ALLOWED", "--set", "n=0")
		replayed := expectTableCounts(t, s, "(no table) 0 0 0 2", "copy_a 2 1 0 1", "copy_b 1 0 1 0")
		e2e.Equal(t, "the delay after a replay", *replayed[1].Delay, *counts[1].Delay)
		e2e.Equal(t, "a replay is a change", replayed[1].LastChange.After(*counts[1].LastChange), true)

		console := e2e.Start(t, e2e.Command{Args: []string{"console", s.JobFile, "--listen", "127.0.0.1:0"}, Dir: s.Dir})
		var url string
		e2e.Eventually(t, "the console's address", func() bool {
			url = regexp.MustCompile(`http://[0-9.:]+`).FindString(console.Log())
			return url != ""
		})
		e2e.Contains(t, "the tables' page", pageOf(t, url+"/jobs/"+s.Name+"/tables"), "<h2>copy_b</h2>", "60 min", "just now")
		e2e.Contains(t, "the letter's page", pageOf(t, url+"/jobs/"+s.Name+"/letters/"+letter), "<dd>copy_a</dd>")
		e2e.Contains(t, "the queue's page", pageOf(t, url+"/jobs/"+s.Name+"/letters"), "→ copy_gone")
		e2e.Contains(t, "the API", pageOf(t, url+"/api/v1/jobs"), `"table":"copy_a","inserts":2`)
		labels := fmt.Sprintf(`job_name=%q,table="copy_a"} `, s.Name)
		e2e.Contains(t, "the metrics", pageOf(t, url+"/metrics"),
			`spillway_table_changes_total{change="insert",`+labels+"2",
			"spillway_table_rejections_total{"+labels+"1",
			"spillway_table_delay_seconds{"+labels+"36",
			"spillway_table_last_change_timestamp_seconds{"+labels)
	})
}

func TestAnUpdateThatMovesItsRowCountsInBothTables(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t),
		"CREATE TABLE t_a (id int PRIMARY KEY, kind text)", "CREATE TABLE t_b (id int PRIMARY KEY, kind text)")
	s.Produce(envelope("c", "null", `{"id":1,"kind":"a"}`), envelope("u", `{"id":1,"kind":"a"}`, `{"id":1,"kind":"b"}`))
	s.WriteJob(e2e.Job{Source: events, Sink: `table = "t_${field:kind}", tables = [t_a, t_b]`})
	s.Run("run").Expect(0)
	e2e.Equal(t, "rows left behind", s.Count("t_a"), 0)
	expectTableCounts(t, s, "t_a 1 0 1 0", "t_b 0 1 0 0")
}
