package cli

import (
	"context"
	"io"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/spillway/spillway/internal/app"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/console"
	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/processor"
)

func (a *program) runCommand() *cobra.Command {
	var interval time.Duration
	command := a.withJob(&cobra.Command{
		Use:   "run JOB",
		Short: "Join the job's consumer group and process; more instances share the work",
		Long: `Join the job's consumer group and process. More instances of the same command share the work.
SIGINT and SIGTERM finish the batch, commit and leave the group. With env.http.listen it also serves
the console, /metrics, /healthz and /readyz.`,
		Example: "  spillway run orders.conf\n  spillway run orders.conf -i database=shop_eu --log-format json",
	}, func(ctx context.Context, j *config.Job) error {
		if interval < 100*time.Millisecond {
			return usage.Error("--progress-interval must be at least 100ms")
		}
		if j.Source.IsFake() {
			return a.runFake(ctx, j, interval)
		}
		return a.run(ctx, j, interval)
	})
	command.Flags().
		DurationVar(&interval, "progress-interval", processor.ProgressInterval, "how often to log progress, "+
			"and the causes of new dead letters")
	return command
}

func (a *program) run(ctx context.Context, j *config.Job, interval time.Duration) error {
	var bar *progressbar.ProgressBar
	if !j.Streaming && !a.logOptions.JSON && isTerminal(a.stderr) {
		bar = a.newBar("messages", 1)
		a.logTo(overBar{a.stderr})
	}
	began := time.Now()
	member := app.NewMember(j, a.log)
	member.ProgressInterval = interval
	if j.HTTP.Listen != "" {
		served, err := a.serve(
			console.Options{Jobs: []*config.Job{j}, HTTP: j.HTTP, Ready: member.Ready, Member: member.Metrics()},
		)
		if err != nil {
			return err
		}
		defer served.Close()
	}
	if bar != nil {
		// A bar is only a courtesy, so its errors are not minded.
		member.OnProgress = func(done, total int64) {
			if total != bar.GetMax64() {
				bar.ChangeMax64(total)
			}
			_ = bar.Set64(done)
		}
		defer func() { _ = bar.Clear() }()
	}
	ledger, err := member.Run(ctx)
	if err == nil || ledger.Consumed > 0 {
		a.log.Info("stopped", "consumed", ledger.Consumed, "written", ledger.Written, "filtered", ledger.Filtered,
			"rejected", ledger.Rejected, "after", time.Since(began).Round(time.Millisecond))
	}
	return err
}

// overBar writes a line where a bar is, which then draws itself below.
type overBar struct{ terminal io.Writer }

func (o overBar) Write(line []byte) (int, error) {
	const eraseLine = "\r\x1b[K"
	_, err := o.terminal.Write(append([]byte(eraseLine), line...))
	return len(line), err
}
