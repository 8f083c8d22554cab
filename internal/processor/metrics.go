package processor

import (
	"github.com/spillway/spillway/internal/metrics"
	"github.com/spillway/spillway/internal/offsets"
)

// fates counts rows by what became of them. Most are like the one before.
type fates struct {
	counts map[metrics.Fate]*int64
	last   metrics.Fate
	count  *int64
}

func (f *fates) add(fate metrics.Fate) {
	if f.count == nil || fate != f.last {
		if f.counts == nil {
			f.counts = map[metrics.Fate]*int64{}
		}
		f.last = fate
		f.count = f.counts[fate]
		if f.count == nil {
			f.count = new(int64)
			f.counts[fate] = f.count
		}
	}
	*f.count++
}

func (f *fates) addTo(m *metrics.Member) {
	for fate, count := range f.counts {
		m.CountRows(fate, *count)
	}
}

// fate takes an entry's place in the ledger.
func (t *transaction) fate(i int, one offsets.Ledger) metrics.Fate {
	fate := metrics.Fate{Outcome: metrics.Written, Stage: t.entries[i].Reached, Table: t.entries[i].Table}
	if one.Rejected > 0 {
		fate.Outcome = metrics.Rejected
		fate.Code = t.rejection(i).Code
	} else if one.Filtered > 0 {
		fate.Outcome = metrics.Filtered
	}
	return fate
}
