//go:build integration

package integration_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

// initJob has init write the sandbox's job file, for the table t.
func initJob(t *testing.T, s *e2e.Sandbox, flags ...string) e2e.Result {
	t.Helper()
	dropOwnSchemaAtEnd(t, s)
	arguments := []string{
		"init",
		s.JobFile,
		"--brokers",
		s.Kafka,
		"--topic",
		s.Name,
		"--url",
		s.URL(),
		"--user",
		s.User,
		"--table",
		"t",
	}
	return inSandbox(t, s, append(arguments, flags...)...)
}

// dropOwnSchemaAtEnd removes the database that init chooses for the bookkeeping on MySQL.
func dropOwnSchemaAtEnd(t *testing.T, s *e2e.Sandbox) {
	if s.File != "" || s.Server.IsPostgres() {
		return
	}
	t.Cleanup(func() {
		_, err := s.DB.ExecContext(context.Background(), "DROP DATABASE IF EXISTS "+s.Database.Name+"_spillway")
		must(t, err)
	})
}

func inSandbox(t *testing.T, s *e2e.Sandbox, arguments ...string) e2e.Result {
	t.Helper()
	return e2e.Start(t, e2e.Command{Args: arguments, Dir: s.Dir, Env: []string{"DB_PASSWORD=" + s.Password}}).Wait()
}

func checkAndRun(t *testing.T, s *e2e.Sandbox) {
	t.Helper()
	inSandbox(t, s, "check", s.JobFile).Expect(0)
	inSandbox(t, s, "run", s.JobFile, "-i", "mode=BATCH").Expect(0)
}

func jobText(t *testing.T, s *e2e.Sandbox) string {
	t.Helper()
	text, err := os.ReadFile(s.JobFile)
	must(t, err)
	return string(text)
}

func TestInitProposesATableAndChangesNothing(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		o.Partitions = 3
		s := sandbox(t, o)
		for id := range 40 {
			s.Produce(
				fmt.Sprintf(
					`{"id":%d,"price":17.5,"paid":true,"at":"2050-03-02T08:00:00Z","day":"2026-03-02","code":"20260302","tags":["a"],"note":null}`,
					id,
				),
			)
		}
		s.Produce(`{"id":"oops"}`, "{broken", `{"id":40,"price":3,"note":null}`)
		initJob(t, s).Expect(0, "CREATE TABLE", "1 sampled rows cannot be decoded", "spillway check")
		e2e.EqualList(t, "the tables after init", s.Tables())
		e2e.Contains(t, "the job", jobText(t, s), `id = "bigint"  # 1 of 42 sampled values do not fit`,
			`price = "decimal(38,18)"`, `paid = "boolean"`, `at = "timestamp`, `day = "date"`, `code = "string"`,
			`tags = "map<string,string>"`, `# primary_keys = ["id"]`)

		s.Produce(`{"id":41,"price":0.125}`)
		checkAndRun(t, s)
		e2e.Equal(t, "rows", s.Count("t"), 42)
		e2e.Equal(t, "letters in the table", s.Count("t_error"), 2)
		e2e.EqualList(t, "digits that the sample lacked", s.Rows("SELECT id FROM t WHERE price * 8 = 1"), "41")
		e2e.EqualList(t, "a nested value", s.Rows("SELECT tags FROM t WHERE id = 0"), `["a"]`)
	})
}

func TestInitSaysWhereASampleDoesNotFitItsTable(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, "CREATE TABLE t (id int PRIMARY KEY, name varchar(3), city varchar(9) NOT NULL)")
		s.Produce(`{"id":1,"NAME":"tea","city":"Oslo"}`, `{"id":2,"NAME":"coffee","city":"Oslo"}`, `{"id":3,"colour":"red"}`)
		initJob(t, s).Expect(0, "1 of 3 sampled rows have a value that name", "no column for colour",
			"1 of 3 sampled rows have "+
				"nothing for city")
		checkAndRun(t, s)
		expectRows(t, s, "1|tea|Oslo")
		e2e.Equal(t, "letters", len(s.Letters()), 2)
	})
}

