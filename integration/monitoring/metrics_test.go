//go:build integration

package monitoring

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

func TestMain(m *testing.M) { e2e.Main(m) }

const (
	table     = "CREATE TABLE t (id int NOT NULL)"
	token     = "a-token-that-is-long-enough"
	rules     = "../../configs/prometheus-alerts.yml"
	dashboard = "../../configs/grafana-dashboard.json"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func urlOf(t *testing.T, process *e2e.Process) (url string) {
	t.Helper()
	e2e.Eventually(t, "the console's address", func() bool {
		url = regexp.MustCompile(`http://[0-9.:]+`).FindString(process.Log())
		return url != ""
	})
	return url
}

func get(t *testing.T, url, bearer string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	must(t, err)
	request.Header.Set("Authorization", "Bearer "+bearer)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(body)
}

func promtool(t *testing.T, stdin string, args ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), testenv.Promtool(t), args...)
	command.Stdin = strings.NewReader(stdin)
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("%s: %v\n%s", command, err, output)
	}
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, e2e.Options{})
	s.Exec(table)
	s.WriteJob(e2e.Job{
		Source:    "schema = auto, ignore_fields = [qty]",
		Streaming: true,
		Transform: "DataValidator { field_rules = [{ field_name = qty, rule_type = RANGE, min_value = 1 }] }",
		Env: fmt.Sprintf("http { listen = 0, token = %q }\n", token) +
			"sink_error_handler { max_error_records = 2, on_exceed = PAUSE, max_error_ratio_min_records = 1, " +
			"alerts = [{ ratio = 0.1 }] }",
	})
	member := s.StartMember()
	url := urlOf(t, member)
	s.Produce(`{"id":1,"qty":1}`, `{"id":2,"qty":1}`, `{"id":3,"qty":0}`, "null", "{", `{"id":null,"qty":1}`,
		`{"id":null,"qty":1}`, `{"id":null,"qty":1}`)
	e2e.Eventually(t, "the pause", func() bool { return strings.Contains(member.Log(), "paused until") })
	s.Exec("DELETE FROM t WHERE id = 2")
	s.Run("verify").Expect(3)

	status, _ := get(t, url+"/metrics", "wrong")
	e2e.Equal(t, "the status with a wrong token", status, http.StatusUnauthorized)
	status, _ = get(t, url+"/readyz", "")
	e2e.Equal(t, "readiness while paused", status, http.StatusOK)
	_, text := get(t, url+"/metrics", token)
	e2e.Contains(t, "the metrics", strings.ReplaceAll(text, s.Name, "J"),
		`spillway_rows_total{code="",job_name="J",outcome="written",stage="SINK",table="J"} 2`,
		`spillway_rows_total{code="",job_name="J",outcome="filtered",stage="SOURCE",table="J"} 1`,
		`spillway_rows_total{code="MALFORMED",job_name="J",outcome="rejected",stage="SOURCE",table="J"} 1`,
		`spillway_rows_total{code="RULE_ERROR",job_name="J",outcome="rejected",stage="TRANSFORM",table="J"} 1`,
		`spillway_rows_total{code="NULL_NOT_ALLOWED",job_name="J",outcome="rejected",stage="SINK",table="J"} 2`,
		`spillway_transform_rows_in_total{job_name="J",position="1",transform="DataValidator"} 6`,
		`spillway_transform_rows_out_total{job_name="J",position="1",transform="DataValidator"} 5`,
		`spillway_lag_messages{job_name="J",partition="0",topic="J"} 1`,
		`spillway_budget_used_ratio{job_name="J",limit="max_error_records",stage="SINK"} 1`,
		`spillway_table_rejected_ratio{job_name="J",stage="SINK",table="J"} 0.5`,
		`spillway_alert_level{job_name="J",stage="SINK",table="J"} 1`, `spillway_pending_letters{job_name="J"} 4`,
		`spillway_table_differences{job_name="J",table="t"} 1`,
		`spillway_table_last_verified_timestamp_seconds{job_name="J",table="t"} 1.`,
		`spillway_filtered_rows_total{job_name="J",reason="the message holds no row, such as a heartbeat or a change of `+
			`schema"} 1`,
		`spillway_state{job_name="J",state="paused"} 1`, `spillway_member_ready{job_name="J"} 1`)
	if regexp.MustCompile(`(?m)^spillway_(transform_seconds_total|commit_seconds_sum)\{.*\} 0$`).MatchString(text) {
		t.Errorf("no time was counted:\n%s", text)
	}
	promtool(t, text, "check", "metrics")
	for _, file := range []string{rules, dashboard} {
		expectServed(t, file, text)
	}

	member.Stop(syscall.SIGTERM).Expect(0)
	_, text = get(t, urlOf(t, e2e.Start(t, e2e.Command{Args: []string{"console", s.JobFile}}))+"/metrics", token)
	e2e.Contains(t, "a console's metrics", strings.ReplaceAll(text, s.Name, "J"), `spillway_members{job_name="J"} 0`,
		`spillway_pending_letters{job_name="J"} 4`)
}

// expectServed checks that every metric which a file names is in a scrape.
func expectServed(t *testing.T, file, scrape string) {
	t.Helper()
	content, err := os.ReadFile(file)
	must(t, err)
	names := regexp.MustCompile(`spillway_\w+`).FindAllString(string(content), -1)
	if len(names) == 0 {
		t.Errorf("%s names no metric", file)
	}
	for _, name := range names {
		if !strings.Contains(scrape, "\n"+name+"{") {
			t.Errorf("%s names %s, which is not served", file, name)
		}
	}
}

func TestTheDashboardsQueriesParse(t *testing.T) {
	t.Parallel()
	content, err := os.ReadFile(dashboard)
	must(t, err)
	var board struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must(t, json.Unmarshal(content, &board))
	asRules := "groups:\n- name: dashboard\n  rules:\n"
	for i, panel := range board.Panels {
		for k, target := range panel.Targets {
			asRules += fmt.Sprintf("  - { record: panel_%d_%d, expr: %q }\n", i, k,
				strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	e2e.Contains(t, "the dashboard's queries", asRules, "spillway_rows_total")
	path := filepath.Join(t.TempDir(), "rules.yml")
	must(t, os.WriteFile(path, []byte(asRules), 0o600))
	promtool(t, "", "check", "rules", path)
}
