//go:build integration

package integration_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

// addSinks puts more blocks in the sink section of the job file.
func addSinks(t *testing.T, s *e2e.Sandbox, j e2e.Job, blocks string) {
	t.Helper()
	must(t, os.WriteFile(s.JobFile, []byte(s.JobText(j)+"sink {\n"+blocks+"\n}"), 0o600))
}

func keyed(key, value string) *kgo.Record {
	record := &kgo.Record{}
	if key != "" {
		record.Key = []byte(key)
	}
	if value != "" {
		record.Value = []byte(value)
	}
	return record
}

func TestTombstonesDeleteByTheirKeys(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, "CREATE TABLE t (sku varchar(9) PRIMARY KEY, n int)",
			"INSERT INTO t VALUES ('007', 0), ('b', 0), ('c', 0)")
		s.ProduceRecords(keyed("a", `{"code":"a","n":1}`), keyed(`{"code":"a"}`, ""), keyed("a", `{"code":"a","n":2}`),
			keyed("007", ""), keyed(`"b"`, ""), keyed("", ""), keyed(`{"other":"c"}`, ""))
		s.WriteJob(e2e.Job{
			Transform: "FieldMapper { field_mapper { code = sku, n = n } }, DataValidator { field_rules = [{ field_name = n, " +
				"rule_type = NOT_NULL }] }",
			Sink: "table = t, primary_keys = [sku], delete_on_tombstone = true",
		})
		s.Run("run").Expect(0)
		expectRows(t, s, "a|2", "c|0")
		expectLetters(t, s, "5 SOURCE MISSING_KEY", "6 SINK MISSING_KEY sku")
	})
}

func TestBranchesLandTogetherOrNotAtAll(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, "CREATE TABLE people (id int PRIMARY KEY)",
			"CREATE TABLE t (id int, n int NOT NULL, FOREIGN KEY (id) REFERENCES people (id))",
			"CREATE TABLE both_ways (id int, n int)")
		s.Produce(`{"id":1,"n":1}`, `{"id":2,"n":null}`, `{"id":3,"n":3}`)
		addSinks(t, s, e2e.Job{
			Source: "schema = auto, plugin_output = orders", Sink: "table = t, plugin_input = orders",
			Transform: "Filter { plugin_input = orders, plugin_output = ids, include_fields = [id] }",
		}, fmt.Sprintf("Jdbc { %s, table = people, plugin_input = ids }\nJdbc { %[1]s, table = both_ways, "+
			"plugin_input = [ids, orders] }", s.Connection("")))
		s.Run("run").Expect(0)
		expectRows(t, s, "1|1", "3|3")
		e2e.EqualList(t, "the parents", s.Rows("SELECT * FROM people ORDER BY 1"), "1", "3")
		e2e.EqualList(t, "the merged rows", s.Rows("SELECT id FROM both_ways ORDER BY 1"), "1", "1", "3", "3")
		expectLetters(t, s, "1 SINK NULL_NOT_ALLOWED n")
		e2e.Equal(t, "the ledger", s.Status().Ledger, e2e.Ledger{Consumed: 3, Written: 2, Rejected: 1})
	})
}

func TestEachFeedGetsItsOwnTable(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o)
		other := s.Name + "_stock"
		s.CreateTopic(other, 1, nil)
		s.Produce(`{"id":1,"tags":["a"],"at":"2024-01-02 03:04:05.678"}`, `{"id":1,"tags":[]}`)
		s.Send(&kgo.Record{Topic: other, Value: []byte("a;2")}, &kgo.Record{Topic: other, Value: []byte("A;3")},
			&kgo.Record{Topic: other, Value: []byte("b;")})
		s.WriteJob(
			e2e.Job{Sink: "generate_sink_sql = true, tablePrefix = new_", Source: fmt.Sprintf(`topic = null, tables_configs = [
			{ topic = %s, schema { table = orders, fields { id = int, tags = "array<string>", at = timestamp }, primaryKey { columnNames = [id] } } }
			{ topic = %s, format = text, field_delimiter = ";", schema { table = stock, columns = [
				{ name = sku, type = string }, { name = n, type = int, nullable = false, comment = "it's left" }
			], constraintKeys = [{ constraintType = UNIQUE_KEY, constraintColumns = [{ columnName = sku }] }] } }
		]`, s.Name, other)},
		)
		s.Run("check").Expect(0, "new_orders does not exist")
		s.Run("ddl").Expect(0, "new_orders", "new_stock")
		e2e.EqualList(t, "the tables after a check", s.Tables())
		s.Run("run").Expect(0)
		e2e.EqualList(t, "the orders", s.Rows("SELECT id, at FROM new_orders"), "1|NULL")
		e2e.EqualList(t, "the stock", s.Rows("SELECT * FROM new_stock ORDER BY n"), "a|2", "A|3")
		expectLetters(t, s, "2 SINK NULL_NOT_ALLOWED n")

		s.Exec("DROP TABLE new_stock")
		s.Run("run").Expect(1, "has used it before")
	})
}

