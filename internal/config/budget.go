package config

import (
	"cmp"
	"slices"
	"time"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/hocon"
)

const (
	maxAlerts = 10
	minWindow = time.Second
	maxWindow = 366 * 24 * time.Hour
)

type budgetOptions struct {
	// Limits and alerts count only the rows of [this recent period](budgets.md#windows). It can be from `1s` to `366d`.
	Window span `key:"window" default:"forever"`
	// What to do when a limit is exceeded. With `FAIL`, every member stops with exit code 3. With `PAUSE`, the members
	// stay up and write nothing.
	OnExceed budget.Action `key:"on_exceed" enum:"FAIL,PAUSE" default:"FAIL"`
	// A list of up to ten [thresholds](budgets.md#alerts), which apply to each table separately.
	Alerts []*hocon.Node `key:"alerts" split:"false"`
}

func (l *loader) readBudget(block *hocon.Node, options budgetOptions, into *dlq.Handler) {
	into.OnExceed = options.OnExceed
	if options.Window != forever {
		into.Window = time.Duration(options.Window)
		if into.Window < minWindow || into.Window > maxWindow {
			l.Fail(hocon.At(block, "window").Errorf("must be from 1s to 366d, or forever"))
		}
	}
	if len(options.Alerts) > maxAlerts {
		l.Fail(hocon.At(block, "alerts").Errorf("may list at most %d thresholds", maxAlerts))
		return
	}
	for _, entry := range options.Alerts {
		var alert budget.Alert
		if !l.Decode(entry, &alert, l.Fail) {
			continue
		}
		if (alert.Ratio > 0) == (alert.Records > 0) {
			l.Fail(entry.Errorf("needs either ratio or records, above 0").Suggest("write { ratio = 0.005, action = NOTIFY }"))
		} else if alert.Action == budget.Pause && into.Mode != dlq.Disable {
			l.pausedBy = append(l.pausedBy, hocon.At(entry, "action"))
		}
		into.Alerts = append(into.Alerts, alert)
	}
	slices.SortStableFunc(into.Alerts, func(a, b budget.Alert) int {
		return cmp.Or(cmp.Compare(a.Action.Gravity(), b.Action.Gravity()), cmp.Compare(a.Ratio, b.Ratio),
			cmp.Compare(a.Records, b.Records))
	})
	if into.OnExceed == budget.Pause && into.Mode != dlq.Disable {
		l.pausedBy = append(l.pausedBy, hocon.At(block, "on_exceed"))
	}
}

// checkPausing refuses options that pause a job which could not be resumed.
func (l *loader) checkPausing() {
	switch {
	case len(l.pausedBy) == 0:
	case l.job.AllOrNothing:
		l.Fail(
			l.pausedBy[0].Errorf("pauses the job, and commit = ALL_OR_NOTHING cannot stop halfway").
				Suggest("use FAIL in place of PAUSE"),
		)
	case l.job.Bookkeeping.InMemory():
		l.Fail(
			l.pausedBy[0].Errorf("pauses the job, and a job with no SQL sink has no database in which to store the pause").
				Suggest("add env.bookkeeping"),
		)
	}
}
