package inspect

import (
	"fmt"
	"io"
	"math"
	"time"

	"github.com/spillway/spillway/internal/store"
)

// Trend says whether a job keeps up with its topics.
type Trend string

// The trends. A job that is behind has none until it has worked for a moment.
const (
	KeepingUp     Trend = "keeping_up"
	CatchingUp    Trend = "catching_up"
	FallingBehind Trend = "falling_behind"
	// NotReading is a job that is behind, and is stopped, paused or stalled.
	NotReading Trend = "not_reading"
)

const (
	// A running job with a shorter delay keeps up, whatever its lag is.
	tolerableDelay = 5 * time.Second
	// The speed is measured from the newest sample that is older than paceSpan, unless that is from an earlier run.
	paceSpan, longestPaceSpan = 20 * time.Second, 90 * time.Second
	// historySpan is how much of the past a status has.
	historySpan = 15 * time.Minute
)

// Pace is how fast a job goes. What is not known is null.
type Pace struct {
	Trend         Trend    `json:"trend"`
	RowsPerSecond *float64 `json:"rows_per_second"`
	// DelaySeconds is the age of the oldest message that the job has not committed.
	DelaySeconds      *float64 `json:"delay_seconds"`
	CaughtUpInSeconds *float64 `json:"caught_up_in_seconds"`
	History           []Point  `json:"history"`
}

// Point is the lag at one moment, and the speed since the Point before it.
type Point struct {
	At            time.Time `json:"at"`
	RowsPerSecond float64   `json:"rows_per_second"`
	Lag           int64     `json:"lag"`
	// IsFirst is set if no member ran just before it. Its speed is then 0.
	IsFirst bool `json:"is_first"`
}

// Points returns about one for each step, and always the last sample's.
func Points(samples []store.Sample, step time.Duration) []Point {
	points := []Point{}
	var from store.Sample
	for i, s := range samples {
		isFirst := i == 0 || isGap(samples[i-1], s)
		isLast := i == len(samples)-1 || isGap(s, samples[i+1])
		if !isFirst && !isLast && s.At.Sub(from.At) < step {
			continue
		}
		p := Point{At: s.At.Truncate(time.Second), Lag: s.Lag, IsFirst: isFirst}
		if !isFirst {
			p.RowsPerSecond = rowsPerSecond(from, s)
		}
		points = append(points, p)
		from = s
	}
	return points
}

func isGap(a, b store.Sample) bool {
	usual := store.IdleSampleInterval
	if time.Since(a.At) > store.SampleLifetime {
		usual = store.LastingSampleInterval
	}
	return b.At.Sub(a.At) > 2*usual
}

func rowsPerSecond(from, to store.Sample) float64 {
	perSecond := float64(max(to.Consumed-from.Consumed, 0)) / max(to.At.Sub(from.At).Seconds(), 1)
	return math.Round(100*perSecond) / 100
}

// Now returns the status as a sample. It needs the Ledger.
func (s *Status) Now() store.Sample {
	now := store.Sample{At: s.readAt, Consumed: s.Consumed, Rejected: s.Rejected}
	if s.Lag != nil {
		now.Lag = *s.Lag
	}
	return now
}

// judgePace needs the state, the ledger, the lag and the delay.
func (s *Status) judgePace() {
	var from store.Sample
	for _, sample := range s.samples {
		age := s.readAt.Sub(sample.At)
		if age >= time.Second && age <= longestPaceSpan && (age >= paceSpan || from.At.IsZero()) {
			from = sample
		}
	}
	// After a burst, the lag falls from its peak. A peak that has only just passed may be that of a steady rhythm.
	peak := from
	var latest store.Sample
	for _, sample := range s.samples {
		if sample.At.After(from.At) && s.readAt.Sub(sample.At) >= store.SampleInterval && sample.Lag > peak.Lag {
			peak = sample
		}
		latest = sample
	}
	s.History = Points(s.samples, 0)
	switch {
	case s.State != Running && s.State != Stalled:
		s.RowsPerSecond = new(0.0)
	case !from.At.IsZero():
		s.RowsPerSecond = new(rowsPerSecond(from, s.Now()))
	}
	switch {
	case s.Lag == nil || s.DelaySeconds == nil:
	case *s.Lag == 0, s.State == Running && *s.DelaySeconds < tolerableDelay.Seconds():
		s.Trend = KeepingUp
	case s.State != Running:
		s.Trend = NotReading
	case from.At.IsZero():
	case *s.Lag < peak.Lag:
		s.Trend = CatchingUp
		gainedPerSecond := float64(peak.Lag-*s.Lag) / s.readAt.Sub(peak.At).Seconds()
		s.CaughtUpInSeconds = new(math.Ceil(float64(*s.Lag) / gainedPerSecond))
	case *s.Lag >= latest.Lag:
		s.Trend = FallingBehind
	}
}

// Outlook is the trend in words.
func (s *Status) Outlook() string {
	switch {
	case s.Trend == KeepingUp && s.State != Running:
		return "no message is waiting"
	case s.Trend == KeepingUp:
		return "keeping up"
	case s.Trend == CatchingUp:
		return "catches up in about " + Span(*s.CaughtUpInSeconds)
	case s.Trend == FallingBehind:
		return "not catching up"
	case s.Trend == NotReading:
		return "messages are waiting"
	default:
		return "not known yet"
	}
}

// Span writes some seconds in the largest unit of which there are two.
func Span(seconds float64) string {
	switch span := time.Duration(min(seconds, 1e9)) * time.Second; {
	case span < 2*time.Minute:
		return fmt.Sprintf("%.0f s", seconds)
	case span < 2*time.Hour:
		return fmt.Sprintf("%.0f min", span.Minutes())
	case span < 48*time.Hour:
		return fmt.Sprintf("%.0f h", span.Hours())
	default:
		return Grouped(int64(span.Hours()/24)) + " days"
	}
}

// Rate writes rows a second, with digits after the point only for a slow job.
func Rate(perSecond float64) string {
	if perSecond > 0 && perSecond < 9.95 {
		return fmt.Sprintf("%.2g", perSecond)
	}
	return Grouped(int64(math.Round(perSecond)))
}

func (s *Status) printPace(w io.Writer) {
	if s.Lag == nil {
		return
	}
	fmt.Fprintf(w, "Delay\t%s\n", orDash(s.DelaySeconds, Span))
	if s.RowsPerSecond != nil {
		fmt.Fprintf(w, "Speed\t%s rows a second\n", Rate(*s.RowsPerSecond))
	}
	fmt.Fprintf(w, "Outlook\t%s\n", s.Outlook())
}

// printHistory is silent for a job that has been idle.
func (s *Status) printHistory(w io.Writer) {
	const step = 3 * time.Minute
	var lines string
	isIdle := true
	for _, p := range Points(s.samples, step) {
		rate := Rate(p.RowsPerSecond)
		if p.IsFirst {
			rate = "-"
		}
		lines += fmt.Sprintf("%s\t%s\t%s\n", p.At.Format(time.RFC3339), rate, Grouped(p.Lag))
		isIdle = isIdle && p.Lag == 0 && p.RowsPerSecond == 0
	}
	if !isIdle && len(s.samples) > 1 {
		fmt.Fprint(w, "\nAT\tROWS A SECOND\tLAG\n", lines)
	}
}
