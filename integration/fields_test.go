//go:build integration

package integration_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

const (
	amountsTable = "CREATE TABLE t (id int PRIMARY KEY, amount int)"
	changeEvents = "format = debezium_json, schema = auto"
)

func insertEvent(fields string) string { return `{"op":"c","after":{` + fields + `}}` }

func TestAFieldWithNoColumnIsALetterUnlessItIsListed(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, "CREATE TABLE t (id int PRIMARY KEY, amount int, secret int)")
		s.WriteJob(e2e.Job{Source: "schema = auto, ignore_fields = [debug, secret]"})
		s.Produce(`{"id":1,"amount":5}`, `{"id":2,"amuont":7,"debug":1}`, `{"id":3,"Debug":1,"secret":1}`)
		s.Run("run").Expect(0)
		expectRows(t, s, "1|5|NULL", "3|NULL|NULL")
		expectLetters(t, s, "1 SINK UNKNOWN_FIELD amuont")
	})
}

func TestAChangeEventAddsItsColumn(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, amountsTable)
		s.WriteJob(e2e.Job{Source: changeEvents + ", ignore_fields = [debug]"})
		s.Produce(insertEvent(`"id":1,"amount":5`), insertEvent(`"id":2,"amount":7,"city":"Oslo","debug":1`))
		s.Run("run").Expect(0)
		expectRows(t, s, "1|5|NULL", "2|7|Oslo")
	})
}

// becomeWriter makes the sandbox's jobs log in as a user who may create tables, but not alter the table t.
func becomeWriter(t *testing.T, s *e2e.Sandbox) {
	s.User = s.Name
	s.Password = "secret-of-" + s.Name
	drop := "DROP USER " + s.User
	if s.Server.IsPostgres() {
		drop = "DROP OWNED BY " + s.User + "; " + drop
		s.Exec(fmt.Sprintf("CREATE USER %s PASSWORD '%s'", s.User, s.Password),
			"GRANT USAGE, CREATE ON SCHEMA public TO "+s.User, "GRANT SELECT, INSERT, UPDATE, DELETE ON t TO "+s.User)
	} else {
		s.Exec(fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'", s.User, s.Password),
			fmt.Sprintf("GRANT SELECT, INSERT, UPDATE, DELETE, CREATE ON %s.* TO %s", s.Database.Name, s.User))
	}
	t.Cleanup(func() {
		_, err := s.DB.ExecContext(context.Background(), drop)
		must(t, err)
	})
}

func TestAColumnThatMayNotBeAddedMakesALetter(t *testing.T) {
	t.Parallel()
	expectOneLetter := func(t *testing.T, s *e2e.Sandbox, sink, why string) {
		t.Helper()
		s.WriteJob(e2e.Job{Source: changeEvents, Sink: sink})
		s.Produce(insertEvent(`"id":1,"amount":5,"city":null`), insertEvent(`"id":2,"amount":6,"city":"Oslo"`),
			insertEvent(`"id":3,"amount":7`))
		s.Run("run").Expect(0)
		expectRows(t, s, "1|5", "3|7")
		expectLetters(t, s, "1 SINK UNKNOWN_FIELD city")
		s.DLQ("list", "--json").Expect(0, why)
	}
	t.Run("no privilege", func(t *testing.T) {
		t.Parallel()
		e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
			s := sandbox(t, o, amountsTable)
			becomeWriter(t, s)
			expectOneLetter(t, s, "table = t", "the server refuses")
		})
	})
	t.Run("a view", func(t *testing.T) {
		t.Parallel()
		s := sandbox(t, e2e.Options{}, amountsTable, "CREATE VIEW v AS SELECT * FROM t")
		expectOneLetter(t, s, "table = v, primary_keys = [id]", "is a view")
	})
	t.Run("a query", func(t *testing.T) {
		t.Parallel()
		s := sandbox(t, e2e.Embedded(t), amountsTable)
		expectOneLetter(t, s, `query = "INSERT INTO t (id, amount) VALUES (:id, :amount)"`, "query")
	})
	t.Run("all or nothing", func(t *testing.T) {
		t.Parallel()
		s := sandbox(t, e2e.Embedded(t), amountsTable)
		expectOneLetter(t, s, "table = t, commit = ALL_OR_NOTHING", "ALL_OR_NOTHING")
	})
}

