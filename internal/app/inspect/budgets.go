package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// Budget is one stage's limits, and its counts within their window.
type Budget struct {
	Stage string   `json:"stage"`
	Mode  dlq.Mode `json:"mode"`
	budget.Count
	budget.Limit
	// StoppedBy is the key of the limit that has paused or halted the job, or is empty.
	StoppedBy string `json:"stopped_by"`
	// Tables are counted only where there are alerts. The sickest is first.
	Tables []TableBudget `json:"tables"`
}

// TableBudget is one table's counts in a stage.
type TableBudget struct {
	Table string `json:"table"`
	budget.Count
	// Level is the gravest of the stage's alerts that it has reached, counted from 1, or else 0.
	Level int `json:"level"`
	// HasStoppedJob is set if one of the alerts has paused or halted the job for this table.
	HasStoppedJob bool `json:"has_stopped_job"`
}

func (s *Status) listBudgets(j *config.Job, standing budget.Standing) {
	for stage, limit := range standing.Stages {
		whole := budget.Scope{Stage: row.Stage(stage)}
		b := Budget{
			Stage:  whole.Stage.String(),
			Mode:   j.Handlers[stage].Mode,
			Count:  standing.Totals[whole],
			Limit:  limit,
			Tables: []TableBudget{},
		}
		b.StoppedBy = limit.BrokenLimit(whole, s.Reason)
		for _, scope := range standing.Scopes() {
			count := standing.Totals[scope]
			if scope.Stage == whole.Stage && scope != whole && len(limit.Alerts) > 0 {
				b.Tables = append(b.Tables, TableBudget{
					Table: scope.Table, Count: count, Level: limit.Level(count),
					HasStoppedJob: limit.BrokenLimit(scope, s.Reason) != "",
				})
			}
		}
		slices.SortStableFunc(b.Tables, func(x, y TableBudget) int {
			return cmp.Or(cmp.Compare(y.Level, x.Level), cmp.Compare(b.concern(y), b.concern(x)),
				cmp.Compare(y.Ratio(), x.Ratio()), cmp.Compare(y.Entered, x.Entered))
		})
		s.Budgets = append(s.Budgets, b)
		if b.Mode == dlq.Log && b.Rejected > 0 {
			s.Warnings = append(s.Warnings, fmt.Sprintf(
				"rows that the %s stage has rejected under mode = LOG: %s; they have no dead letter, and are only in the log",
				b.Stage, Grouped(b.Rejected)))
		}
		if warning := b.thinWindow(); warning != "" && !slices.Contains(s.Warnings, warning) && s.State == Running {
			s.Warnings = append(s.Warnings, warning)
		}
	}
}

// Alerts returns a sentence for each table that has reached one.
func (s *Status) Alerts() (alerts []string) {
	for _, b := range s.Budgets {
		for _, table := range b.Tables {
			if table.Level > 0 {
				alerts = append(alerts, fmt.Sprintf("Table %s has reached the %s stage's alert %s.",
					shortName(table.Table), b.Stage, b.Alerts[table.Level-1]))
			}
		}
	}
	return alerts
}

// concern keeps the wild ratios of tables that are still warming up from hiding one that nears an alert.
func (b Budget) concern(table TableBudget) int {
	switch {
	case table.HasStoppedJob:
		return 3
	case table.Rejected == 0:
		return 0
	case table.Entered < b.MinRecords:
		return 1
	}
	return 2
}

// shortName is a table's name for a terminal. Messages choose it, and a long one would widen every line.
func shortName(table string) string {
	const widest = 60
	if cut := db.CutChars(table, widest); cut != table {
		table = cut + "…"
	}
	return Printable(table)
}

// thinWindow warns of a ratio that a quiet stream keeps from ever applying.
func (b Budget) thinWindow() string {
	var thin []string
	if b.MaxRatio > 0 && b.Entered > 0 && b.Entered < b.MinRecords {
		thin = append(thin, "the job")
	}
	for _, table := range b.Tables {
		if table.Entered < b.MinRecords && b.hasRatioAlert() {
			thin = append(thin, shortName(table.Table))
		}
	}
	if b.WindowMillis == 0 || len(thin) == 0 {
		return ""
	}
	slices.Sort(thin)
	const named = 5
	if len(thin) > named {
		thin = append(thin[:named], fmt.Sprint(len(thin)-named, " more"))
	}
	return fmt.Sprintf(
		"no ratio applies to %s, with fewer than max_error_ratio_min_records = %d rows in the window of %s; "+
			"if that is usual, lower it or widen the window",
		strings.Join(thin, ", "),
		b.MinRecords,
		budget.Spell(b.Window()),
	)
}

func (b Budget) hasRatioAlert() bool {
	return slices.ContainsFunc(b.Alerts, func(a budget.Alert) bool { return a.Ratio > 0 })
}

func (b Budget) limits() string {
	var limits []string
	if b.MaxRecords > 0 {
		limits = append(limits, fmt.Sprintf("%s of %s rows", Grouped(b.Rejected), Grouped(b.MaxRecords)))
	}
	if b.MaxRatio > 0 {
		limit := fmt.Sprintf("%.3g%% of %.3g%%", 100*b.Ratio(), 100*b.MaxRatio)
		if b.Entered < b.MinRecords {
			limit += " (applies from " + Grouped(b.MinRecords) + " rows)"
		}
		limits = append(limits, limit)
	}
	if len(limits) > 0 && b.OnExceed == budget.Pause {
		limits = append(limits, "then PAUSE")
	}
	for _, alert := range b.Alerts {
		limits = append(limits, alert.String())
	}
	text := cmp.Or(strings.Join(limits, ", "), "none")
	if b.StoppedBy != "" {
		text += "; the next row would pass " + b.StoppedBy + ", which has stopped the job"
	}
	if b.WindowMillis > 0 {
		text += "; over " + budget.Spell(b.Window())
	}
	return text
}

func (b Budget) standingOf(table TableBudget) string {
	text := fmt.Sprintf("%.3g%%", 100*table.Ratio())
	switch {
	case table.HasStoppedJob:
		text += "; the next row would reach an alert, which has stopped the job"
	case table.Level > 0:
		text += ", past " + b.Alerts[table.Level-1].String()
	case table.Rejected > 0 && table.Entered < b.MinRecords && b.hasRatioAlert():
		text += " (applies from " + Grouped(b.MinRecords) + " rows)"
	}
	return text
}
