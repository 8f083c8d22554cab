//go:build integration

package plugins

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

func lookUpIn(db *e2e.Database, more string) string {
	return fmt.Sprintf(
		"Lookup { jdbc { %s, table = p, match { k = k } }, fields = [{ name = name, default = UNKNOWN }], %s }\n"+
			"Filter { exclude_fields = [k] }",
		db.Connection(""),
		more+"\n",
	)
}

// keyed returns one message, and so one batch, with a row for each key in JSON. Their ids count from 0.
func keyed(keys ...string) string {
	rows := make([]string, len(keys))
	for i, key := range keys {
		rows[i] = fmt.Sprintf(`{"id":%d,"k":%s}`, i, key)
	}
	return "[" + strings.Join(rows, ",") + "]"
}

func TestKeysAreEqualAsTheServerSeesThem(t *testing.T) {
	t.Parallel()
	e2e.Everywhere(t, func(t *testing.T, o e2e.Options) {
		type keyCase struct {
			column, stored string
			hits, misses   []string
		}
		cases := []keyCase{
			{"bigint", "7", []string{`7`, `"7"`, `7.0`}, []string{`"7up"`, `7.4`, `1e40`, `null`, `[7]`, `"7 OR 1=1"`}},
			{
				"varchar(20)",
				"'7'",
				[]string{`7`, `"7"`},
				[]string{`0`, `"07"`, `"' OR ''='"`, `"\\"`, `"\u0000"`, `"?"`, `"$1"`},
			},
			{"varchar(20)", "'o''k?'", []string{`"o'k?"`}, []string{`0`, `"%"`}},
			{"decimal(6,2)", "1.50", []string{`1.5`, `"1.500"`}, []string{`1.501`, `"x"`}},
			{"date", "'2026-03-02'", []string{`"2026-03-02"`}, []string{`"2026-03-03"`, `"soon"`}},
		}
		switch {
		case o.SQL == e2e.SQLite:
			cases = append(cases, keyCase{"text COLLATE NOCASE", "'mug'", []string{`"mug"`, `"MUG"`}, []string{`"mugs"`}})
		case o.SQL.IsPostgres():
			cases = append(cases, keyCase{"char(5)", "'mug'", []string{`"mug"`, `"mug "`}, []string{`"MUG"`}},
				keyCase{"inet", "'127.0.0.1'", []string{`"127.0.0.1"`, `"127.0.0.1/32"`}, []string{`"home"`, `"away"`}})
		default:
			cases = append(cases,
				keyCase{"varchar(9) COLLATE utf8mb4_unicode_ci", "'mug'", []string{`"mug"`, `"MÜG"`}, []string{`"mugs"`}},
				keyCase{"varchar(9) COLLATE utf8mb4_bin", "'mug'", []string{`"mug"`}, []string{`"MUG"`}},
				keyCase{"varchar(9) CHARACTER SET greek", "'?'", []string{`"?"`}, []string{`"ж"`}})
		}
		s := e2e.New(t, o)
		s.Exec("CREATE TABLE t (id int PRIMARY KEY)")
		var chain string
		var keys, lines, want []string
		for i, c := range cases {
			s.Exec(fmt.Sprintf("CREATE TABLE p%d (k %s, name varchar(9))", i, c.column),
				fmt.Sprintf("INSERT INTO p%d VALUES (%s, 'hit')", i, c.stored),
				fmt.Sprintf("ALTER TABLE t ADD name%d varchar(9)", i))
			keys = append(keys, fmt.Sprint("k", i))
			chain += fmt.Sprintf(
				"Lookup { jdbc { %s, table = p%d, match { k = k%[2]d } }, fields = [{ name = name%[2]d, from = name }] }\n",
				s.Connection(""), i)
			for n, key := range append(c.hits, c.misses...) {
				id := 100*(i+1) + n
				if n < len(c.hits) {
					want = append(want, fmt.Sprint(id))
				}
				lines = append(lines, fmt.Sprintf(`{"id":%d,"k%d":%s}`, 100*(i+1)+n, i, key))
			}
		}
		s.WriteJob(e2e.Job{Source: "schema = auto, ignore_fields = [" + strings.Join(keys, ", ") + "]", Transform: chain})
		s.Produce("[" + strings.Join(lines, ",") + "]")
		s.Run("run").Expect(0)
		var hits []string
		for i := range cases {
			hits = append(hits, s.Rows(fmt.Sprintf("SELECT id FROM t WHERE name%d = 'hit' ORDER BY 1", i))...)
		}
		e2e.EqualList(t, "the hits", hits, want...)
		e2e.Equal(t, "the rows", s.Count("t"), len(lines))
	})
}

