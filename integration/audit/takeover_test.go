//go:build integration

package audit_test

import (
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestARepairKeepsTheRowsOfAnEarlierWriter(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := e2e.New(t, o)
		s.Exec("CREATE TABLE t (n int)", "INSERT INTO t VALUES (1), (1)")
		s.Produce(`{"n":1}`, `{"n":1}`, `{"n":1}`, `{"n":2}`)
		s.MoveOffset(s.Group, s.Name, 2)
		s.WriteJob(e2e.Job{})
		s.Run("check").Expect(0, "will begin "+s.Name+"-0 at 2")
		s.Run("run").Expect(0, s.Name+"-0 at 2")
		s.Exec("DELETE FROM t WHERE n = 2")
		repair(t, s)
		e2e.EqualList(t, "the rows", s.Rows("SELECT n FROM t ORDER BY n"), "1", "1", "1", "2")
	})
}

func TestAVerificationSaysWhatItDoesNotProve(t *testing.T) {
	t.Parallel()
	table := []string{"CREATE TABLE t (id int PRIMARY KEY, note varchar(9) NOT NULL)"}
	for env, note := range map[string]string{"": "Pending dead letters: 1.", "error_handler.mode = LOG": "Rejected rows: 1."} {
		s := job(t, e2e.Embedded(t), e2e.Job{Env: env}, table, `{"id":1,"note":"a"}`, `{"id":2}`)
		e2e.Contains(t, "the notes", strings.Join(expect(t, s).Notes, " "), note)
		s.Run("trace", "--where", "id=2").Expect(0, "rejected")

		s.Exec("UPDATE t SET note = 'wrong'")
		s.Run("verify").Expect(3)
		s.Run("verify", "--skip-column", "note").Expect(0)
		s.Run("status", "--json").Expect(0, `"differences":1`)
	}
}
