//go:build integration

package audit_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

var (
	people = []string{"CREATE TABLE t (id int PRIMARY KEY, name varchar(20), n int CHECK (n < 10))"}
	upsert = e2e.Job{Sink: "table = t, primary_keys = [id]"}
)

func TestAFindingHasBothValuesAndVerifyJoinsNoGroup(t *testing.T) {
	t.Parallel()
	s := job(t, e2e.Embedded(t), upsert, people, `{"id":1,"name":"Ann","n":1}`, `{"id":2,"name":"Bo"}`)
	s.Run("verify").Expect(0, "2 rows checked, and all agree", "0 to 1")
	s.Exec("UPDATE t SET name = 'ann', n = NULL WHERE id = 1", "INSERT INTO t VALUES (9, 'other', 1)")
	s.Run("verify").Expect(3, "different  t id=1", "name: the topic has Ann, and the table ann",
		"n: the topic has 1, and the table NULL", "0 missing, 1 different and 0 extra")
	e2e.Equal(t, "unknown", verify(t, s).Unknown, 1)
	e2e.Equal(t, "members", s.GroupMembers(s.Group), 0)

	s.Run("verify", "--repair").Expect(2, "The repair would write", "--yes")
	e2e.EqualList(t, "rows", s.Rows("SELECT name FROM t WHERE id = 1"), "ann")
	s.Run("verify", "--repair", "--yes").Expect(0, "1 repaired")
	e2e.EqualList(t, "rows", s.Rows("SELECT * FROM t ORDER BY id"), "1|Ann|1", "2|Bo|NULL", "9|other|1")
	e2e.EqualList(t, "the activity log", s.Rows("SELECT action, selection, state, done FROM spillway_activity"),
		"repair|t|done|1")
	s.Run("verify", "--table", "nowhere").Expect(2, `no table named "nowhere"`)
	s.Run("verify", "--since", "soon").Expect(2, "since")
}

func TestPartialUpdatesAreCheckedForWhatTheyGive(t *testing.T) {
	t.Parallel()
	s := job(t, e2e.Embedded(t), upsert, append(slices.Clone(people), "INSERT INTO t VALUES (1, 'older', 5)"),
		`{"id":2,"name":"Bo","n":1}`, `{"id":1,"n":6}`, `{"id":2,"n":2}`, `{"id":3,"name":"Cy","n":1}`, `{"id":3,"n":3}`)
	expect(t, s)
	s.Exec("UPDATE t SET name = 'x' WHERE id = 2")
	expect(t, s, "different 2 name")
	repair(t, s)

	s.DeleteRecords(s.Name, 0, 4)
	s.Exec("DELETE FROM t WHERE id = 3")
	r := expect(t, s, "missing 3")
	e2e.Equal(t, "unknown", r.Unknown, 2)
	e2e.Contains(t, "the gap", r.Partitions[0].Gap, "before offset 4")
}

func TestARepairMakesNoRowOfAPartOfItsValues(t *testing.T) {
	t.Parallel()
	s := job(
		t,
		e2e.Embedded(t),
		upsert,
		people,
		`{"id":1,"name":"Ann","n":1}`,
		`{"id":2,"name":"Bo","n":1}`,
		`{"id":1,"n":2}`,
	)
	s.DeleteRecords(s.Name, 0, 1)
	s.Exec("DELETE FROM t")
	s.Run("verify", "--repair", "--yes").Expect(3, "do not give all its values", "1 repaired")
	e2e.EqualList(t, "rows", s.Rows("SELECT * FROM t"), "2|Bo|1")

	// The only message that had the name is gone.
	s.DeleteRecords(s.Name, 0, 2)
	s.Run("verify", "--repair", "--yes").Expect(3, "do not give all its values")
	s.Run("verify", "--repair", "--yes", "--skip-column", "name").Expect(0, "1 repaired")
	s.Run("verify", "--skip-column", "typo").Expect(2, `a column named "typo"`)
}

func TestAnInsertThatWasWrittenIsNoDuplicate(t *testing.T) {
	t.Parallel()
	s := job(t, e2e.Options{SQL: testenv.PostgresServer(t)}, e2e.Job{}, people, `{"id":1,"name":"old","n":1}`)
	s.Exec("DELETE FROM t")
	feed(s, `{"id":1,"name":"new"}`)
	expect(t, s)
	s.Run("verify", "--table", "typo").Expect(2, "no table named")
}

