package store

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/offsets"
)

// AddTruncation stores one of this generation, and puts it in the activity log.
func (j Job) AddTruncation(ctx context.Context, tx *db.Tx, t offsets.Truncation) error {
	values := "?, ?, ?, ?, ?, ?, " + tx.Dialect().Syntax().NowMillis
	err := insertOne(ctx, tx, truncations.InsertIfAbsent(), values, j.Name, j.Generation, t.Topic, t.Number, t.From, t.To)
	if err != nil {
		return err
	}
	outcome := fmt.Sprintf("moved back from offset %d to %d", t.To, t.From)
	action := dlq.Action{
		Who:       dlq.TheJob,
		Action:    "rewind",
		Selection: t.Partition.String(),
		Note:      t.String(),
		Outcome:   outcome,
	}
	_, err = j.Log(ctx, tx, action)
	return err
}

// Truncations returns all that have been stored.
func (j Job) Truncations(ctx context.Context, q db.Querier) (offsets.Truncations, error) {
	var all offsets.Truncations
	err := db.Select(ctx, q, func(rows *sql.Rows) error {
		var t offsets.Truncation
		var found int64
		err := rows.Scan(&t.Generation, &t.Topic, &t.Number, &t.From, &t.To, &found)
		t.Found = time.UnixMilli(found).UTC()
		all = append(all, t)
		return err
	}, `SELECT generation, topic, partition_id, from_offset, to_offset, found_at FROM `+nameOf(q, truncations)+`
		WHERE job = ? ORDER BY generation DESC, topic, partition_id`, j.Name)
	return all, err
}

// RaiseGeneration gives the rows that are read from now on letters that sort after all earlier ones.
func (j Job) RaiseGeneration(ctx context.Context, tx *db.Tx) (Job, error) {
	j.Generation++
	_, err := tx.ExecContext(ctx, "UPDATE "+nameOf(tx, jobs)+" SET generation = ? WHERE job = ?", j.Generation, j.Name)
	return j, err
}
