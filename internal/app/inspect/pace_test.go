package inspect

import (
	"slices"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
)

func TestPace(t *testing.T) {
	now := time.Now()
	ago := func(seconds, consumed, lag int64) store.Sample {
		return store.Sample{At: now.Add(-time.Duration(seconds) * time.Second), Consumed: consumed, Lag: lag}
	}
	backfill := []store.Sample{ago(600, 0, 50_000), ago(30, 4000, 9000), ago(20, 8000, 8000), ago(10, 9000, 7000)}
	for name, c := range map[string]struct {
		state         State
		lag           int64
		delay         float64
		samples       []store.Sample
		rate, outlook string
	}{
		"gains 100 a second":       {Running, 6000, 900, backfill, "100", "catches up in about 60 s"},
		"loses ground":             {Running, 8001, 900, backfill, "100", "not catching up"},
		"works off a burst":        {Running, 6000, 900, []store.Sample{ago(20, 8000, 0), ago(10, 9000, 7000)}, "100", "catches up in about 60 s"},
		"has just had a burst":     {Running, 6000, 900, []store.Sample{ago(20, 8000, 0), ago(3, 9700, 6300)}, "100", "not known yet"},
		"has only fresh messages":  {Running, 9000, 1, backfill, "100", "keeping up"},
		"is paused":                {Paused, 6000, 1, backfill, "0", "messages are waiting"},
		"is stopped with no lag":   {Stopped, 0, 0, nil, "0", "no message is waiting"},
		"has just started again":   {Running, 6000, 900, backfill[:1], "-", "not known yet"},
		"started five seconds ago": {Running, 5000, 900, []store.Sample{ago(5, 9950, 5050)}, "10", "catches up in about 8 min"},
	} {
		s := Status{
			State: c.state, Lag: &c.lag, Ledger: &offsets.Ledger{Consumed: 10_000}, samples: c.samples, readAt: now,
			Pace: Pace{DelaySeconds: &c.delay},
		}
		s.judgePace()
		if rate := orDash(s.RowsPerSecond, Rate); rate != c.rate || s.Outlook() != c.outlook {
			t.Errorf("a job that %s: %s rows a second, %s", name, rate, s.Outlook())
		}
	}

	var rates []float64
	for _, p := range Points(backfill, 15*time.Second) {
		rates = append(rates, p.RowsPerSecond)
	}
	if want := []float64{0, 0, 250}; !slices.Equal(rates, want) {
		t.Errorf("the speeds around a stop are %v, want %v", rates, want)
	}
}
