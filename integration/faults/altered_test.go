//go:build integration

package faults

import (
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestARunningJobFollowsItsTableAndItsErrorTable(t *testing.T) {
	t.Parallel()
	e2e.OnEveryServer(t, func(t *testing.T, o e2e.Options) {
		s := e2e.New(t, o)
		s.Exec("CREATE TABLE t (id int, v bigint)", "CREATE TABLE errors (error_code varchar(3), error_message text)")
		s.WriteJob(e2e.Job{Streaming: true})
		s.StartMember()
		s.Produce(`{"id":1,"v":1}`, `{"id":"bad"}`)
		e2e.Eventually(t, "the first letter", func() bool { return s.Count("errors") == 1 })

		if o.SQL.IsPostgres() {
			s.Exec("ALTER TABLE t ALTER v TYPE double precision", "ALTER TABLE errors ALTER error_code TYPE varchar(30)")
		} else {
			s.Exec("ALTER TABLE t MODIFY v double", "ALTER TABLE errors MODIFY error_code varchar(30)")
		}
		s.Produce(`{"id":2,"v":1250.5}`, `{"id":"bad"}`)
		e2e.Eventually(t, "the rows to be consumed", func() bool { return s.Committed()[0] == 4 })
		e2e.EqualList(t, "the rows", s.Rows("SELECT v FROM t ORDER BY id"), "1", "1250.5")
		e2e.EqualList(t, "the letters", s.Rows("SELECT error_code FROM errors ORDER BY 1"), "BAD", "BAD_VALUE")
	})
}
