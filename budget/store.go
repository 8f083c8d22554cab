package budget

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/row"
)

// Store holds one job's committed counts.
type Store struct{ Job string }

// Load returns the counts of a generation, by partition.
func (s Store) Load(ctx context.Context, q db.Querier, generation int64) (map[kafka.Partition]Counts, error) {
	all := map[kafka.Partition]Counts{}
	err := db.Select(ctx, q, func(rows *sql.Rows) error {
		var partition kafka.Partition
		var at cell
		var count Count
		if err := rows.Scan(&partition.Topic, &partition.Number, &at.Stage, &at.Table, &at.slotEnd, &count.Entered, &count.Rejected); err != nil {
			return err
		}
		if at.Stage >= row.Stages {
			return fmt.Errorf("spillway_budgets has an unknown stage %d", uint8(at.Stage))
		}
		if all[partition] == nil {
			all[partition] = Counts{}
		}
		all[partition][at] = count
		return nil
	}, "SELECT topic, partition_id, stage, table_path, slot_end, entered, rejected FROM spillway_budgets WHERE job = ? AND generation = ?", s.Job, generation)
	return all, err
}

// Totals returns the group's committed counts, within windows that end now.
func (s Store) Totals(ctx context.Context, q db.Querier, policy Policy, now int64) (Totals, error) {
	totals := Totals{}
	err := db.Select(ctx, q, func(rows *sql.Rows) error {
		var scope Scope
		var count Count
		err := rows.Scan(&scope.Stage, &scope.Table, &count.Entered, &count.Rejected)
		totals[scope] = count
		return err
	}, "SELECT stage, table_path, SUM(entered), SUM(rejected) FROM spillway_budgets WHERE job = ? AND generation = ? AND "+
		bySlot(&policy.Limits, ">", now)+" GROUP BY stage, table_path", s.Job, policy.Generation)
	return totals, err
}

// bySlot returns the condition that a slot's end is after its stage's horizon, or is not.
func bySlot(limits *Limits, comparison string, now int64) string {
	terms := make([]string, row.Stages)
	for stage, limit := range limits.Stages {
		terms[stage] = fmt.Sprintf("stage = %d AND slot_end %s %d", stage, comparison, limit.horizon(now))
	}
	return "(" + strings.Join(terms, " OR ") + ")"
}

// Save stores the counts of partitions that the transaction has fenced, and drops those that have expired.
func (s Store) Save(ctx context.Context, tx *db.Tx, g *Grant) error {
	table := store.Budgets
	text := row.StringValue
	number := row.IntValue
	insert := db.NewInsert(tx, table.Name, table.ColumnNames(), tx.Dialect().OnConflict(table.PrimaryKey, []string{"entered", "rejected"}))
	for i, share := range g.shares {
		if g.opensSlot[i] {
			_, err := tx.ExecContext(ctx, "DELETE FROM spillway_budgets WHERE job = ? AND generation = ? AND topic = ? AND partition_id = ? AND "+
				bySlot(&g.policy.Limits, "<=", g.now), s.Job, g.policy.Generation, share.Partition.Topic, share.Partition.Number)
			if err != nil {
				return err
			}
		}
		for at, count := range share.Counts {
			err := insert.Add(ctx, text(s.Job), number(g.policy.Generation), text(share.Partition.Topic), number(int64(share.Partition.Number)),
				number(int64(at.Stage)), text(at.Table), number(at.slotEnd), number(count.Entered), number(count.Rejected))
			if err != nil {
				return err
			}
		}
	}
	return insert.Flush(ctx)
}