func TestColumnsKeepTheirMeaning(t *testing.T) {
	t.Parallel()
	e2e.OnEveryServer(t, func(t *testing.T, o e2e.Options) {
		s := e2e.New(t, o)
		wallClock := "datetime"
		if o.SQL.IsPostgres() {
			wallClock = "timestamp"
		}
		s.Exec(
			"CREATE TABLE t (a int)",
			"CREATE TABLE p (a int, b varchar(9), price decimal(30,2), since "+wallClock+", fresh boolean, note text)",
			"INSERT INTO p VALUES (1, 'x', 12345678901234567890.10, '2026-03-02 08:00:00', true, NULL), (1, 'y', 0, NULL, "+
				"false, 'no')",
		)
		s.WriteJob(
			e2e.Job{
				Env: `job.time_zone = "Asia/Tokyo"`,
				Transform: `Lookup { jdbc { ` + s.Connection("") + `, table = p, match { a = a, b = b } }
			fields = [{ name = price, type = "decimal(30,2)" }, { name = since, type = timestamp }, { name = fresh, type = boolean }, { name = note, default = none }] }`,
			},
		)
		must(t, os.WriteFile(filepath.Join(s.Dir, "rows.json"), []byte(`{"a":1,"b":"x"}`), 0o600))
		s.Run("try", "rows.json").
			Expect(0, `"price":12345678901234567890.10,"since":"2026-03-02 08:00:00","fresh":true,"note":"none"`)
	})
}

func TestOneQueryServesABatch(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, e2e.Options{SQL: testenv.PostgresServer(t)})
	s.Exec(namedTable, "CREATE SEQUENCE queries",
		"CREATE VIEW p AS SELECT k, 'n' || k AS name FROM generate_series(0, 99) k WHERE (SELECT nextval('queries')) > 0")
	s.WriteJob(
		e2e.Job{
			Streaming: true,
			Source:    keyIsNotStored,
			Transform: lookUpIn(s.Database, "cache.miss_ttl = 5m"),
			Sink:      "table = t, primary_keys = [id]",
		},
	)
	member := s.StartMember()
	var keys []string
	for i := range 600 {
		keys = append(keys, fmt.Sprint(i%200))
	}
	s.Produce(keyed(keys[:1]...))
	awaitRows(t, s, 1)
	s.Exec("SELECT setval('queries', 100)")
	s.Produce(keyed(keys[:400]...))
	awaitRows(t, s, 400)
	s.Produce(keyed(keys...))
	awaitRows(t, s, 600)
	member.Stop(syscall.SIGTERM).Expect(0)
	e2e.EqualList(t, "the queries", s.Rows("SELECT last_value - 100 FROM queries"), "1")
	e2e.EqualList(t, "hits and misses",
		s.Rows("SELECT COUNT(*) FROM t WHERE name = CASE WHEN id % 200 < 100 THEN 'n' || id % 200 ELSE 'UNKNOWN' END"), "600")
}

func TestAMissIsRejectedAndReplayed(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := e2e.New(t, o)
		s.Exec(namedTable)
		s.WriteJob(e2e.Job{Source: keyIsNotStored, Transform: lookUpIn(s.Database, "on_miss = REJECT")})
		e2e.Contains(t, "check", s.Run("check").Output(), "table p does not exist")
		s.Exec("CREATE TABLE p (k int)")
		e2e.Contains(t, "run", s.Run("run").Expect(1).Output(), `no column "name"`)
		s.Exec("ALTER TABLE p ADD name varchar(9)", "INSERT INTO p VALUES (1, 'one'), (3, 'three'), (3, 'again')")
		s.Run("check").Expect(0, "transforms")

		s.Produce(`{"id":1,"k":1}`, `{"id":2,"k":2}`, `{"id":3,"k":3}`)
		s.Run("run").Expect(0)
		expectLetters(t, s, "1 TRANSFORM RULE_ERROR k", "2 TRANSFORM RULE_ERROR k")
		s.Exec("INSERT INTO p VALUES (2, 'two')", "DELETE FROM p WHERE name = 'again'")
		e2e.Equal(t, "replayed", s.Act(0, "replay").Replayed, 2)
		e2e.EqualList(t, "the rows", s.Rows(namedRows), "1|one", "2|two", "3|three")
	})
}

func TestADatabaseThatIsDownStallsTheJob(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		s := e2e.New(t, o)
		s.Exec(namedTable, "CREATE TABLE p (k int, name varchar(9))", "INSERT INTO p VALUES (1, 'one'), (2, 'two')")
		proxy := faults.NewProxy(t, s.Address)
		behind := *s.Database
		behind.Address = proxy.Address()
		s.WriteJob(e2e.Job{Streaming: true, Source: keyIsNotStored, Transform: lookUpIn(&behind, "")})
		member := s.StartMember()
		s.Produce(`{"id":1,"k":1}`)
		awaitRows(t, s, 1)
		proxy.Refuse(true)
		proxy.Cut()
		s.Produce(`{"id":2,"k":2}`, `{"id":3,"k":1}`)
		awaitOutage(t, member)
		e2e.EqualList(t, "the rows in the outage", s.Rows(namedRows), "1|one")
		proxy.Refuse(false)
		awaitRows(t, s, 3)
		member.Stop(syscall.SIGTERM).Expect(0)
		e2e.EqualList(t, "the rows", s.Rows(namedRows), "1|one", "2|two", "3|one")
		expectLetters(t, s)

		behind.Password = "not-the-password"
		behind.User = "nobody_" + s.Name
		s.WriteJob(e2e.Job{Source: keyIsNotStored, Transform: lookUpIn(&behind, "")})
		expectAbsent(t, s.Run("run").Expect(1, "transform Lookup").Output(), behind.Password)
	})
}
