package cli

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/store"
)

const modulePath = "github.com/spillway/spillway"

// build is this program, and the newest version that it knows of each thing that it stores.
type build struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
	Tables   int    `json:"tables_format"`
	Redis    int    `json:"redis_format"`
	Letters  int    `json:"letters_format"`
}

func (b build) Print(w io.Writer) {
	fmt.Fprintf(w, "spillway %s, %s, %s\nformats: tables %d, Redis %d, letters %d\n", b.Version, b.Go, b.Platform,
		b.Tables, b.Redis, b.Letters)
}

// moduleVersion is Spillway's own, also inside a program that adds transforms.
func moduleVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == modulePath && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
}

func (a *program) versionCommand() *cobra.Command {
	return a.reporting(&cobra.Command{
		Use:     "version",
		Short:   "Print the version of Spillway, and the versions of its storage formats",
		Example: "  spillway version",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return a.report(build{
				Version: moduleVersion(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH,
				Tables: store.Version, Redis: budget.KeysVersion, Letters: dlq.SchemaVersion,
			})
		},
	})
}

// addBuiltInCommands adds cobra's own now, so that they can be given examples like the others.
func addBuiltInCommands(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		switch command.Name() {
		case "help":
			command.Example = "  spillway help dlq replay"
		case "completion":
			command.Example = "  spillway completion bash > spillway.bash"
			for _, shell := range command.Commands() {
				shell.Example = fmt.Sprintf("  spillway completion %s > spillway.%[1]s", shell.Name())
			}
		}
	}
}
