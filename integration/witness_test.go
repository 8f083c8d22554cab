package integration_test

import (
	"strings"
	"testing"

	"github.com/spillway/spillway/internal/testkit/rig"
	"github.com/spillway/spillway/internal/testkit/testenv"
)

func TestALaterGoodRowShowsThatAStalledOneIsBad(t *testing.T) {
	t.Parallel()
	s := rig.New(t, rig.Options{SQL: testenv.PostgresServer(t)})
	s.Exec("CREATE TABLE t (kind text NOT NULL)",
		"CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN CASE NEW.kind WHEN 'a' THEN RETURN NEW; END CASE; END $$",
		"CREATE TRIGGER f BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()")
	s.WriteJob(rig.Job{Streaming: true})
	s.Produce(`{"kind":"z"}`)
	member := s.StartMember()
	rig.Eventually(t, "the stall", func() bool { return strings.Contains(member.Log(), "no other row") })
	s.Produce(`{"kind":"a"}`)
	rig.Eventually(t, "the good row", func() bool { return len(s.Rows("SELECT kind FROM t")) == 1 })
	rig.EqualList(t, "the letters", s.Rows("SELECT source_offset FROM errors"), "0")
}
