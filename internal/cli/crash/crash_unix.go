//go:build unix

package crash

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/term"
)

func prepareSystem() {
	// A core file would hold passwords and rows, so only Go's own variable asks for one.
	if os.Getenv("GOTRACEBACK") != "crash" {
		_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}) // a limit may always be lowered
	}
	// The first process of a container is immune to its own SIGABRT, and Go then exits 2 after all.
	if os.Getpid() == 1 {
		if code, ran := runAsChild(); ran {
			os.Exit(code)
		}
	}
}

// runAsChild runs this program again, passes signals on to it, and returns its exit code as a shell would.
func runAsChild() (code int, ran bool) {
	self, err := os.Executable()
	if err != nil {
		return 0, false
	}
	child := &exec.Cmd{Path: self, Args: os.Args, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	// In our process group it would get a terminal's Ctrl-C twice, and a second signal means "stop at once".
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Foreground: term.IsTerminal(syscall.Stdin)}
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer signal.Stop(signals)
	if child.Start() != nil {
		return 0, false
	}
	go func() {
		for received := range signals {
			_ = child.Process.Signal(received) // it fails only on a process that has ended
		}
	}()
	_ = child.Wait() // ProcessState has the outcome
	if status, known := child.ProcessState.Sys().(syscall.WaitStatus); known && status.Signaled() {
		return 128 + int(status.Signal()), true
	}
	return child.ProcessState.ExitCode(), true
}
