package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/app"
	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/internal/audit"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/usage"
)

func (a *program) traceCommand() *cobra.Command {
	var query audit.Query
	var key, since, until string
	command := &cobra.Command{
		Use:   "trace JOB",
		Short: "Show what happened to a row: written, filtered, rejected or not read yet",
		Long: `Find the source rows that match, and tell what became of each. Then show the rows that the tables have now, and
whether they agree with the topic. It changes nothing.`,
		Example: "  spillway trace orders.conf --where order_id=4711 --since 2d\n" +
			"  spillway trace orders.conf --key 4711 --explain\n  spillway trace orders.conf --offset 2:1093",
	}
	a.withJob(command, func(ctx context.Context, j *config.Job) (err error) {
		if command.Flags().Changed("key") {
			query.Key = &key
		}
		query.Since, err = dlq.ParseMoment(since, j.Coercer)
		if err != nil {
			return usage.Errorf("since %v", err)
		}
		query.Until, err = dlq.ParseMoment(until, j.Coercer)
		if err != nil {
			return usage.Errorf("until %v", err)
		}
		return a.trace(ctx, j, query)
	})
	flags := command.Flags()
	flags.StringArrayVar(&query.Where, "where", nil, "find the source rows that have this `field=value`")
	flags.StringVar(&key, "key", "", "find the messages that have this `key`")
	flags.StringVar(&query.Offset, "offset", "", "find the message at `partition:offset`, or topic:partition:offset")
	flags.StringVar(&query.Table, "table", "", "show only the rows of this source `table` or topic, such as orders")
	flags.StringVar(&since, "since", "",
		"read only the messages since this `time`: a time, a date, or how long ago, such as 2h")
	flags.StringVar(&until, "until", "", "show only the messages before this `time`: a time, a date, or how long ago")
	flags.BoolVar(&query.Explain, "explain", false, "show the row after each transform")
	return a.reporting(command)
}

func (a *program) trace(ctx context.Context, j *config.Job, query audit.Query) error {
	auditor, err := app.OpenAuditor(j)
	if err != nil {
		return err
	}
	defer auditor.Close()
	bar := &stageBar{program: a}
	query.Progress = bar.show
	story, err := auditor.Trace(ctx, query)
	bar.clear()
	if err != nil {
		return err
	}
	if len(story.Events) == 0 {
		story.Notes = append(story.Notes, "No message matches.")
	}
	if !a.json {
		printStory(a.stdout, story, usage.ShellWord(j.File))
		return nil
	}
	// Each line is a source row, so the stored rows go with the last.
	for i, event := range story.Events {
		line := traceLine{Event: event}
		if i == len(story.Events)-1 {
			line.TableRows = story.Rows
		}
		if err := a.printJSON(line); err != nil {
			return err
		}
	}
	for _, note := range story.Notes {
		a.tell(slog.LevelWarn, "note", note)
	}
	return nil
}

type traceLine struct {
	audit.Event
	TableRows []audit.TracedRow `json:"table_rows,omitempty"`
}

func printStory(w io.Writer, story *audit.Story, jobFile string) {
	for i := range story.Events {
		printEvent(w, &story.Events[i], jobFile)
	}
	for _, stored := range story.Rows {
		printTracedRow(w, &stored, jobFile)
	}
	for _, note := range story.Notes {
		fmt.Fprintln(w, inspect.Printable(note))
	}
}

func printEvent(w io.Writer, e *audit.Event, jobFile string) {
	const longest = 300
	say := func(format string, args ...any) {
		line := inspect.Printable(fmt.Sprintf(format, args...))
		if cut := db.CutChars(line, longest); cut != line && len(e.Steps) == 0 {
			line = cut + "..."
		}
		fmt.Fprintln(w, line)
	}
	place := fmt.Sprintf("%s-%d, offset %d", e.Topic, e.Partition, e.Offset)
	if e.Index > 0 {
		place += fmt.Sprintf(", row %d", e.Index)
	}
	say("%s  %s  %s", e.Time.Format(time.RFC3339), place, e.Change)
	if string(e.Row) != "null" {
		say("  %s", e.Row)
	}
	for _, step := range e.Steps {
		if len(step.Rows) == 0 {
			say("  after %s: no row", step.Transform)
		}
		for _, made := range step.Rows {
			say("  after %s: %s", step.Transform, made)
		}
	}
	tables := strings.Join(e.Tables, ", ")
	switch {
	case e.Outcome == audit.Written && tables != "":
		say("  written to %s", tables)
	case e.ErrorID != "":
		say("  rejected as letter %s", e.ErrorID)
		say("  %s", e.Reason)
		if tables != "" {
			say("  the replay wrote it to %s", tables)
		}
		if e.LetterStatus == dlq.Pending {
			fmt.Fprintf(w, "  To see how to fix it, run: spillway dlq show %s %s\n", jobFile, e.ErrorID)
		}
	default:
		say("  %s", strings.TrimSuffix(string(e.Outcome)+": "+e.Reason, ": "))
	}
	if e.OtherVersion {
		say("  Another version of the job file handled this message, so its result may have been different.")
	}
	fmt.Fprintln(w)
}

var agreements = map[audit.Agreement]string{
	audit.Agrees:                     "That agrees with the topic.",
	audit.NotMentioned:               "No message that was read has written that row.",
	audit.NotChecked:                 "Spillway cannot work out what this row should be.",
	audit.Agreement(audit.Missing):   "The topic says that it should have this row: the row is missing.",
	audit.Agreement(audit.Extra):     "The topic says that it should not have this row: the row is extra.",
	audit.Agreement(audit.Different): "That is different from the topic:",
}

func printTracedRow(w io.Writer, r *audit.TracedRow, jobFile string) {
	if r.Values == nil {
		fmt.Fprintf(w, "Table %s has no row with %s.\n", inspect.Printable(r.Table), showValues(r.Key))
	} else {
		fmt.Fprintf(w, "Table %s now has %s\n", inspect.Printable(r.Table), showValues(*r.Values))
	}
	verdict := agreements[r.Agreement]
	if r.Agreement == audit.Agrees && r.LacksRejected {
		verdict = "That agrees with the messages that were written. A rejected message above is not in the table."
	}
	fmt.Fprintln(w, " ", verdict)
	printDifferences(w, r.Columns)
	if r.Differs() {
		fmt.Fprintf(w, "  To repair it, run: spillway verify %s --table %s --repair\n", jobFile,
			inspect.Printable(usage.ShellWord(r.Table)))
	}
}
