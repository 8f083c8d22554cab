package notify

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/internal/store"
)

var graded = budget.Limit{MinRecords: 1000, Alerts: []budget.Alert{{Ratio: 0.1}, {Ratio: 0.2}}}

func TestLevelsRiseAtOnceAndFallSlowly(t *testing.T) {
	held := func(s *tableState) { s.last.Held = dwell }
	stopped := func(s *tableState) { s.mayFall = false }
	afresh := func(s *tableState) { s.afresh = true }
	midRun := func(s *tableState) {
		s.afresh = true
		s.complete = false
	}
	for name, c := range map[string]struct {
		last              int
		rejected, entered int64
		with              func(*tableState)
		want              int
		news              bool
	}{
		"silence":                          {0, 99, 1000, nil, 0, false},
		"at the threshold":                 {0, 100, 1000, nil, 1, true},
		"two levels at once":               {0, 200, 1000, nil, 2, true},
		"warming up":                       {0, 999, 999, nil, 0, false},
		"just under":                       {1, 91, 1000, nil, 1, false},
		"well under":                       {1, 89, 1000, nil, 0, true},
		"just under, and held":             {1, 99, 1000, held, 0, true},
		"down one":                         {2, 95, 1000, nil, 1, true},
		"quiet and sick":                   {2, 5, 10, held, 2, false},
		"an empty window":                  {2, 0, 0, nil, 0, true},
		"an empty window while paused":     {2, 0, 0, stopped, 2, false},
		"a rise while paused":              {0, 100, 1000, stopped, 1, true},
		"a new count that is as sick":      {1, 100, 1000, afresh, 1, true},
		"a new count that has no rows yet": {1, 0, 0, afresh, 1, false},
		"a new count that is well":         {1, 0, 1000, afresh, 0, true},
		"a new run that is well so far":    {1, 0, 1000, midRun, 1, false},
		"a level whose alert was removed":  {5, 200, 1000, nil, 2, true},
	} {
		s := tableState{
			limit:    graded,
			count:    budget.Count{Entered: c.entered, Rejected: c.rejected},
			last:     store.Level{Value: c.last},
			mayFall:  true,
			complete: true,
		}
		if c.with != nil {
			c.with(&s)
		}
		if level, news := s.next(); level != c.want || news != c.news {
			t.Errorf("%s: got %d, %v; want %d, %v", name, level, news, c.want, c.news)
		}
	}
}

func TestOneCountIsNewsOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		alerts := rapid.SliceOfN(
			rapid.SampledFrom([]budget.Alert{{Ratio: 0.1}, {Ratio: 0.11}, {Ratio: 0.5}, {Records: 5}, {Records: 50}}), 0, 4)
		entered := rapid.Int64Range(0, 200).Draw(t, "entered")
		s := tableState{
			limit: budget.Limit{MinRecords: 50, Alerts: alerts.Draw(t, "alerts")},
			count: budget.Count{Entered: entered, Rejected: rapid.Int64Range(0, entered).Draw(t, "rejected")},
			last:  store.Level{Value: rapid.IntRange(0, 5).Draw(t, "last")}, afresh: rapid.Bool().Draw(t, "afresh"),
			mayFall: rapid.Bool().Draw(t, "may fall"), complete: rapid.Bool().Draw(t, "complete"),
		}
		if rapid.Bool().Draw(t, "held") {
			s.last.Held = dwell
		}
		level, news := s.next()
		if level < s.limit.Level(s.count) {
			t.Fatalf("level %d is below what the count has reached", level)
		}
		if !news {
			return
		}
		if m := s.message(budget.Scope{Table: "t"}, level); m.Figures.Level != level {
			t.Fatalf("the message has level %d, want %d", m.Figures.Level, level)
		}
		s.last = store.Level{Value: level}
		s.afresh = false
		if again, news := s.next(); news {
			t.Fatalf("level %d is followed by %d", level, again)
		}
	})
}