func TestAColumnThatTheJobHasMadeTextKeepsItsOlderSpellings(t *testing.T) {
	t.Parallel()
	e2e.Everywhere(t, func(t *testing.T, o e2e.Options) {
		insert := func(after string) string { return `{"op":"c","after":` + after + "}" }
		s := job(t, o, e2e.Job{Source: debezium, Sink: upsert.Sink}, nil,
			insert(`{"id":1,"d":{"y":1,"x":2.0},"e":1.5e3,"f":true,"s":"1.0"}`))
		feed(s, insert(`{"id":2,"d":"x","e":"x","f":"x","s":"x"}`))
		expect(t, s)
		s.Exec("UPDATE t SET e = '1501', s = '1' WHERE id = 1")
		expect(t, s, "different 1 e s")
	})
}

func TestAColumnThatEachUpdateSetsIsComparedOnlyWhereAMessageGaveIt(t *testing.T) {
	t.Parallel()
	s := job(t, e2e.Options{}, upsert,
		[]string{"CREATE TABLE t (id int PRIMARY KEY, n int, at datetime ON UPDATE CURRENT_TIMESTAMP)"},
		`{"id":1,"n":1,"at":"2020-01-01 00:00:00"}`, `{"id":2,"n":1,"at":"2020-01-01 00:00:00"}`)
	feed(s, `{"id":2,"n":2}`)
	e2e.Contains(t, "notes", strings.Join(expect(t, s).Notes, " "), "Column at of t was not compared in 1 of the rows")
	s.Exec("UPDATE t SET n = 0, at = at WHERE id = 1")
	repair(t, s)
}

func TestLettersAreRespectedWhateverBecameOfThem(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := job(t, o, upsert, people,
			`{"id":1,"name":"pending","n":99}`, `{"id":2,"name":"ignored","n":99}`, `{"id":3,"name":"patched","n":99}`,
			`{"id":4,"name":"old","n":1}`, `{"id":4,"name":broken`, `{"id":5,"name":"forced","n":99}`,
			`{"id":5,"name":"newer","n":1}`, `{"id":6,"name":"old","n":1}`, `{"id":6,"name":"purged","n":99}`)
		letters := s.Queue("--status", "all")
		payload := filepath.Join(s.Dir, "payload.json")
		if err := os.WriteFile(payload, []byte(`{"id":4,"name":"mended","n":2}`), 0o600); err != nil {
			t.Fatal(err)
		}
		s.Act(0, "ignore", "--id", letters[1].ID, "--id", letters[5].ID)
		s.Act(0, "replay", "--id", letters[2].ID, "--patch", "n - 95 as n")
		s.Act(0, "replay", "--id", letters[3].ID, "--payload", payload, "--force")
		s.Act(0, "replay", "--id", letters[4].ID, "--set", "n=2", "--force")
		s.Act(0, "purge", "--id", letters[5].ID)
		e2e.EqualList(t, "rows", s.Rows("SELECT * FROM t ORDER BY id"), "3|patched|4", "4|mended|2", "5|forced|2", "6|old|1")
		e2e.Equal(t, "checked", expect(t, s).Checked, 4)

		s.Exec("UPDATE t SET n = 0")
		expect(t, s, "different 3 n", "different 4 n", "different 5 n", "different 6 n")
		s.Run("verify", "--repair", "--yes").Expect(3, "two changes may have written it")
		e2e.EqualList(t, "rows", s.Rows("SELECT n FROM t ORDER BY id"), "4", "2", "0", "1")
		s.Exec("UPDATE t SET n = 2 WHERE id = 5")

		// A purge takes the repair with it, so what that wrote can no longer be told.
		s.Act(0, "purge", "--id", letters[2].ID)
		r := expect(t, s)
		e2e.Equal(t, "unchecked", r.Unchecked, 1)
		e2e.Contains(t, "notes", strings.Join(r.Notes, " "), "a repair that cannot be made again")
	})
}

