// Package cli is Spillway's command line.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/app/jobfiles"
	"github.com/spillway/spillway/internal/cli/crash"
	"github.com/spillway/spillway/internal/cli/datafile"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/console"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/replay/redrive"
	"github.com/spillway/spillway/internal/sink/assertion"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/telemetry/logs"
	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/processor"
	"github.com/spillway/spillway/transforms"
	"github.com/spillway/spillway/transforms/builtin"
)

// The exit codes.
const (
	exitOK = iota
	exitSystem
	exitUsage
	exitData
)

// program is what every command shares.
type program struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	log            *slog.Logger
	logOptions     logs.Options
	flushLog       func()
	variables      []string
	json           bool
	registry       *transforms.Registry
	// jobs are those that have been loaded.
	jobs []*config.Job
	// pools is nil unless the command has several jobs.
	pools *db.Pools
	// began is set once the command line has been understood.
	began bool
	// takesFake is set for one of fakeCommands.
	takesFake bool
}

// Main runs a command line and returns its exit code. Job files may name the extra transforms too.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer, extra ...transforms.Plugin) int {
	crash.Prepare()
	a := &program{stdin: stdin, stdout: stdout, stderr: stderr, registry: transforms.NewRegistry()}
	if err := a.register(extra); err != nil {
		fmt.Fprintln(stderr, "spillway:", err)
		return exitSystem
	}
	a.logTo(stderr)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once, which loses nothing either.
	context.AfterFunc(ctx, stop)

	root := a.rootCommand()
	root.SetArgs(args)
	if command, _, err := root.Find(args); err == nil {
		a.takesFake = slices.Contains(fakeCommands, command.Name())
	}
	command, err := root.ExecuteContextC(ctx)
	a.closeJobs()
	a.flushLog()
	if err == nil {
		return exitOK
	}
	a.tell(slog.LevelError, "spillway", err.Error())
	if !a.began {
		fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", command.CommandPath())
		return exitUsage
	}
	return exitCode(err)
}

func exitCode(err error) int {
	switch {
	case isStoppedByData(err):
		return exitData
	case isUsersMistake(err):
		return exitUsage
	default:
		return exitSystem
	}
}

func isStoppedByData(err error) bool {
	return errors.As(err, new(*processor.HaltError)) ||
		errors.As(err, new(*redrive.LeftError)) ||
		errors.As(err, new(leftError)) ||
		errors.As(err, new(differsError)) ||
		errors.As(err, new(*budget.CapError)) ||
		errors.As(err, new(*assertion.Error))
}

// isUsersMistake reports whether another command line, job file or data file would mend an error.
func isUsersMistake(err error) bool {
	return errors.As(err, new(usage.Error)) ||
		errors.As(err, new(*config.Error)) ||
		errors.As(err, new(*sqlsink.ConfigError)) ||
		errors.As(err, new(*datafile.Error)) ||
		errors.Is(err, dlq.ErrNoLetter) ||
		errors.Is(err, offsets.ErrRival) ||
		errors.Is(err, processor.ErrSecondMember) ||
		errors.Is(err, errNotConfirmed) ||
		errors.Is(err, console.ErrNeedsToken)
}

func (a *program) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "spillway",
		Short: "Move rows from Kafka to SQL exactly once, and keep the bad ones as dead letters",
		Long: `Spillway reads Kafka topics, runs transforms and writes to SQL tables. A bad row becomes a
dead letter, on a topic and in an error table, and the good rows are still written.

Exit codes: 0 finished or stopped cleanly, 1 a system failure, 2 bad usage or a bad job file,
3 stopped by the data. A crash ends it with SIGABRT, which a shell shows as 134.`,
		Example:       "  spillway demo\n  spillway check orders.conf\n  spillway run orders.conf",
		Version:       moduleVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.PersistentFlags().
		StringArrayVarP(&a.variables, "variable", "i", nil, "set a variable of the job file, as `name=value`")
	a.logFlags(root)
	root.AddCommand(a.demoCommand(), a.initCommand(), a.checkCommand(), a.runCommand(), a.tryCommand(), a.feedCommand(),
		a.statusCommand(), a.verifyCommand(), a.traceCommand(), a.resetCommand(),
		a.ddlCommand(), a.pauseCommand(), a.resumeCommand(), a.dlqCommand(),
		a.consoleCommand(), a.versionCommand())
	addBuiltInCommands(root)
	completeValues(root)
	return root
}

// withJob completes a command whose one argument is a job file.
func (a *program) withJob(command *cobra.Command, run func(context.Context, *config.Job) error) *cobra.Command {
	command.Args = func(_ *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("%s takes one job file, and was given %d", command.Name(), len(args))
		}
		return nil
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		a.began = true
		j, err := a.loadJob(args[0])
		if err != nil {
			return err
		}
		return run(command.Context(), j)
	}
	return command
}

func (a *program) register(extra []transforms.Plugin) error {
	err := builtin.Register(a.registry)
	for _, plugin := range extra {
		err = errors.Join(err, plugin.Register(a.registry))
	}
	return err
}

func (a *program) parseJob(path string, text []byte) (*config.Job, error) {
	j, err := config.Parse(path, text, a.variables, a.registry)
	if err != nil {
		return nil, err
	}
	if j.Source.IsFake() && !a.takesFake {
		return nil, usage.Error(
			path + " reads FakeSource, and so has no topic and keeps nothing between runs; use run, check, try or ddl",
		)
	}
	if a.pools != nil {
		j.SharePools(a.pools)
	}
	return j, nil
}

func (a *program) loadJob(path string) (*config.Job, error) {
	f := jobfiles.Load(path, a.parseJob)
	a.noteLoaded(f)
	return f.Job, f.Err
}

// noteLoaded prints a job's warnings, and has the job closed at the end.
func (a *program) noteLoaded(f jobfiles.File) {
	if f.Job == nil {
		return
	}
	for _, warning := range f.Job.Warnings {
		a.tell(slog.LevelWarn, "warning", warning)
	}
	a.jobs = append(a.jobs, f.Job)
}

// closeJobs closes the jobs' transforms. A failure is only a warning, since the command's work is already done.
func (a *program) closeJobs() {
	for _, j := range a.jobs {
		if err := j.CloseChain(); err != nil {
			a.log.Warn("a transform did not close", "error", err)
		}
	}
}

// clusterFlags are for a command that reaches Kafka without a job file.
func clusterFlags(flags *pflag.FlagSet, cluster *config.ClusterFlags, defaultBrokers ...string) {
	flags.StringSliceVar(&cluster.Brokers, "brokers", defaultBrokers, "the brokers, as `host:port,...`")
	flags.StringArrayVar(&cluster.KafkaConfig, "kafka-config", nil, "a property of a job's kafka.config, as `name=value`")
	flags.StringVar(&cluster.Registry, "registry", "", "the schema registry's `URL`")
	flags.StringArrayVar(&cluster.RegistryConfig, "registry-config", nil,
		"a key of a job's schema_registry, as `name=value`")
}

// reporting gives a command the --json flag.
func (a *program) reporting(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVar(&a.json, "json", false, "print the result as JSON")
	return command
}

// report prints a result as one line of JSON, or else by its own means.
func (a *program) report(result interface{ Print(io.Writer) }) error {
	if !a.json {
		result.Print(a.stdout)
		return nil
	}
	return a.printJSON(result)
}

func (a *program) printJSON(result any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}
