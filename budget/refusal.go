package budget

import (
	"fmt"
	"strings"
	"time"
)

// Refusal is the first row of a request that a limit or an alert does not allow.
type Refusal struct {
	// Row counts the request's rows from 0.
	Row int64
	Scope
	// Count is what the scope's would have become.
	Count
	// Action is Pause or Fail.
	Action Action

	rule   rule
	window time.Duration
}

func newRefusal(place int64, scope Scope, count Count, broken rule, limit Limit) *Refusal {
	return &Refusal{Row: place, Scope: scope, Count: count, Action: broken.action, rule: broken, window: limit.Window()}
}

// String names the limit's key, and quotes no row.
func (r *Refusal) String() string {
	within := ""
	if r.window > 0 {
		within = " in the last " + Spell(r.window)
	}
	if r.rule.Records > 0 {
		return r.rule.brokenIn(r.Scope) + within
	}
	return fmt.Sprintf("%s, with %d of %d rows rejected%s", r.rule.brokenIn(r.Scope), r.Rejected, r.Entered, within)
}

// brokenIn is the start of a Refusal's text.
func (r rule) brokenIn(s Scope) string {
	switch {
	case r.IsAlert && r.Records > 0:
		return fmt.Sprintf("table %s has spent the records = %d of the %s stage's alerts", s.Table, r.Records, s.Stage)
	case r.IsAlert:
		return fmt.Sprintf("table %s has reached the ratio = %v of the %s stage's alerts", s.Table, r.Ratio, s.Stage)
	case r.Records > 0:
		return fmt.Sprintf("the %s stage has spent its max_error_records = %d", s.Stage, r.Records)
	default:
		return fmt.Sprintf("the %s stage is over max_error_ratio = %v", s.Stage, r.Ratio)
	}
}

// BrokenLimit returns the job file's key of the limit in a scope that a pause's or a halt's reason names, or "". The
// counts cannot show that, as the refused row is not in them.
func (l Limit) BrokenLimit(s Scope, reason string) string {
	for _, r := range l.rules(s.Table != "") {
		switch {
		case !strings.HasPrefix(reason, r.brokenIn(s)):
		case r.IsAlert:
			return "alerts"
		case r.Records > 0:
			return "max_error_records"
		default:
			return "max_error_ratio"
		}
	}
	return ""
}

// Spell writes a window as a job file would: 10m, not 10m0s.
func Spell(window time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(window.String())
}
