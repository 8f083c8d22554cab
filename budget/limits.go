// Package budget holds each stage of a job to its error limits, across all members and restarts.
//
// SQL is the truth: counts are committed with the rows. A counter, in Redis or in the process, is the
// gate: a transaction with rejections reserves them there before it commits.
package budget

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/spillway/spillway/row"
)

// slotsPerWindow is how finely a window slides. A row is counted for the window, and for at most one slot more.
const slotsPerWindow = 30

// Limit is one stage's limits. Zero is no limit.
type Limit struct {
	MaxRecords int64   `json:"max_error_records"`
	MaxRatio   float64 `json:"max_error_ratio"`
	// MinRecords is how many rows must have entered the stage, or a table, before a ratio applies to it.
	MinRecords int64  `json:"max_error_ratio_min_records"`
	OnExceed   Action `json:"on_exceed"`
	// WindowMillis is zero where rows are counted for good.
	WindowMillis int64 `json:"window_ms"`
	// Alerts are judged for each table, and have the mildest first.
	Alerts []Alert `json:"alerts"`
}

// Window returns how long rows are counted, or zero.
func (l Limit) Window() time.Duration { return time.Duration(l.WindowMillis) * time.Millisecond }

// Level returns the gravest alert that a table's count has reached, counted from 1, or else 0.
func (l Limit) Level(c Count) int {
	for i, alert := range slices.Backward(l.Alerts) {
		reachesRecords := alert.Records > 0 && c.Rejected >= alert.Records
		reachesRatio := alert.Ratio > 0 && c.Entered >= l.MinRecords && c.Ratio() >= alert.Ratio
		if reachesRecords || reachesRatio {
			return i + 1
		}
	}
	return 0
}

func (l Limit) slotMillis() int64 { return max(l.WindowMillis/slotsPerWindow, 1) }

// slotEnd returns the end of the slot that a time is in.
func (l Limit) slotEnd(now int64) int64 {
	if l.WindowMillis == 0 {
		return 0
	}
	return (now/l.slotMillis() + 1) * l.slotMillis()
}

// horizon returns the latest end of a slot that no longer counts.
func (l Limit) horizon(now int64) int64 {
	if l.WindowMillis == 0 {
		return -1
	}
	return now - l.WindowMillis
}

// Limits are a job's.
type Limits struct {
	Stages [row.Stages]Limit `json:"stages"`
	// MaxPendingLetters caps those of all jobs that share the bookkeeping.
	MaxPendingLetters int64 `json:"max_pending_letters"`
}

// Gated reports whether any stage's counts can refuse a row, so that members must share one counter.
func (l *Limits) Gated() bool {
	return slices.ContainsFunc(l.Stages[:],
		func(limit Limit) bool { return len(limit.rules(false))+len(limit.rules(true)) > 0 })
}

// UsesCounter also holds for a window that gates nothing, which needs the counter's clock.
func (l *Limits) UsesCounter() bool { return l.Gated() || l.hasWindow() }

// HasAlerts reports whether any stage counts its tables.
func (l *Limits) HasAlerts() bool {
	return slices.ContainsFunc(l.Stages[:], func(limit Limit) bool { return len(limit.Alerts) > 0 })
}

func (l *Limits) hasWindow() bool {
	return slices.ContainsFunc(l.Stages[:], func(limit Limit) bool { return limit.WindowMillis > 0 })
}

// Encode returns the limits as the bookkeeping holds them.
func (l *Limits) Encode() string {
	text, _ := json.Marshal(l) // finite numbers always encode
	return string(text)
}

// Policy is what is in force for the whole group.
type Policy struct {
	Generation int64
	Limits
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

// counterKey is all of a policy that decides how rows are counted. A counter starts empty for each.
type counterKey struct {
	generation int64
	windows    [row.Stages]int64
}

func (p *Policy) counterKey() counterKey {
	e := counterKey{generation: p.Generation}
	for stage, limit := range p.Stages {
		e.windows[stage] = limit.WindowMillis
	}
	return e
}

// rule is a limit or an alert that can refuse a row. It has either Records or Ratio.
type rule struct {
	Records int64   `json:"records"`
	Ratio   float64 `json:"ratio"`
	WarmUp  int64   `json:"warm_up"`
	// IsAlert makes Ratio itself too much.
	IsAlert bool `json:"is_alert"`
	action  Action
}

// rules returns those of a stage or of one of its tables, the gravest first.
func (l Limit) rules(ofTable bool) (rules []rule) {
	if ofTable {
		for _, alert := range slices.Backward(l.Alerts) {
			if alert.Action != Notify {
				rules = append(rules,
					rule{Records: alert.Records, Ratio: alert.Ratio, WarmUp: l.MinRecords, IsAlert: true, action: alert.Action})
			}
		}
		return rules
	}
	action := cmp.Or(l.OnExceed, Fail)
	if l.MaxRecords > 0 {
		rules = append(rules, rule{Records: l.MaxRecords, action: action})
	}
	if l.MaxRatio > 0 {
		rules = append(rules, rule{Ratio: l.MaxRatio, WarmUp: l.MinRecords, action: action})
	}
	return rules
}

// refuses judges a row by the count that it would make. A ratio is judged at each rejection, and at the row
// that ends its warm-up.
func (r rule) refuses(c Count, isRejection bool) bool {
	if r.Records > 0 {
		return isRejection && c.Rejected > r.Records
	}
	endsWarmUp := c.Entered == r.WarmUp
	isRejectionAfterWarmUp := isRejection && c.Entered > r.WarmUp
	reachesAlert := r.IsAlert && c.Ratio() == r.Ratio
	isTooHigh := c.Ratio() > r.Ratio || reachesAlert
	return (endsWarmUp || isRejectionAfterWarmUp) && isTooHigh
}

// Horizons returns, for each stage, the latest end of a slot that has left a window which ends now.
func (l *Limits) Horizons(now int64) (horizons [row.Stages]int64) {
	for stage, limit := range l.Stages {
		horizons[stage] = limit.horizon(now)
	}
	return horizons
}
