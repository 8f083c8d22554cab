//go:build integration

package console_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestMain(m *testing.M) { e2e.Main(m) }

const (
	operatorToken = "operator-0123456789"
	readerToken   = "reader-0123456789ab"
	withTokens    = `http { tokens = [{ name = on-call, token = "` + operatorToken +
		`", role = OPERATOR }, { name = support, token = "` + readerToken + `" }] }` + "\n"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func embedded(t *testing.T) e2e.Options {
	return e2e.Options{Kafka: e2e.FakeKafka(t), SQL: e2e.SQLite, NoRedis: true}
}

// finishedJob has written one row to the table t, and has a letter for each of some rows that lack a country.
func finishedJob(t *testing.T, options e2e.Options, env string, letters int) *e2e.Sandbox {
	t.Helper()
	s := e2e.New(t, options)
	s.Exec("CREATE TABLE t (id bigint PRIMARY KEY, country varchar(2) NOT NULL)")
	s.WriteJob(e2e.Job{Env: env})
	messages := []string{`{"id":0,"country":"FR"}`}
	for i := range letters {
		messages = append(messages, fmt.Sprintf(`{"id":%d}`, i+1))
	}
	s.Produce(messages...)
	s.Run("run").Expect(0)
	return s
}

// The shop's letters, by cause.
const (
	missingCountries = 64
	longNotes        = 23
	orphanPayments   = 31
	brokenRefunds    = 9
	shopLetters      = missingCountries + longNotes + orphanPayments + brokenRefunds
)

// newShop is a streaming job named shop, with three tables, that has yet to run.
func newShop(t *testing.T, env string) *e2e.Sandbox {
	t.Helper()
	s := e2e.New(t, embedded(t))
	s.Exec(
		"CREATE TABLE orders (id bigint PRIMARY KEY, email text, country text NOT NULL, note text CONSTRAINT short_note "+
			"CHECK (length(note) <= 40))",
		"CREATE TABLE cards (id bigint PRIMARY KEY)",
		"INSERT INTO cards VALUES (1)",
		"CREATE TABLE payments (id bigint PRIMARY KEY, card_id bigint REFERENCES cards (id), amount decimal(10,2))",
		"CREATE TABLE refunds (id bigint PRIMARY KEY, amount decimal(10,2))",
	)
	s.WriteJob(e2e.Job{
		Streaming: true, Source: `topic = "orders,payments,refunds", schema = auto`, Sink: `table = "${table_name}"`,
		Env: "job.name = shop\nerror_handler { max_error_records = 500, max_error_ratio = 0.4 }\n" + env,
	})
	var records []*kgo.Record
	add := func(topic string, count int, format string) {
		for range count {
			records = append(records, &kgo.Record{Topic: topic, Value: fmt.Appendf(nil, format, 1000+len(records))})
		}
	}
	add("orders", 300, `{"id":%d,"email":"customer%[1]d@example.com","country":"FR"}`)
	add("orders", missingCountries, `{"id":%d,"email":"customer%[1]d@example.com","note":"Ring twice"}`)
	add(
		"orders",
		longNotes,
		`{"id":%d,"email":"customer%[1]d@example.com","country":"JP","note":"Please call before delivery, and leave it with a neighbour"}`,
	)
	add("payments", 200, `{"id":%d,"card_id":1,"amount":34.90}`)
	add("payments", orphanPayments, `{"id":%d,"card_id":2,"amount":12.50}`)
	add("refunds", brokenRefunds, `{"id":%d,"amount":`)
	for _, topic := range []string{"orders", "payments", "refunds"} {
		s.CreateTopic(topic, 1, nil)
	}
	s.Send(records...)
	return s
}

// runShop returns a member that serves the console, once every letter is in the queue.
func runShop(t *testing.T, env string) (*e2e.Sandbox, client) {
	t.Helper()
	s := newShop(t, "http.listen = 0\n"+env)
	api := connect(t, s.StartMember(), "shop").as(operatorToken)
	api.awaitPending(shopLetters)
	return s, api
}

// serve starts "spillway console" for a job, and for more files.
func serve(t *testing.T, s *e2e.Sandbox, more ...string) client {
	t.Helper()
	return connect(t, e2e.Start(t, e2e.Command{Args: append([]string{"console", "--listen", "0", s.JobFile}, more...)}),
		s.Name)
}

var servedAt = regexp.MustCompile(`(?:url=|Console +)(https?://\S+)\s`)

func connect(t *testing.T, process *e2e.Process, job string) client {
	t.Helper()
	var found []string
	e2e.Eventually(t, "the console's address", func() bool {
		found = servedAt.FindStringSubmatch(process.Log() + process.Stdout())
		return found != nil || process.Exited()
	})
	if found == nil {
		t.Fatal("the process has ended without serving")
	}
	return client{t: t, process: process, root: found[1], job: job}
}

func expectAbsent(t *testing.T, where, text, unwanted string) {
	t.Helper()
	if strings.Contains(text, unwanted) {
		t.Errorf("%q is in %s:\n%s", unwanted, where, text)
	}
}
