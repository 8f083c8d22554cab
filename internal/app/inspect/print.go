package inspect

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// These many tables of a stage or of the verified ones, and reasons for filtering, are printed. JSON has them all.
const (
	shownTables  = 10
	shownReasons = 10
)

// Grouped writes a count with commas between its thousands.
func Grouped(n int64) string { return message.NewPrinter(language.English).Sprintf("%d", n) }

// Printable keeps text that may come from a message from moving the cursor or breaking a table.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// NewTable returns a writer that aligns tab-separated cells.
func NewTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

func orDash[Number int64 | float64](n *Number, format func(Number) string) string {
	if n == nil {
		return "-"
	}
	return format(*n)
}

func plain(n int64) string { return strconv.FormatInt(n, 10) }

// Print shows the status as tables.
func (s *Status) Print(w io.Writer) {
	table := NewTable(w)
	fmt.Fprintf(table, "Job\t%s\nState\t%s\n", s.Job, s.State)
	s.printReason(table)
	fmt.Fprintf(table, "Members\t%d\nLag\t%s\n", s.Members, orDash(s.Lag, Grouped))
	s.printPace(table)
	if s.Ledger != nil {
		fmt.Fprintf(table, "Rows\t%s\nLetters\t%s\n", s.LedgerLine(), s.lettersLine())
		fmt.Fprintln(table, "\nSTAGE\tMODE\tENTERED\tREJECTED\tLIMITS")
		for _, b := range s.Budgets {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", b.Stage, b.Mode, Grouped(b.Entered), Grouped(b.Rejected), b.limits())
			for _, t := range b.Tables[:min(len(b.Tables), shownTables)] {
				fmt.Fprintf(table, "  %s\t\t%s\t%s\t%s\n", shortName(t.Table), Grouped(t.Entered), Grouped(t.Rejected),
					b.standingOf(t))
			}
		}
	}
	s.printHistory(table)
	s.printFilterCounts(table)
	s.printTables(table)
	s.printVerifications(table)
	if len(s.Partitions) > 0 {
		fmt.Fprintln(table, "\nTOPIC\tPARTITION\tOFFSET\tEND\tLAG\tOWNER")
	}
	for _, p := range s.Partitions {
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\t%s\n", p.Topic, p.Partition, orDash(p.Offset, plain), orDash(p.End, plain),
			orDash(p.Lag, Grouped), cmp.Or(p.Owner, "-"))
	}
	_ = table.Flush()
	for _, alert := range s.Alerts() {
		fmt.Fprintln(w, "\nalert:", alert)
	}
	for _, warning := range s.Warnings {
		fmt.Fprintln(w, "\nwarning:", warning)
	}
}

func (s *Status) printReason(w io.Writer) {
	if s.Reason != "" && !s.IsWaiting() {
		fmt.Fprintf(w, "Reason\t%s\n", Printable(s.Reason))
	}
	for _, outage := range s.Outages {
		fmt.Fprintf(w, "Outage\t%s\n", Printable(outage.Summary()))
		for _, detail := range outage.Details {
			fmt.Fprintf(w, "\t  detail: %s\n", Printable(detail))
		}
	}
}

func (s *Status) printFilterCounts(w io.Writer) {
	if len(s.FilterCounts) == 0 {
		return
	}
	fmt.Fprintln(w, "\nFILTERED\tBECAUSE")
	shown := min(len(s.FilterCounts), shownReasons)
	for _, count := range s.FilterCounts[:shown] {
		fmt.Fprintf(w, "%s\t%s\n", Grouped(count.Rows), Printable(count.Reason))
	}
	var others int64
	for _, count := range s.FilterCounts[shown:] {
		others += count.Rows
	}
	if others > 0 {
		fmt.Fprintf(w, "%s\tother reasons, which --json lists\n", Grouped(others))
	}
}

func (s *Status) printTables(w io.Writer) {
	if len(s.Tables) > 0 {
		fmt.Fprintln(w, "\nTABLE\tINSERTS\tUPDATES\tDELETES\tREJECTIONS\tLAST DELAY\tLAST CHANGE")
	}
	for _, t := range s.Tables {
		delay := "-"
		lastChange := "-"
		if t.DelaySeconds != nil {
			delay = Seconds(*t.DelaySeconds)
		}
		if t.LastChange != nil {
			lastChange = t.LastChange.Format(time.RFC3339)
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", Printable(t.Table),
			Grouped(t.Inserts), Grouped(t.Updates), Grouped(t.Deletes), Grouped(t.Rejections), delay, lastChange)
	}
}

// Seconds writes a short delay to a tenth of a second.
func Seconds(seconds float64) string {
	if seconds >= 100 {
		return Span(seconds)
	}
	return message.NewPrinter(language.English).Sprintf("%.1f s", seconds)
}

// LedgerLine writes the ledger as its equation.
func (s *Status) LedgerLine() string {
	return fmt.Sprintf("%s consumed = %s written + %s filtered + %s rejected",
		Grouped(s.Consumed), Grouped(s.Written), Grouped(s.Filtered), Grouped(s.Rejected))
}

func (s *Status) lettersLine() string {
	line := Grouped(s.Pending) + " pending"
	if s.Unpublished > 0 {
		line += ", " + Grouped(s.Unpublished) + " not yet published"
	}
	if s.Dropped > 0 {
		line += ", " + Grouped(s.Dropped) + " stored but dropped from publishing"
	}
	return line
}
