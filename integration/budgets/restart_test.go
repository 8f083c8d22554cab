//go:build integration

package budgets

import (
	"net/url"
	"slices"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
)

func TestABatchRunThatWasResetLeavesTheNextAWholeBudget(t *testing.T) {
	t.Parallel()
	g := &group{Sandbox: e2e.New(t, e2e.Options{}), t: t}
	g.Exec(keylessTable)
	g.WriteJob(e2e.Job{Env: "error_handler { max_error_records = 3, on_exceed = PAUSE }"})
	g.Produce(slices.Concat(times(5, bad), times(2, good))...)
	g.members = append(g.members, g.StartMember())
	g.awaitPause()
	g.Run("resume", "--reset-budget").Expect(0)
	g.members[0].Wait().Expect(0)

	g.WriteJob(e2e.Job{Env: "error_handler { max_error_records = 3 }"})
	g.Produce(times(3, bad)...)
	g.Run("run").Expect(0)
	e2e.Equal(t, "the ledger", g.Status().Ledger, e2e.Ledger{Consumed: 10, Written: 2, Rejected: 8})
}

func TestAHaltedJobIsResetAndToldOfTheWarmUp(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, e2e.Options{})
	s.Exec(keylessTable)
	s.WriteJob(e2e.Job{Env: "error_handler { max_error_ratio = 0.1, max_error_ratio_min_records = 10 }"})
	s.Produce(slices.Concat(times(9, good), times(3, bad))...)
	s.Run("run").Expect(3)
	s.Run("run").Expect(3)
	s.Run("resume", "--reset-budget").Expect(0, "max_error_ratio_min_records = 10", "start it again")
	s.Run("run").Expect(0)
	e2e.Equal(t, "the ledger", s.Status().Ledger, e2e.Ledger{Consumed: 12, Written: 9, Rejected: 3})
}

func TestMembersMustCountInOneRedis(t *testing.T) {
	t.Parallel()
	limited := e2e.Job{Streaming: true, Env: "error_handler { max_error_records = 3 }"}
	g := startGroup(t, e2e.Options{}, 1, limited)
	shared, err := url.Parse(g.Redis)
	if err != nil {
		t.Fatal(err)
	}

	elsewhere := *shared
	elsewhere.Path = "/9"
	g.Redis = elsewhere.String()
	g.WriteJob(limited)
	g.Run("run").Expect(2, "another Redis", "redis_url")

	alias := *shared
	alias.Host = faults.NewProxy(t, shared.Host).Address()
	g.Redis = alias.String()
	g.WriteJob(limited)
	g.members = append(g.members, g.StartMember())
	e2e.Eventually(t, "a member that knows the same Redis by another address to join",
		func() bool { return g.GroupMembers(g.Group) == 2 })
	g.stop()
}
