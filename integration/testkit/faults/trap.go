package faults

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/spillway/spillway/internal/telemetry/step"
)

const trapVariable = "SPILLWAY_TEST_TRAP"

// Trap makes whichever member next reaches a step of the commit protocol signal itself there.
type Trap struct {
	t      testing.TB
	folder string
}

// NewTrap returns a trap that is not set.
func NewTrap(t testing.TB) *Trap { return &Trap{t: t, folder: t.TempDir()} }

// Env returns the variable that makes a child process mind the trap.
func (trap *Trap) Env() string { return trapVariable + "=" + trap.folder }

// Set sets the trap for one victim: SIGKILL crashes it, and SIGSTOP freezes it until it gets SIGCONT.
func (trap *Trap) Set(at step.Step, how syscall.Signal) {
	trap.t.Helper()
	draft := filepath.Join(trap.folder, "draft")
	err := os.WriteFile(draft, fmt.Append(nil, int(how)), 0o600)
	if err == nil {
		err = os.Rename(draft, filepath.Join(trap.folder, string(at)))
	}
	if err != nil {
		trap.t.Fatal(err)
	}
}

// Victim returns, once, the process that sprang the trap.
func (trap *Trap) Victim() (pid int, sprung bool) {
	entries, _ := os.ReadDir(trap.folder) // a folder that cannot be read shows as no victim
	for _, entry := range entries {
		if number, found := strings.CutPrefix(entry.Name(), "victim-"); found {
			_, err := fmt.Sscan(number, &pid)
			return pid, err == nil &&
				os.Rename(filepath.Join(trap.folder, entry.Name()), filepath.Join(trap.folder, "seen-"+number)) == nil
		}
	}
	return 0, false
}

// MindTraps is the set-up of a child process, for e2e.Main.
func MindTraps() {
	folder := os.Getenv(trapVariable)
	if folder == "" {
		return
	}
	step.Observer = func(at step.Step) {
		bait := filepath.Join(folder, string(at))
		text, err := os.ReadFile(bait)
		var how int
		if _, unread := fmt.Sscan(string(text), &how); err != nil || unread != nil {
			return
		}
		resumed := make(chan os.Signal, 1)
		signal.Notify(resumed, syscall.SIGCONT)
		defer signal.Stop(resumed)
		// Only one process can take the bait.
		if os.Rename(bait, filepath.Join(folder, fmt.Sprint("victim-", os.Getpid()))) != nil {
			return
		}
		_ = syscall.Kill(os.Getpid(), syscall.Signal(how)) // a process may always signal itself
		<-resumed                                          // the signal may take a moment, in which this step must not go on
	}
}
