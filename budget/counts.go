package budget

import (
	"maps"

	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/row"
)

// Scope is what a count is of: a stage, or one table's rows in it. Tables are counted only where there are alerts.
type Scope struct {
	Stage row.Stage
	// Table is empty for the whole stage.
	Table string
}

// Count is the source rows that have entered a scope, and those of them that it rejected.
type Count struct {
	Entered  int64 `json:"entered"`
	Rejected int64 `json:"rejected"`
}

// Ratio returns the rejected share, which is 0 of no rows.
func (c Count) Ratio() float64 { return float64(c.Rejected) / float64(max(c.Entered, 1)) }

func (c Count) plus(other Count) Count {
	return Count{Entered: c.Entered + other.Entered, Rejected: c.Rejected + other.Rejected}
}

// Totals are the whole group's counts, within their windows.
type Totals map[Scope]Count

// Cell is a scope in one slot of time, which is named by its end in milliseconds. Without a window that is 0.
type Cell struct {
	Scope
	SlotEnd int64
}

// Counts are those that one partition has committed. They only rise, until their slots expire.
type Counts map[Cell]Count

// raise takes over what is higher in other counts, so that hearing of a commit twice or late does no harm.
func (c Counts) raise(other Counts) {
	for at, count := range other {
		c[at] = Count{Entered: max(c[at].Entered, count.Entered), Rejected: max(c[at].Rejected, count.Rejected)}
	}
}

func (c Counts) expire(limits *Limits, now int64) {
	maps.DeleteFunc(c, func(at Cell, _ Count) bool { return at.SlotEnd <= limits.Stages[at.Stage].horizon(now) })
}

// PartitionCounts is some or all of a partition's counts, as of one commit by one owner.
type PartitionCounts struct {
	Partition kafka.Partition
	Epoch     int64
	// Consumed counts the partition's rows at that commit, which tells a later commit from an earlier one.
	Consumed int64
	Counts   Counts
}

func (s PartitionCounts) isLaterThan(other PartitionCounts) bool {
	return s.Epoch > other.Epoch || s.Epoch == other.Epoch && s.Consumed > other.Consumed
}