func TestInitSuggestsOnlyAKeyThatMessagesHave(t *testing.T) {
	t.Parallel()
	for message, suggests := range map[string]bool{`{"id":1,"name":"tea"}`: true, `{"name":"tea"}`: false} {
		s := sandbox(t, e2e.Options{}, "CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, name varchar(3))")
		s.Produce(message)
		initJob(t, s).Expect(0)
		e2e.Equal(t, "a key is suggested for "+message, strings.Contains(jobText(t, s), "primary_keys"), suggests)
	}
}

func TestInitSamplesBothEndsAndTellsWhatItCannotKnow(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Options{SQL: testenv.PostgresServer(t)})
	s.Produce(
		slices.Concat(
			[]string{`{"id":0,"old":1,"xmin":1}`}, series(50, func(int) bool { return false }), []string{`{"id":0,"new":1}`},
		)...)
	s.ProduceRecords(&kgo.Record{Key: []byte("0")})
	initJob(t, s, "--sample", "10").Expect(0, `"old" bigint`, `"new" bigint`, `"xmin" is left out`,
		"only a part of the topic", "delete_on_tombstone")
	checkAndRun(t, s)

	s.Exec("DROP TABLE t", idTable)
	output := initJob(t, s, "--force").Expect(0, "2 sampled rows repeat the key id").Stdout
	expectAbsent(t, "the output", output, "only a part")
}

func TestInitKnowsAFormatByItsMessages(t *testing.T) {
	t.Parallel()
	const debezium = `{"op":"c","before":null,"after":{"id":7},"source":{"db":"shop","table":"t"}}`
	schemas, _ := schemaRegistry(t, sr.Schema{Schema: idAvroSchema})
	for name, c := range map[string]struct {
		format, message string
		flags           []string
	}{
		"an array": {"json", "\uFEFF[{\"id\":7}]", nil},
		"debezium": {"debezium_json", debezium, nil},
		"canal": {"canal_json", `{"type":"INSERT","isDdl":false,"database":"shop","table":"t","data":[{"id":7}]}`,
			nil},
		"maxwell": {"maxwell_json", `{"type":"insert","database":"shop","table":"t","data":{"id":7}}`, nil},
		"ogg":     {"ogg_json", `{"op_type":"I","table":"shop.t","after":{"id":7}}`, nil},
		"connect": {"compatible_kafka_connect_json",
			`{"schema":{"type":"struct","fields":[{"field":"id","type":"int32"}]},"payload":{"id":7}}`, nil},
		"avro":             {"avro", framedWith(1, "\x0e"), []string{"--registry", schemas.URL()}},
		"an idle registry": {"json", `{"id":7}`, []string{"--registry", schemas.URL()}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := sandbox(t, e2e.Embedded(t))
			s.ProduceRecords(&kgo.Record{Key: []byte(`{"id":7}`), Value: []byte(c.message)})
			var result struct{ Format string }
			initJob(t, s, append(c.flags, "--json")...).Expect(0).Decode(&result)
			e2e.Equal(t, "the format", result.Format, c.format)
			checkAndRun(t, s)
			expectRows(t, s, "7")
		})
	}
}

func TestInitTakesATableFromItsMessagesOwnSchemaAndKey(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Options{SQL: testenv.PostgresServer(t)})
	const fields = idAndDay + `,{"field":"size","type":"struct","fields":[{"field":"cm","type":"int32"}]}`
	message := func(id int) *kgo.Record {
		return record(idKey(id), withConnectSchema("Row", fields, fmt.Sprintf(`{"id":%d,"day":null,"size":{"cm":3}}`, id)))
	}
	s.ProduceRecords(message(1), message(1), message(2), record(idKey(2), ""))
	initJob(t, s).Expect(0, `"id" integer`, `"day" date`, `"size" jsonb`, `PRIMARY KEY ("id")`, "own schema")
	checkAndRun(t, s)
	e2e.EqualList(t, "the rows", s.Rows("SELECT id, size->>'cm' FROM t"), "1|3")
}