func TestRowsThatWereLoggedSkippedOrNeverReadAreNotMissed(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, e2e.Embedded(t))
	s.Exec("CREATE TABLE t (id int PRIMARY KEY, name text UNIQUE, n int CHECK (n < 10))")
	s.WriteJob(e2e.Job{
		Env:    "sink_error_handler { mode = LOG }",
		Source: "schema = auto, start_mode = latest",
		Sink:   "table = t, on_duplicate = skip",
	})
	feed(s, `{"id":1,"name":"before the start"}`)
	feed(s, `{"id":2,"name":"Bo"}`, `{"id":3,"n":99}`, `{"id":4,"name":"Bo"}`, `{"id":2,"name":"again"}`)
	s.Produce(`{"id":5,"name":"passed over"}`)
	s.Run("reset", "--to", "latest", "--yes").Expect(0)
	feed(s, `{"id":6,"name":"Fay"}`)
	s.Produce(`{"id":7,"name":"unread"}`)
	e2e.EqualList(t, "rows", s.Rows("SELECT id FROM t ORDER BY id"), "2", "6")
	e2e.Equal(t, "checked", expect(t, s).Checked, 2)

	// Rows that are read again are duplicates, and were written all the same.
	s.Run("reset", "--to", "earliest", "--yes").Expect(0)
	expect(t, s)
	s.Run("run").Expect(0)
	s.Exec("DELETE FROM t WHERE id IN (2, 5)")
	expect(t, s, "missing 2", "missing 5")
}

func TestAKeyInSeveralPartitionsMayHaveEitherValueUnlessVersionsDecide(t *testing.T) {
	t.Parallel()
	o := e2e.Embedded(t)
	o.Partitions = 2
	messages := []string{`{"id":1,"name":"new","n":2}`, `{"id":1,"name":"old","n":1}`}
	s := job(t, o, upsert, people, messages...)
	for _, row := range []string{"name = 'new', n = 2", "name = 'old', n = 1"} {
		s.Exec("UPDATE t SET " + row)
		expect(t, s)
	}
	s.Exec("UPDATE t SET name = 'neither'")
	s.Run("verify", "--repair", "--yes").Expect(3, "nothing tells which was last")

	s = job(t, o, e2e.Job{Sink: upsert.Sink + ", version_field = n"}, people, messages...)
	expect(t, s)
	s.Exec("UPDATE t SET name = 'old', n = 1")
	expect(t, s, "different 1 name n")
	repair(t, s)
	s.Exec("UPDATE t SET name = 'newest', n = 3")
	s.Run("verify", "--repair", "--yes").Expect(3, "the table has a newer version")
}

func TestColumnsThatCannotBeRecomputedAreLeftOutByName(t *testing.T) {
	t.Parallel()
	e2e.Everywhere(t, func(t *testing.T, o e2e.Options) {
		statements := []string{"CREATE TABLE t (id int PRIMARY KEY, name varchar(20), code varchar(20), secret text, " +
			"seen varchar(40), seen_day varchar(40), token varchar(40), notes text)"}
		switch {
		case o.SQL == e2e.SQLite:
			statements = append(statements, `CREATE TRIGGER up AFTER INSERT ON t WHEN NEW.name = 'Ann'
				BEGIN UPDATE t SET code = upper(NEW.code) WHERE id = NEW.id AND name = 'Ann'; END`)
		case o.SQL.IsPostgres():
			statements = append(statements, `CREATE FUNCTION up() RETURNS trigger LANGUAGE plpgsql AS
				$$ BEGIN IF NEW.name = 'Ann' THEN NEW.code := upper(NEW.code); END IF; RETURN NEW; END $$`,
				"CREATE TRIGGER up BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION up()")
		default:
			statements = append(statements, `CREATE TRIGGER up BEFORE INSERT ON t FOR EACH ROW
				IF NEW.name = 'Ann' THEN SET NEW.code = upper(NEW.code); END IF`)
		}
		s := job(t, o, e2e.Job{Transform: `
			Sql { query = "select *, now() as seen, uuid() as random_id from dual" }
			FieldRename { specific = [{ field_name = random_id, target_name = token }] }
			Sql { query = "select *, substring(cast(seen as string), 1, 10) as seen_day, trim(name) as name from dual" }
			FieldEncrypt { fields = [secret], key = "MDEyMzQ1Njc4OWFiY2RlZg==" }`,
		}, statements, `{"id":1,"name":"Ann","code":"x","secret":"s"}`)
		e2e.EqualList(t, "left out", expect(t, s).leftOut(), "code", "secret", "seen", "seen_day", "token", "notes")
		s.Exec("UPDATE t SET name = 'Bo'")
		expect(t, s, "different 1 name")
		e2e.EqualList(t, "findings", verify(t, s, "--skip-column", "t.name").briefs())
	})
}

func TestATableThatCannotBeRecomputedIsRefused(t *testing.T) {
	t.Parallel()
	s := job(
		t,
		e2e.Embedded(t),
		e2e.Job{Transform: `Sql { query = "select * from dual where rand() < 2" }`},
		people,
		`{"id":1}`,
	)
	s.Run("verify").Expect(2, "transform 1 (Sql) may choose other rows")
	s.WriteJob(e2e.Job{Sink: `query = "update t set n = n + 1 where id = :id"`})
	s.Run("verify").Expect(2, "query does more than insert")
}

