//go:build integration

package integration_test

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

func TestDDLPrintsExactlyWhatARunCreates(t *testing.T) {
	t.Parallel()
	e2e.Everywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, idTable)
		s.WriteJob(e2e.Job{Env: "sink_error_handler { sink { error_table = refused } }"})
		s.Run("run").Expect(0)

		byHand := e2e.NewDatabase(t, o.SQL)
		script := s.Run("ddl").Expect(0).Stdout
		byHand.Exec(idTable)
		applyScript(byHand, script)
		applyScript(byHand, script) // a second time does no harm
		e2e.EqualList(t, "the tables", byHand.Tables(), s.Tables()...)
		for _, table := range []string{"errors", "refused", "spillway_letters"} {
			query := "SHOW CREATE TABLE " + table
			if o.SQL == e2e.SQLite {
				query = "SELECT sql FROM sqlite_master WHERE tbl_name = '" + table + "' ORDER BY name"
			}
			if o.SQL.IsPostgres() {
				query = "SELECT column_name, data_type, is_nullable FROM information_schema.columns WHERE " +
					"table_name = '" + table + "' ORDER BY 1"
			}
			e2e.EqualList(t, table, byHand.Rows(query), s.Rows(query)...)
		}

		var listed struct {
			Databases []struct{ Statements []string }
		}
		s.Run("ddl", "--json").Expect(0).Decode(&listed)
		if len(listed.Databases) != 1 || len(listed.Databases[0].Statements) < len(s.Tables())-1 {
			t.Fatalf("got %+v, want one database with every table", listed)
		}
		e2e.Contains(t, "the script", script, listed.Databases[0].Statements...)
	})
}

// mirrorJob reads the topics that fillTopic makes.
func mirrorJob(s *e2e.Sandbox, format, sink string) e2e.Job {
	return e2e.Job{
		Source: fmt.Sprintf(`topic = "%s[.].*", pattern = true, format = %s, schema = auto`, s.Name, format),
		Sink:   cmp.Or(sink, `table = "${table_name}"`),
	}
}

func TestDDLAndCheckShowTheMissingTablesOfAMirror(t *testing.T) {
	t.Parallel()
	e2e.OnEveryServer(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, "CREATE TABLE present (id int PRIMARY KEY, day date)")
		fillTopic(s, "orders", typedInsert(publicOrders, 1))
		fillTopic(s, "present", typedInsert(`"table":"present"`, 1))
		fillTopic(s, "empty")
		useOwnUser(t, s, "SELECT, INSERT, UPDATE, DELETE")
		s.WriteJob(mirrorJob(s, "debezium_json", ""))
		s.Run("check").Expect(1, "cannot create orders")

		script := s.Run("ddl").Expect(0, "left out: the tables for "+s.Name+".empty").Stdout
		expectAbsent(t, "the script", script, "present")
		applyScript(s.Database, script)
		s.Run("check").Expect(0, "the user may not create tables")
		s.Run("run").Expect(0)
		e2e.EqualList(t, "the rows", s.Rows("SELECT id FROM orders WHERE day = '2024-10-04'"), "1")
	})
}

func TestDDLSaysWhatItCouldNotReach(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Options{SQL: testenv.PostgresServer(t)})
	fillTopic(s, "orders", typedInsert(archiveOrders, 1))
	job := mirrorJob(s, "debezium_json", `table = "${schema_name}.${table_name}"`)
	s.WriteJob(job)
	s.Run("check").Expect(0, "archive.orders will be made, with 2 columns and the key (id)")

	s.User = s.Name
	s.WriteJob(job)
	s.Run("ddl").Expect(0, "could not be asked which tables", `SCHEMA IF NOT EXISTS "archive"`, `"archive"."orders"`)
	s.Kafka = hangingUpServer(t)
	s.WriteJob(job)
	script := s.Run("ddl").Expect(0, "tables that are made from messages are left out", "spillway_letters").Stdout
	expectAbsent(t, "the script", script, `"archive"`)
}
