//go:build integration

package manual

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"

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

func TestTheDeployedJobRunsOnTwoMembersAndAnswersItsProbes(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, e2e.Options{Partitions: 2})
	s.Exec(read(t, "../../configs/orders-mysql.sql"))
	grantAsDocumented(t, s)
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
	var members []*e2e.Process
	for range 2 {
		member := e2e.Start(t, e2e.Command{Args: []string{"run", "../../configs/deploy/orders.conf"}, Env: []string{
			"JOB_NAME=" + s.Name,
			"KAFKA_TOPIC=" + s.Name,
			"KAFKA_BROKERS=" + s.Kafka,
			"REDIS_URL=" + s.Redis,
			"SPILLWAY_LISTEN=0",
			"DB_URL=" + s.URL(),
			"DB_USER=" + s.User,
			"DB_PASSWORD=" + s.Password,
			"SPILLWAY_TOKEN=a-token-that-is-long-enough",
			"POD_NAMESPACE=shop",
		}})
		awaitProbe(member, "/healthz", http.StatusOK)
		awaitProbe(member, "/readyz", http.StatusServiceUnavailable)
		members = append(members, member)
	}
	proxy.Refuse(false)
	for _, member := range members {
		awaitProbe(member, "/readyz", http.StatusOK)
	}
	for host, want := range map[string]int{
		"member-1": http.StatusOK, "member-2": http.StatusOK, "spillway-orders": http.StatusOK,
		"spillway-orders.shop":     http.StatusOK,
		"spillway-orders.shop.svc": http.StatusOK, "spillway-orders.shop.svc.cluster.local": http.StatusOK,
		"spillway-orders.example": http.StatusForbidden,
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet,
			consoleURL.FindString(members[0].Log())+"/metrics", nil)
		must(t, err)
		request.Host = host + ":7745"
		request.Header.Set("Authorization", "Bearer a-token-that-is-long-enough")
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		must(t, response.Body.Close())
		e2e.Equal(t, "the answer under the name "+host, response.StatusCode, want)
	}
	s.Produce(
		`{"id":1,"email":"a@example.com","sku":"MUG","quantity":1,"total":2.50,"ordered_at":"2026-03-02T08:00:00Z"}`,
		`{"id":2}`)
	e2e.Eventually(t, "a row and a letter", func() bool { return s.Count("orders") == 1 && s.Count("orders_error") == 1 })
	for _, member := range members {
		member.Stop(syscall.SIGTERM).Expect(0)
	}
	e2e.Equal(t, "letters on the topic", len(s.Letters()), 1)
}
