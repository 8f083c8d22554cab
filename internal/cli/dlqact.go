package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/replay"
	"github.com/spillway/spillway/internal/usage"
)

// leftError is a replay that has left some of its letters as they were.
type leftError int64

func (e leftError) Error() string {
	return "the replay leaves " + counted(int64(e), "letter") + " in the queue"
}

// who is the person at the command line, for the activity log.
func who() string {
	name := cmp.Or(os.Getenv("USER"), "someone")
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname()
	return name + "@" + host
}

// logAction only warns if it fails, as what it records has been done.
func (a *program) logAction(ctx context.Context, j *config.Job, action dlq.Action) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	action.Who = who()
	if err := a.withQueue(j, func(queue *replay.Queue) error { return queue.Log(ctx, action) }); err != nil {
		fmt.Fprintln(a.stderr, "warning: this is not in the job's activity log:", err)
	}
}

// newBar returns a progress bar that shows only on a terminal.
func (a *program) newBar(activity string, size int64) *progressbar.ProgressBar {
	return progressbar.NewOptions64(max(size, 1), progressbar.OptionSetWriter(a.stderr),
		progressbar.OptionSetDescription(activity), progressbar.OptionShowCount(),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(),
		progressbar.OptionSetVisibility(isTerminal(a.stderr)))
}

// act runs an action under a progress bar. Unless ask is false, it first asks with its verb.
func (a *program) act(
	ctx context.Context, verb string, ask bool, filter dlq.Filter, run func(dlq.Request) (*dlq.Result, error),
) (*dlq.Result, error) {
	var bar *progressbar.ProgressBar
	request := dlq.Request{Filter: filter, Who: who(), Progress: func(result dlq.Result) {
		if bar == nil {
			bar = a.newBar(strings.ToLower(verb), result.Selected)
		}
		_ = bar.Set64(result.Done) // a bar is only a courtesy
	}}
	if ask {
		request.Confirm = func(count int64, selection string) error {
			return a.confirm(ctx, fmt.Sprintf("%s %s (%s)?", verb, counted(count, "letter"), inspect.Printable(selection)))
		}
	}
	result, err := run(request)
	if bar != nil {
		_ = bar.Finish()
	}
	if err == nil && result.Selected == 0 && result.LeftAlone == 0 && !result.Cancelled {
		a.sayNoneMatches(request.Filter)
	}
	return result, err
}

// reportAction reports what an action has done, even one that then failed.
func (a *program) reportAction(result *dlq.Result, err error) error {
	if err != nil && (result == nil || result.Done == 0) {
		return err
	}
	if err := cmp.Or(err, a.report(actionReport{result})); err != nil {
		return err
	}
	if left := result.Failing + result.Skipped; left > 0 {
		return leftError(left)
	}
	return nil
}

func yesFlag(command *cobra.Command, yes *bool) *cobra.Command {
	command.Flags().BoolVarP(yes, "yes", "y", false, "do not ask")
	return command
}

func (a *program) replayCommand() *cobra.Command {
	var options replay.Params
	var payloadFile string
	var yes bool
	command := a.withSelection(&cobra.Command{
		Use:   "replay JOB",
		Short: "Send letters through today's decoder, transforms and sink",
		Long: `Send letters through today's decoder, transforms and sink, whether the job is running, paused or stopped. A letter
is applied at most once, and never over newer data from its partition. It is safe to interrupt, and to run twice at once.

The exit code is 3 if some of the letters fail again.`,
		Example: "  spillway dlq replay orders.conf --code TOO_LONG --dry-run\n" +
			"  spillway dlq replay orders.conf --code NULL_NOT_ALLOWED --set country=DE --rate 500\n" +
			"  spillway dlq replay orders.conf --code TOO_LONG --patch \"substring(note, 1, 100) as note\"\n" +
			"  spillway dlq replay orders.conf --id 5b1f0c9e7a2d44-0001-00000000002a-00000 --payload fixed.json",
	}, func(ctx context.Context, queue *replay.Queue, filter dlq.Filter) (err error) {
		if payloadFile == "-" && !yes && !options.DryRun {
			return usage.Error("--payload - takes the standard input, so pass --yes too")
		} else if payloadFile != "" {
			options.Payload, err = a.readPayload(payloadFile)
			if err != nil {
				return err
			}
		}
		verb := "Replay"
		if options.Force {
			verb = "Replay, over newer data too,"
		}
		return a.reportAction(
			a.act(ctx, verb, !yes && !options.DryRun, filter, func(request dlq.Request) (*dlq.Result, error) {
				return queue.Replay(ctx, request, options)
			}),
		)
	})
	flags := command.Flags()
	flags.StringArrayVar(&options.Set, "set", nil,
		"give a field of each source row a value, as `field=value`; the value is JSON, 'text' or plain text")
	flags.StringVar(&options.Patch, "patch", "",
		"compute fields of each source row, with a `list` of SQL such as \"trim(note) as note\"")
	flags.StringVar(&payloadFile, "payload", "",
		"replay one letter with the message in this `file`, or - for the standard input")
	flags.Float64Var(&options.Rate, "rate", 0, "replay at most this many `letters` a second")
	flags.BoolVar(&options.Force, "force", false,
		"overwrite stored rows that may be newer, and take superseded letters if they are selected")
	flags.BoolVar(&options.DryRun, "dry-run", false,
		"write, roll back, and report what would happen, with each repaired row before and after")
	return yesFlag(command, &yes)
}

