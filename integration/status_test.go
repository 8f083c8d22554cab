//go:build integration

package integration_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestStatusFollowsAJobThroughItsLife(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		o.Partitions = 2
		s := sandbox(t, o, idTable)
		s.WriteJob(
			e2e.Job{Streaming: true, Env: "source_error_handler { mode = LOG }, sink_error_handler { max_error_records = 1 }"},
		)
		s.Produce(`{"id":1}`, `{"id":2}`, `{"id":1}`, "null", "{")
		headline := func(status e2e.Status) string {
			return fmt.Sprintf("%s, %d members, lag %d, %d letters", status.State, status.Members, *status.Lag,
				status.PendingLetters)
		}
		e2e.Equal(t, "before the first run", headline(s.Status()), "stopped, 0 members, lag 5, 0 letters")

		member := s.StartMember()
		awaitCommitted(t, s, 3, 2)
		var status e2e.Status
		e2e.Eventually(t, "the member to be counted", func() bool { status = s.Status(); return status.Members > 0 })
		e2e.Equal(t, "while it runs", headline(status), "running, 1 members, lag 0, 1 letters")
		e2e.Equal(t, "the ledger", status.Ledger, e2e.Ledger{Consumed: 5, Written: 2, Filtered: 1, Rejected: 2})
		e2e.EqualList(
			t,
			"the budgets",
			status.Budgets,
			e2e.Budget{Stage: "SOURCE", Mode: "LOG", Entered: 5, Rejected: 1},
			e2e.Budget{
				Stage:   "TRANSFORM",
				Mode:    "ROUTE",
				Entered: 3,
			},
			e2e.Budget{Stage: "SINK", Mode: "ROUTE", Entered: 3, Rejected: 1},
		)
		e2e.Contains(t, "the owner", status.Partitions[0].Owner, fmt.Sprintf("-%d-", member.Pid()))

		member.Stop(syscall.SIGTERM).Expect(0)
		s.Produce(ids(-1)...)
		status = s.Status()
		e2e.Equal(t, "after a stop", headline(status), "stopped, 0 members, lag 1, 1 letters")
		e2e.EqualList(
			t,
			"the partitions",
			status.Partitions,
			e2e.Partition{
				Topic:  s.Name,
				Offset: 3,
				End:    4,
				Lag:    1,
			},
			e2e.Partition{Topic: s.Name, Partition: 1, Offset: 2, End: 2},
		)

		s.Run("run").Expect(3)
		table := strings.Join(strings.Fields(s.Run("status").Expect(0).Stdout), " ")
		e2e.Contains(t, "the table", table, "State halted", "max_error_records = 1",
			"5 consumed = 2 written + 1 filtered + 2 rejected", "Letters 1 pending", "SINK ROUTE 3 1 1 of 1 rows",
			s.Name+" 0 3 4 1 -")
	})
}
