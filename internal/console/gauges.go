package console

import (
	"fmt"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/internal/app/inspect"
)

// gaugedTables is how many of a stage's tables get a gauge, from the sickest.
const gaugedTables = 3

// gauge shows how much of one limit is used.
type gauge struct {
	Key, Used, Limit, Note string
	// Table and Then are set for an alert.
	Table    string
	Then     budget.Action
	Filled   length
	alerting bool
	// HasStoppedJob is set for the limit that has paused or halted the job.
	HasStoppedJob bool
}

// Level is a class name.
func (g gauge) Level() string {
	switch {
	case g.Filled >= 1:
		return "bad"
	case g.Filled >= 0.75, g.alerting:
		return "warn"
	default:
		return "good"
	}
}

func gaugesOf(b inspect.Budget) []gauge {
	var gauges []gauge
	if b.MaxRecords > 0 {
		gauges = append(gauges, gauge{
			Key: "max_error_records", Used: inspect.Grouped(b.Rejected), Limit: count(b.MaxRecords, "row"),
			Filled: length(min(shareOf(b.Rejected, b.MaxRecords), 1)),
		})
	}
	if b.MaxRatio > 0 {
		ratio := shareOf(b.Rejected, b.Entered)
		g := gauge{
			Key:    "max_error_ratio",
			Used:   percent(ratio),
			Limit:  fmt.Sprintf("%.4g%%", 100*b.MaxRatio),
			Filled: length(min(ratio/b.MaxRatio, 1)),
		}
		if b.Entered < b.MinRecords {
			g.Note = "The ratio applies from " + count(b.MinRecords, "row")
		}
		gauges = append(gauges, g)
	}
	for _, table := range b.Tables[:min(len(b.Tables), gaugedTables)] {
		gauges = append(gauges, alertGauge(b, table))
	}
	for i := range gauges {
		if g := &gauges[i]; g.HasStoppedJob || g.Table == "" && g.Key == b.StoppedBy {
			g.HasStoppedJob = true
			g.Filled = 1
			g.Note = ""
		}
	}
	return gauges
}

// alertGauge shows a table against the next alert that it would reach, or else the last.
func alertGauge(b inspect.Budget, table inspect.TableBudget) gauge {
	alert := b.Alerts[min(table.Level, len(b.Alerts)-1)]
	g := gauge{Key: "alerts", Table: table.Table, alerting: table.Level > 0, HasStoppedJob: table.HasStoppedJob}
	g.Then = alert.Action
	if alert.Records > 0 {
		g.Used = inspect.Grouped(table.Rejected)
		g.Limit = count(alert.Records, "row")
		g.Filled = length(min(shareOf(table.Rejected, alert.Records), 1))
		return g
	}
	g.Used = percent(table.Ratio())
	g.Limit = fmt.Sprintf("%.4g%%", 100*alert.Ratio)
	g.Filled = length(min(table.Ratio()/alert.Ratio, 1))
	if table.Entered < b.MinRecords {
		g.Note = "The ratio applies from " + count(b.MinRecords, "row")
	}
	return g
}
