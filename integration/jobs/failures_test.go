//go:build integration

package jobs

import (
	"fmt"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
)

func TestOneJobsTroubleLeavesTheOthersRunning(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		f := newFolder(t, o, "sound", "spent", "far")
		f.writeJob("sound", streaming)
		f.writeJob("spent", e2e.Job{Streaming: true, Env: "error_handler.max_error_records = 1"})
		f.writeJob("late", streaming)
		proxy := faults.NewProxy(t, f.Address)
		f.Address = proxy.Address()
		f.writeJob("far", e2e.Job{Streaming: true, Env: "outage_timeout = 1s"})
		p := start(t, f.path)
		failed := func(table string, flag int) string {
			return fmt.Sprintf("spillway_job_failed{job_name=%q} %d", f.jobName(table), flag)
		}
		f.feed(5)
		f.awaitRows("sound", "spent", "far")
		p.awaitPage("/readyz", "ok")

		proxy.Refuse(true)
		proxy.Cut()
		f.Produce("bad", "bad")
		f.feed(5)
		for _, table := range []string{"spent", "late", "far"} {
			p.awaitPage("/metrics", failed(table, 1))
		}
		p.awaitPage("/api/v1/jobs", `"kind":"job_failed"`)
		p.awaitPage("/", "The job "+f.jobName("spent")+" has stopped in this process")
		f.feed(5)
		f.awaitRows("sound")
		e2e.Contains(t, "the metrics", p.get("/metrics"), failed("sound", 0),
			fmt.Sprintf("spillway_job_restarts_total{job_name=%q} 0", f.jobName("spent")))

		proxy.Refuse(false)
		f.Exec("CREATE TABLE late (id int NOT NULL)")
		e2e.Run(t, "resume", filepath.Join(f.path, "spent.conf"), "--reset-budget").Expect(0)
		f.awaitRows("spent", "late", "far")
		p.Stop(syscall.SIGTERM).Expect(0)
	})
}

// The locked jobs have more workers than the jobs have connections between them.
func TestJobsThatWaitForLocksLeaveConnectionsToTheOthers(t *testing.T) {
	t.Parallel()
	f := newFolder(t, e2e.Options{Partitions: 4}, "sound", "locked")
	f.writeJob("sound", streaming)
	const lockedJobs = 4
	for i := range lockedJobs {
		f.writeJob(fmt.Sprint("locked", i), e2e.Job{Streaming: true, Env: "parallelism = 4", Sink: "table = locked"})
	}
	p := start(t, f.path)
	p.awaitPage("/readyz", "ok")
	conn, err := f.DB.Conn(t.Context())
	must(t, err)
	_, err = conn.ExecContext(t.Context(), "LOCK TABLES locked WRITE")
	must(t, err)
	for range 3 {
		f.feed(8)
		f.awaitRows("sound")
	}
	_, err = conn.ExecContext(t.Context(), "UNLOCK TABLES")
	must(t, err)
	must(t, conn.Close())
	e2e.Eventually(t, "the locked jobs' rows", func() bool { return f.Count("locked") == lockedJobs*f.rows })
}
