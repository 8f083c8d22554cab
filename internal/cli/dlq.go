package cli

import "github.com/spf13/cobra"

func (a *app) dlqCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "dlq",
		Short:   "Find, understand, fix and replay dead letters",
		Example: "  spillway dlq redrive orders.conf --dry-run",
	}
	command.AddCommand(a.redriveCommand())
	return command
}
