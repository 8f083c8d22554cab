//go:build integration

package jobs

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestCommandsTakeAFolder(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		f := newFolder(t, o, "a", "b")
		e2e.Run(t, "run", f.path).Expect(2, "has no job file")
		f.writeJob("a", e2e.Job{})
		f.write("B.CONFIG", "include \"common.conf\"\n"+f.text("b", e2e.Job{}))
		for _, noJob := range []string{"common.conf", "_draft.conf", ".a.conf", "README.md"} {
			f.write(noJob, "env { parallelism = 1 }")
		}
		f.feed(10)
		e2e.Run(t, "check", f.path).Expect(0, "a.conf", "B.CONFIG")
		e2e.Run(t, "run", f.path).Expect(0, "job="+f.jobName("a"), "job="+f.jobName("b"))
		f.awaitRows("a", "b")
		e2e.Run(t, "status", filepath.Join(f.path, "a.conf"), filepath.Join(f.path, "B.CONFIG")).
			Expect(0, "PENDING LETTERS", f.jobName("a"), f.jobName("b"))

		f.write("c.conf", "env {")
		f.write("d.conf", f.text("a", e2e.Job{}))
		f.feed(5)
		for _, command := range []string{"check", "run", "status"} {
			e2e.Run(t, command, f.path).Expect(2, "c.conf:1", "are both the job")
		}
		f.awaitRows("a", "b")
		var lines []string
		for line := range strings.Lines(e2e.Run(t, "status", f.path, "--json").Expect(2).Stdout) {
			var status struct {
				File, Job, Error string
				Written          int
			}
			must(t, json.Unmarshal([]byte(line), &status))
			lines = append(
				lines,
				fmt.Sprint(filepath.Base(status.File), " ", status.Job, " ", status.Written, status.Error != ""),
			)
		}
		e2e.EqualList(t, "the statuses", lines,
			"B.CONFIG "+f.jobName("b")+" 15 false", "a.conf "+f.jobName("a")+" 15 false", "c.conf  0 true", "d.conf  0 true")
	})
}

func TestOneBatchJobsFailureIsTheExitCode(t *testing.T) {
	t.Parallel()
	f := newFolder(t, e2e.Options{}, "a", "strict")
	f.writeJob("a", e2e.Job{})
	f.writeJob("strict", e2e.Job{Env: "error_handler.max_error_records = 1"})
	f.Produce("bad", "bad")
	f.feed(3)
	e2e.Run(t, "run", f.path).Expect(3, "job "+f.jobName("strict")+": halted")
	f.awaitRows("a")
}
