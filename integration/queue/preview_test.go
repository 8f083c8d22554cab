//go:build integration

package queue

import (
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestADryRunShowsItsRowsByDefault(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, e2e.Embedded(t))
	s.Exec("CREATE TABLE t (id int PRIMARY KEY, country varchar(2) NOT NULL)")
	s.WriteJob(e2e.Job{Env: "error_handler.include_original_data = null"})
	s.Produce(`{"id":4711}`)
	s.Run("run").Expect(0)
	s.DLQ("replay", "--set", "country=DE", "--dry-run").Expect(0, "4711", `"DE"`)
}