func TestInitTakesAKeyThatOnlyTheRecordsHave(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t))
	s.ProduceRecords(record(idKey(1), `{"name":"tea"}`), record(idKey(1), `{"name":"coffee"}`))
	initJob(t, s).Expect(0, "The table's key is that of the records, id")
	checkAndRun(t, s)
	expectRows(t, s, "1|coffee")
}

func TestInitKeepsAFieldsNameAsText(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o)
		kept := []string{"a.b", "a->b", `say "hi"`, "x`); DROP TABLE t; --", "# no", "include", "größe", "}"}
		fields := map[string]int{}
		for _, name := range kept {
			fields[name] = 1
		}
		fitting, err := json.Marshal(fields)
		must(t, err)
		for _, name := range []string{"", "${HOME:x}", "line\nbreak", "padded ", "😀", strings.Repeat("long", 16), "INCLUDE"} {
			fields[name] = 1
		}
		message, err := json.Marshal(fields)
		must(t, err)
		s.Produce(string(message), string(fitting))
		e2e.Equal(t, "fields left out", strings.Count(initJob(t, s).Expect(0).Stdout, "is left out"), 7)
		checkAndRun(t, s)
		e2e.Contains(t, "the rows", strings.Join(s.Rows("SELECT * FROM t"), "\n"), strings.Repeat("1|", len(kept)-1)+"1")
		e2e.Equal(t, "the rows, of which one needs more columns", s.Count("t"), 2)
		e2e.Equal(t, "letters", len(s.Letters()), 0)
	})
}

func TestInitRefusesAndWritesNoFile(t *testing.T) {
	t.Parallel()
	change := func(table string) string {
		return `{"op":"c","after":{"id":1},"source":{"db":"shop","table":"` + table + `"}}`
	}
	for says, c := range map[string]struct {
		exit            int
		messages, flags []string
	}{
		"topic nowhere does not exist": {1, nil, []string{"--topic", "nowhere"}},
		"no row to propose":            {2, nil, nil},
		"--registry":                   {2, []string{framedWith(1, "\x02")}, nil},
		"neither JSON":                 {2, []string{"1,tea"}, nil},
		"--primary-keys":               {2, []string{change("a")}, nil},
		"several tables":               {2, []string{change("a"), change("b")}, nil},
		`no field "sku"`:               {2, ids(1), []string{"--primary-keys", "sku"}},
		"--url: is not a JDBC URL":     {2, nil, []string{"--url", "mysql://127.0.0.1/shop"}},
		"DB_PASSWORD":                  {2, nil, []string{"--url", "jdbc:mysql://etl:hunter2@127.0.0.1/shop"}},
		"the folder of":                {2, nil, []string{"--url", "jdbc:sqlite:nowhere/shop.db"}},
		"no ${variable}":               {2, nil, []string{"--table", "${table_name}"}},
	} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			s := sandbox(t, e2e.Embedded(t))
			s.Produce(c.messages...)
			expectAbsent(t, "the output", initJob(t, s, c.flags...).Expect(c.exit, says).Output(), "hunter2")
			if _, err := os.Stat(s.JobFile); err == nil {
				t.Error("a file was written")
			}
		})
	}
}

func TestInitReplacesAFileOnlyByForceAndHidesASecret(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), idTable)
	must(t, os.WriteFile(s.JobFile, []byte("mine"), 0o644))
	initJob(t, s).Expect(2, "--force")
	e2e.Equal(t, "the file", jobText(t, s), "mine")

	output := initJob(t, s, "--force", "--redis", "redis://:hunter2@127.0.0.1:6379").Expect(0, "holds a secret").Output()
	expectAbsent(t, "the output", output, "hunter2")
	info, err := os.Stat(s.JobFile)
	must(t, err)
	e2e.Equal(t, "the file's mode", info.Mode().Perm(), 0o600)

	inSandbox(t, s, "init", "--brokers", s.Kafka, "--topic", s.Name, "--url", s.URL(), "--table", "t", "--name",
		"a/b").Expect(0)
	inSandbox(t, s, "check", filepath.Join(s.Dir, "a_b.conf")).Expect(0)
}
