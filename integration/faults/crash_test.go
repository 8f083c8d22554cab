//go:build integration

package faults

import (
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/internal/telemetry/step"
)

const bugVariable = "SPILLWAY_TEST_BUG"

// plantBug is the set-up of a child process that is to crash in one of its goroutines.
func plantBug() {
	switch os.Getenv(bugVariable) {
	case "panic":
		step.Observer = func(step.Step) { panic("a planted bug") }
	case "fatal error":
		step.Observer = func(step.Step) { new(sync.Mutex).Unlock() }
	}
}

func TestACrashIsNotTakenForABadJobFile(t *testing.T) {
	t.Parallel()
	for _, bug := range []string{"panic", "fatal error"} {
		p := newPipeline(t, e2e.Embedded(t), keylessTable)
		p.WriteJob(e2e.Job{})
		p.feed(1)
		const endedBySignal = -1
		p.StartMember(bugVariable+"="+bug).Wait().Expect(endedBySignal, bug+":", "goroutine")
	}
}

// The first process of a container cannot be ended by a signal of its own.
func TestACrashOfAContainersFirstProcess(t *testing.T) {
	t.Parallel()
	namespace := []string{"--user", "--map-root-user", "--pid", "--fork", "--kill-child=TERM"}
	if output, err := exec.CommandContext(t.Context(), "unshare", append(namespace, "true")...).
		CombinedOutput(); err != nil {
		t.Skipf("this machine lets no test make a PID namespace: %v: %s", err, output)
	}
	self, err := os.Executable()
	must(t, err)
	start := func(p *pipeline, env ...string) *e2e.Process {
		return e2e.Start(t, e2e.Command{Program: "unshare", Args: append(namespace, self, "run", p.JobFile), Env: env})
	}

	p := newPipeline(t, e2e.Embedded(t), keylessTable)
	start(p).Wait().Expect(2)
	p.WriteJob(e2e.Job{Streaming: true})
	p.feed(1)
	member := start(p)
	p.awaitCaughtUp()
	member.Stop(syscall.SIGKILL) // unshare makes that a SIGTERM for its child, and the output ends once that has
	e2e.Contains(t, "the log", member.Log(), "stopped")

	start(p, bugVariable+"=panic").Wait().Expect(128+int(syscall.SIGABRT), "a planted bug")
}
