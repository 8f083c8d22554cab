//go:build integration

package manual

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
)

// grantAsDocumented makes the sandbox's jobs log in as a user with no other rights than those of the manual.
func grantAsDocumented(t *testing.T, s *e2e.Sandbox) {
	s.User = s.Name
	s.Password = "secret-of-" + s.Name
	create := "CREATE USER %s IDENTIFIED BY '%s'"
	drop := "DROP USER " + s.User
	grants := blocks(t, "../../docs/deploy.md", "sql")[0]
	if s.Server.IsPostgres() {
		create = "CREATE USER %s PASSWORD '%s'"
		drop = "DROP OWNED BY " + s.User + "; " + drop
		grants = blocks(t, "../../docs/deploy.md", "sql")[1]
	}
	s.Exec(fmt.Sprintf(create, s.User, s.Password))
	t.Cleanup(func() {
		_, err := s.DB.ExecContext(context.Background(), drop)
		must(t, err)
	})
	s.Exec(
		strings.Split(
			strings.TrimSuffix(strings.NewReplacer("shop.", s.Database.Name+".", "etl", s.User).Replace(grants), ";\n"), ";",
		)...)
}

func TestTheDocumentedGrantsServeEveryCommand(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		s := e2e.New(t, o)
		s.Exec("CREATE TABLE orders (n serial, id int PRIMARY KEY, qty int NOT NULL)")
		grantAsDocumented(t, s)
		s.WriteJob(
			e2e.Job{Env: "error_handler { max_error_records = 9, window = 1h }", Sink: "table = orders, primary_keys = [id]"},
		)
		s.Produce(`{"id":1,"qty":1}`, `{"id":1,"qty":2}`, `{"id":2}`, "{"+strings.Repeat("x", 5000))
		for _, command := range []string{"check", "run", "check", "status", "pause", "resume --reset-budget",
			"reset --to latest --yes"} {
			words := strings.Fields(command)
			s.Run(words[0], words[1:]...).Expect(0)
		}
		e2e.Equal(t, "replayed", s.Act(3, "replay", "--set", "qty=0").Replayed, 1)
		e2e.Equal(t, "ignored", s.Act(0, "ignore", "--reason", "noise").Done, 1)
		s.DLQ("stats").Expect(0)
		s.DLQ("export", "--status", "all").Expect(0, "MALFORMED")
		e2e.Equal(t, "purged", s.Act(0, "purge").Done, 2)
		e2e.EqualList(t, "the rows", s.Rows("SELECT id, qty FROM orders ORDER BY id"), "1|2", "2|0")
	})
}

var consoleURL = regexp.MustCompile(`http://127\.0\.0\.1:\d+`)

const consoleToken = "a-token-that-is-long-enough"

// installJobs lays out the deployed jobs and their secrets, under the sandbox's names, and returns the jobs' folder.
func installJobs(t *testing.T, s *e2e.Sandbox) string {
	root := t.TempDir()
	jobs := filepath.Join(root, "jobs")
	must(t, os.CopyFS(jobs, os.DirFS("../../configs/deploy/jobs")))
	for job, name := range map[string]string{"orders": s.Name, "clicks": s.Name + "-clicks"} {
		path := filepath.Join(jobs, job+".conf")
		rename := strings.NewReplacer("job.name = "+job, "job.name = "+name, "topic = "+job, "topic = "+name)
		must(t, os.WriteFile(path, []byte(rename.Replace(read(t, path))), 0o600))
	}
	must(t, os.CopyFS(filepath.Join(root, "secrets"), fstest.MapFS{
		"db-password":   {Data: []byte(s.Password + "\n")},
		"console-token": {Data: []byte(consoleToken)},
	}))
	return jobs
}

func TestTheDeployedJobsRunOnTwoMembersAndAnswerTheirProbes(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, e2e.Options{Partitions: 2})
	clicks := s.Name + "-clicks"
	s.CreateTopic(clicks, 2, nil)
	s.DeleteAtEnd(clicks + ".dlq")
	s.Exec(read(t, "../../configs/orders-mysql.sql"))
	grantAsDocumented(t, s)
	jobs := installJobs(t, s)
	proxy := faults.NewProxy(t, s.Address)
	s.Address = proxy.Address()
	proxy.Refuse(true)
	awaitProbe := func(member *e2e.Process, path string, want int) {
		t.Helper()
		e2e.Eventually(t, fmt.Sprint(path, " to answer ", want), func() bool {
			response, err := http.Get(consoleURL.FindString(member.Log()) + path)
			return err == nil && response.Body.Close() == nil && response.StatusCode == want
		})
	}
	env := []string{
		"KAFKA_BROKERS=" + s.Kafka,
		"REDIS_URL=" + s.Redis,
		"SPILLWAY_LISTEN=0",
		"DB_URL=" + s.URL(),
		"DB_USER=" + s.User,
		"POD_NAMESPACE=shop",
	}
	start := func(what string) *e2e.Process {
		member := e2e.Start(t, e2e.Command{Args: []string{"run", what, "--memory-limit", "512MiB"}, Env: env})
		awaitProbe(member, "/healthz", http.StatusOK)
		return member
	}
	// An outage makes a member of one job unready. It must not hold up the rollout of a folder.
	alone := start(filepath.Join(jobs, "orders.conf"))
	awaitProbe(alone, "/readyz", http.StatusServiceUnavailable)
	members := []*e2e.Process{start(jobs), start(jobs)}
	for _, member := range members {
		awaitProbe(member, "/readyz", http.StatusOK)
	}
	proxy.Refuse(false)
	awaitProbe(alone, "/readyz", http.StatusOK)
	alone.Stop(syscall.SIGTERM).Expect(0)

	for host, want := range map[string]int{
		"member-1": http.StatusOK, "member-2": http.StatusOK, "spillway": http.StatusOK, "spillway.shop": http.StatusOK,
		"spillway.shop.svc": http.StatusOK, "spillway.shop.svc.cluster.local": http.StatusOK,
		"spillway.example": http.StatusForbidden,
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet,
			consoleURL.FindString(members[0].Log())+"/metrics", nil)
		must(t, err)
		request.Host = host + ":7745"
		request.Header.Set("Authorization", "Bearer "+consoleToken)
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		must(t, response.Body.Close())
		e2e.Equal(t, "the answer under the name "+host, response.StatusCode, want)
	}
	// This is the unit's ExecReload.
	members[0].Signal(syscall.SIGHUP)
	s.Produce(
		`{"id":1,"email":"a@example.com","sku":"MUG","quantity":1,"total":2.50,"ordered_at":"2026-03-02T08:00:00Z"}`,
		`{"id":2}`)
	s.Send(&kgo.Record{Topic: clicks, Value: []byte(`{"page":"/mugs","clicked_at":"2026-03-02T08:00:00"}`)})
	e2e.Eventually(t, "a row and a letter", func() bool { return s.Count("orders") == 1 && s.Count("orders_error") == 1 })
	e2e.Eventually(t, "a click", func() bool {
		var page string
		return s.DB.QueryRowContext(t.Context(), "SELECT page FROM clicks").Scan(&page) == nil && page == "/mugs"
	})
	e2e.Start(t, e2e.Command{Args: []string{"status", jobs}, Env: env}).Wait().Expect(0, s.Name, clicks)
	for _, member := range members {
		member.Stop(syscall.SIGTERM).Expect(0)
	}
	e2e.Equal(t, "letters on the topic", len(s.Letters()), 1)
}