func (a *program) readPayload(path string) ([]byte, error) {
	from := a.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, usage.Error("--payload: " + err.Error())
		}
		defer file.Close()
		from = file
	}
	payload, err := io.ReadAll(io.LimitReader(from, replay.MaxPayload+1))
	if err != nil {
		return nil, usage.Error("--payload: " + err.Error())
	}
	return payload, nil
}

func (a *program) ignoreCommand() *cobra.Command {
	var reason string
	var yes bool
	command := a.withSelection(&cobra.Command{
		Use:     "ignore JOB",
		Short:   "Take pending letters out of the queue; they stay stored",
		Example: `  spillway dlq ignore orders.conf --code DUPLICATE_KEY --reason "the producer's retries"`,
	}, func(ctx context.Context, queue *replay.Queue, filter dlq.Filter) error {
		return a.reportAction(a.act(ctx, "Ignore", !yes, filter, func(request dlq.Request) (*dlq.Result, error) {
			return queue.Ignore(ctx, request, reason)
		}))
	})
	command.Flags().StringVar(&reason, "reason", "", "why, for the activity log and each letter")
	return yesFlag(command, &yes)
}

func (a *program) purgeCommand() *cobra.Command {
	var yes bool
	return yesFlag(a.withSelection(&cobra.Command{
		Use:   "purge JOB",
		Short: "Delete letters that are no longer pending",
		Long: `Delete letters that are no longer pending, with their messages and histories. Without --status it takes the replayed,
the ignored and the superseded. The error table and the dead-letter topic keep their copies; erase removes those.`,
		Example: "  spillway dlq purge orders.conf --status replayed --until 30d",
	}, func(ctx context.Context, queue *replay.Queue, filter dlq.Filter) error {
		return a.reportAction(a.act(ctx, "Delete for good", !yes, filter, func(request dlq.Request) (*dlq.Result, error) {
			return queue.Purge(ctx, request)
		}))
	}), &yes)
}

func (a *program) exportCommand() *cobra.Command {
	var format, path string
	command := a.withSelection(&cobra.Command{
		Use:   "export JOB",
		Short: "Write letters as CSV or JSON Lines; they stay in the queue",
		Example: "  spillway dlq export orders.conf --code TOO_LONG --output too-long.csv\n  spillway dlq export " +
			"orders.conf --status all --json",
	}, func(ctx context.Context, queue *replay.Queue, filter dlq.Filter) error {
		as := dlq.ExportFormat(strings.ToLower(cmp.Or(format, string(dlq.CSV))))
		if a.json && format != "" && as != dlq.JSONLines {
			return usage.Error("--json and --format " + format + " disagree")
		}
		namedJSON := slices.Contains([]string{".json", ".jsonl", ".ndjson"}, strings.ToLower(filepath.Ext(path)))
		if a.json || format == "" && namedJSON {
			as = dlq.JSONLines
		}
		return a.withOutput(path, func(to io.Writer) error {
			result, err := a.act(ctx, "Export", false, filter, func(request dlq.Request) (*dlq.Result, error) {
				if isTerminal(to) {
					request.Progress = nil
				}
				return queue.Export(ctx, request, dlq.ExportOptions{Format: as, Marked: to != a.stdout}, to)
			})
			if err == nil && result.Cancelled {
				return errors.New("the export is not complete: " + result.Summary())
			} else if err == nil {
				fmt.Fprintln(a.stderr, result.Summary())
			}
			return err
		})
	})
	command.Flags().StringVar(&format, "format", "", "csv or json (default: by the file's name, else csv)")
	command.Flags().StringVarP(&path, "output", "o", "", "write to this `file`, and not the standard output")
	return command
}

// withOutput replaces a file only once all of it is written.
func (a *program) withOutput(path string, write func(io.Writer) error) error {
	if path == "" || path == "-" {
		return write(a.stdout)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return usage.Error("--output: " + path + " is not a regular file; leave the flag out to write to the standard output")
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return usage.Error("--output: " + err.Error())
	}
	defer os.Remove(file.Name())
	if err := cmp.Or(write(file), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
