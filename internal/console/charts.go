package console

import (
	"fmt"
	"net/url"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/app/inspect"
)

// length is a part of a drawing's width or height, from 0 to 1.
type length float64

func (l length) String() string { return fmt.Sprintf("%.2f%%", 100*float64(l)) }

// barChart shows a timeline.
type barChart struct {
	Total int64
	// Noun is what is counted.
	Noun string
	// Top and Middle label the scale.
	Top, Middle int64
	Bars        []bar
	Ticks       []tick
}

// bar leaves out the steps with no letter.
type bar struct {
	X, Y, Width, Height length
	Count               int64
	Start               time.Time
	Link                string
}

type tick struct {
	X     length
	Label string
}

// newBarChart counts letters. Each bar leads to its own.
func newBarChart(line *timeline, s span, queuePath string) *barChart {
	return drawBars(line, s, "letter", func(start time.Time) string {
		within := url.Values{
			"status": {"all"},
			"since":  {start.Format(time.RFC3339)},
			"until":  {start.Add(s.step).Format(time.RFC3339)},
		}
		return queuePath + "?" + within.Encode()
	})
}

// newRejectionChart counts rows that may have no letter, so its bars lead nowhere.
func newRejectionChart(line *timeline, s span) *barChart {
	return drawBars(line, s, "rejected row", func(time.Time) string { return "" })
}

// CountsLetters is false for a chart of rejected rows.
func (c *barChart) CountsLetters() bool { return c.Noun == "letter" }

func drawBars(line *timeline, s span, noun string, link func(start time.Time) string) *barChart {
	var most int64
	chart := &barChart{Noun: noun}
	for _, bucket := range line.Buckets {
		chart.Total += bucket.Count
		most = max(most, bucket.Count)
	}
	chart.Top = roundUp(most)
	chart.Middle = chart.Top / 2
	slot := 1 / length(len(line.Buckets))
	for i, bucket := range line.Buckets {
		x := length(i) * slot
		if bucket.Start.Truncate(s.tickEvery).Equal(bucket.Start) && x > 0.04 && x < 0.96 {
			chart.Ticks = append(chart.Ticks, tick{X: x, Label: bucket.Start.Format(s.tickLayout)})
		}
		if bucket.Count == 0 {
			continue
		}
		height := length(max(shareOf(bucket.Count, chart.Top), 0.02))
		chart.Bars = append(chart.Bars, bar{
			X: x + slot/8, Y: 1 - height, Width: slot * 3 / 4, Height: height, Link: link(bucket.Start),
			Count: bucket.Count, Start: bucket.Start,
		})
	}
	return chart
}

// roundUp returns a round, even number that is at least n.
func roundUp(n int64) int64 {
	for scale := int64(1); ; scale *= 10 {
		for _, digits := range []int64{2, 4, 6, 8, 10} {
			if digits*scale >= n {
				return digits * scale
			}
		}
	}
}

// ringColours is how many tables get a colour of their own. The rest share one slice.
const ringColours = 6

// slice is a table's share of the ring, whose circumference is 100.
type slice struct {
	Table, Share, Link string
	Count              int64
	Colour             int
	Chosen             bool
	Dashes, Offset     string
}

// newRing takes the tables largest first. A slice leads to its table's letters.
func newRing(tables []dlq.TableCount, here place) []slice {
	var total, before int64
	for _, table := range tables {
		total += table.Count
	}
	var ring []slice
	for i, table := range tables {
		s := slice{
			Table:  table.Table,
			Count:  table.Count,
			Colour: i + 1,
			Chosen: here.Get("table") == table.Table,
			Link:   here.With("table", table.Table),
		}
		if i == ringColours {
			s = slice{Table: count(int64(len(tables)-i), "more table"), Count: total - before}
		}
		arc := 100 * shareOf(s.Count, total)
		if len(tables) > 1 {
			arc = max(arc-0.8, 0.4) // a gap between neighbours
		}
		s.Share = percent(shareOf(s.Count, total))
		s.Dashes = fmt.Sprintf("%.2f %.2f", arc, 100-arc)
		s.Offset = fmt.Sprintf("%.2f", -100*shareOf(before, total))
		ring = append(ring, s)
		before += s.Count
		if i == ringColours {
			break
		}
	}
	return ring
}

// ledgerPart is one outcome of the consumed rows.
type ledgerPart struct {
	Name, Share string
	Rows        int64
	X, Width    length
}

func ledgerParts(s *inspect.Status) []ledgerPart {
	parts := []ledgerPart{
		{Name: "written", Rows: s.Written},
		{Name: "filtered", Rows: s.Filtered},
		{Name: "rejected", Rows: s.Rejected},
	}
	var x length
	for i := range parts {
		share := shareOf(parts[i].Rows, s.Consumed)
		parts[i].Share = percent(share)
		parts[i].X = x
		parts[i].Width = length(share)
		x += length(share)
	}
	return parts
}
