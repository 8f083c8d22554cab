package console

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/internal/telemetry/metrics"
)

const (
	metricsPath = "/metrics"
	// statusPatience is within Prometheus's default timeout, so that a silent server does not hide the member's own
	// metrics.
	statusPatience = 5 * time.Second
	// maxReasons bounds the series of filtered rows. The rest get no sum, which would fall when a reason left it.
	maxReasons = 50
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{metrics.JobLabel}, labels...), nil)
}

// These are the whole group's, so every member and console reports the same.
var (
	statusUp     = describe("spillway_status_up", "1 if the job's status could be read.")
	jobState     = describe("spillway_state", "1 for the state that the job is in.", "state")
	jobMembers   = describe("spillway_members", "Members that are alive.")
	partitionLag = describe("spillway_lag_messages", "Messages not yet committed.", "topic", "partition")
	jobDelay     = describe("spillway_delay_seconds", "The age of the oldest message that is not yet committed.")
	ledgerRows   = describe("spillway_ledger_rows_total", "Source rows of all members, over all runs.", "outcome")
	pending      = describe("spillway_pending_letters", "Dead letters that wait in the error queue.")
	unpublished  = describe("spillway_unpublished_letters", "Dead letters that wait for a destination.")
	budgetUsed   = describe("spillway_budget_used_ratio",
		"How much of a limit is used; 1 is all. A ratio is left out during its warm-up.", "stage", "limit")
	rejectedShare = describe("spillway_table_rejected_ratio",
		"A table's rejected share of rows in the window, where there are alerts.", "stage", "table")
	alertLevel = describe("spillway_alert_level", "The gravest alert that a table has reached, counted from 1, or 0.",
		"stage", "table")
	tableChanges = describe("spillway_table_changes_total", "Changes written to a target table, over all runs.",
		"table", "change")
	tableRejections = describe("spillway_table_rejections_total", "Rows for a target table that were rejected.", "table")
	tableDelay      = describe("spillway_table_delay_seconds",
		"How long a target table's latest changes took from their source.", "table")
	tableChangedAt = describe("spillway_table_last_change_timestamp_seconds",
		"When a row was last written to a target table.", "table")
	tableDifferences = describe("spillway_table_differences",
		"Rows of a table that verify has found missing, different or extra.", "table")
	tableVerifiedAt = describe("spillway_table_last_verified_timestamp_seconds",
		"When a table was last compared with its topics.", "table")
	filteredRows = describe("spillway_filtered_rows_total", "The ledger's filtered rows, by reason.", "reason")
)

func (c *Console) serveMetrics(w http.ResponseWriter, r *request) error {
	ctx, cancel := context.WithTimeout(r.Context(), statusPatience)
	defer cancel()
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		jobReports(askEach(c.jobs(), func(j *servedJob) jobReport { return j.report(ctx) })))
	all := prometheus.Gatherers{registry}
	if c.member != nil {
		all = append(all, c.member)
	}
	promhttp.HandlerFor(all, promhttp.HandlerOpts{}).ServeHTTP(w, r.Request)
	return nil
}

// jobReports is a prometheus.Collector for one scrape.
type jobReports []jobReport

func (jobReports) Describe(chan<- *prometheus.Desc) {}

func (reports jobReports) Collect(into chan<- prometheus.Metric) {
	for _, report := range reports {
		s := samples{job: report.Name, into: into}
		s.gauge(statusUp, metrics.Flag(report.Status != nil))
		if report.Status != nil {
			s.status(report.Status)
		}
	}
}

type samples struct {
	job  string
	into chan<- prometheus.Metric
}

func (s samples) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	s.into <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append([]string{s.job}, labels...)...)
}

func (s samples) counter(desc *prometheus.Desc, value int64, labels ...string) {
	labels = append([]string{s.job}, labels...)
	s.into <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...)
}

func (s samples) status(status *inspect.Status) {
	states := []inspect.State{inspect.Running, inspect.Stalled, inspect.Paused, inspect.Halted, inspect.Stopped}
	for _, state := range states {
		s.gauge(jobState, metrics.Flag(status.State == state), string(state))
	}
	s.gauge(jobMembers, float64(status.Members))
	for _, p := range status.Partitions {
		if p.Lag != nil {
			s.gauge(partitionLag, float64(*p.Lag), p.Topic, strconv.Itoa(int(p.Partition)))
		}
	}
	if status.DelaySeconds != nil {
		s.gauge(jobDelay, *status.DelaySeconds)
	}
	if status.Ledger == nil {
		return
	}
	ledger := map[metrics.Outcome]int64{
		metrics.Written:  status.Written,
		metrics.Filtered: status.Filtered,
		metrics.Rejected: status.Rejected,
	}
	for outcome, rows := range ledger {
		s.counter(ledgerRows, rows, string(outcome))
	}
	for _, count := range status.FilterCounts[:min(len(status.FilterCounts), maxReasons)] {
		s.counter(filteredRows, count.Rows, count.Reason)
	}
	s.tables(status)
	s.verifications(status)
	s.gauge(pending, float64(status.Pending))
	s.gauge(unpublished, float64(status.Unpublished))
	for _, b := range status.Budgets {
		if b.Mode != dlq.Disable {
			s.budget(b)
		}
	}
}

func (s samples) tables(status *inspect.Status) {
	for _, t := range status.Tables {
		s.counter(tableChanges, t.Inserts, t.Table, "insert")
		s.counter(tableChanges, t.Updates, t.Table, "update")
		s.counter(tableChanges, t.Deletes, t.Table, "delete")
		s.counter(tableRejections, t.Rejections, t.Table)
		if t.DelaySeconds != nil {
			s.gauge(tableDelay, *t.DelaySeconds, t.Table)
		}
		if t.LastChange != nil {
			s.gauge(tableChangedAt, float64(t.LastChange.UnixMilli())/1000, t.Table)
		}
	}
}

func (s samples) verifications(status *inspect.Status) {
	worst := status.WorstVerifications()
	for _, v := range worst[:min(len(worst), metrics.MaxTables)] {
		s.gauge(tableDifferences, float64(v.Differences), v.Table)
		s.gauge(tableVerifiedAt, float64(v.At.UnixMilli())/1000, v.Table)
	}
}

func (s samples) budget(b inspect.Budget) {
	if b.MaxRecords > 0 {
		s.gauge(budgetUsed, shareOf(b.Rejected, b.MaxRecords), b.Stage, "max_error_records")
	}
	if b.StoppedBy == "max_error_ratio" { // by a row that is not in the counts
		s.gauge(budgetUsed, max(b.Ratio()/b.MaxRatio, 1), b.Stage, b.StoppedBy)
	} else if b.MaxRatio > 0 && b.Entered >= b.MinRecords {
		s.gauge(budgetUsed, b.Ratio()/b.MaxRatio, b.Stage, "max_error_ratio")
	}
	for _, table := range b.Tables[:min(len(b.Tables), metrics.MaxTables)] {
		s.gauge(rejectedShare, table.Ratio(), b.Stage, table.Table)
		s.gauge(alertLevel, float64(table.Level), b.Stage, table.Table)
	}
}