func TestADryRunAddsNoColumnByDefault(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), amountsTable)
	event := insertEvent(`"id":1,"amount":5,"city":"Oslo"`)
	s.WriteJob(e2e.Job{Source: changeEvents + ", unknown_fields = reject"})
	s.Produce(event)
	s.Run("run").Expect(0)

	s.WriteJob(e2e.Job{Source: changeEvents})
	s.Run("try", inputFile(t, s, "in.jsonl", event), "--against-sink").Expect(0, "adds no column")
	s.DLQ("replay", "--dry-run").Expect(0, "adds no column")
	e2e.EqualList(t, "the columns", s.Rows("SELECT name FROM pragma_table_info('t')"), "id", "amount")
	s.Act(0, "replay")
	expectRows(t, s, "1|5|Oslo")
}

func TestARoutedRowLosesNoDeclaredValue(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), amountsTable)
	s.WriteJob(e2e.Job{
		Source: "schema.fields { kind = string, id = int, amount = int, city = string }",
		Sink:   `table = "${field:kind}", tables = [t]`,
	})
	s.Produce(`{"kind":"t","id":1,"amount":5,"undeclared":1}`, `{"kind":"t","id":2,"city":"Oslo"}`)
	s.Run("run").Expect(0)
	expectRows(t, s, "1|5")
	expectLetters(t, s, "1 SINK UNKNOWN_FIELD city")
}

func TestDelimitedTextWithMoreFieldsThanDeclaredIsNotCut(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"text", "csv"} {
		run := func(policy string) *e2e.Sandbox {
			s := sandbox(t, e2e.Embedded(t), "CREATE TABLE t (id int PRIMARY KEY, name text, city text)")
			s.WriteJob(
				e2e.Job{Source: "format = " + format + ", schema.fields { id = int, name = string, city = string }" + policy},
			)
			s.Produce("1,Ada,Leeds", "2,Byron, Ada,Leeds")
			s.Run("run").Expect(0)
			return s
		}
		strict := run("")
		expectRows(t, strict, "1|Ada|Leeds")
		expectLetters(t, strict, "1 SOURCE MALFORMED")
		expectRows(t, run(", unknown_fields = ignore"), "1|Ada|Leeds", "2|Byron| Ada")
	}
}

func TestInitWritesAJobThatKeepsWhatItsSampleLacked(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o)
		s.Produce(`{"id":1}`)
		initJob(t, s).Expect(0)
		run := func() { inSandbox(t, s, "run", s.JobFile, "-i", "mode=BATCH").Expect(0) }
		s.Produce(`{"id":2,"city":"Oslo"}`)
		run()
		// A later run must remember that the job made the table.
		s.Produce(`{"id":3,"amount":7}`)
		inSandbox(t, s, "check", s.JobFile).Expect(0, "no column for amount", "will add")
		run()
		// The column also takes fractions, so servers print its 7 with different numbers of zeros.
		e2e.EqualList(t, "the rows",
			s.Rows("SELECT id, city, CASE amount WHEN 7 THEN 'seven' ELSE CAST(amount AS char) END FROM t ORDER BY 1"),
			"1|NULL|NULL", "2|Oslo|NULL", "3|NULL|seven")
	})
}

func TestCheckNamesTheSampledFieldsThatHaveNoColumn(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), amountsTable)
	s.WriteJob(e2e.Job{
		Source:    "schema = auto, ignore_fields = [debug]",
		Transform: "FieldRename { specific = [{ field_name = total, target_name = amount }] }",
	})
	s.Produce(`{"id":0,"amuont":1,"debug":1}`, "{broken")
	s.Produce(strings.Fields(strings.Repeat(`{"id":1,"total":1} `, 2000))...)
	s.Produce(`{"id":2,"colour":"red"}`)
	output := s.Run("check").Expect(0, "no column for amuont, colour", "UNKNOWN_FIELD").Output()
	expectAbsent(t, "the report", output, "debug")
	expectAbsent(t, "the report", output, "total")
	e2e.EqualList(t, "the tables", s.Tables(), "t")
}
