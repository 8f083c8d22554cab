//go:build integration

package upgrade

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
	"github.com/spillway/spillway/internal/store"
)

var record = flag.Bool("record", false, "write the fixtures of the current format, which must not have been released")

func TestMain(m *testing.M) { e2e.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pinned returns a sandbox with the fixtures' names, which are part of their ids. So it needs a broker of its own.
func pinned(t *testing.T, o e2e.Options) *e2e.Sandbox {
	o.Kafka = e2e.FakeKafka(t)
	o.NoRedis = false
	s := e2e.New(t, o)
	s.Name = "orders"
	s.LetterTopic = "orders.dlq"
	s.Group = "spillway-orders"
	s.CreateTopic(s.Name, 1, nil)
	s.CreateTopic(s.LetterTopic, 1, nil)
	s.Exec("CREATE TABLE t (id int PRIMARY KEY, qty int NOT NULL, note text)")
	s.WriteJob(e2e.Job{
		Streaming: true,
		Source:    "schema = auto, ignore_fields = [event]",
		Env:       "error_handler { max_error_records = 6 }",
		Sink:      "table = t, primary_keys = [id]",
		Transform: "Deduplicate { key_field = id, fields = [event], lifetime = 0s }",
	})
	return s
}

func send(s *e2e.Sandbox, id, event int, qty, note string) {
	s.ProduceRecords(
		&kgo.Record{
			Key:   fmt.Append(nil, id),
			Value: fmt.Appendf(nil, `{"id":%d,"event":%d,"qty":%s,"note":%q}`, id, event, qty, note),
		},
	)
}

// largeNote makes a message that is stored apart from its letter.
var largeNote = strings.Repeat("n", 4200)

func sendEarlier(s *e2e.Sandbox) {
	send(s, 1, 1, "1", "lands")
	send(s, 2, 2, "null", largeNote)
	send(s, 3, 3, "null", "is overtaken")
	send(s, 4, 4, `"many"`, "is ignored")
}

func sendLast(s *e2e.Sandbox) { send(s, 5, 5, "null", "waits for the topic") }

func awaitConsumed(t *testing.T, s *e2e.Sandbox, rows int) {
	t.Helper()
	e2e.Eventually(t, "the rows to be consumed", func() bool { return s.Status().Consumed == rows })
}

func recordFixture(t *testing.T, o e2e.Options, path string) {
	s := pinned(t, o)
	member := s.StartMember()
	sendEarlier(s)
	e2e.Eventually(t, "the letters to be published", func() bool { return s.Committed()[0] == 4 })
	s.Act(3, "replay")
	s.Act(0, "ignore", "--code", "BAD_VALUE", "--reason", "a test order")
	s.SetTopicConfig(s.LetterTopic, "max.message.bytes", "80")
	sendLast(s)
	awaitConsumed(t, s, 5)
	member.Kill()
	s.Exec("DELETE FROM spillway_members", "UPDATE spillway_positions SET owner = 'member'",
		"UPDATE spillway_activity SET who = 'operator'")
	if s.File != "" {
		s.Exec("UPDATE spillway_jobs SET setup = REPLACE(setup, '" + s.File + "', 'test.db')")
	}
	f := capture(t, s)
	for key := range f.Redis {
		if strings.Contains(key, ":member:") { // it expires in a minute, and names this machine
			delete(f.Redis, key)
		}
	}
	text, err := json.Marshal(f)
	must(t, err)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, append(text, '\n'), 0o644))
}

func TestAJobGoesOnFromWhatEachFormatStored(t *testing.T) {
	t.Parallel()
	e2e.On(t, append(testenv.SQLServers(t), e2e.SQLite), func(t *testing.T, o e2e.Options) {
		for format := 1; format <= store.Version; format++ {
			if *record && format == store.Version {
				recordFixture(t, o, fixturePath(o, format))
			}
			goOn(t, restored(t, o, format))
		}
	})
}

func fixturePath(o e2e.Options, format int) string {
	return fmt.Sprintf("testdata/format-%d/%s.json", format, o.SQL.Name)
}

