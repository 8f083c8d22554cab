package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/spillway/spillway/internal/app/control"
	"github.com/spillway/spillway/internal/config"
)

func (a *program) pauseCommand() *cobra.Command {
	return a.reporting(a.withJob(&cobra.Command{
		Use:     "pause JOB",
		Short:   "Pause a job on all its members; it stays paused until resume, even after a restart",
		Example: "  spillway pause orders.conf",
	}, func(ctx context.Context, j *config.Job) error {
		outcome, err := control.Pause(ctx, j, who())
		if err != nil {
			return err
		}
		return a.report(outcome)
	}))
}

func (a *program) resumeCommand() *cobra.Command {
	var resetBudget bool
	command := a.withJob(&cobra.Command{
		Use:     "resume JOB",
		Short:   "Continue a paused or halted job from the row at which it stopped",
		Example: "  spillway resume orders.conf\n  spillway resume orders.conf --reset-budget",
	}, func(ctx context.Context, j *config.Job) error {
		outcome, err := control.Resume(ctx, j, who(), resetBudget)
		if err != nil {
			return err
		}
		return a.report(outcome)
	})
	command.Flags().
		BoolVar(&resetBudget, "reset-budget", false, "set the budget's counts to zero; a ratio then warms up again")
	return a.reporting(command)
}
