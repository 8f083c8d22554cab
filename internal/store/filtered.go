package store

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/row"
)

// filteredCounts breaks the ledger's filtered rows down by reason. The position rows protect it.
var filteredCounts = db.TableDef{
	Name:       row.TableName{Name: "spillway_filtered"},
	Columns:    []db.Column{jobColumn, topicColumn, partitionColumn, name("reason", 200), large("filtered")},
	PrimaryKey: []string{"job", "topic", "partition_id", "reason"},
}

// FilterKey is a reason for filtering rows of one partition.
type FilterKey struct {
	kafka.Partition
	Reason string
}

// FilterCount is how many rows a job has filtered for one reason.
type FilterCount struct {
	Reason string `json:"reason"`
	Rows   int64  `json:"rows"`
}

// CountFiltered adds to the counts of partitions that the transaction holds.
func (j Job) CountFiltered(ctx context.Context, tx *db.Tx, counts map[FilterKey]int64) error {
	into := filteredCounts.Upsert()
	into.Add = []string{"filtered"}
	insert := newInserter(tx, into).Later()
	for key, count := range counts {
		reason := db.Storable(key.Reason, 200)
		err := insert.Add(
			ctx,
			textValue(j.Name),
			textValue(key.Topic),
			intValue(key.Number),
			textValue(reason),
			intValue(count),
		)
		if err != nil {
			return err
		}
	}
	return insert.Flush(ctx)
}

// FilterCounts returns the job's counts, the largest first.
func (j Job) FilterCounts(ctx context.Context, q db.Querier) ([]FilterCount, error) {
	counts := []FilterCount{}
	scan := func(rows *sql.Rows) error {
		var count FilterCount
		err := rows.Scan(&count.Reason, &count.Rows)
		counts = append(counts, count)
		return err
	}
	query := "SELECT reason, SUM(filtered) FROM " + nameOf(q, filteredCounts) +
		" WHERE job = ? GROUP BY reason ORDER BY 2 DESC, reason"
	if err := db.Select(ctx, q, scan, query, j.Name); err != nil {
		return nil, fmt.Errorf("read spillway_filtered: %w", err)
	}
	return counts, nil
}
