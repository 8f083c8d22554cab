// Package budget holds each stage of a job to its error limits, across all members and restarts.
//
// SQL is the truth: counts are committed with the rows. A counter, in Redis or in the process, is the
// gate: a transaction with rejections reserves them there before it commits.
package budget

import (
	"encoding/json"
	"fmt"

	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/row"
)

// Limit is one stage's limits. Zero is no limit.
type Limit struct {
	MaxRecords int64   `json:"max_error_records"`
	MaxRatio   float64 `json:"max_error_ratio"`
	// MinRecords is how many rows must have entered the stage before MaxRatio applies.
	MinRecords int64 `json:"max_error_ratio_min_records"`
}

func (l Limit) isSet() bool { return l.MaxRecords > 0 || l.MaxRatio > 0 }

// Limits has a Limit for each stage.
type Limits [row.Stages]Limit

// LimitsOf returns the limits of a job. A stage that tolerates no bad row has none.
func LimitsOf(j *job.Job) Limits {
	var limits Limits
	for stage, handler := range j.Handlers {
		if handler.Mode != job.Disable {
			limits[stage] = Limit{MaxRecords: handler.MaxErrorRecords, MaxRatio: handler.MaxErrorRatio, MinRecords: max(handler.RatioMinRecords, 1)}
		}
	}
	return limits
}

// Any reports whether any stage has a limit.
func (l Limits) Any() bool {
	return l[row.Source].isSet() || l[row.Transform].isSet() || l[row.Sink].isSet()
}

// Encode returns the limits as the bookkeeping holds them.
func (l Limits) Encode() string {
	text, _ := json.Marshal(l) // finite numbers always encode
	return string(text)
}

// Policy is what is in force for the whole group.
type Policy struct {
	Generation int64
	Limits     Limits
}

// ParsePolicy reads a generation and its encoded limits, which are empty for a job that has never started.
func ParsePolicy(generation int64, limits string) (Policy, error) {
	policy := Policy{Generation: generation}
	if limits == "" {
		return policy, nil
	}
	if err := json.Unmarshal([]byte(limits), &policy.Limits); err != nil {
		return policy, fmt.Errorf("read the stored limits: %w", err)
	}
	return policy, nil
}

// Count is the source rows that have entered a stage, and those of them that it rejected.
type Count struct{ Entered, Rejected int64 }

// Counts has a Count for each stage.
type Counts [row.Stages]Count

// Add counts rows that got as far as a stage, and were rejected there or not.
func (c *Counts) Add(last row.Stage, rejected bool, rows int64) {
	for stage := range last + 1 {
		c[stage].Entered += rows
	}
	if rejected {
		c[last].Rejected += rows
	}
}

// Share is one partition's part of the counts, as of one owner's epoch.
type Share struct {
	Partition job.Partition
	Epoch     int64
	Counts    Counts
}

// Request is a batch's rows in order, for the gate to judge.
type Request struct {
	// Shares are the committed counts of the batch's partitions.
	Shares []Share
	runs   []run
}

// run is consecutive rows of one share with the same fate.
type run struct {
	share    int
	last     row.Stage
	rejected bool
	rows     int64
}

// Add appends a row of Shares[share] that got as far as a stage, and was rejected there or not.
func (r *Request) Add(share int, last row.Stage, rejected bool) {
	if n := len(r.runs); n > 0 && r.runs[n-1].share == share && r.runs[n-1].last == last && r.runs[n-1].rejected == rejected {
		r.runs[n-1].rows++
		return
	}
	r.runs = append(r.runs, run{share: share, last: last, rejected: rejected, rows: 1})
}

// Refusal is the first row of a request that a limit does not allow.
type Refusal struct {
	// Row counts the request's rows from 0. Those before it are reserved.
	Row   int64
	stage row.Stage
	// byRatio tells which limit it was, and count is what the stage's would have become.
	byRatio bool
	count   Count
	limit   Limit
}

func (r *Refusal) String() string {
	if r.byRatio {
		return fmt.Sprintf("the %s stage is over max_error_ratio = %v, with %d of %d rows rejected",
			r.stage, r.limit.MaxRatio, r.count.Rejected, r.count.Entered)
	}
	return fmt.Sprintf("the %s stage has spent its max_error_records = %d", r.stage, r.limit.MaxRecords)
}