func TestARepairFillsANewColumnAndRefillsOneRoutedTable(t *testing.T) {
	t.Parallel()
	tables := []string{
		"CREATE TABLE a (id int PRIMARY KEY, n int, twice int)",
		"CREATE TABLE b (id int PRIMARY KEY, n int, twice int)",
	}
	routed := e2e.Job{Sink: `table = "${field:to}", tables = [a, b], primary_keys = [id]`}
	s := job(t, e2e.Embedded(t), routed, tables, `{"to":"a","id":1,"n":1}`, `{"to":"b","id":1,"n":2}`)
	s.Exec("DELETE FROM a", "DELETE FROM b")
	e2e.Equal(t, "repaired", verify(t, s, "--table", "b", "--repair", "--yes").Repaired, 1)
	e2e.Equal(t, "the rows of the other table", s.Count("a"), 0)

	routed.Transform = `Sql { query = "select *, 2 * n as twice from dual" }`
	s.WriteJob(routed)
	r := expect(t, s, "missing 1", "different 1 twice")
	e2e.Contains(t, "notes", strings.Join(r.Notes, " "), "another version of the job file")
	repair(t, s)
	e2e.EqualList(t, "rows", s.Rows("SELECT * FROM a UNION ALL SELECT * FROM b"), "1|1|2", "1|2|4")

	routed.Sink = "table = b, primary_keys = [id], unknown_fields = ignore"
	s.WriteJob(routed)
	expect(t, s)
	e2e.EqualList(t, "the tables in status", s.Rows("SELECT table_name FROM spillway_verifications"), "b")
}

func keyed(key string, values ...string) (records []*kgo.Record) {
	for _, value := range values {
		records = append(records, &kgo.Record{Key: []byte(key), Value: []byte(value)})
	}
	return records
}

func TestAChainWithStateIsVerifiedOnlyFromItsStart(t *testing.T) {
	t.Parallel()
	s := job(t, e2e.Embedded(t), e2e.Job{Transform: `
		Deduplicate { key_field = account, fields = [id] }
		RunningTotal { key_field = account, field = amount, output_field = balance }`,
	}, []string{"CREATE TABLE t (id int PRIMARY KEY, account text, amount int CHECK (amount < 10), balance int)"})
	paid := func(id, amount int) string { return fmt.Sprintf(`{"id":%d,"account":"a","amount":%d}`, id, amount) }
	s.ProduceRecords(keyed("a", paid(1, 1), paid(2, 99), paid(1, 1), paid(3, 2))...)
	s.Run("run").Expect(0)
	s.Act(0, "replay", "--set", "amount=4")
	s.ProduceRecords(keyed("a", paid(4, 8))...)
	s.Run("run").Expect(0)
	e2e.EqualList(t, "balances", s.Rows("SELECT balance FROM t ORDER BY id"), "1", "7", "3", "15")
	e2e.Equal(t, "checked", expect(t, s).Checked, 4)
	s.Exec("UPDATE t SET balance = 11 WHERE id = 4")
	expect(t, s, "different 4 balance")

	s.DeleteRecords(s.Name, 0, 1)
	s.Run("verify").Expect(2, "Deduplicate) keeps state", "no longer has the messages before offset 1")
}

func TestTheTotalsOfWindowsAreVerified(t *testing.T) {
	t.Parallel()
	s := job(t, e2e.Embedded(t), e2e.Job{Transform: `Window { key_field = id, time_field = at, size = 1m
		aggregates = [{ function = SUM, field = n, as = total }] }`,
	}, []string{"CREATE TABLE t (id text, window_start timestamp, window_end timestamp, total int)"})
	at := func(clock string, n int) string {
		return fmt.Sprintf(`{"id":"a","at":"2024-01-01T10:%sZ","n":%d}`, clock, n)
	}
	s.ProduceRecords(keyed("a", at("00:01", 1), at("00:30", 2), at("01:10", 4), at("00:40", 8))...)
	s.Run("run").Expect(0)
	e2e.Equal(t, "checked", expect(t, s).Checked, 2)
	s.Exec("DELETE FROM t WHERE total = 3")
	expect(t, s, "missing a")
	repair(t, s)
}