func TestChangeEventsFindTheirTablesAndKeys(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, "CREATE TABLE t (id int PRIMARY KEY, n int)", "CREATE TABLE u (code varchar(9) PRIMARY KEY)")
		event := func(table, kind, data string) string {
			return fmt.Sprintf(`{"database":"erp","table":%q,"type":%q,"data":%s}`, table, kind, data)
		}
		s.Produce(
			event("t", "insert", `{"id":1,"n":1}`),
			event("u", "insert", `{"code":"x"}`),
			event("t", "update", `{"id":1,"n":2}`),
			event("u", "delete", `{"code":"x"}`),
			event("late", "insert", `{"id":1}`),
			event("errors", "insert", `{"error_id":"x"}`),
			event("spillway_jobs", "delete", `{"job":"x"}`),
			event("😀", "insert", `{"id":1}`),
		)
		s.WriteJob(e2e.Job{
			Streaming: true, Source: "format = maxwell_json, schema = auto",
			Sink: `table = "${table_name}", schema_save_mode = IGNORE`,
		})
		member := s.StartMember()
		awaitCommitted(t, s, 8)
		expectRows(t, s, "1|2")
		e2e.Equal(t, "rows in u", s.Count("u"), 0)
		expectLetters(t, s, "4 SINK NO_ROUTE", "5 SINK NO_ROUTE", "6 SINK NO_ROUTE", "7 SINK NO_ROUTE")

		s.Exec("CREATE TABLE late (id int PRIMARY KEY)")
		e2e.Eventually(t, "the new table to be found", func() bool {
			s.Produce(event("late", "insert", `{"id":1}`))
			return s.Count("late") == 1
		})
		member.Stop(syscall.SIGTERM).Expect(0)
	})
}

func TestADestructiveModeActsOnceForTheGroup(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{
		"data_save_mode = DROP_DATA", "schema_save_mode = RECREATE_SCHEMA", `data_save_mode = CUSTOM_PROCESSING, custom_sql = "DELETE FROM t"`,
	} {
		t.Run(strings.Fields(mode)[2], func(t *testing.T) {
			t.Parallel()
			e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
				o.Partitions = 2
				s := sandbox(t, o, idTable, "INSERT INTO t VALUES (99)")
				s.WriteJob(e2e.Job{Source: "schema.fields.id = int", Sink: "table = t, " + mode})
				s.Produce(ids(1, 2)...)
				for _, member := range []*e2e.Process{s.StartMember(), s.StartMember()} {
					member.Wait().Expect(0)
				}
				s.Produce(ids(3)...)
				s.Run("run").Expect(0)
				expectRows(t, s, "1", "2", "3")
			})
		})
	}
}

func TestAJobMayInsistOnAnEmptyTable(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), idTable, "INSERT INTO t VALUES (9)")
	s.WriteJob(e2e.Job{Sink: "table = t, data_save_mode = ERROR_WHEN_DATA_EXISTS"})
	s.Produce(ids(1)...)
	s.Run("run").Expect(1, "already has rows")
	s.Exec("DELETE FROM t")
	s.Run("run").Expect(0)
	s.Run("run").Expect(0)
	expectRows(t, s, "1")
}

func TestAMissingDatabaseIsCreated(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o)
		s.Database.Name += "_new"
		defer s.Exec("DROP DATABASE IF EXISTS " + s.Database.Name)
		s.WriteJob(e2e.Job{Source: "schema.fields.id = int"})
		s.Produce(ids(1)...)
		s.Run("check").Expect(0, "will be created")
		s.Run("run").Expect(0)
		e2e.Equal(t, "the ledger", s.Status().Ledger, e2e.Ledger{Consumed: 1, Written: 1})
	})
}

