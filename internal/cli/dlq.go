package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/app"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/replay"
	"github.com/spillway/spillway/internal/usage"
)

const tableLetters = 50

func (a *program) dlqCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "dlq",
		Short: "Find, understand, fix and replay dead letters",
		Example: "  spillway dlq stats orders.conf\n  spillway dlq list orders.conf --code TOO_LONG\n" +
			"  spillway dlq replay orders.conf --code TOO_LONG --dry-run",
		// Without these, a misspelt subcommand would print the help and exit 0.
		Args: refuseUnknownCommand,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(a.statsCommand(), a.listCommand(), a.showCommand(), a.replayCommand(), a.ignoreCommand(),
		a.exportCommand(), a.purgeCommand(), a.eraseCommand(), a.redriveCommand())
	return command
}

func refuseUnknownCommand(parent *cobra.Command, args []string) error {
	err := cobra.NoArgs(parent, args)
	if err == nil {
		return nil
	}
	parent.SuggestionsMinimumDistance = 2
	if near := parent.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("%w; did you mean %s?", err, near[0])
	}
	return err
}

// withSelection completes a command whose argument is a job file, and whose flags select some of its letters.
func (a *program) withSelection(
	command *cobra.Command, run func(context.Context, *replay.Queue, dlq.Filter) error,
) *cobra.Command {
	var text dlq.FilterText
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&text.IDs, "id", nil, "only the letters with these `ids`, of any status")
	flags.Var(joined{&text.Status}, "status", "pending (the default), replayed, ignored, superseded or all")
	flags.Var(joined{&text.Stage}, "stage", "SOURCE, TRANSFORM or SINK")
	flags.Var(joined{&text.Code}, "code", "error codes, such as TOO_LONG")
	flags.StringVar(&text.Table, "table", "", "the source's table or topic, as stats shows it")
	flags.StringVar(&text.Target, "target", "", "the `table` in the sink, as status and verify name it")
	flags.StringVar(&text.Cause, "cause", "", "the `id` of a cause, as stats shows it")
	flags.StringVar(&text.Since, "since", "",
		"only letters that last failed from this `time` on, or from this long ago, such as 2h")
	flags.StringVar(&text.Until, "until", "", "only letters that last failed before this `time`")
	flags.StringVar(&text.Search, "search", "",
		"a letter's id, or `text` in its table's name, code, error, message or reason for ignoring")
	return a.reporting(a.withJob(command, func(ctx context.Context, j *config.Job) error {
		// An unset variable in a script must not widen the selection to everything, or drop a repair.
		names := []string{"id", "status", "stage", "code", "table", "target", "cause", "since", "until", "search"}
		for _, name := range append(names, "patch", "payload", "output") {
			flag := flags.Lookup(name)
			if flags.Changed(name) && (flag.Value.String() == "" || name == "id" && len(text.IDs) == 0) {
				return usage.Error("--" + name + " is empty")
			}
		}
		return a.withQueue(j, func(queue *replay.Queue) error {
			filter, err := queue.Filter(text)
			if err != nil {
				return err
			}
			return run(ctx, queue, filter)
		})
	}))
}

func (a *program) sayNoneMatches(filter dlq.Filter) {
	fmt.Fprintf(a.stderr, "No letter matches: %s.\n", filter)
	if filter.Tables != nil || filter.Target != "" {
		fmt.Fprintln(a.stderr, "For a source table, such as shop.orders, use --table. For a table in the sink, use --target.")
	}
}

func (a *program) withQueue(j *config.Job, run func(*replay.Queue) error) error {
	queue, err := app.OpenQueue(j, a.log)
	if err != nil {
		return err
	}
	defer queue.Close()
	return run(queue)
}

// joined is a flag that may be repeated, and is a list with commas.
type joined struct{ list *string }

func (j joined) String() string { return *j.list }
func (joined) Type() string     { return "list" }

func (j joined) Set(value string) error {
	if *j.list != "" {
		value = *j.list + "," + value
	}
	*j.list = value
	return nil
}

func (a *program) statsCommand() *cobra.Command {
	return a.withSelection(&cobra.Command{
		Use:     "stats JOB",
		Short:   "Count letters by status, table and cause, with a hint at each cure",
		Example: "  spillway dlq stats orders.conf\n  spillway dlq stats orders.conf --since 1h --json",
	}, func(ctx context.Context, queue *replay.Queue, filter dlq.Filter) error {
		stats, err := queue.Stats(ctx, filter)
		if err != nil {
			return err
		}
		if stats.Total == 0 && !a.json && (filter.Tables != nil || filter.Target != "") {
			defer a.sayNoneMatches(filter)
		}
		return a.report(statsReport{stats, clock{queue.Zone()}})
	})
}

func (a *program) listCommand() *cobra.Command {
	var limit int
	command := &cobra.Command{
		Use:   "list JOB",
		Short: "List letters, the latest failure first",
		Example: "  spillway dlq list orders.conf --code TOO_LONG --since 2h\n  spillway dlq list orders.conf --search " +
			"A-1042 --status all --json",
	}
	a.withSelection(command, func(ctx context.Context, queue *replay.Queue, filter dlq.Filter) error {
		if limit < 0 {
			return usage.Error("--limit cannot be negative")
		} else if !a.json && !command.Flags().Changed("limit") {
			limit = tableLetters
		}
		return a.list(ctx, queue, filter, limit)
	})
	command.Flags().
		IntVar(&limit, "limit", 0, fmt.Sprintf("list at most this many `letters`; 0 is all (default %d, "+
			"or all with --json)", tableLetters))
	return command
}

func (a *program) list(ctx context.Context, queue *replay.Queue, filter dlq.Filter, limit int) error {
	for cursor, listed := "", 0; ; {
		size := dlq.MaxPage
		if limit > 0 {
			size = min(size, limit-listed)
		}
		page, err := queue.Page(ctx, filter, cursor, size)
		if err != nil {
			return err
		}
		if err := a.printLetters(page.Letters, listed == 0, clock{queue.Zone()}); err != nil {
			return err
		}
		cursor = page.Next
		listed += len(page.Letters)
		switch {
		case cursor == "" && listed == 0:
			a.sayNoneMatches(filter)
			return nil
		case cursor == "":
			return nil
		case listed == limit:
			fmt.Fprintln(a.stderr, "There are more; --limit 0 lists them all.")
			return nil
		}
	}
}

func (a *program) showCommand() *cobra.Command {
	return a.reporting(&cobra.Command{
		Use:     "show JOB ID",
		Short:   "Show one letter: its source position, its message and every attempt",
		Example: "  spillway dlq show orders.conf 5b1f0c9e7a2d44-0001-00000000002a-00000",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return errors.New("show takes a job file and a letter's id")
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			a.began = true
			j, err := a.loadJob(args[0])
			if err != nil {
				return err
			}
			return a.withQueue(j, func(queue *replay.Queue) error {
				detail, err := queue.Show(command.Context(), args[1])
				if err != nil {
					return err
				}
				return a.report(letterReport{detail, clock{queue.Zone()}})
			})
		},
	})
}
