package processor

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

const (
	// ProgressInterval is how often a member logs its progress, unless it is told otherwise.
	ProgressInterval = 10 * time.Second
	barInterval      = 200 * time.Millisecond
	// Of the causes of an interval's letters, maxCauses are told apart and loggedCauses get a line.
	maxCauses    = 1000
	loggedCauses = 5
)

type cause struct {
	stage        row.Stage
	code         row.Code
	table, field string
}

// journal is what a member has to tell of its work.
type journal struct {
	mu sync.Mutex
	// ledger counts the rows that this member has committed.
	ledger offsets.Ledger
	// causes counts the letters since the last line.
	causes map[cause]int
	// began and reached are offsets, of every member's partitions.
	began, reached map[kafka.Partition]int64
}

func newJournal() *journal {
	return &journal{causes: map[cause]int{}, began: map[kafka.Partition]int64{}, reached: map[kafka.Partition]int64{}}
}

func (j *journal) addLetters(rejectedRows []dlq.RejectedRow) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, f := range rejectedRows {
		c := cause{stage: f.Stage, code: f.Rejection.Code, table: f.Table, field: strings.Join(f.Rejection.Fields, ",")}
		if len(j.causes) < maxCauses || j.causes[c] > 0 {
			j.causes[c]++
		}
	}
}

func (j *journal) addPositions(positions []offsets.Position) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, p := range positions {
		if _, known := j.began[p.Partition]; !known {
			j.began[p.Partition] = p.Next.Offset
		}
		j.reached[p.Partition] = max(j.reached[p.Partition], p.Next.Offset)
	}
}

// toward counts the messages of a run that stops at some ends.
func (j *journal) toward(ends map[kafka.Partition]int64) (done, total int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for partition, began := range j.began {
		end := max(ends[partition], began)
		done = done + min(j.reached[partition], end) - began
		total = total + end - began
	}
	return done, total
}

func (j *journal) addRows(rows offsets.Ledger) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.ledger.Add(rows)
}

func (j *journal) committed() offsets.Ledger {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.ledger
}

// clearLedger follows the rollback of an ALL_OR_NOTHING run.
func (j *journal) clearLedger() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.ledger = offsets.Ledger{}
}

// logProgress writes a line at an interval, unless nothing has happened.
func (j *journal) logProgress(ctx context.Context, log *slog.Logger, interval time.Duration) {
	var last offsets.Ledger
	for sleep(ctx, interval) {
		now := j.committed()
		if now != last {
			log.Info("progress",
				"consumed", now.Consumed, "written", now.Written, "filtered", now.Filtered, "rejected", now.Rejected,
				"rows_per_second", int64(float64(now.Consumed-last.Consumed)/interval.Seconds()))
		}
		last = now
		j.logCauses(log)
	}
}

// logCauses sums up the letters since it last did, and quotes none.
func (j *journal) logCauses(log *slog.Logger) {
	j.mu.Lock()
	counts := j.causes
	j.causes = map[cause]int{}
	j.mu.Unlock()
	causes := slices.SortedFunc(maps.Keys(counts), func(a, b cause) int { return cmp.Compare(counts[b], counts[a]) })
	for _, c := range causes[:min(len(causes), loggedCauses)] {
		log.Warn("new dead letters",
			"letters", counts[c], "stage", c.stage, "code", c.code, "table", c.table, "field", c.field)
	}
	if len(causes) > loggedCauses {
		log.Warn("new dead letters have more causes; see `spillway dlq stats`", "causes", len(causes))
	}
}

func (j *journal) showProgress(ctx context.Context, ends map[kafka.Partition]int64, show func(done, total int64)) {
	for show != nil && sleep(ctx, barInterval) {
		if done, total := j.toward(ends); total > 0 {
			show(done, total)
		}
	}
}
