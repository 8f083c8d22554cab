package inspect

import (
	"cmp"
	"fmt"
	"io"
)

// JobLine is one of several job files. Job is empty if it did not load, and Status is nil if that is not known.
type JobLine struct {
	File, Job string
	Status    *Status
}

// PrintJobs shows a line for each job, and then their reasons and warnings.
func PrintJobs(w io.Writer, lines []JobLine) {
	table := NewTable(w)
	fmt.Fprintln(table, "JOB\tSTATE\tMEMBERS\tLAG\tDELAY\tROWS A SECOND\tOUTLOOK\tWRITTEN\tPENDING LETTERS\tFILE")
	var notes []string
	for _, line := range lines {
		fmt.Fprintf(table, "%s\t%s\t%s\n", cmp.Or(line.Job, "-"), line.figures(), Printable(line.File))
		if line.Status == nil {
			continue
		}
		if line.Status.Reason != "" {
			notes = append(notes, fmt.Sprintf("%s is %s: %s", line.Job, line.Status.State, line.Status.Reason))
		}
		for _, alert := range line.Status.Alerts() {
			notes = append(notes, fmt.Sprintf("alert for %s: %s", line.Job, alert))
		}
		for _, warning := range line.Status.Warnings {
			notes = append(notes, fmt.Sprintf("warning for %s: %s", line.Job, warning))
		}
	}
	_ = table.Flush()
	for _, note := range notes {
		fmt.Fprintln(w, "\n"+Printable(note))
	}
}

func (line JobLine) figures() string {
	const unknown = "\t-\t-\t-\t-\t-\t-\t-"
	s := line.Status
	if line.Job == "" {
		return "broken file" + unknown
	}
	if s == nil {
		return "unreachable" + unknown
	}
	counts := "-\t-"
	if s.Ledger != nil {
		counts = Grouped(s.Written) + "\t" + Grouped(s.Pending)
	}
	return fmt.Sprintf("%s\t%d\t%s\t%s\t%s\t%s\t%s", s.State, s.Members, orDash(s.Lag, Grouped),
		orDash(s.DelaySeconds, Span), orDash(s.RowsPerSecond, Rate), s.Outlook(), counts)
}
