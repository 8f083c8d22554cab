package trial

import (
	"fmt"
	"strings"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/processor"
	"github.com/spillway/spillway/row"
)

// accounts counts source rows, and finds the first that would stop a job whose budgets are fresh.
type accounts struct {
	job    *job.Job
	ledger offsets.Ledger
	counts budget.Counts
	stop   error
}

func (a *accounts) add(f fate) {
	switch f.verdict {
	case written:
		a.ledger.Add(offsets.Ledger{Consumed: 1, Written: 1})
	case filtered:
		a.ledger.Add(offsets.Ledger{Consumed: 1, Filtered: 1})
	case rejected:
		a.ledger.Add(offsets.Ledger{Consumed: 1, Rejected: 1})
	case failed:
	}
	a.counts.Add(f.Reached, f.verdict == rejected, 1)
	if a.stop != nil {
		return
	}
	if f.verdict == failed {
		a.stop = fmt.Errorf("the job would fail at line %d, in transform %s; on_panic = REJECT would make the row a dead letter", f.line, f.plugin)
	} else if reason := a.halt(f); reason != "" {
		a.stop = &processor.HaltError{Reason: fmt.Sprintf("the job would stop at line %d: %s", f.line, reason)}
	}
}

// halt returns why the row that has just been counted stops the job, if it does.
func (a *accounts) halt(f fate) string {
	if f.verdict == rejected && a.job.Handlers[f.Reached].Mode == job.Disable {
		return fmt.Sprintf("a bad row, and %s_error_handler has mode = DISABLE", strings.ToLower(f.Reached.String()))
	}
	limits := budget.LimitsOf(a.job)
	for stage := row.Source; stage <= f.Reached; stage++ {
		limit, count := limits[stage], a.counts[stage]
		switch {
		case limit.MaxRecords > 0 && count.Rejected > limit.MaxRecords:
			return fmt.Sprintf("the %s stage has spent its max_error_records = %d", stage, limit.MaxRecords)
		case limit.MaxRatio > 0 && count.Entered >= limit.MinRecords && float64(count.Rejected)/float64(count.Entered) > limit.MaxRatio:
			return fmt.Sprintf("the %s stage is over max_error_ratio = %v, with %d of %d rows rejected", stage, limit.MaxRatio, count.Rejected, count.Entered)
		}
	}
	return ""
}