func TestACompactedTopicProvesEachKeysLastMessage(t *testing.T) {
	t.Parallel()
	o := e2e.Options{SQL: e2e.SQLite, NoRedis: true, TopicConfigs: map[string]string{
		"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0",
	}}
	s := job(t, o, e2e.Job{Sink: upsert.Sink + ", delete_on_tombstone = true"}, people)
	s.ProduceRecords(keyed("1", `{"id":1,"name":"Ann","n":1}`, `{"id":1,"n":2}`)...)
	s.ProduceRecords(append(keyed("2", `{"id":2,"name":"Bo"}`), &kgo.Record{Key: []byte("2")})...)
	e2e.Eventually(t, "compaction", func() bool {
		s.ProduceRecords(keyed("3", `{"id":3,"name":"Cy"}`)...)
		if s.Count("t") == 0 {
			s.Run("run").Expect(0)
		}
		return s.FirstOffset(s.Name, 0) > 0
	})
	s.Run("run").Expect(0)
	e2e.Contains(t, "the gap", expect(t, s).Partitions[0].Gap, "compacted")
	s.Exec("UPDATE t SET n = 5 WHERE id = 1", "INSERT INTO t (id) VALUES (2)")
	expect(t, s, "different 1 n", "extra 2")
}

func TestRowsThatTheTargetsOwnKeysCascadedToAreNotMissed(t *testing.T) {
	t.Parallel()
	event := func(table, op, image string) string {
		return fmt.Sprintf(`{"op":%q,"before":%s,"after":%[2]s,"source":{"connector":"mysql","db":"shop","table":%q}}`,
			op, image, table)
	}
	s := job(t, e2e.Options{}, e2e.Job{Source: debezium, Sink: `table = "${table_name}"`}, []string{
		"CREATE TABLE orders (id int PRIMARY KEY)",
		"CREATE TABLE items (id int PRIMARY KEY, o int NOT NULL, FOREIGN KEY (o) REFERENCES orders (id) ON DELETE CASCADE)",
	}, event("orders", "c", `{"id":1}`), event("items", "c", `{"id":7,"o":1}`), event("orders", "d", `{"id":1}`))
	s.ProduceRecords(&kgo.Record{Key: []byte(`{"id":1}`)})
	s.Run("run").Expect(0)
	e2e.Equal(t, "items", s.Count("items"), 0)
	for _, flags := range [][]string{nil, {"--table", "items"}} {
		r := verify(t, s, flags...)
		e2e.EqualList(t, "findings", r.briefs())
		e2e.Equal(t, "unchecked", r.Unchecked, 1)
	}
}

func TestARunningJobVerifiesWhatItWritesAndTellsOnce(t *testing.T) {
	t.Parallel()
	var told atomic.Int64
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), `"event":"differs"`) {
			told.Add(1)
		}
	}))
	t.Cleanup(hook.Close)
	s := e2e.New(t, e2e.Embedded(t))
	s.Exec(people...)
	// A trigger that reaches the table by way of another is beyond what verify can see.
	s.Exec(
		"CREATE TABLE audit (id int)",
		"CREATE TRIGGER a AFTER INSERT ON t BEGIN INSERT INTO audit VALUES (NEW.id); END",
		"CREATE TRIGGER b AFTER INSERT ON audit BEGIN UPDATE t SET name = 'spoilt' WHERE id = NEW.id AND n = 9; END",
	)
	s.WriteJob(e2e.Job{Streaming: true, Sink: upsert.Sink,
		Env: fmt.Sprintf(`verify { every = 1s }, notify { webhook { url = %q } }`, hook.URL)})
	s.StartMember()
	const recorded = "SELECT differences, positions FROM spillway_verifications WHERE table_name = 't'"
	awaitRecord := func(differences, offset int) {
		want := fmt.Sprintf(`%d|[{"topic":%q,"partition":0,"offset":%d}]`, differences, s.Name, offset)
		e2e.Eventually(t, want, func() bool {
			return s.Count("spillway_verifications") > 0 && slices.Contains(s.Rows(recorded), want)
		})
	}
	s.Produce(`{"id":1,"name":"Ann","n":1}`)
	awaitRecord(0, 1)
	s.Produce(`{"id":2,"name":"Bo","n":9}`)
	awaitRecord(1, 2)
	s.Produce(`{"id":3,"name":"Cy","n":9}`)
	awaitRecord(2, 3)
	e2e.Eventually(t, "a notification", func() bool { return told.Load() > 0 })
	repair(t, s)
	awaitRecord(0, 3)
	e2e.Equal(t, "notifications", told.Load(), 1)
}
