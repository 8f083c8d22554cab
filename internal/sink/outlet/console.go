package outlet

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

// screen keeps the lines of several workers whole.
type screen struct {
	// busy is held for as long as a write lasts.
	busy chan struct{}
	to   io.Writer
}

// write gives up with ctx, though a write to a pipe that nobody reads cannot itself be ended.
func (s *screen) write(ctx context.Context, lines []byte) error {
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

type console struct {
	*config.Console
	screen *screen
}

func (console) verify(context.Context) error { return nil }

func (console) close() {}

func (c console) newParcel() parcel { return &printout{console: c} }

type printout struct {
	console
	rows  []row.Row
	units []int
	text  []byte
}

func (p *printout) reset() {
	clear(p.rows)
	p.rows = p.rows[:0]
	p.units = p.units[:0]
}

func (p *printout) add(_ context.Context, from source, r row.Row, _ *row.Row) (*row.Rejection, error) {
	p.rows = append(p.rows, r)
	p.units = append(p.units, from.unit)
	return nil, nil
}

func (p *printout) send(ctx context.Context, accepted func(int) bool) error {
	p.text = p.text[:0]
	for i, r := range p.rows {
		if !accepted(p.units[i]) {
			continue
		}
		if p.Print {
			p.text = AppendLine(p.text, r)
		}
		if p.Delay > 0 || len(p.text) > 64<<10 {
			if err := p.screen.write(ctx, p.text); err != nil {
				return err
			}
			p.text = p.text[:0]
			select {
			case <-time.After(p.Delay):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return p.screen.write(ctx, p.text)
}

// AppendLine appends a row as a line of JSON, without its absent fields.
func AppendLine(dst []byte, r row.Row) []byte {
	dst = jsonscan.AppendQuoted(append(dst, `{"table":`...), row.ReadableTable(r.Table))
	dst = append(append(append(dst, `,"kind":"`...), r.Change.String()...), `","row":`...)
	return append(r.AppendJSON(dst), "}\n"...)
}
