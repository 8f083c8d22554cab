package e2e

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Command is a spillway command line.
type Command struct {
	// Program, unless empty, is run in place of the test binary.
	Program string
	Args    []string
	// Env holds more variables, as NAME=value.
	Env []string
	// Dir is the working directory; the test's own if empty.
	Dir   string
	Stdin string
	// Terminal, unless nil, is the command's stderr.
	Terminal *os.File
}

// Process is a command that has been started.
type Process struct {
	t              testing.TB
	command        *exec.Cmd
	stdout, stderr output
	done           chan struct{}
}

// Result is what a command left behind. Exit is -1 if a signal ended it.
type Result struct {
	Exit           int
	Stdout, Stderr string

	t    testing.TB
	line string
}

// Run runs a command line to its end.
func Run(t testing.TB, args ...string) Result {
	t.Helper()
	return Start(t, Command{Args: args}).Wait()
}

// Start starts a command, west of UTC so that a time read in the machine's zone shows. The process is
// killed when the test ends, and its log is shown if the test has failed.
func Start(t testing.TB, c Command) *Process {
	t.Helper()
	skipIfShort(t)
	self, err := os.Executable()
	must(t, "finding the test binary", err)
	p := &Process{t: t, command: exec.Command(cmp.Or(c.Program, self), c.Args...), done: make(chan struct{})}
	p.command.Env = append(os.Environ(), childVariable+"=1", "TZ=America/Los_Angeles", "GORACE=atexit_sleep_ms=0")
	p.command.Env = append(p.command.Env, c.Env...)
	p.command.Dir = c.Dir
	p.command.Stdin = strings.NewReader(c.Stdin)
	p.command.Stdout = &p.stdout
	p.command.Stderr = &p.stderr
	if c.Terminal != nil {
		p.command.Stderr = c.Terminal
	}
	must(t, "starting "+p.line(), p.command.Start())
	go func() {
		defer close(p.done)
		_ = p.command.Wait() // ProcessState has the outcome
	}()
	t.Cleanup(func() {
		p.Kill()
		if strings.Contains(p.Log(), "WARNING: DATA RACE") {
			t.Errorf("%s has a data race:\n%s", p.line(), p.Log())
		} else if t.Failed() && p.Log() != "" {
			t.Logf("the log of %s (pid %d):\n%s", p.line(), p.Pid(), tail(p.Log()))
		}
	})
	return p
}

func (p *Process) line() string { return "spillway " + strings.Join(p.command.Args[1:], " ") }

// Pid returns the process's id.
func (p *Process) Pid() int { return p.command.Process.Pid }

// PeakMemory returns the most bytes that a process has held, once it has ended.
func (p *Process) PeakMemory() int64 {
	<-p.done
	usage, _ := p.command.ProcessState.SysUsage().(*syscall.Rusage)
	return usage.Maxrss << 10
}

// Log returns what has been written to stderr so far.
func (p *Process) Log() string { return p.stderr.String() }

// LogWriter adds to Log, for what a Terminal shows.
func (p *Process) LogWriter() io.Writer { return &p.stderr }

// Stdout returns what has been written to stdout so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Signal sends a signal to a process that must still be there.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	must(p.t, "signalling "+p.line(), p.command.Process.Signal(signal))
}

// Kill ends the process at once, unless it has ended, and waits until it is gone.
func (p *Process) Kill() {
	_ = p.command.Process.Kill() // it fails only on a process that has ended
	<-p.done
}

// Stop sends a signal and waits for the end.
func (p *Process) Stop(signal os.Signal) Result {
	p.t.Helper()
	p.Signal(signal)
	return p.Wait()
}

// Wait waits for the process to end.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(Patience):
		p.t.Fatalf("%s did not end within %s", p.line(), Patience)
	}
	return Result{Exit: p.command.ProcessState.ExitCode(), Stdout: p.Stdout(), Stderr: p.Log(), t: p.t, line: p.line()}
}

// Output returns stdout, then stderr.
func (r Result) Output() string { return r.Stdout + r.Stderr }

// Expect ends the test on another exit code, and reports each phrase that the output lacks.
func (r Result) Expect(exit int, says ...string) Result {
	r.t.Helper()
	if r.Exit != exit {
		r.t.Fatalf("%s: exit %d, want %d\n%s", r.line, r.Exit, exit, tail(r.Stdout))
	}
	Contains(r.t, "the output of "+r.line, r.Output(), says...)
	return r
}

// tail also keeps the start of a long text, where a crash names its cause.
func tail(text string) string {
	const start, most = 3 << 10, 8 << 10
	if len(text) <= start+most {
		return text
	}
	return text[:start] + "\n...\n" + text[len(text)-most:]
}

// output can be read while a process writes it.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func skipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short: this test starts child processes")
	}
}
