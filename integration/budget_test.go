//go:build integration

package integration_test

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// withEachCounter runs a test with its budget in Redis, and in the process.
func withEachCounter(t *testing.T, test func(*testing.T, e2e.Options)) {
	t.Helper()
	e2e.OnSQLite(t, test)
	t.Run("redis", func(t *testing.T) {
		t.Parallel()
		test(t, e2e.Options{})
	})
}

func TestThreeMembersSpendOneBudget(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		o.Partitions = 6
		s := sandbox(t, o, idTable)
		s.WriteJob(e2e.Job{Streaming: true, Env: "error_handler { max_error_records = 10 }"})
		members := []*e2e.Process{s.StartMember(), s.StartMember(), s.StartMember()}
		e2e.Eventually(t, "each member to own partitions", func() bool {
			return s.Count("spillway_positions") == 6 &&
				len(s.Rows("SELECT DISTINCT owner FROM spillway_positions WHERE owner <> ''")) == 3
		})
		s.Produce(series(3000, func(id int) bool { return id%5 == 4 })...)
		for _, member := range members {
			member.Wait().Expect(3, "max_error_records")
		}
		e2e.Equal(t, "letters on the topic", len(s.Letters()), 10)
		e2e.Equal(t, "letters in the table", s.Count("errors"), 10)

		status := s.Status()
		passed := 0
		for _, offset := range s.Committed() {
			passed += int(offset)
		}
		e2e.Equal(t, "the state", status.State, "halted")
		e2e.Equal(t, "the ledger", status.Ledger, e2e.Ledger{Consumed: passed, Written: s.Count("t"), Rejected: 10})
		e2e.Equal(t, "rows written", s.Count("t"), passed-10)
	})
}

func TestARestartRefundsNothingButAFinishedRunDoes(t *testing.T) {
	t.Parallel()
	test := func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, idTable)
		s.Produce(ids(-1, 1, -1, -1, 2, -1, 3)...)
		s.WriteJob(e2e.Job{Env: "sink_error_handler { max_error_records = 3 }"})
		for range 2 {
			s.Run("run").Expect(3, "max_error_records")
			expectRows(t, s, "1", "2")
			expectLetters(t, s, "0", "2", "3")
			e2e.EqualList(t, "the group's offsets", s.Committed(), 5)
		}

		s.WriteJob(e2e.Job{Env: "sink_error_handler { max_error_records = 4 }"})
		s.Run("run").Expect(0)
		expectRows(t, s, "1", "2", "3")

		s.Produce(ids(-1, -1, -1, -1, 4, -1, 5)...)
		s.Run("run").Expect(3, "max_error_records")
		expectRows(t, s, "1", "2", "3", "4")
		expectLetters(t, s, "0", "2", "3", "5", "7", "8", "9", "10")
	}
	e2e.Anywhere(t, test)
	t.Run("mysql without redis", func(t *testing.T) {
		t.Parallel()
		test(t, e2e.Options{NoRedis: true})
	})
}

func TestTheRatioAppliesAfterItsWarmUp(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name          string
		isBad         func(id int) bool
		exit, letters int
		committed     int64
	}{
		{"early faults that are diluted in time", func(id int) bool { return id < 4 }, 0, 4, 60},
		{"the row that ends the warm-up", func(id int) bool { return id < 5 }, 3, 5, 39},
		// 5 of 50 is the limit itself, and 6 of 51 is above it.
		{"the rejection that goes over", func(id int) bool { return id >= 45 }, 3, 5, 50},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			withEachCounter(t, func(t *testing.T, o e2e.Options) {
				s := sandbox(t, o, idTable)
				s.Produce(series(60, c.isBad)...)
				s.WriteJob(e2e.Job{Env: "sink_error_handler { max_error_ratio = 0.1, max_error_ratio_min_records = 40 }"})
				result := s.Run("run").Expect(c.exit)
				if c.exit != 0 {
					e2e.Contains(t, "the log", result.Stderr, "max_error_ratio")
				}
				e2e.Equal(t, "letters", len(s.Letters()), c.letters)
				e2e.Equal(t, "rows", s.Count("t"), int(c.committed)-c.letters)
				e2e.EqualList(t, "the group's offsets", s.Committed(), c.committed)
			})
		})
	}
}

func TestWithoutRedisALimitAllowsOneMember(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Options{NoRedis: true}, idTable)
	s.WriteJob(e2e.Job{Streaming: true, Env: "error_handler { max_error_records = 5 }"})
	s.Produce(ids(1)...)
	first := s.StartMember()
	awaitCommitted(t, s, 1)
	s.Run("run").Expect(2, "redis_url", fmt.Sprintf("-%d-", first.Pid()))

	s.Produce(ids(-1, 2)...)
	awaitCommitted(t, s, 3)
	first.Stop(syscall.SIGTERM).Expect(0)
	expectRows(t, s, "1", "2")
}
