package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/spf13/cobra"

	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/internal/app/jobfiles"
	"github.com/spillway/spillway/internal/cli/demo"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/notify"
	"github.com/spillway/spillway/internal/usage"
)

func (a *program) checkCommand() *cobra.Command {
	var offline, sendTests bool
	command := a.withFiles(&cobra.Command{
		Use:   "check JOB...",
		Short: "Check job files, and their topics, tables, privileges and Redis; changes nothing",
		Example: "  spillway check orders.conf\n  spillway check orders.conf --offline\n  spillway check " +
			"orders.conf --notify",
	}, func(ctx context.Context, arguments []string, files []jobfiles.File) error {
		hasChannels := func(f jobfiles.File) bool { return f.Job != nil && len(notify.Channels(f.Job.Notifications())) > 0 }
		if sendTests && !slices.ContainsFunc(files, hasChannels) {
			return usage.Error("--notify needs a webhook or an email in env.notify")
		}
		answers := askEach(a, files, func(j *config.Job) (*inspect.Report, error) {
			report, err := inspect.Check(ctx, j, offline)
			if err == nil && sendTests {
				report.TestChannels(ctx, j, notify.Channels(j.Notifications()))
			}
			return report, err
		})
		if !jobfiles.IsOne(arguments) {
			return a.printChecks(answers)
		}
		if err := answers[0].err; err != nil {
			return err
		}
		return cmp.Or(a.report(answers[0].result), answers[0].result.Err())
	})
	command.Flags().BoolVar(&offline, "offline", false, "check only the files, and connect to no server")
	command.Flags().BoolVar(&sendTests, "notify", false, "also send a test to each channel of env.notify")
	return a.reporting(command)
}

func (a *program) statusCommand() *cobra.Command {
	return a.reporting(a.withFiles(&cobra.Command{
		Use:     "status JOB...",
		Short:   "Show a job's state, members, lag, ledger and budgets, or a line for each of several jobs",
		Example: "  spillway status orders.conf\n  spillway status orders.conf --json",
	}, func(ctx context.Context, arguments []string, files []jobfiles.File) error {
		answers := askEach(a, files, func(j *config.Job) (*inspect.Status, error) { return inspect.ReadStatus(ctx, j) })
		if !jobfiles.IsOne(arguments) {
			return a.printStatuses(answers)
		}
		if err := answers[0].err; err != nil {
			return err
		}
		return a.report(answers[0].result)
	}))
}

func (a *program) ddlCommand() *cobra.Command {
	return a.reporting(a.withJob(&cobra.Command{
		Use:     "ddl JOB",
		Short:   "Print the tables that the job would create or migrate, for an administrator to apply",
		Example: "  spillway ddl orders.conf | mysql shop",
	}, func(ctx context.Context, j *config.Job) error {
		ddl, err := inspect.ListDDL(ctx, j)
		if err != nil {
			return err
		}
		for _, note := range ddl.Notes {
			a.tell(slog.LevelWarn, "warning", note) // the script may be going down a pipe
		}
		return a.report(ddl)
	}))
}

func (a *program) demoCommand() *cobra.Command {
	var keep, mirror bool
	var orders int64
	var listen config.Address
	command := &cobra.Command{
		Use:     "demo",
		Short:   "Run a whole job with nothing installed: an embedded broker, SQLite and generated orders",
		Example: "  spillway demo\n  spillway demo --keep\n  spillway demo --mirror",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if orders < 1 || orders > 1_000_000 {
				return errors.New("--orders must be from 1 to 1000000")
			}
			if mirror && orders > 100_000 {
				return errors.New("with --mirror, --orders must be from 1 to 100000")
			}
			if mirror && !command.Flags().Changed("orders") {
				orders = 2000 // each event carries its schema
			}
			a.began = true
			return demo.Run(command.Context(), demo.Options{
				Orders: orders, Mirror: mirror, Keep: keep, Listen: listen, Progress: a.stderr, Log: a.log, Load: a.loadJob,
				Report: func(summary *demo.Summary) error {
					if err := a.report(summary); err != nil || summary.Verified.Left() == 0 {
						return err
					}
					return differsError(summary.Verified.Left())
				},
			})
		},
	}
	command.Flags().Int64Var(&orders, "orders", 30_000, "how many orders to send; 2000 with --mirror")
	command.Flags().BoolVar(&mirror, "mirror", false, "mirror a shop's tables from change events, with no DDL")
	command.Flags().BoolVar(&keep, "keep", false, "leave the broker and the job running, and serve the console")
	command.Flags().
		TextVar(&listen, "listen", config.Address("127.0.0.1:0"), "the `port` of a kept demo's console; 0 takes a free one")
	return a.reporting(command)
}