func readFixture(t *testing.T, o e2e.Options, format int) (f fixture) {
	text, err := os.ReadFile(fixturePath(o, format))
	must(t, err)
	must(t, json.Unmarshal(text, &f))
	return f
}

// restored returns a sandbox as the binary of a format left it.
func restored(t *testing.T, o e2e.Options, format int) *e2e.Sandbox {
	s := pinned(t, o)
	sendEarlier(s)
	sendLast(s)
	readFixture(t, o, format).restore(t, s)
	return s
}

func goOn(t *testing.T, s *e2e.Sandbox) {
	e2e.Equal(t, "letters that wait", s.Status().Unpublished, 1)
	e2e.EqualList(t, "the stored letters", s.Statuses(), "pending", "pending", "ignored", "pending")
	e2e.Equal(t, "attempts", s.Queue()[0].Attempts, 2)
	s.DLQ("redrive", "--dry-run", "--json").Expect(0, `"sent":3`)

	member := s.StartMember()
	send(s, 1, 1, "9", "repeats the first event")
	send(s, 3, 6, "3", "overtakes")
	e2e.Eventually(t, "the group's offset to pass the letter that waited", func() bool { return s.Committed()[0] == 7 })
	e2e.Equal(t, "letters on the topic", len(s.Letters()), 4)

	e2e.Equal(t, "the replay", s.Act(0, "replay", "--set", "qty=0"), e2e.Outcome{Selected: 2, Done: 2, Replayed: 2})
	e2e.EqualList(t, "the letters", s.Statuses(), "replayed", "superseded", "ignored", "replayed")
	e2e.EqualList(t, "the rows", s.Rows("SELECT * FROM t ORDER BY id"), "1|1|lands", "2|0|"+largeNote, "3|3|overtakes",
		"5|0|waits for the topic")

	for id := 6; id <= 8; id++ {
		send(s, id, id, "null", "spends what is left of the budget")
	}
	member.Wait().Expect(3, "max_error_records")
	e2e.Equal(t, "the ledger", s.Status().Ledger, e2e.Ledger{Consumed: 9, Written: 2, Filtered: 1, Rejected: 6})
}

func TestANewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		s := e2e.New(t, o)
		s.Exec("CREATE TABLE t (id int)")
		s.WriteJob(e2e.Job{Streaming: true, Env: "error_handler { max_error_records = 5 }"})
		s.Produce(`{"id":"bad"}`)
		member := s.StartMember()
		e2e.Eventually(t, "the letter", func() bool { return s.Committed()[0] == 1 })
		member.Stop(syscall.SIGTERM).Expect(0)
		s.Produce(`{"id":1}`)

		newer := s.Read(s.LetterTopic)[0]
		e2e.Equal(t, "a letter's version", newer.Headers[0].Key+"="+string(newer.Headers[0].Value),
			"spillway.letter.version=1")
		s.Send(
			&kgo.Record{
				Topic:   s.LetterTopic,
				Value:   newer.Value,
				Headers: []kgo.RecordHeader{{Key: newer.Headers[0].Key, Value: []byte("99")}},
			},
		)
		s.DLQ("redrive", "--dry-run").Expect(3, "newer Spillway")

		client := connectRedis(t, s)
		key := "spillway:v1:format:" + s.Rows("SELECT uid FROM spillway_jobs")[0]
		e2e.Equal(t, "the format in Redis", client.HGet(t.Context(), key, "version").Val(), "1")
		must(t, client.HSet(t.Context(), key, "version", 99).Err())
		s.Run("run").Expect(1, "Redis have format 99")

		s.Exec("INSERT INTO spillway_format VALUES (99)")
		for _, command := range []string{"run", "check", "status", "pause", "resume", "reset --to earliest --yes"} {
			words := strings.Fields(command)
			s.Run(words[0], words[1:]...).Expect(1, "tables have format 99")
		}
		s.DLQ("replay", "--yes").Expect(1, "tables have format 99")
		e2e.Equal(t, "rows", s.Count("t"), 0)
	})
}
