package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

type measurement struct {
	// tripsPerBatch is 0 unless they were counted.
	tripsPerBatch float64
	took, cpu     time.Duration
	peakMB        float64
}

// process is a child whose time and memory are measured.
type process struct {
	command *exec.Cmd
	log     bytes.Buffer
	// exited is closed once result and err are set.
	exited chan struct{}
	result measurement
	err    error
}

func startProcess(command *exec.Cmd) (*process, error) {
	p := &process{command: command, exited: make(chan struct{})}
	command.Stderr = &p.log
	if command.Stdout == nil {
		command.Stdout = &p.log
	}
	began := time.Now()
	if err := command.Start(); err != nil {
		return nil, err
	}
	done := make(chan error)
	go func() { done <- command.Wait() }()
	go func() {
		defer close(p.exited)
		for {
			// The peak in its rusage would not do, as that starts from its parent's.
			p.result.peakMB = max(p.result.peakMB, p.memoryMB("VmHWM"))
			select {
			case <-time.After(20 * time.Millisecond):
			case p.err = <-done:
				p.result.took = time.Since(began)
				p.result.cpu = command.ProcessState.UserTime() + command.ProcessState.SystemTime()
				return
			}
		}
	}()
	return p, nil
}

// status returns what follows a label in one of Linux's files about the process, which are gone once it is.
func (p *process) status(file, label string) []string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.command.Process.Pid, file))
	_, rest, _ := strings.Cut(string(text), label)
	return strings.Fields(rest)
}

func (p *process) memoryMB(kind string) (megabytes float64) {
	if fields := p.status("status", kind+":"); len(fields) > 0 {
		_, _ = fmt.Sscan(fields[0], &megabytes)
	}
	return megabytes * 1024 / 1e6
}

// cpuSoFar is the time that a running process has used.
func (p *process) cpuSoFar() time.Duration {
	const userField, tick = 11, 10 * time.Millisecond
	var user, system int64
	if fields := p.status("stat", ")"); len(fields) > userField+1 {
		_, _ = fmt.Sscan(fields[userField]+" "+fields[userField+1], &user, &system)
	}
	return time.Duration(user+system) * tick
}

func (p *process) wait() (measurement, error) {
	<-p.exited
	switch {
	case p.err != nil:
		return p.result, fmt.Errorf("%w\n%s", p.err, p.tail())
	case p.result.peakMB == 0:
		return p.result, errors.New("cannot read the process's memory: that needs Linux's /proc")
	}
	return p.result, nil
}

// tail is the end of the log of a process that has exited.
func (p *process) tail() []byte { return p.log.Bytes()[max(0, p.log.Len()-6000):] }

func (p *process) stop(signal syscall.Signal) (measurement, error) {
	_ = p.command.Process.Signal(signal) // it may have exited
	return p.wait()
}

var errGone = errors.New("the process has exited")

// await polls a condition for as long as the process runs.
func (p *process) await(ctx context.Context, every time.Duration, holds func() (bool, error)) error {
	for gone := false; ; {
		if done, err := holds(); done || err != nil {
			return err
		} else if gone {
			return fmt.Errorf("%w\n%s", errGone, p.tail())
		}
		select {
		case <-time.After(every):
		case <-p.exited:
			gone = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
