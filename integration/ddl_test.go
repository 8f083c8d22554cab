package integration_test

import (
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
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
