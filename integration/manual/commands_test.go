//go:build integration

package manual

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// shop is what the examples take for granted: a job called orders that has run, and has letters whose causes are cured.
type shop struct {
	*e2e.Sandbox
	t *testing.T
	// local turns the examples' addresses, logins and ids into the test's own.
	local *strings.Replacer
}

const orderCount = 4

func newShop(t *testing.T, hasRun bool) *shop {
	s := e2e.New(t, e2e.Options{Kafka: e2e.FakeKafka(t), Partitions: orderCount})
	s.Name = "orders"
	s.LetterTopic = "orders.dlq"
	s.Group = "spillway-orders"
	s.JobFile = filepath.Join(s.Dir, "orders.conf")
	s.CreateTopic(s.Name, orderCount, nil)
	s.Exec("CREATE TABLE orders (id int PRIMARY KEY, country char(2) NOT NULL, note varchar(3))")
	s.Produce(`{"id":1,"country":"NO"}`, `{"id":2,"country":"NO","note":"too long"}`, `{"id":3}`,
		`{"id":1,"country":"SE"}`)
	addChangeEvents(s)
	writeConnector(t, s)
	dropOwnSchemaAtEnd(t, s)
	registry := srfake.New()
	t.Cleanup(registry.Close)
	own := []string{
		"localhost:9092",
		s.Kafka,
		"jdbc:mysql://localhost:3306/shop",
		s.URL(),
		"--url jdbc:postgresql://localhost/warehouse",
		"--url " + s.URL() + " --user " + s.User,
		"--user etl",
		"--user " + s.User,
		`user = "etl"`,
		fmt.Sprintf("user = %q", s.User),
		"http://localhost:8081",
		registry.URL(),
		"--listen 8080",
		"--listen 0",
		"--to 120000",
		"--to 1",
		`cdc\\.shop\\..*`,
		"orders",
		"--topic users",
		"--topic orders",
		"| mysql shop",
		"> shop.sql",
		"spillway demo",
		"spillway demo --orders 100",
	}
	if hasRun {
		hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		t.Cleanup(hook.Close)
		job := e2e.Job{
			Sink: "table = orders",
			Env:  fmt.Sprintf(`job.mode = "${mode:STREAMING}", http { listen = 0 }, notify { webhook { url = %q } }`, hook.URL),
		}
		s.WriteJob(job)
		s.Run("run", "-i", "mode=BATCH").Expect(0)
		s.Exec("ALTER TABLE orders MODIFY note varchar(100)")
		own = append(own, "5b1f0c9e7a2d44-0001-00000000002a-00000", s.Queue("--code", "DUPLICATE_KEY")[0].ID)
		must(t, os.Mkdir(filepath.Join(s.Dir, "jobs"), 0o700))
		must(t, os.Link(s.JobFile, filepath.Join(s.Dir, "jobs", "orders.conf")))
		job.Env += `, job.name = payments`
		writeFiles(t, s.Dir, s.JobText(job))
	}
	return &shop{s, t, strings.NewReplacer(own...)}
}

// dropOwnSchemaAtEnd removes the database that init chooses for the bookkeeping on MySQL.
func dropOwnSchemaAtEnd(t *testing.T, s *e2e.Sandbox) {
	t.Cleanup(func() {
		_, err := s.DB.ExecContext(context.Background(), "DROP DATABASE IF EXISTS "+s.Database.Name+"_spillway")
		must(t, err)
	})
}

// addChangeEvents gives a mirror of the shop as many rows as the job orders has.
func addChangeEvents(s *e2e.Sandbox) {
	const topic = "shop.public.customers"
	s.CreateTopic(topic, 1, nil)
	for id := range orderCount {
		s.Send(&kgo.Record{
			Topic: topic,
			Key:   fmt.Appendf(nil, `{"id":%d}`, id),
			Value: fmt.Appendf(nil, `{"op":"c","after":{"id":%d},"source":{"db":"shop","table":"customers"}}`, id),
		})
	}
}

// writeConnector describes a JDBC sink of those change events, and its worker.
func writeConnector(t *testing.T, s *e2e.Sandbox) {
	for name, content := range map[string]string{
		"connectors.json": fmt.Sprintf(`{"customers": {"info": {"name": "customers", "config": {
			"connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector", "topics": "shop.public.customers",
			"connection.url": %q, "connection.username": %q, "connection.password": "${env:DB_PASSWORD}",
			"schema.evolution": "basic"}}}}`, s.URL(), s.User),
		"connect-distributed.properties": "bootstrap.servers=" + s.Kafka +
			"\nvalue.converter=JsonConverter\nvalue.converter.schemas.enable=false\n",
	} {
		must(t, os.WriteFile(filepath.Join(s.Dir, name), []byte(content), 0o600))
	}
}

func writeFiles(t *testing.T, folder, otherJob string) {
	const csv = "id,country\n10,NO\n"
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, err := zipper.Write([]byte(csv))
	must(t, err)
	must(t, zipper.Close())
	for name, content := range map[string]string{
		"payments.conf": otherJob, "orders.jsonl": `{"id":11,"country":"NO"}`, "fixed.json": `{"id":12,"country":"SE"}`,
		"export.csv": csv, "export.csv.gz": zipped.String(),
		"records.jsonl": `{"topic":"orders","partition":0,"offset":0,"key":"13","payload":"{\"id\":13,\"country\":\"NO\"}"}`,
	} {
		must(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600))
	}
}

