//go:build integration

package queue

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func change(op, before, after string) string {
	return fmt.Sprintf(`{"op":%q,"before":%s,"after":%s}`, op, before, after)
}

var debezium = e2e.Job{Source: "schema = auto, format = debezium_json", Sink: upsert}

func TestReplayedUpdatesThatMoveAKey(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		s := newJob(t, o, debezium, keyedNotes)
		var events []string
		for id := 1; id <= 5; id++ {
			events = append(events, change("c", "null", note(id, "a")), change("u", note(id, "a"), note(10+id, "moved")))
		}
		consume(s, append(
			events,
			change("c", "null", note(2, "anew")),
			change("u", note(13, "moved"), note(13, "new")),
			change("d", note(14, "moved"), "null"),
			change("u", note(15, "moved"), note(5, "back")),
		)...)
		allowLongNotes(s)
		e2e.Equal(t, "the dry run", s.Act(0, "replay", "--dry-run"), e2e.Outcome{Selected: 4, Done: 4, Replayed: 4})
		s.Act(0, "replay")
		expectRows(t, s, "2|anew", "5|back", "11|moved", "12|moved", "13|new")
	})
}

func TestSetLeavesTheOldKeyOfAnUpdate(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Options{}, debezium, keyedNotes)
	consume(s, change("c", "null", note(1, "a")), change("u", note(1, "a"), note(1<<40, "b")))
	s.DLQ("replay", "--yes", "--set", "id=9").Expect(3, "--force")
	s.Act(0, "replay", "--set", "id=9", "--force")
	expectRows(t, s, "9|b")
}

func TestReplayedDeletes(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		s := newJob(t, o, debezium, keyedNotes, "CREATE TABLE kids (parent int, FOREIGN KEY (parent) REFERENCES t (id))",
			"INSERT INTO t VALUES (1, 'a'), (2, 'a')", "INSERT INTO kids VALUES (1), (2)")
		consume(s, change("d", note(1, "a"), "null"), change("d", note(2, "a"), "null"), change("c", "null", note(2, "anew")))
		s.Exec("DELETE FROM kids")
		s.Act(0, "replay")
		expectRows(t, s, "2|anew")
	})
}

func TestAReplayIntoRoutedTablesAndASecondSink(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		s := e2e.New(t, o)
		s.Exec(keyedNotes, "CREATE TABLE u (id int PRIMARY KEY, note varchar(50))",
			"CREATE TABLE history (id int, note varchar(50))")
		route := func(tables string) {
			s.WriteJob(
				e2e.Job{
					Source: "schema = auto, ignore_fields = [kind]",
					Sink: `table = "${field:kind}", primary_keys = [id], tables = [` + tables + "] }\nJdbc { " + s.Connection("") +
						", table = history",
				},
			)
		}
		route("t")
		consume(s, `{"kind":"t","id":1,"note":"overtaken"}`, `{"kind":"t","id":1,"note":"new"}`,
			`{"kind":"u","id":2,"note":"unrouted"}`, `{"kind":"t","id":2,"note":"late but good"}`)
		route("t, u")
		allowLongNotes(s)
		s.Act(0, "replay")
		expectRows(t, s, "1|new", "2|late but good")
		e2e.EqualList(t, "the other table", s.Rows("SELECT * FROM u"), "2|unrouted")
		e2e.Equal(t, "rows of history", s.Count("history"), 4)
	})
}

func TestAReplayThroughAQuery(t *testing.T) {
	t.Parallel()
	e2e.OnEveryServer(t, func(t *testing.T, o e2e.Options) {
		clash := "ON DUPLICATE KEY UPDATE note = VALUES(note)"
		if o.SQL.IsPostgres() {
			clash = "ON CONFLICT (id) DO UPDATE SET note = EXCLUDED.note"
		}
		for _, query := range []string{"INSERT INTO t (id, note) VALUES (:id, :note) " + clash, "UPDATE t SET note = " +
			":note WHERE id = :id"} {
			s := newJob(t, o, e2e.Job{Sink: fmt.Sprintf("query = %q", query)}, keyedNotes,
				"INSERT INTO t VALUES (1, 'a'), (2, 'a')")
			consume(s, note(1, "overtaken"), note(1, "new"), note(2, "the newest"))
			allowLongNotes(s)
			e2e.Equal(t, query, s.Act(0, "replay"), e2e.Outcome{Selected: 1, Done: 1, Replayed: 1})
			expectRows(t, s, "1|new", "2|the newest")
		}
	})
}

func TestEvenForceYieldsToAVersion(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Options{}, e2e.Job{Sink: upsert + ", version_field = v"},
		"CREATE TABLE t (id int PRIMARY KEY, note varchar(50), v int, CONSTRAINT short CHECK (LENGTH(note) < 5))")
	consume(s, `{"id":1,"note":"the higher","v":5}`, `{"id":1,"note":"a","v":3}`, `{"id":2,"note":"the lower","v":1}`,
		`{"id":2,"note":"b","v":3}`)
	allowLongNotes(s)
	e2e.EqualList(t, "the statuses", s.Statuses(), "pending", "superseded")
	s.Act(0, "replay", "--status", "all", "--force")
	expectRows(t, s, "1|the higher|5", "2|b|3")
}

