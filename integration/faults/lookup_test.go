//go:build integration

package faults

import (
	"slices"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

// Neither reading of this column fails, so only a new description shows that it has changed.
func TestALookupFollowsAColumnThatChangesItsType(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, e2e.Options{SQL: testenv.PostgresServer(t)})
	s.Exec("CREATE TABLE t (id int, at text)",
		"CREATE TABLE shifts AS SELECT 1 AS id, TIMESTAMP '2026-01-01 12:00:00' AS at")
	s.WriteJob(e2e.Job{
		Streaming: true, Env: `job.time_zone = "+08:00"`,
		Transform: "Lookup { jdbc { " + s.Connection("") + ", table = shifts, match { id = id } }, " +
			"fields = [{ name = at, type = timestamp }], cache.size = 0 }",
	})
	s.StartMember()
	awaitHour := func(hour string) {
		e2e.Eventually(t, "a row with the hour "+hour, func() bool {
			s.Produce(`{"id":1}`)
			return slices.Contains(s.Rows("SELECT DISTINCT substr(at, 12, 2) FROM t"), hour)
		})
	}
	awaitHour("12")
	s.Exec("ALTER TABLE shifts ALTER at TYPE timestamptz")
	awaitHour("20")
}
