package budget

import (
	"context"
	"errors"
	"sync"

	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/offsets"
)

// counter holds every partition's share. Shares are absolute and tagged with an epoch, so a repeated
// call charges nothing twice, a new owner's share cancels a dead owner's reservation, and a stale owner
// cannot write.
type counter interface {
	// apply does all of a call atomically. It fails with errUnbuilt if counts may have been lost since
	// the last call that rebuilt them, and with offsets.ErrFenced for a request from a stale owner.
	apply(ctx context.Context, c call) (outcome, error)
	close()
}

type call struct {
	policy Policy
	// rebuild says that reports are all that SQL holds.
	rebuild bool
	// reports are committed shares. They never lower a share of the same epoch, which may hold a reservation.
	reports []Share
	request Request
}

type outcome struct {
	totals  Counts
	refusal *Refusal
}

var errUnbuilt = errors.New("the counter must be rebuilt")

// localCounter serves a job's only member. reserve.lua is its twin for Redis.
type localCounter struct {
	mu         sync.Mutex
	generation int64
	shares     map[job.Partition]Share
}

func (*localCounter) close() {}

func (l *localCounter) apply(_ context.Context, c call) (outcome, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.shares == nil || l.generation != c.policy.Generation {
		if !c.rebuild {
			return outcome{}, errUnbuilt
		}
		l.generation, l.shares = c.policy.Generation, map[job.Partition]Share{}
	}
	for _, report := range c.reports {
		l.shares[report.Partition] = merge(l.shares[report.Partition], report)
	}
	for _, share := range c.request.Shares {
		if l.shares[share.Partition].Epoch > share.Epoch {
			return outcome{}, offsets.ErrFenced
		}
	}
	for _, share := range c.request.Shares {
		l.shares[share.Partition] = share
	}
	var result outcome
	for _, share := range l.shares {
		for stage, count := range share.Counts {
			result.totals[stage].Entered += count.Entered
			result.totals[stage].Rejected += count.Rejected
		}
	}
	var done int64
	for _, r := range c.request.runs {
		granted := r.rows
		if result.refusal = judge(c.policy.Limits, result.totals, r); result.refusal != nil {
			granted = result.refusal.Row
			result.refusal.Row += done
		}
		share := l.shares[c.request.Shares[r.share].Partition]
		share.Counts.Add(r.last, r.rejected, granted)
		l.shares[share.Partition] = share
		result.totals.Add(r.last, r.rejected, granted)
		if done += granted; result.refusal != nil {
			break
		}
	}
	return result, nil
}

func merge(held, report Share) Share {
	switch {
	case report.Epoch < held.Epoch:
		return held
	case report.Epoch == held.Epoch:
		for stage, count := range held.Counts {
			report.Counts[stage].Entered = max(report.Counts[stage].Entered, count.Entered)
			report.Counts[stage].Rejected = max(report.Counts[stage].Rejected, count.Rejected)
		}
	}
	return report
}

// judge finds the first row of a run that is over a limit. A ratio is judged at each rejection and at
// the row that ends its warm-up.
func judge(limits Limits, totals Counts, r run) *Refusal {
	for index := range r.rows {
		totals.Add(r.last, r.rejected, 1)
		for stage := range r.last + 1 {
			limit, count := limits[stage], totals[stage]
			rejection := r.rejected && stage == r.last
			judged := count.Entered == limit.MinRecords || rejection && count.Entered > limit.MinRecords
			switch {
			case rejection && limit.MaxRecords > 0 && count.Rejected > limit.MaxRecords:
				return &Refusal{Row: index, stage: stage, count: count, limit: limit}
			case judged && limit.MaxRatio > 0 && float64(count.Rejected)/float64(count.Entered) > limit.MaxRatio:
				return &Refusal{Row: index, stage: stage, count: count, limit: limit, byRatio: true}
			}
		}
	}
	return nil
}

// limitsRejection reports whether any row of a request is rejected by a stage that has a limit.
func (r *Request) limitsRejection(limits Limits) bool {
	for _, next := range r.runs {
		if next.rejected && limits[next.last].isSet() {
			return true
		}
	}
	return false
}
