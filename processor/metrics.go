package processor

import (
	"github.com/spillway/spillway/internal/telemetry/metrics"
	"github.com/spillway/spillway/offsets"
)

// outcomes counts rows by what became of them. Most are like the one before.
type outcomes struct {
	counts map[metrics.RowLabels]*int64
	last   metrics.RowLabels
	count  *int64
}

func (f *outcomes) add(outcome metrics.RowLabels) {
	if f.count == nil || outcome != f.last {
		if f.counts == nil {
			f.counts = map[metrics.RowLabels]*int64{}
		}
		f.last = outcome
		f.count = f.counts[outcome]
		if f.count == nil {
			f.count = new(int64)
			f.counts[outcome] = f.count
		}
	}
	*f.count++
}

func (f *outcomes) addTo(m *metrics.Member) {
	for outcome, count := range f.counts {
		m.CountRows(outcome, *count)
	}
}

// outcome takes an entry's place in the ledger.
func (t *transaction) outcome(i int, one offsets.Ledger) metrics.RowLabels {
	outcome := metrics.RowLabels{Outcome: metrics.Written, Stage: t.entries[i].Reached, Table: t.entries[i].Table}
	if one.Rejected > 0 {
		outcome.Outcome = metrics.Rejected
		outcome.Code = t.rejection(i).Code
	} else if one.Filtered > 0 {
		outcome.Outcome = metrics.Filtered
	}
	return outcome
}