func TestAvroLettersAreRepaired(t *testing.T) {
	t.Parallel()
	registry := srfake.New()
	t.Cleanup(registry.Close)
	registry.SeedSchema(
		"notes",
		1,
		1,
		sr.Schema{
			Schema: `{"type":"record","name":"r","fields":[{"name":"id","type":"long"},{"name":"note","type":"string"}]}`,
		},
	)
	s := newJob(t, e2e.Options{},
		e2e.Job{Source: fmt.Sprintf("format = avro, schema_registry { url = %q }", registry.URL())}, keylessNotes)
	const frame = "\x00\x00\x00\x00\x01"
	consume(s, frame+"\x02\x10too long", frame+"\x04\x10too long")
	s.Act(0, "replay", "--id", s.Queue()[0].ID, "--payload", writeFile(t, "fixed.avro", frame+"\x02\x04a\n"))
	s.Act(0, "replay", "--set", "note=cut")
	expectRows(t, s, "1|a\n", "2|cut")
}

func TestAReplayWithTheBookkeepingApart(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		s := newJob(t, o, e2e.Job{Env: "bookkeeping { " + e2e.NewDatabase(t, o.SQL).Connection("") + " }", Sink: upsert},
			keyedNotes)
		consume(s, note(1, "overtaken"), note(1, "new"), note(2, "the newest"))
		allowLongNotes(s)
		s.Act(0, "replay", "--dry-run")
		expectRows(t, s, "1|new")
		s.Act(0, "replay")
		expectRows(t, s, "1|new", "2|the newest")
		e2e.Equal(t, "purged", s.Act(0, "purge").Done, 2)
	})
}

func TestJobsThatShareADatabaseKeepTheirOwnLetters(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Options{}, e2e.Job{Sink: upsert}, keyedNotes)
	consume(s, note(1, "too long"))
	first := s.Queue()[0].ID
	s.WriteJob(e2e.Job{Env: "job.name = " + strings.ToUpper(s.Name), Sink: upsert})
	s.Run("run").Expect(0)
	s.DLQ("replay", "--yes", "--id", first).Expect(2, "no letter")
	e2e.Equal(t, "ignored", s.Act(0, "ignore").Done, 1)
	e2e.Equal(t, "purged", s.Act(0, "purge").Done, 1)
	s.WriteJob(e2e.Job{Sink: upsert})
	e2e.EqualList(t, "the first job's letters", s.Statuses(), "pending")
}

func TestAReplayAfterAReset(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Options{}, e2e.Job{Sink: upsert}, keyedNotes)
	consume(s, note(1, "overtaken"), note(2, "read twice"))
	s.Run("reset", "--to", "1", "--yes").Expect(0)
	consume(s, note(1, "new"))
	allowLongNotes(s)
	s.Act(0, "replay")
	expectRows(t, s, "1|new", "2|read twice")
}

func TestLettersOfATopicThatTheJobNoLongerReads(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Options{}, e2e.Job{}, keylessNotes)
	consume(s, note(1, "too long"))
	s.CreateTopic(s.Name+"-next", 1, nil)
	s.WriteJob(e2e.Job{Source: fmt.Sprintf("schema = auto, topic = %q", s.Name+"-next")})
	allowLongNotes(s)
	s.DLQ("replay", "--yes").Expect(3, "1 could not be tried", "no longer reads")
	s.Run("reset", "--to", "latest", "--yes").Expect(0)
	e2e.Equal(t, "ignored", s.Act(0, "ignore").Done, 1)
}

func TestWithoutOriginalDataNoRepairIsStored(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		s := newJob(t, o,
			e2e.Job{Env: "error_handler { include_original_data = false, include_stacktrace = true }", Sink: upsert}, keyedNotes)
		s.ProduceRecords(keyed("secret key", note(1, "secret note")), keyed("secret", `{"id":"secret id"}`),
			keyed("", "secret {"))
		seen := s.Run("run").Expect(0).Output()
		seen += s.DLQ("replay", "--yes", "--set", "note=secret too").Expect(3).Output()
		seen += s.DLQ("replay", "--yes", "--patch", "note || 'secret' as note").Expect(3).Output()
		seen += s.DLQ("replay", "--yes", "--patch", "cast(note || 'secret' as int) as note").Expect(3).Output()
		seen += s.DLQ("replay", "--yes", "--id", s.Queue()[0].ID, "--payload",
			writeFile(t, "fixed.json", note(1, "secret again"))).
			Expect(3).
			Output()
		seen += s.DLQ("export").Expect(0).Output() + s.DLQ("stats").Expect(0).Output()
		for _, table := range s.Tables() {
			seen += strings.Join(s.Rows("SELECT * FROM "+table), "\n")
		}
		if strings.Contains(seen, "secret") {
			t.Errorf("a value was stored or printed:\n%s", seen)
		}
	})
}
