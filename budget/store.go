package budget

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/spillway/spillway/internal/books"
	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/sqldb"
	"github.com/spillway/spillway/row"
)

// Store holds one job's committed counts.
type Store struct{ Job string }

// Load returns the counts of a generation.
func (s Store) Load(ctx context.Context, q sqldb.Querier, generation int64) (map[job.Partition]Counts, error) {
	all := map[job.Partition]Counts{}
	err := sqldb.Select(ctx, q, func(rows *sql.Rows) error {
		var partition job.Partition
		var stage row.Stage
		var count Count
		if err := rows.Scan(&partition.Topic, &partition.Number, &stage, &count.Entered, &count.Rejected); err != nil {
			return err
		}
		if stage >= row.Stages {
			return fmt.Errorf("spillway_budgets has an unknown stage %d", uint8(stage))
		}
		counts := all[partition]
		counts[stage] = count
		all[partition] = counts
		return nil
	}, "SELECT topic, partition_id, stage, entered, rejected FROM spillway_budgets WHERE job = ? AND generation = ?", s.Job, generation)
	return all, err
}

// Save stores the counts of partitions that the transaction has fenced.
func (s Store) Save(ctx context.Context, tx *sqldb.Tx, generation int64, shares []Share) error {
	table := books.Budgets
	insert := sqldb.NewInsert(tx, table.Name, table.ColumnNames(), tx.Dialect().OnConflict(table.PrimaryKey, []string{"entered", "rejected"}))
	for _, share := range shares {
		for stage, count := range share.Counts {
			err := insert.Add(ctx, row.StringValue(s.Job), row.IntValue(generation), row.StringValue(share.Partition.Topic),
				row.IntValue(int64(share.Partition.Number)), row.IntValue(int64(stage)), row.IntValue(count.Entered), row.IntValue(count.Rejected))
			if err != nil {
				return err
			}
		}
	}
	return insert.Flush(ctx)
}
