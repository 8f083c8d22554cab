// Package consolesink prints rows as lines of JSON.
package consolesink

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

// Output keeps the lines of several workers whole.
type Output struct {
	// busy is held for as long as a write lasts.
	busy chan struct{}
	to   io.Writer
}

// NewOutput returns one that all of a job's Console sinks share.
func NewOutput(to io.Writer) *Output { return &Output{to: to, busy: make(chan struct{}, 1)} }

// write gives up with ctx, though a write to a pipe that nobody reads cannot itself be ended.
func (s *Output) write(ctx context.Context, lines []byte) error {
	done := make(chan error, 1)
	select {
	case s.busy <- struct{}{}:
		go func(own []byte) {
			_, err := s.to.Write(own)
			<-s.busy
			done <- err
		}(bytes.Clone(lines))
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return fmt.Errorf("the Console sink's output is not being read: %w", ctx.Err())
	}
}

// Sink is a Console sink.
type Sink struct {
	Settings
	// position is the sink's in the job file.
	position int
	output   *Output
}

// New returns the sink at a position in the job file.
func New(settings Settings, position int, output *Output) *Sink {
	return &Sink{Settings: settings, position: position, output: output}
}

// Verify implements sink.External.
func (*Sink) Verify(context.Context) error { return nil }

// Finish implements sink.External.
func (*Sink) Finish() error { return nil }

// Close implements sink.External.
func (*Sink) Close() {}

// NewWriter implements sink.External.
func (s *Sink) NewWriter() sink.Writer { return &writer{Sink: s} }

type writer struct {
	*Sink
	rows []sink.Row
	text []byte
}

func (w *writer) Write(_ context.Context, _ sink.Txs, units []sink.Unit) error {
	clear(w.rows)
	w.rows = w.rows[:0]
	return sink.EachRow(units, w.position, "Console", func(r sink.Row) (*row.Rejection, error) {
		w.rows = append(w.rows, r)
		return nil, nil
	})
}

func (*writer) Committed() {}

func (w *writer) Flush(ctx context.Context, units []sink.Unit) error {
	w.text = w.text[:0]
	for _, r := range w.rows {
		if !sink.IsAccepted(units, r.Unit) {
			continue
		}
		if w.Print {
			w.text = AppendLine(w.text, r.Row)
		}
		if w.Delay > 0 || len(w.text) > 64<<10 {
			if err := w.output.write(ctx, w.text); err != nil {
				return err
			}
			w.text = w.text[:0]
			select {
			case <-time.After(w.Delay):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return w.output.write(ctx, w.text)
}

// AppendLine appends a row as a line of JSON, without its absent fields.
func AppendLine(dst []byte, r row.Row) []byte {
	dst = jsonscan.AppendQuoted(append(dst, `{"table":`...), row.ReadableTable(r.Table))
	dst = append(append(append(dst, `,"kind":"`...), r.Change.String()...), `","row":`...)
	return append(r.AppendJSON(dst), "}\n"...)
}

// Settings are a Console sink's keys.
type Settings struct {
	Print bool          `key:"log.print.data" default:"true"`
	Delay time.Duration `key:"log.print.delay.ms" unit:"ms" min:"0" max:"5000"`
}
