package wasm

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tetratelabs/wazero"
)

const (
	maxAnswer = 16 << 20
	// maxComplaint is how much is kept of what a module writes to stderr during one call.
	maxComplaint = 1024
)

var errTooMuch = errors.New("the module's answer is larger than 16 MiB")

// instance is a running module. It and its caller take turns, and the buffers belong to whose turn it is.
// Its turn ends when it reads again, so that no stray output can pass for the answer to the next line.
type instance struct {
	life            context.Context
	end             context.CancelCauseFunc
	asked, answered chan struct{}
	// done is closed once the module has stopped, and exit says why.
	done chan struct{}
	exit error

	input, answer, complaint []byte
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// newInstance gives the module clocks and random numbers, and no file, socket, argument or environment.
func newInstance(m *module) *instance {
	i := &instance{asked: make(chan struct{}, 1), answered: make(chan struct{}, 1), done: make(chan struct{})}
	i.life, i.end = context.WithCancelCause(m.life)
	config := wazero.NewModuleConfig().
		WithName("").
		WithStdin(i).
		WithStdout(writerFunc(i.reply)).
		WithStderr(writerFunc(i.complain)).
		WithSysWalltime().
		WithSysNanotime().
		WithNanosleep(i.sleep).
		WithRandSource(rand.Reader)
	m.running.Go(func() {
		defer close(i.done)
		if !i.awaitTurn() {
			return
		}
		ran, err := m.runtime.InstantiateModule(i.life, m.compiled, config)
		i.exit = err
		if err == nil && ran != nil {
			_ = ran.Close(i.life)
		}
	})
	return i
}

func (i *instance) awaitTurn() bool {
	select {
	case <-i.asked:
		return true
	case <-i.life.Done():
		return false
	}
}

// Read is the module's stdin.
func (i *instance) Read(p []byte) (int, error) {
	if i.life.Err() != nil {
		return 0, io.EOF
	}
	if len(i.input) == 0 {
		i.answered <- struct{}{}
		if !i.awaitTurn() {
			return 0, io.EOF
		}
	}
	n := copy(p, i.input)
	i.input = i.input[n:]
	return n, nil
}

func (i *instance) reply(p []byte) (int, error) {
	if len(i.answer)+len(p) > maxAnswer {
		i.end(errTooMuch)
	}
	if err := i.life.Err(); err != nil {
		return 0, err
	}
	i.answer = append(i.answer, p...)
	return len(p), nil
}

func (i *instance) complain(p []byte) (int, error) {
	i.complaint = append(i.complaint, p[:min(len(p), maxComplaint-len(i.complaint))]...)
	return len(p), nil
}

func (i *instance) sleep(nanoseconds int64) {
	select {
	case <-time.After(time.Duration(nanoseconds)):
	case <-i.life.Done():
	}
}

// call returns an answer that is good until the next call. After an error the instance has stopped.
func (i *instance) call(ctx context.Context, line []byte, timeout time.Duration) ([]byte, error) {
	i.input = line
	i.answer = i.answer[:0]
	i.complaint = i.complaint[:0]
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	i.asked <- struct{}{}
	select {
	case <-i.answered:
		return i.answer, nil
	case <-timer.C:
		i.end(fmt.Errorf("the module did not answer within %s", timeout))
	case <-ctx.Done():
		i.end(ctx.Err())
	case <-i.done:
		i.end(i.whyItStopped())
	}
	<-i.done
	return nil, context.Cause(i.life)
}

func (i *instance) whyItStopped() error {
	reason := "it exited"
	if i.exit != nil {
		reason, _, _ = strings.Cut(i.exit.Error(), "\n")
	}
	if complaint := strings.TrimSpace(strings.ToValidUTF8(string(i.complaint), "?")); complaint != "" {
		reason += ", after writing: " + complaint
	}
	return errors.New("the module stopped: " + reason)
}

func (i *instance) stop() {
	i.end(nil)
	<-i.done
}
