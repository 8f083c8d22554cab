// Package metrics counts one member's work, for /metrics.
package metrics

import (
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/row"
)

const (
	// JobLabel is not "job", which Prometheus keeps for the scrape's own.
	JobLabel = "job_name"
	// MaxTables bounds the series, since messages choose their tables' names.
	MaxTables   = 500
	otherTables = "(others)"
)

// Outcome is one of the ledger's three.
type Outcome string

// The outcomes.
const (
	Written  Outcome = "written"
	Filtered Outcome = "filtered"
	Rejected Outcome = "rejected"
)

// RowLabels is what became of a source row. Stage is the last that it entered.
type RowLabels struct {
	Outcome Outcome
	Stage   row.Stage
	Table   string
	Code    row.Code
}

// Member counts one process's work since it started.
type Member struct {
	Registry *prometheus.Registry

	rows       *prometheus.CounterVec
	commits    prometheus.Histogram
	transforms []transform

	mu     sync.Mutex
	tables map[string]bool
}

type transform struct{ in, out, seconds prometheus.Counter }

// NewMember returns the metrics of a member that is ready when ready returns nil.
func NewMember(jobName string, links []chain.Link, ready func() error) *Member {
	m := &Member{Registry: prometheus.NewRegistry(), tables: map[string]bool{}}
	registry := prometheus.WrapRegistererWith(prometheus.Labels{JobLabel: jobName}, m.Registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		vector := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
		registry.MustRegister(vector)
		return vector
	}
	m.rows = counter("spillway_rows_total",
		"Source rows that this member has committed, by the last stage that they entered.", "outcome", "stage", "table",
		"code")
	in := counter("spillway_transform_rows_in_total", "Rows given to a transform.", "position", "transform")
	out := counter("spillway_transform_rows_out_total", "Rows that a transform has emitted.", "position", "transform")
	seconds := counter("spillway_transform_seconds_total", "Time spent in a transform.", "position", "transform")
	for _, link := range links {
		labels := []string{strconv.Itoa(link.Position), link.Name}
		m.transforms = append(m.transforms,
			transform{in.WithLabelValues(labels...), out.WithLabelValues(labels...), seconds.WithLabelValues(labels...)})
	}
	m.commits = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name:    "spillway_commit_seconds",
		Help:    "Time that a batch's transaction took, isolating its bad rows included.",
		Buckets: prometheus.ExponentialBuckets(0.002, 2, 15),
	})
	registry.MustRegister(m.commits, prometheus.NewGaugeFunc(
		prometheus.GaugeOpts{
			Name: "spillway_member_ready",
			Help: "1 while this member is in its group and no server is failing it.",
		},
		func() float64 { return Flag(ready() == nil) },
	))
	return m
}

// Flag is a condition as a gauge has it.
func Flag(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// CountRows adds committed rows.
func (m *Member) CountRows(labels RowLabels, rows int64) {
	m.rows.WithLabelValues(string(labels.Outcome), labels.Stage.String(), m.tableLabel(labels.Table), string(labels.Code)).
		Add(float64(rows))
}

func (m *Member) tableLabel(table string) string {
	table = db.Storable(table, 255)
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.tables[table] && len(m.tables) == MaxTables {
		return otherTables
	}
	m.tables[table] = true
	return table
}

// CountCommit adds a transaction.
func (m *Member) CountCommit(took time.Duration) { m.commits.Observe(took.Seconds()) }

// CountTransform adds the work of the chain's link at an index.
func (m *Member) CountTransform(index int, meter chain.Meter) {
	t := m.transforms[index]
	t.in.Add(float64(meter.In))
	t.out.Add(float64(meter.Out))
	t.seconds.Add(meter.Time.Seconds())
}
