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
	"github.com/spillway/spillway/internal/usage"
)

func counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return inspect.Grouped(n) + " " + noun
}

func moment(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// clock shows times in the zone in which --since and --until are read.
type clock struct{ zone *time.Location }

func (c clock) show(t time.Time) string { return t.In(c.zone).Format(time.RFC3339) }

// withFlags names the flag in advice that is written for the console and the API too.
var withFlags = strings.NewReplacer("a forced replay", "a replay with --force").Replace

// setFlag is the repair that a hint suggests, if any.
func setFlag(hint dlq.Hint) string {
	if hint.Field == "" {
		return ""
	}
	return "--set " + usage.ShellWord(hint.Field) + "=VALUE"
}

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

func (a *program) printLetters(letters []dlq.Entry, first bool, times clock) error {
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
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", l.ID, times.show(l.Occurred), l.Status, l.Stage, l.Code,
			cell(l.Table, 40), cell(l.Target, 40), cell(l.Message, 100))
	}
	return table.Flush()
}

type statsReport struct {
	*dlq.Stats
	times clock
}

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
			s.times.show(c.FirstSeen), s.times.show(c.LastSeen), cell(c.Example, 300),
			inspect.Printable(withFlags(c.Hint.String())), c.ID)
		if flag := setFlag(c.Hint); flag != "" {
			fmt.Fprintf(w, "  repair   %s\n", inspect.Printable(flag))
		}
	}
	if s.MoreCauses > 0 {
		fmt.Fprintf(w, "\nThe smallest %s are left out; narrow the selection to see them.\n",
			counted(int64(s.MoreCauses), "cause"))
	}
}

type letterReport struct {
	*dlq.Detail
	times clock
}

func (l letterReport) Print(w io.Writer) {
	source := fmt.Sprintf("%s partition %d, offset %d", l.Topic, l.Partition, l.Offset)
	if l.Rows > 1 {
		source += fmt.Sprintf(", row %d of %d (from 0)", l.Index, l.Rows)
	}
	lines := [][2]string{
		{"Letter", l.ID},
		{"Status", string(l.Status)},
		{"Reason", withFlags(l.Reason)},
		{"Source", source},
		{"Table", l.Table},
		{"Target", l.Target},
		{
			"Failed in",
			fmt.Sprintf("%s (%s)", l.Stage, l.Plugin),
		},
		{"Code", string(l.Code)},
		{"Field", l.Field},
		{"Error", withFlags(l.Message)},
	}
	if l.Status == dlq.Pending {
		lines = append(lines, [2]string{"Hint", withFlags(l.Hint.String())}, [2]string{"Repair", setFlag(l.Hint)})
	}
	if !l.RetryAt.IsZero() {
		lines = append(lines, [2]string{"Next retry", l.times.show(l.RetryAt)})
	}
	lines = append(lines, [2]string{"Key", dlq.Readable(l.Key)})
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
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\n", attempt.Number, l.times.show(attempt.At), cell(attempt.Who, 60),
			inspect.Printable(outcome))
	}
	_ = table.Flush()
	l.printTexts(w)
}

func (l letterReport) printTexts(w io.Writer) {
	if l.Encoding != "" {
		fmt.Fprintf(w, "\nMessage, as %s:\n%s\n", l.Encoding, indented(dlq.Readable(l.Payload)))
	}
	if l.PayloadNote != "" {
		fmt.Fprintf(w, "\nnote: %s\n", l.PayloadNote)
	}
	for _, attempt := range l.History {
		if attempt.Payload != "" {
			fmt.Fprintf(w, "\nMessage of attempt %d:\n%s\n", attempt.Number, indented(dlq.Readable(attempt.Payload)))
		}
	}
	if l.Stacktrace != "" {
		fmt.Fprintf(w, "\nStack trace:\n%s\n", indented(l.Stacktrace))
	}
}

type actionReport struct{ *dlq.Result }

func (r actionReport) Print(w io.Writer) {
	r.printPreviews(w)
	fmt.Fprintln(w, withFlags(r.Summary()))
	for _, p := range r.Problems {
		fmt.Fprintf(w, "  %s × %s, such as %s: %s\n", inspect.Grouped(p.Count), cmp.Or(string(p.Code), "not tried"), p.ID,
			inspect.Printable(withFlags(p.Message)))
	}
}

func (r actionReport) printPreviews(w io.Writer) {
	for _, p := range r.Previews {
		var before, after []string
		for _, field := range p.Fields {
			if field.Before != "" {
				before = append(before, field.Name+"="+field.Before)
			}
			if field.After != "" {
				after = append(after, field.Name+"="+field.After)
			}
		}
		fmt.Fprintf(w, "%s in %s: %s\n  before  %s\n  after   %s\n", p.ID, cell(p.Table, 255), p.Outcome,
			cmp.Or(inspect.Printable(strings.Join(before, " ")), "-"), cmp.Or(inspect.Printable(strings.Join(after, " ")), "-"))
	}
	if shown := int64(len(r.Previews)); shown > 0 && shown < r.Done {
		fmt.Fprintf(w, "These are the first %d of %s.\n", shown, counted(r.Done, "letter"))
	}
}
