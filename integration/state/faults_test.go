//go:build integration

package state

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
	"github.com/spillway/spillway/internal/telemetry/step"
)

const partitions = 2

// expectedState is what must come of some payments, worked out one at a time.
type expectedState struct {
	balances, watermarks map[int]int
	// windows are by account and minute, and hold a count and a sum.
	windows  map[[2]int][2]int
	rows     []string
	rejected int
}

func (b *expectedState) add(p payment) {
	partition := p.account % partitions
	minute := p.second / 60
	balance := b.balances[p.account] + p.amount
	if balance < 0 || 60*(minute+1) <= b.watermarks[partition] {
		b.rejected++
		return
	}
	at := [2]int{p.account, minute}
	b.balances[p.account] = balance
	b.watermarks[partition] = max(b.watermarks[partition], p.second-10)
	b.windows[at] = [2]int{b.windows[at][0] + 1, b.windows[at][1] + p.amount}
	b.rows = append(b.rows, fmt.Sprint(p.id, "|", balance))
}

func (b *expectedState) sums() (sums []string) {
	for at, totals := range b.windows {
		sums = append(sums, fmt.Sprintf("%d|%02d|%d|%d", at[0], at[1], totals[0], totals[1]))
	}
	slices.Sort(sums)
	return sums
}

func TestTotalsThroughFaultsEqualThoseOfOneRowAtATime(t *testing.T) {
	t.Parallel()
	e2e.OnEveryServer(t, func(t *testing.T, o e2e.Options) {
		o.Partitions = partitions
		s := e2e.New(t, o)
		trap := faults.NewTrap(t)
		s.Exec(balances, sums)
		proxy := faults.NewProxy(t, s.Address)
		s.Address = proxy.Address()
		j := e2e.Job{
			Streaming:     true,
			URLParameters: map[bool]string{true: "?sslmode=disable", false: "?useSSL=false"}[o.SQL.IsPostgres()],
			Source:        amountsAreNotStored,
			Transform: runningTotal[:len(runningTotal)-1] + ", plugin_output = rows }\n" + window +
				", idle_timeout = 1h, plugin_input = rows, plugin_output = sums }",
		}
		j.Sink = "table = t, plugin_input = rows }\nJdbc { " + s.Connection(j.URLParameters) +
			", table = sums, plugin_input = sums"
		s.WriteJob(j)

		random := rand.New(rand.NewPCG(7, 7))
		made := 0
		want := expectedState{balances: map[int]int{}, watermarks: map[int]int{}, windows: map[[2]int][2]int{}}
		feed := func() {
			payments := make([]payment, 200)
			for i := range payments {
				made++
				payments[i] = payment{
					id:      made,
					account: random.IntN(10),
					amount:  random.IntN(21) - 10,
					second:  made + random.IntN(25),
				}
				want.add(payments[i])
			}
			pay(s, payments...)
		}
		// Each member is started while another runs, so partitions also change hands in good order.
		members := []*e2e.Process{s.StartMember(trap.Env())}
		for _, at := range []step.Step{step.RowsWritten, step.Committed} {
			members = append(members, s.StartMember(trap.Env()))
			feed()
			awaitCaughtUp(t, s)
			trap.Set(at, syscall.SIGKILL)
			feed()
			e2e.Eventually(t, "a member to die", func() bool { _, sprung := trap.Victim(); return sprung })
		}
		awaitCaughtUp(t, s)
		for lost := range 3 {
			proxy.LoseCommitAnswer()
			feed()
			e2e.Eventually(t, "a commit's answer to be lost", func() bool { return proxy.LostCommitAnswers() > lost })
		}
		for _, member := range slices.DeleteFunc(members, (*e2e.Process).Exited) {
			member.Stop(syscall.SIGTERM).Expect(0)
		}
		j.Streaming = false
		s.WriteJob(j)
		s.Run("run").Expect(0)

		expectBalances(t, s, want.rows...)
		expectSums(t, s, want.sums()...)
		e2e.Equal(t, "the ledger", s.Status().Ledger,
			e2e.Ledger{Consumed: made, Written: made - want.rejected, Rejected: want.rejected})
		if want.rejected < 20 {
			t.Errorf("only %d rows were to be rejected", want.rejected)
		}
	})
}
