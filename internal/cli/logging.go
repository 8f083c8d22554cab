package cli

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spillway/spillway/internal/telemetry/logs"
)

// logFlags has every command set up the log, once its flags are parsed.
func (a *program) logFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	format := flags.String("log-format", cmp.Or(os.Getenv("SPILLWAY_LOG_FORMAT"), "text"),
		"text or json; also SPILLWAY_LOG_FORMAT")
	level := flags.String("log-level", cmp.Or(os.Getenv("SPILLWAY_LOG_LEVEL"), "info"),
		"info, warn or error; also SPILLWAY_LOG_LEVEL")
	root.PersistentPreRunE = func(*cobra.Command, []string) error {
		options := logs.Options{JSON: strings.EqualFold(*format, "json")}
		if !options.JSON && !strings.EqualFold(*format, "text") {
			return fmt.Errorf("--log-format must be text or json, not %q", *format)
		}
		if options.Level.UnmarshalText([]byte(*level)) != nil {
			return fmt.Errorf("--log-level must be info, warn or error, not %q", *level)
		}
		a.logOptions = options
		a.logTo(a.stderr)
		return nil
	}
}

func (a *program) logTo(w io.Writer) {
	a.log, a.flushLog = logs.New(w, a.logOptions)
	slog.SetDefault(a.log)
}

// tell writes a line for a person, unless the log is for a machine.
func (a *program) tell(level slog.Level, label string, what string) {
	if a.logOptions.JSON {
		a.log.Log(logs.Every, level, what)
	} else {
		fmt.Fprintln(a.stderr, label+":", what)
	}
}
