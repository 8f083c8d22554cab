//go:build integration

package console_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
)

// runFolder runs some job files in one process.
func runFolder(t *testing.T, files map[string]string, job string) client {
	t.Helper()
	folder := t.TempDir()
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	return connect(t, e2e.Start(t, e2e.Command{Args: []string{"run", folder, "--listen", "0"}}), job)
}

func (b *tab) jobOrder() []string {
	b.t.Helper()
	return evaluate[[]string](b, `[...document.querySelectorAll(".job h2")].map((h) => h.textContent)`)
}

func TestTheListPutsTroubleFirst(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		files := map[string]string{"broken.conf": "env { job.name = broken"}
		for _, job := range []struct{ name, env string }{
			{"a-well", ""},
			{"b-warned", "error_handler.include_original_data = false"},
			{"c-alerted", "error_handler.alerts = [{ records = 1 }]"},
			{"d-halted", "error_handler.max_error_records = 1"},
		} {
			s := ordersJob(t, o, "")
			files[job.name+".conf"] = s.JobText(e2e.Job{Streaming: true, Env: "job.name = " + job.name + "\n" + job.env})
			s.Produce(append(orders(5), badOrders(2)...)...)
		}
		b := openTab(t, runFolder(t, files, "a-well"))
		b.visit("/")
		b.see("#refused", "broken.conf cannot be used")
		b.see(`[data-key="d-halted"] .badge`, "Halted")
		b.see(`[data-key="c-alerted"] .badge`, "Alerting")
		b.see(`[data-key="c-alerted"] .alert`, "has reached the SINK stage's alert")
		b.see(`[data-key="b-warned"] .callout`, "only on the source topic")
		b.see(`[data-key="a-well"] .outlook`, "Keeping up")
		b.see("#job-count", "4 in all, and 3 to look at")
		e2e.EqualList(t, "the jobs", b.jobOrder(), "d-halted", "c-alerted", "b-warned", "a-well")
	})
}

// hungServer takes connections, and never answers.
func hungServer(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

func TestAHungServerIsNamedAndHoldsUpNoOtherJob(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		hung := ordersJob(t, o, "")
		server := hung.Address
		proxy := faults.NewProxy(t, server)
		hung.Address = proxy.Address()
		well := ordersJob(t, embedded(t), "")
		// The first job's database also has the console's sessions.
		api := runFolder(t, map[string]string{
			"1.conf": hung.JobText(e2e.Job{Streaming: true, Env: "job.name = hung\n" + withTokens}),
			"2.conf": well.JobText(e2e.Job{Streaming: true, Env: "job.name = well"}),
		}, "hung")
		b := openTab(t, api)
		b.visit("/")
		b.signIn()
		b.see(`[data-key="hung"] .badge`, "Running")

		proxy.Retarget(hungServer(t))
		hung.Produce(orders(1)...)
		well.Produce(badOrders(3)...)
		b.see(`[data-key="well"] dd a`, "3")
		b.see(`[data-key="hung"] .outage`, proxy.Address())
		shown := evaluate[string](b, `document.querySelector(".outage").innerText`)
		e2e.Contains(t, "the outage", shown, "Waiting for the database", " since 20", "keeps retrying, and nothing is lost")
		expectAbsent(t, "the folded outage", shown, "no answer")
		e2e.EqualList(t, "the jobs", b.jobOrder(), "hung", "well")
		b.click(".outage summary", "")
		b.see(".outage pre", "")

		b.visit("/jobs/hung/tables")
		b.see("#failure .outage", "Waiting for the database")
		e2e.Eventually(t, "the log to name the server", func() bool {
			return strings.Contains(api.process.Log(), "waiting for the database")
		})
		proxy.Retarget(server)
		b.see(".target h2", "t")
	})
}

func TestAHungBrokerIsNamed(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := ordersJob(t, o, "")
		broker := hungServer(t)
		text := strings.ReplaceAll(s.JobText(e2e.Job{Streaming: true}), s.Kafka, broker)
		b := openTab(t, runFolder(t, map[string]string{"job.conf": text}, s.Name))
		b.visit("/")
		b.see(".outage b", "Waiting for Kafka at "+broker+" since 20")
		b.see(".outage", "keeps retrying, and nothing is lost")
	})
}

func TestAHundredJobsAreListedWithTheirFigures(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		s := ordersJob(t, o, "")
		s.Produce(orders(3)...)
		folder := t.TempDir()
		for i := range 100 {
			name := fmt.Sprintf("job-%03d", i)
			text := s.JobText(e2e.Job{Streaming: i == 57, Env: "job.name = " + name})
			must(t, os.WriteFile(filepath.Join(folder, name+".conf"), []byte(text), 0o600))
		}
		b := openTab(t, connect(t, e2e.Start(t, e2e.Command{Args: []string{"console", folder, "--listen", "0"}}), ""))
		b.visit("/")
		b.await(`document.querySelectorAll(".job .trend-not_reading").length === 100`)
		b.see("#job-count", "100 in all, and 1 to look at")
		e2e.EqualList(t, "the first jobs", b.jobOrder()[:2], "job-057", "job-000")
	})
}
