//go:build integration

package faults

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
	"github.com/spillway/spillway/internal/telemetry/step"
)

func TestBookkeepingElsewhereLosesNoRow(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{}, "CREATE TABLE t (id int PRIMARY KEY)")
	bookkeeping := e2e.NewDatabase(t, p.Server)
	p.useOwnUser()
	p.Exec("GRANT INSERT ON t TO " + p.User)
	p.WriteJob(e2e.Job{
		Env:  fmt.Sprintf("bookkeeping { %s }, error_handler { sink { %[1]s } }", bookkeeping.Connection("")),
		Sink: "table = t, on_duplicate = skip, batch_size = 10",
	})
	p.Run("check").Expect(0, "at least once")
	p.feed(50)
	p.feedBad(2)

	trap := faults.NewTrap(t)
	trap.Set(step.SinkCommitted, syscall.SIGKILL)
	p.StartMember(trap.Env()).Wait().Expect(-1, "at least once")
	e2e.Equal(t, "rows that the bookkeeping does not know of", p.Count("t")-p.Status().Written, 10)

	p.Run("run").Expect(0)
	e2e.EqualList(t, "the sink's tables", p.Tables(), "t")
	e2e.Equal(t, "rows", p.Count("t"), 50)
	e2e.Equal(t, "letters", bookkeeping.Count("errors"), 2)
	e2e.Equal(t, "the ledger", p.Status().Ledger, e2e.Ledger{Consumed: 52, Written: 40, Filtered: 10, Rejected: 2})
}

func (p *pipeline) writeConsoleJob(env string) {
	const text = `env { job.name = %q, %s }
source { Kafka { bootstrap.servers = %q, topic = %[1]q, start_mode = earliest, schema { fields { id = int } } } }
sink { Console {} }`
	must(p.t, os.WriteFile(p.JobFile, fmt.Appendf(nil, text, p.Name, env, p.Kafka), 0o600))
}

func TestAJobWithNoSQLSinkRoutesThroughItsBookkeeping(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{})
	route := fmt.Sprintf("error_handler { mode = ROUTE, dlq.topic = %q }", p.LetterTopic)
	p.writeConsoleJob(route)
	p.Run("check", "--offline").Expect(2, "bookkeeping")

	p.writeConsoleJob(route + ", bookkeeping { " + p.Connection("") + " }")
	p.Run("check").Expect(0, "at least once")
	p.feed(2)
	p.feedBad(1)
	printed := p.Run("run").Expect(0, "at least once").Stdout
	e2e.Equal(t, "the rows printed", printed,
		fmt.Sprintf(`{"table":%q,"kind":"+I","row":{"id":1}}`+"\n"+`{"table":%[1]q,"kind":"+I","row":{"id":2}}`+"\n", p.Name))
	e2e.Equal(t, "letters", len(p.Letters()), 1)
	e2e.Equal(t, "the ledger", p.Status().Ledger, e2e.Ledger{Consumed: 3, Written: 2, Rejected: 1})
	e2e.Equal(t, "the rows of a rerun", p.Run("run").Expect(0).Stdout, "")
}

func TestAJobWithNoDatabaseKeepsItsPlaceInTheGroup(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{Partitions: 4})
	p.writeConsoleJob("job.mode = STREAMING")
	p.Run("check").Expect(0, "at least once")
	first := p.StartMember()
	p.feed(40)
	p.awaitCaughtUp()

	// Partitions leave the first member, move on, and come back.
	second := p.StartMember()
	p.awaitLog(second, "partitions assigned")
	p.feed(40)
	p.awaitCaughtUp()
	e2e.Equal(t, "members", p.Status().Members, 2)
	printed := second.Stop(syscall.SIGTERM).Expect(0).Stdout
	p.feed(40)
	p.awaitCaughtUp()
	printed += first.Stop(syscall.SIGTERM).Expect(0).Stdout

	p.feed(40)
	e2e.Equal(t, "the lag", *p.Status().Lag, 40)
	p.writeConsoleJob("job.mode = BATCH")
	printed += p.Run("run").Expect(0).Stdout
	for id := 1; id <= p.good; id++ {
		e2e.Equal(t, fmt.Sprint("copies of row ", id), strings.Count(printed, fmt.Sprintf(`{"id":%d}`, id)), 1)
	}
}