func TestColumnsThatChangeUnderARunningJob(t *testing.T) {
	t.Parallel()
	e2e.OnEveryServer(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, "CREATE TABLE t (id int PRIMARY KEY, s varchar(2))")
		s.WriteJob(e2e.Job{Streaming: true})
		member := s.StartMember()
		s.Produce(`{"id":1,"s":"abc"}`)
		awaitCommitted(t, s, 1)
		widen := "ALTER TABLE t MODIFY s varchar(9), ADD n int"
		if o.SQL.IsPostgres() {
			widen = "ALTER TABLE t ALTER s TYPE varchar(9), ADD n int"
		}
		s.Exec(widen)
		s.Produce(`{"id":2,"s":"abc","n":5}`)
		awaitCommitted(t, s, 2)
		member.Stop(syscall.SIGTERM).Expect(0)
		expectRows(t, s, "2|abc|5")
		expectLetters(t, s, "0 SINK TOO_LONG s")
	})
}

func TestUnknownFieldsBecomeColumns(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, idTable)
		s.Produce(`{"id":1,"never":null}`, `{"id":2,"note":"x","count":3}`, `{"id":"bad","wasted":1}`, `{"id":4,"a b; --":1}`,
			`{"id":5,"NOTE":"y","done":true}`)
		s.WriteJob(e2e.Job{Source: "schema = auto, unknown_fields = add_column"})
		s.Run("run").Expect(0, "Column note of t was added")
		e2e.EqualList(t, "the rows", s.Rows("SELECT id, note, count - 3 = 0, done FROM t ORDER BY id"), "1|NULL|NULL|NULL",
			"2|x|1|NULL", "4|NULL|NULL|NULL", "5|y|NULL|1")
		e2e.EqualList(t, "the columns", []int{strings.Count(s.Rows("SELECT * FROM t")[0], "|") + 1}, 5)
		expectLetters(t, s, "2 SINK BAD_VALUE id")
	})
}

func TestAllOrNothing(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, idTable, "INSERT INTO t VALUES (1000)")
		s.Produce(series(300, func(id int) bool { return id == 10 || id == 150 || id == 290 })...)
		withLimit := func(limit int) e2e.Job {
			return e2e.Job{
				Env:  fmt.Sprint("error_handler.max_error_records = ", limit),
				Sink: "table = t, commit = ALL_OR_NOTHING, batch_size = 70",
			}
		}
		s.WriteJob(withLimit(2))
		for range 2 {
			s.Run("run").Expect(3, "max_error_records", "undone")
			expectRows(t, s, "1000")
			expectLetters(t, s, "10", "150", "290")
			status := s.Status()
			e2e.Equal(t, "the ledger", status.Ledger, e2e.Ledger{})
			e2e.Equal(t, "letters to replay", status.PendingLetters, 0)
			e2e.EqualList(t, "the group's offsets", s.Committed(), 0)
		}
		s.WriteJob(withLimit(3))
		s.Run("run").Expect(0)
		e2e.Equal(t, "rows", s.Count("t"), 298)
		expectLetters(t, s, "10", "150", "290")
		e2e.Equal(t, "letters to replay", s.Status().PendingLetters, 3)
		e2e.EqualList(t, "the group's offsets", s.Committed(), 300)
	})
}

func TestPostgresSchemasAndRowSecurity(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Options{SQL: testenv.PostgresServer(t)}, `CREATE SCHEMA "Sales"`, "CREATE SCHEMA etl",
		`CREATE TABLE "Sales"."Orders" (id int PRIMARY KEY)`, `ALTER TABLE "Sales"."Orders" ENABLE ROW LEVEL SECURITY`,
		`CREATE POLICY small ON "Sales"."Orders" USING (id < 100)`)
	useOwnUser(t, s, "SELECT")
	s.Exec(`GRANT ALL ON SCHEMA etl, "Sales" TO `+s.User, `GRANT SELECT, INSERT ON "Sales"."Orders" TO `+s.User)
	s.Produce(series(101, func(int) bool { return false })...)
	s.WriteJob(
		e2e.Job{
			URLParameters: "?currentSchema=etl&reWriteBatchedInserts=true&stringtype=unspecified",
			Sink:          `table = "Sales.Orders"`,
		},
	)
	s.Run("check").Expect(0)
	s.Run("run").Expect(0)
	e2e.EqualList(t, "the rows", s.Rows(`SELECT COUNT(*) FROM "Sales"."Orders"`), "100")
	e2e.EqualList(t, "the letters", s.Rows("SELECT source_offset, error_code FROM etl.errors"), "100|CHECK_FAILED")
	e2e.EqualList(t, "the tables in public", s.Tables())
}
