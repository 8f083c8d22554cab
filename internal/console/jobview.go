package console

import (
	"slices"

	"github.com/spillway/spillway/internal/app"
	"github.com/spillway/spillway/internal/app/inspect"
)

// jobView is what both the list and the overview show of a job.
type jobView struct {
	snapshot
	Job      *servedJob
	CanAct   bool
	Failures []app.Failure
}

func (c *Console) viewJob(r *request, j *servedJob, known snapshot, failures []app.Failure) jobView {
	known.Outages = c.withOwnOutages(j, known.Outages)
	own := slices.DeleteFunc(slices.Clone(failures), func(f app.Failure) bool { return f.Job != j.Name })
	return jobView{snapshot: known, Job: j, CanAct: r.visitor.IsOperator(), Failures: own}
}

// HasCounts is false while the bookkeeping cannot be read, and for a job that has none.
func (v jobView) HasCounts() bool { return v.Status != nil && v.Status.Ledger != nil }

// These are the console's states besides those of inspect.
const (
	loading     inspect.State = "loading"
	unreachable inspect.State = "unreachable"
	failed      inspect.State = "failed"
	alerting    inspect.State = "alerting"
)

// State is for the job's badge, which is green only if all is well.
func (v jobView) State() inspect.State {
	hasFailed := slices.ContainsFunc(v.Failures, func(f app.Failure) bool { return f.Kind == app.JobFailed })
	switch {
	case v.Err != nil, v.IsOverdue:
		return unreachable
	case v.Status == nil:
		return loading
	case v.Status.State == inspect.Stopped && hasFailed:
		return failed
	case v.Status.State == inspect.Running && len(v.Outages) > 0:
		return inspect.Stalled
	case v.Status.State == inspect.Running && (len(v.Status.Alerts()) > 0 || v.Differences() > 0):
		return alerting
	default:
		return v.Status.State
	}
}

// Differences counts the rows that verify has found wrong.
func (v jobView) Differences() (rows int64) {
	if v.Status != nil {
		for _, verified := range v.Status.Verifications {
			rows += verified.Differences
		}
	}
	return rows
}

// trouble is higher for a job that needs a person sooner.
func (v jobView) trouble() int {
	state := v.State()
	s := v.Status
	mildestFirst := []bool{
		v.HasCounts() && s.Pending > 0,
		s != nil && len(s.Warnings) > 0,
		s != nil && s.Trend == inspect.FallingBehind,
		len(v.Failures) > 0,
		state == alerting || v.Differences() > 0,
		state == inspect.Stopped && v.Job.Streaming,
		state == inspect.Paused,
		state == inspect.Stalled,
		state == unreachable,
		state == inspect.Halted || state == failed,
	}
	for rank, applies := range slices.Backward(mildestFirst) {
		if applies {
			return rank + 1
		}
	}
	return 0
}

// NeedsAttention leaves out a job that only has letters or warnings.
func (v jobView) NeedsAttention() bool { return v.trouble() > 2 }
