//go:build integration

package integration_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestASignalFinishesCommitsAndLeaves(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{syscall.SIGINT, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			const total = 2000
			// The trigger makes the job slow, so that the signal finds a batch in hand.
			s := sandbox(t, e2e.Options{}, "CREATE TABLE t (id int)",
				"CREATE TRIGGER slow BEFORE INSERT ON t FOR EACH ROW SET @rested = SLEEP(0.02)")
			s.Produce(series(total, func(id int) bool { return id%10 == 0 })...)
			// A member that only vanished would stay in the group for this long.
			s.WriteJob(
				e2e.Job{
					Streaming: true,
					Source:    "schema = auto, kafka.config { session.timeout.ms = 120000 }",
					Sink:      `table = "t", batch_size = 20`,
				},
			)
			member := s.StartMember()
			e2e.Eventually(t, "the first rows", func() bool { return s.Count("t") > 0 })
			e2e.Equal(t, "members before", s.GroupMembers(s.Group), 1)
			member.Stop(signal).Expect(0)

			e2e.Equal(t, "members after", s.GroupMembers(s.Group), 0)
			passed := int(s.Committed()[0])
			status := s.Status()
			if passed == 0 || passed == total {
				t.Fatalf("the job stopped at offset %d, want it on its way", passed)
			}
			bad := (passed + 9) / 10
			e2e.Equal(t, "the state", status.State, "stopped")
			e2e.Equal(t, "the ledger", status.Ledger, e2e.Ledger{Consumed: passed, Written: passed - bad, Rejected: bad})
			e2e.Equal(t, "rows", s.Count("t"), passed-bad)
			e2e.Equal(t, "letters", len(s.Letters()), bad)

			s.Exec("DROP TRIGGER slow")
			s.WriteJob(e2e.Job{})
			s.Run("run").Expect(0)
			e2e.EqualList(t, "rows and distinct rows", s.Rows("SELECT COUNT(*), COUNT(DISTINCT id) FROM t"), "1800|1800")
			e2e.Equal(t, "letters in the end", s.Count("errors"), 200)
		})
	}
}
