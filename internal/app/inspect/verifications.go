package inspect

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/store"
)

// shownOffsets is the most partitions whose offsets are printed for a verified table.
const shownOffsets = 4

// WorstVerifications returns them all, with the most differences first, and then the oldest.
func (s *Status) WorstVerifications() []store.Verification {
	return slices.SortedStableFunc(slices.Values(s.Verifications), func(a, b store.Verification) int {
		return cmp.Or(cmp.Compare(b.Differences, a.Differences), a.At.Compare(b.At))
	})
}

func (s *Status) printVerifications(w io.Writer) {
	if len(s.Verifications) == 0 {
		return
	}
	positions := map[kafka.Partition]int64{}
	for _, position := range s.positions {
		positions[position.Partition] = position.Next.Offset
	}
	all := s.WorstVerifications()
	shown := min(len(all), shownTables)
	fmt.Fprintln(w, "\nTABLE\tVERIFIED\tDIFFERENCES\tMESSAGES SINCE\tUP TO")
	for _, v := range all[:shown] {
		var since int64
		for _, next := range v.UpTo {
			since += max(positions[kafka.Partition{Topic: next.Topic, Number: next.Partition}]-next.Offset, 0)
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n",
			Printable(v.Table), v.At.Format(time.RFC3339), Grouped(v.Differences), Grouped(since), upTo(v.UpTo))
	}
	rest := all[shown:]
	if len(rest) == 0 {
		return
	}
	var differences int64
	for _, v := range rest {
		differences += v.Differences
	}
	oldest := slices.MinFunc(rest, func(a, b store.Verification) int { return a.At.Compare(b.At) })
	fmt.Fprintf(w, "(%s more)\t%s or later\t%s\t-\tsee --json\n",
		Grouped(int64(len(rest))), oldest.At.Format(time.RFC3339), Grouped(differences))
}

// upTo writes a few offsets as "orders 0:120 1:98", and only counts many.
func upTo(offsets []store.NextOffset) string {
	if len(offsets) > shownOffsets {
		return fmt.Sprintf("%d partitions; see --json", len(offsets))
	}
	text := ""
	for i, next := range offsets {
		if i == 0 {
			text = next.Topic
		} else if next.Topic != offsets[i-1].Topic {
			text += ", " + next.Topic
		}
		text += fmt.Sprintf(" %d:%d", next.Partition, next.Offset)
	}
	return text
}
