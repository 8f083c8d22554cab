package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
)

// Truncation is a run of offsets that the job had passed, and whose messages Kafka then lost.
type Truncation struct {
	kafka.Partition
	// From is the first of the offsets, and To the one after the last.
	From, To int64
	// Generation is the first in which they stand for other messages. It and Found are set once it is stored.
	Generation int64
	Found      time.Time
}

func (t Truncation) String() string {
	return fmt.Sprintf("Kafka no longer has the messages that were at offsets %d to %d of %s, "+
		"as after an unclean leader election; rows and letters that were written from them stay, "+
		"and the job goes on from offset %[1]d of the new log", t.From, t.To-1, t.Partition)
}

// Truncations are a job's, newest first.
type Truncations []Truncation

// Lost reports whether Kafka has lost the message that a generation read at an offset.
func (all Truncations) Lost(partition kafka.Partition, generation, offset int64) bool {
	return slices.ContainsFunc(all, func(t Truncation) bool {
		return t.Partition == partition && generation < t.Generation && offset >= t.From
	})
}

// AddTruncation stores one of this generation, and puts it in the activity log.
func (j Job) AddTruncation(ctx context.Context, tx *db.Tx, t Truncation) error {
	d := tx.Dialect()
	statement := "INSERT INTO spillway_truncations (job, generation, topic, partition_id, from_offset, to_offset, found_at) " +
		"VALUES (?, ?, ?, ?, ?, ?, " + d.Syntax().NowMillis + ")" + d.OnConflict(truncations.PrimaryKey, nil)
	if _, err := tx.ExecContext(ctx, statement, j.Name, j.Generation, t.Topic, t.Number, t.From, t.To); err != nil {
		return err
	}
	outcome := fmt.Sprintf("moved back from offset %d to %d", t.To, t.From)
	action := Action{Who: TheJob, Action: "rewind", Selection: t.Partition.String(), Note: t.String(), Outcome: outcome}
	_, err := j.Log(ctx, tx, action)
	return err
}

// Truncations returns all that have been stored.
func (j Job) Truncations(ctx context.Context, q db.Querier) (Truncations, error) {
	var all Truncations
	err := db.Select(ctx, q, func(rows *sql.Rows) error {
		var t Truncation
		var found int64
		err := rows.Scan(&t.Generation, &t.Topic, &t.Number, &t.From, &t.To, &found)
		t.Found = time.UnixMilli(found).UTC()
		all = append(all, t)
		return err
	}, `SELECT generation, topic, partition_id, from_offset, to_offset, found_at FROM spillway_truncations
		WHERE job = ? ORDER BY generation DESC, topic, partition_id`, j.Name)
	return all, err
}

// RaiseGeneration gives the rows that are read from now on letters that sort after all earlier ones.
func (j Job) RaiseGeneration(ctx context.Context, tx *db.Tx) (Job, error) {
	j.Generation++
	_, err := tx.ExecContext(ctx, "UPDATE spillway_jobs SET generation = ? WHERE job = ?", j.Generation, j.Name)
	return j, err
}
