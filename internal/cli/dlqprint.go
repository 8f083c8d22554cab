package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/internal/db"
)

func counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return inspect.Grouped(n) + " " + noun
}

func moment(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// cell is users' text for one line of a table.
func cell(text string, chars int) string {
	if cut := db.CutChars(text, chars); cut != text {
		text = cut + "…"
	}
	return cmp.Or(inspect.Printable(text), "-")
}

// indented is users' text for lines of its own.
func indented(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = "  " + inspect.Printable(line)
	}
	return strings.Join(lines, "\n")
}

func (a *program) printLetters(letters []dlq.Entry, first bool) error {
	if a.json {
		for _, letter := range letters {
			if err := a.printJSON(letter); err != nil {
				return err
			}
		}
		return nil
	}
	table := inspect.NewTable(a.stdout)
	if first && len(letters) > 0 {
		fmt.Fprintln(table, "ID\tFAILED AT\tSTATUS\tSTAGE\tCODE\tTABLE\tTARGET\tERROR")
	}
	for _, l := range letters {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", l.ID, moment(l.Occurred), l.Status, l.Stage, l.Code,
			cell(l.Table, 40), cell(l.Target, 40), cell(l.Message, 100))
	}
	return table.Flush()
}

type statsReport struct{ *dlq.Stats }

func (s statsReport) Print(w io.Writer) {
	var statuses []string
	for _, status := range []dlq.Status{dlq.Pending, dlq.Replayed, dlq.Ignored, dlq.Superseded, dlq.RolledBack} {
		if count, listed := s.Statuses[status]; listed {
			statuses = append(statuses, inspect.Grouped(count)+" "+string(status))
		}
	}
	fmt.Fprintln(w, strings.Join(statuses, ", "))
	if s.Total == 0 {
		return
	}
	table := inspect.NewTable(w)
	fmt.Fprintln(table, "\nTABLE\tLETTERS\tSHARE")
	for _, t := range s.Tables {
		fmt.Fprintf(table, "%s\t%s\t%.1f%%\n", cell(t.Table, 255), inspect.Grouped(t.Count),
			100*float64(t.Count)/float64(s.Total))
	}
	_ = table.Flush()
	fmt.Fprintf(w, "\n%s, with %s:\n", counted(s.Total, "letter"), counted(int64(len(s.Causes)+s.MoreCauses), "cause"))
	for _, c := range s.Causes {
		where := c.Table
		if c.Field != "" {
			where += ", field " + c.Field
		}
		fmt.Fprintf(w, "\n%s × %s at %s, in %s\n", inspect.Grouped(c.Count), c.Code, c.Stage, inspect.Printable(where))
		fmt.Fprintf(w, "  seen     %s to %s\n  example  %s\n  hint     %s\n  select   --cause %s\n",
			moment(c.FirstSeen), moment(c.LastSeen), cell(c.Example, 300), inspect.Printable(c.Hint), c.ID)
	}
	if s.MoreCauses > 0 {
		fmt.Fprintf(w, "\nThe smallest %s are left out; narrow the selection to see them.\n",
			counted(int64(s.MoreCauses), "cause"))
	}
}

type letterReport struct{ *dlq.Detail }

func (l letterReport) Print(w io.Writer) {
	source := fmt.Sprintf("%s partition %d, offset %d", l.Topic, l.Partition, l.Offset)
	if l.Rows > 1 {
		source += fmt.Sprintf(", row %d of %d (from 0)", l.Index, l.Rows)
	}
	lines := [][2]string{
		{"Letter", l.ID},
		{"Status", string(l.Status)},
		{"Reason", l.Reason},
		{"Source", source},
		{"Table", l.Table},
		{"Target", l.Target},
		{
			"Failed in",
			fmt.Sprintf("%s (%s)", l.Stage, l.Plugin),
		},
		{"Code", string(l.Code)},
		{"Field", l.Field},
		{"Error", l.Message},
	}
	if l.Status == dlq.Pending {
		lines = append(lines, [2]string{"Hint", l.Hint})
	}
	if !l.RetryAt.IsZero() {
		lines = append(lines, [2]string{"Next retry", moment(l.RetryAt)})
	}
	lines = append(lines, [2]string{"Key", l.Key})
	for _, h := range l.Headers {
		lines = append(lines, [2]string{"Header", h.Key + ": " + h.Value})
	}
	table := inspect.NewTable(w)
	for _, line := range lines {
		if line[1] != "" {
			fmt.Fprintf(table, "%s\t%s\n", line[0], inspect.Printable(line[1]))
		}
	}
	fmt.Fprintln(table, "\nATTEMPT\tAT\tBY\tOUTCOME")
	for _, attempt := range l.History {
		outcome := attempt.Outcome
		if attempt.Repair != "" {
			outcome += " (" + attempt.Repair + ")"
		}
		if detail := strings.TrimSpace(string(attempt.Code) + " " + attempt.Message); detail != "" {
			outcome += ": " + detail
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\n", attempt.Number, moment(attempt.At), cell(attempt.Who, 60),
			inspect.Printable(outcome))
	}
	_ = table.Flush()
	l.printTexts(w)
}

func (l letterReport) printTexts(w io.Writer) {
	if l.Encoding != "" {
		fmt.Fprintf(w, "\nMessage, as %s:\n%s\n", l.Encoding, indented(l.Payload))
	}
	if l.PayloadNote != "" {
		fmt.Fprintf(w, "\nnote: %s\n", l.PayloadNote)
	}
	for _, attempt := range l.History {
		if attempt.Payload != "" {
			fmt.Fprintf(w, "\nMessage of attempt %d:\n%s\n", attempt.Number, indented(attempt.Payload))
		}
	}
	if l.Stacktrace != "" {
		fmt.Fprintf(w, "\nStack trace:\n%s\n", indented(l.Stacktrace))
	}
}

type actionReport struct{ *dlq.Result }

func (r actionReport) Print(w io.Writer) {
	fmt.Fprintln(w, r.Summary())
	for _, p := range r.Problems {
		fmt.Fprintf(w, "  %s × %s, such as %s: %s\n", inspect.Grouped(p.Count), cmp.Or(string(p.Code), "not tried"), p.ID,
			inspect.Printable(p.Message))
	}
}
