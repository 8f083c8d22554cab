package demo

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/internal/config"
)

// followProgress shows the job's status until every message is consumed and every letter published.
func followProgress(ctx context.Context, j *config.Job, messages int64, to io.Writer) error {
	show := newDisplay(messages, to)
	for {
		status, err := inspect.ReadStatus(ctx, j)
		if err != nil {
			return err
		}
		if status.Ledger != nil {
			show(status)
			if status.Consumed >= messages && status.Unpublished == 0 {
				return nil
			}
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// newDisplay draws a bar on a terminal, and elsewhere writes a line for each quarter.
func newDisplay(messages int64, to io.Writer) func(*inspect.Status) {
	if file, ok := to.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		bar := progressbar.NewOptions64(messages, progressbar.OptionSetWriter(to), progressbar.OptionShowCount(),
			progressbar.OptionSetWidth(30), progressbar.OptionClearOnFinish(), progressbar.OptionSetPredictTime(false))
		return func(status *inspect.Status) {
			if !bar.IsFinished() {
				bar.Describe(inspect.Grouped(status.Rejected) + " dead letters")
				_ = bar.Set64(min(status.Consumed, messages)) // a bar that cannot be drawn stops nothing
			}
		}
	}
	var shown int64
	return func(status *inspect.Status) {
		if quarter := 4 * status.Consumed / messages; quarter > shown {
			shown = quarter
			fmt.Fprintf(to, "  %3d%%  %s\n", 100*status.Consumed/messages, status.LedgerLine())
		}
	}
}
