//go:build integration

package integration_test

import (
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

func TestALaterGoodRowShowsThatAStalledOneIsBad(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, e2e.Options{SQL: testenv.PostgresServer(t)})
	s.Exec(
		"CREATE TABLE t (kind text NOT NULL)",
		"CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN CASE NEW.kind WHEN 'a' THEN RETURN NEW; "+
			"END CASE; END $$",
		"CREATE TRIGGER f BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()",
	)
	s.WriteJob(e2e.Job{Streaming: true})
	s.Produce(`{"kind":"z"}`)
	member := s.StartMember()
	e2e.Eventually(t, "the stall", func() bool { return strings.Contains(member.Log(), "no other row") })
	s.Produce(`{"kind":"a"}`)
	e2e.Eventually(t, "the good row", func() bool { return len(s.Rows("SELECT kind FROM t")) == 1 })
	e2e.EqualList(t, "the letters", s.Rows("SELECT source_offset FROM errors"), "0")
}
