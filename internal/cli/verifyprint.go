package cli

import (
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/internal/audit"
	"github.com/spillway/spillway/internal/db"
)

// showValue quotes a text unless it is one word, and cuts a long one.
func showValue(text *string) string {
	const longest = 80
	switch {
	case text == nil:
		return "NULL"
	case len(*text) > longest:
		return strconv.Quote(db.CutBytes(*text, longest)) + "..."
	case plainValue.MatchString(*text) && *text != "NULL":
		return *text
	default:
		return strconv.Quote(*text)
	}
}

var plainValue = regexp.MustCompile(`^[\pL\pN_.@:+-]+$`)

func showValues(values audit.Values) string {
	parts := make([]string, len(values))
	for i, v := range values {
		parts[i] = inspect.Printable(v.Column) + "=" + showValue(v.Text)
	}
	return strings.Join(parts, " ")
}

func printDifferences(w io.Writer, columns []audit.Difference) {
	for _, c := range columns {
		expected, stored := fromFirstDifference(c.Expected, c.Stored)
		fmt.Fprintf(w, "           %s: the topic has %s, and the table %s\n",
			inspect.Printable(c.Column), showValue(expected), showValue(stored))
	}
}

// fromFirstDifference drops a long start that two texts share, which would be all that is shown of them.
func fromFirstDifference(a, b *string) (_, _ *string) {
	if a == nil || b == nil {
		return a, b
	}
	const context = 20
	shared := 0
	for shared < min(len(*a), len(*b)) && (*a)[shared] == (*b)[shared] {
		shared++
	}
	if shared < 3*context {
		return a, b
	}
	start := len(db.CutBytes(*a, shared-context))
	return new("..." + (*a)[start:]), new("..." + (*b)[start:])
}

func printFinding(w io.Writer, f *audit.Finding) {
	fmt.Fprintf(w, "%-10s %s %s  (%s-%d, offset %d)\n",
		f.Kind, inspect.Printable(f.Table), showValues(f.Key), f.Topic, f.Partition, f.Offset)
	printDifferences(w, f.Columns)
	if f.NoRepair != "" {
		fmt.Fprintln(w, "           --repair leaves it alone:", f.NoRepair)
	}
}

// printPlan returns how many rows a repair would change.
func printPlan(w io.Writer, summary *audit.Summary) (rows int64) {
	table := inspect.NewTable(w)
	fmt.Fprintln(table, "\nThe repair would write:\nTABLE\tINSERTS\tUPDATES\tDELETES")
	for _, t := range summary.Tables {
		if plan := t.Repairable; plan.Rows() > 0 {
			rows += plan.Rows()
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", inspect.Printable(t.Table),
				inspect.Grouped(plan.Inserts), inspect.Grouped(plan.Updates), inspect.Grouped(plan.Deletes))
		}
	}
	_ = table.Flush()
	return rows
}

// verifyReport is a summary that follows some findings.
type verifyReport struct {
	*audit.Summary
	findings int
}

func (r verifyReport) Print(w io.Writer) {
	if r.findings > shownFindings {
		fmt.Fprintf(w, "... and %s more; --json lists them all\n", inspect.Grouped(int64(r.findings-shownFindings)))
	}
	if r.findings > 0 {
		fmt.Fprintln(w)
	}
	table := inspect.NewTable(w)
	fmt.Fprintln(table, "TABLE\tCHECKED\tMISSING\tDIFFERENT\tEXTRA\tUNKNOWN\tUNCHECKED")
	for _, t := range r.Tables {
		fmt.Fprint(table, inspect.Printable(t.Table))
		for _, count := range []int64{t.Checked, t.Missing, t.Different, t.Extra, t.Unknown, t.Unchecked} {
			fmt.Fprint(table, "\t", inspect.Grouped(count))
		}
		fmt.Fprintln(table)
	}
	fmt.Fprintln(table, "\nTOPIC\tPARTITION\tOFFSETS\t")
	for _, p := range r.Partitions {
		covered := "none"
		if p.To > p.From {
			covered = fmt.Sprintf("%d to %d", p.From, p.To-1)
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\n", p.Topic, p.Partition, covered, p.Gap)
	}
	_ = table.Flush()
	fmt.Fprintln(w)
	for _, note := range append(r.tableNotes(), r.Notes...) {
		fmt.Fprintln(w, inspect.Printable(note))
	}
	fmt.Fprintln(w, r.conclusion())
}

func (r verifyReport) tableNotes() (notes []string) {
	for _, t := range r.Tables {
		if t.NotVerified != "" {
			notes = append(notes, fmt.Sprintf("Table %s was not verified: %s.", t.Table, t.NotVerified))
		}
		for _, c := range t.LeftOut {
			notes = append(notes, fmt.Sprintf("Column %s of %s was left out: %s.", c.Column, t.Table, c.Reason))
		}
	}
	if r.Unknown > 0 {
		notes = append(
			notes,
			"Unknown rows are in the table but in none of the messages that were read. They do not count as differences.",
		)
	}
	return notes
}

func (r verifyReport) conclusion() string {
	checked := counted(r.Checked, "row") + " checked"
	switch {
	case r.Checked == 0 && r.findings == 0:
		return "No row was checked."
	case r.findings == 0:
		return checked + ", and all agree with the topic."
	case r.Repaired > 0:
		return fmt.Sprintf("%s: %s; %s repaired.", checked, r.Findings(), inspect.Grouped(r.Repaired))
	default:
		return checked + ": " + r.Findings() + "."
	}
}
