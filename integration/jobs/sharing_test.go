//go:build integration

package jobs

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
)

func TestIdleJobsShareTheirConnectionsAndQueries(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		const jobs = 24
		f := newFolder(t, o, "t")
		proxy := faults.NewProxy(t, f.Address)
		f.Address = proxy.Address()
		for i := range jobs {
			f.writeJob(fmt.Sprint("j", i), e2e.Job{Streaming: true, Sink: "table = t"})
		}
		start(t, f.path)
		f.feed(1)
		e2e.Eventually(t, "a row from each job", func() bool { return f.Count("t") == jobs })

		// The heartbeats are the clock here, so a slow machine does not make a busy process look quiet.
		heartbeat := func() string { return f.Rows("SELECT MIN(seen_at) FROM spillway_members")[0] }
		last, requests := heartbeat(), proxy.Requests()
		quiet := 0
		e2e.Eventually(t, "three heartbeats with under twenty queries between them", func() bool {
			if now := heartbeat(); now != last {
				quiet++
				if proxy.Requests()-requests >= 20 || proxy.Connections() >= 10 {
					quiet = 0
				}
				last, requests = now, proxy.Requests()
			}
			return quiet == 3
		})

		// An idle job still follows its bookkeeping.
		paused := filepath.Join(f.path, "j7.conf")
		e2e.Run(t, "pause", paused).Expect(0)
		e2e.Eventually(t, "the pause's notification", func() bool { return f.Count("spillway_notifications") == 1 })
		f.feed(1)
		e2e.Eventually(t, "a row from each other job", func() bool { return f.Count("t") == 2*jobs-1 })
		e2e.Run(t, "resume", paused).Expect(0)
		e2e.Eventually(t, "the last row", func() bool { return f.Count("t") == 2*jobs })
	})
}

// A slow machine can only make these runs longer.
func TestAReadLimitSlowsAJobDown(t *testing.T) {
	t.Parallel()
	for _, limit := range []string{"rows_per_second = 100", "bytes_per_second = 1000"} {
		t.Run(limit, func(t *testing.T) {
			t.Parallel()
			f := newFolder(t, e2e.Embedded(t), "a")
			f.writeJob("a", e2e.Job{Env: "read_limit." + limit})
			f.feed(400) // of about ten bytes each
			began := time.Now()
			e2e.Run(t, "run", filepath.Join(f.path, "a.conf")).Expect(0)
			if took := time.Since(began); took < 3500*time.Millisecond {
				t.Errorf("the run took only %s", took)
			}
			f.awaitRows("a")
		})
	}
}
