//go:build integration

package faults

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
	"github.com/spillway/spillway/internal/telemetry/step"
)

func TestAFrozenMemberDoesNotSpendTheBudgetAgain(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{Partitions: 2, NoRedis: true}, keylessTable)
	// The session outlasts the freeze, so the group itself does not drop the frozen member.
	p.WriteJob(e2e.Job{
		Streaming: true,
		Env:       "error_handler { max_error_records = 4 }",
		Source:    "schema = auto, kafka.config { session.timeout.ms = 60000 }",
	})
	frozen := p.start()
	p.feed(2)
	p.awaitCaughtUp()
	frozen.Signal(syscall.SIGSTOP)
	p.Exec("UPDATE spillway_members SET seen_at = seen_at - 10000") // spares the wait for it to count as gone
	successor := p.StartMember()
	p.awaitLog(successor, "starting")
	p.feedBad(2)
	frozen.Signal(syscall.SIGCONT)
	frozen.Wait().Expect(2, "only one member")

	p.feedBad(8)
	successor.Wait().Expect(3, "max_error_records = 4")
	e2e.Equal(t, "rejected rows", p.Status().Rejected, 4)
}

func TestARedisThatRefusesWritesIsAnOutage(t *testing.T) {
	t.Parallel()
	for cause, setting := range map[string]string{"OOM": "maxmemory", "NOREPLICAS": "min-replicas-to-write"} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			port := faults.ReservePorts(t)[0]
			faults.StartRedis(t, fmt.Sprintf("port %d\n%s 1\n", port, setting))
			client := redis.NewClient(&redis.Options{Addr: fmt.Sprint("127.0.0.1:", port)})
			defer client.Close()
			e2e.Eventually(t, "Redis", func() bool { return client.Ping(t.Context()).Err() == nil })
			p := newPipeline(t, e2e.Options{Redis: "redis://" + client.Options().Addr}, keylessTable)
			p.WriteJob(e2e.Job{Streaming: true, Env: "error_handler { max_error_records = 4 }"})
			member := p.start()
			p.feed(3)
			p.awaitCaughtUp()
			p.feedBad(1)
			p.awaitStall(cause)

			_, calls, _ := strings.Cut(client.Info(t.Context(), "commandstats").Val(), "cmdstat_evalsha:calls=")
			calls, _, _ = strings.Cut(calls, ",")
			if count, err := strconv.Atoi(calls); err != nil || count > 500 {
				t.Errorf("the member has called Redis %s times", calls)
			}
			must(t, client.ConfigSet(t.Context(), setting, "0").Err())
			p.finish(member)
		})
	}
}

func TestLogModeLogsEveryRejectedRow(t *testing.T) {
	t.Parallel()
	job := e2e.Job{Streaming: true, Env: "sink_error_handler { mode = LOG }"}
	t.Run("an unanswered COMMIT", func(t *testing.T) {
		t.Parallel()
		p := newPipeline(t, e2e.Options{}, keylessTable)
		proxy := p.throughProxy()
		job := job
		job.URLParameters = "?useSSL=false"
		p.WriteJob(job)
		member := p.start()
		p.feed(1)
		p.awaitCaughtUp()
		proxy.LoseCommitAnswer()
		p.feedBad(3)
		p.awaitCaughtUp()
		log := member.Stop(syscall.SIGTERM).Expect(0, "consumed=4", "rejected=3").Stderr
		e2e.Equal(t, "lost answers", proxy.LostCommitAnswers(), 1)
		e2e.Equal(t, "rows in the log", strings.Count(log, "row rejected"), 3)
	})
	t.Run("a kill after COMMIT", func(t *testing.T) {
		t.Parallel()
		p := newPipeline(t, e2e.Options{}, keylessTable)
		p.WriteJob(job)
		trap := faults.NewTrap(t)
		trap.Set(step.Committed, syscall.SIGKILL)
		p.feedBad(1)
		e2e.Equal(t, "rows in the log", strings.Count(p.StartMember(trap.Env()).Wait().Stderr, "row rejected"), 1)
	})
}

func TestJobsFarFromTheCapDoNotWaitForEachOther(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		job := e2e.Job{Streaming: true, Env: "budget.max_pending_letters = 1000"}
		frozen := newPipeline(t, o, keylessTable)
		other := newPipeline(t, o)
		other.Database = frozen.Database
		frozen.WriteJob(job)
		other.WriteJob(job)
		trap := faults.NewTrap(t)
		frozen.start(trap.Env())
		other.start()

		trap.Set(step.BudgetReserved, syscall.SIGSTOP)
		frozen.feedBad(1)
		e2e.Eventually(t, "a member to freeze in its transaction", func() bool {
			_, sprung := trap.Victim()
			return sprung
		})
		other.feedBad(1)
		other.awaitCaughtUp()
		// The server ends the frozen transaction after a while, which would have let the other job go on too.
		_, err := frozen.DB.ExecContext(t.Context(),
			"SELECT 1 FROM spillway_positions WHERE job = '"+frozen.Name+"' FOR UPDATE NOWAIT")
		if err == nil {
			t.Error("the other job went on only once the frozen transaction had ended")
		}
	})
}
