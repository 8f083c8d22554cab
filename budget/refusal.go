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
	figures := fmt.Sprintf("with %d of %d rows rejected%s", r.Rejected, r.Entered, within)
	switch {
	case r.rule.IsAlert && r.rule.Records > 0:
		return fmt.Sprintf("table %s has spent the records = %d of the %s stage's alerts%s", r.Table, r.rule.Records, r.Stage,
			within)
	case r.rule.IsAlert:
		return fmt.Sprintf("table %s has reached the ratio = %v of the %s stage's alerts, %s", r.Table, r.rule.Ratio, r.Stage,
			figures)
	case r.rule.Records > 0:
		return fmt.Sprintf("the %s stage has spent its max_error_records = %d%s", r.Stage, r.rule.Records, within)
	default:
		return fmt.Sprintf("the %s stage is over max_error_ratio = %v, %s", r.Stage, r.rule.Ratio, figures)
	}
}

// Spell writes a window as a job file would: 10m, not 10m0s.
func Spell(window time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(window.String())
}
