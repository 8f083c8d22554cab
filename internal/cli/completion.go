package cli

import (
	"github.com/spf13/cobra"

	"github.com/spillway/spillway/row"
)

// completeValues has the shell offer the values of flags that take one of a few, in a command and those under it.
func completeValues(command *cobra.Command) {
	var codes []string
	for _, code := range row.Codes() {
		codes = append(codes, string(code))
	}
	for flag, values := range map[string][]string{
		"code":   codes,
		"stage":  {"SOURCE", "TRANSFORM", "SINK"},
		"status": {"pending", "replayed", "ignored", "superseded", "all"},
		"to":     {"earliest", "latest", "group"},
	} {
		// It fails only for a command without the flag.
		_ = command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
	}
	for _, child := range command.Commands() {
		completeValues(child)
	}
}