// serves reports whether a command goes on until it is stopped.
func serves(line string) bool {
	return regexp.MustCompile(`^spillway (console|run|demo.* --keep)`).MatchString(line) &&
		!strings.Contains(line, "mode=BATCH")
}

func (s *shop) isAtWork(line, output string) bool {
	if !strings.HasPrefix(line, "spillway run") {
		return strings.Contains(output, "http://127.0.0.1")
	}
	if !strings.Contains(output, "partitions assigned") {
		return false
	}
	var status e2e.Status
	e2e.Start(s.t, e2e.Command{
		Args: []string{"status", strings.Fields(line)[2], "--json"}, Dir: s.Dir, Env: []string{"DB_PASSWORD=" + s.Password},
	}).Wait().Expect(0).Decode(&status)
	return status.Consumed == orderCount
}

// startInShell gives a line to a shell that has spillway on its path, and answers yes.
func startInShell(t *testing.T, folder, line string, env ...string) *e2e.Process {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	bin := t.TempDir()
	must(t, os.Symlink(self, filepath.Join(bin, "spillway")))
	script := "set -o pipefail; " + line
	if serves(line) {
		script = "exec " + line
	}
	return e2e.Start(t, e2e.Command{
		Program: "bash", Args: []string{"-c", script}, Dir: folder, Stdin: "y\n",
		Env: append(env, "PATH="+bin+":"+os.Getenv("PATH")),
	})
}

// run expects a line to succeed. It stops a server once that is at work.
func (s *shop) run(line string) {
	s.t.Helper()
	line = s.local.Replace(line)
	process := startInShell(s.t, s.Dir, line, "DB_PASSWORD="+s.Password)
	if serves(line) {
		e2e.Eventually(s.t, line, func() bool { return process.Exited() || s.isAtWork(line, process.Log()+process.Stdout()) })
		if !process.Exited() {
			process.Signal(syscall.SIGTERM)
		}
	}
	process.Wait().Expect(0)
}

// runAll runs in order those lines of a text that use spillway.
func runAll(t *testing.T, name, text string) {
	lines := slices.DeleteFunc(strings.Split(text, "\n"),
		func(line string) bool { return !strings.Contains(" "+line, " spillway ") })
	if len(lines) == 0 {
		return
	}
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		s := newShop(t, !strings.Contains(text, "spillway init"))
		for _, line := range lines {
			s.run(strings.TrimSpace(line))
		}
	})
}

func TestTheManualsCommandsRun(t *testing.T) {
	t.Parallel()
	for _, page := range pages(t) {
		if page == tutorial {
			continue
		}
		for _, text := range blocks(t, page, "sh") {
			runAll(t, filepath.Base(page), text)
		}
	}
}

func TestTheManualsRequestsAreAnswered(t *testing.T) {
	t.Parallel()
	s := newShop(t, true)
	console := e2e.Start(t, e2e.Command{Args: []string{"console", s.JobFile}})
	e2e.Eventually(t, "the console", func() bool { return consoleURL.MatchString(console.Stdout()) })
	requests := slices.DeleteFunc(blocks(t, "../../docs/console.md", "sh"),
		func(block string) bool { return !strings.Contains(block, "curl") })
	script := strings.NewReplacer("http://127.0.0.1:7745", consoleURL.FindString(console.Stdout()), `curl "$api/replay"`,
		`curl -o task.json "$api/replay"`, "tasks/ID",
		`tasks/$(grep -o '"id":"[^"]*' task.json | head -1 | cut -c7-)`).Replace(strings.Join(requests, ""))
	const strictly = "set -e; curl() { command curl --fail --silent --show-error --noproxy '*' \"$@\"; }\n"
	e2e.Start(t, e2e.Command{Program: "bash", Args: []string{"-c", strictly + script}, Dir: s.Dir}).
		Wait().
		Expect(0, "TOO_LONG")
	e2e.EqualList(t, "the repaired row", s.Rows("SELECT country FROM orders WHERE id = 3"), "DE")
	e2e.Contains(t, "the export", read(t, filepath.Join(s.Dir, "letters.csv")), "DUPLICATE_KEY")
}

func TestEveryCommandHasAnExampleThatRuns(t *testing.T) {
	t.Parallel()
	section := func(help, title string) string {
		_, text, _ := strings.Cut(help, "\n"+title+":\n")
		text, _, _ = strings.Cut(text, "\n\n")
		return text
	}
	var visit func(command []string)
	visit = func(command []string) {
		name := strings.Join(append([]string{"spillway"}, command...), " ")
		help := e2e.Run(t, append(command, "--help")...).Expect(0).Stdout
		e2e.Contains(t, "the examples of "+name, section(help, "Examples"), name)
		runAll(t, name, section(help, "Examples"))
		for line := range strings.Lines(section(help, "Available Commands")) {
			visit(slices.Concat(command, strings.Fields(line)[:1]))
		}
	}
	visit(nil)
}
