package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

// replays has each letter that a replay has written, numbered in the order in which its partition took them.
// It outlives the letter.
var replays = db.TableDef{
	Name: row.TableName{Name: "spillway_replays"},
	Columns: []db.Column{
		jobColumn, topicColumn, partitionColumn, large("number"), letterColumn, large("source_offset"),
		small("source_index"), small("source_rows"), name("action_id", 32), small("repaired"), small("forced"),
		large("position_then"),
	},
	PrimaryKey: []string{"job", "topic", "partition_id", "number"},
}

// Replay is the writing of one letter.
type Replay struct {
	// Number is given when it is saved.
	Number   int64
	LetterID string
	offsets.Cursor
	SourceRows       int32
	ActionID         string
	Repaired, Forced bool
	// Position is the partition's next offset at that time. It too is given when the replay is saved.
	Position int64
}

// SaveReplays adds to those of a partition that the transaction holds.
func (j Job) SaveReplays(ctx context.Context, tx *db.Tx, partition kafka.Partition, written []Replay) error {
	if len(written) == 0 {
		return nil
	}
	var last, position int64
	const inPartition = " WHERE job = ? AND topic = ? AND partition_id = ?"
	query := "SELECT COALESCE((SELECT MAX(number) FROM " + nameOf(tx, replays) + inPartition + "), 0), next_offset FROM " +
		nameOf(tx, PositionsTable) + inPartition
	in := []any{j.Name, partition.Topic, partition.Number}
	if err := db.Select(ctx, tx, db.Into(&last, &position), query, slices.Concat(in, in)...); err != nil {
		return err
	}
	rows := make([][]row.Value, len(written))
	for i, r := range written {
		rows[i] = []row.Value{
			textValue(j.Name), textValue(partition.Topic), intValue(partition.Number), intValue(last + 1 + int64(i)),
			textValue(r.LetterID), intValue(r.Offset), intValue(r.Index), intValue(r.SourceRows), textValue(r.ActionID),
			db.Flag(r.Repaired), db.Flag(r.Forced), intValue(position),
		}
	}
	table := db.Untyped(place(tx.Dialect(), replays.Name), replays.ColumnNames())
	return db.LoadOrInsert(ctx, tx, table, rows, nil, nil)
}

// LastReplays returns the number of the latest replay in each partition that has any.
func (j Job) LastReplays(ctx context.Context, q db.Querier) (map[kafka.Partition]int64, error) {
	found := map[kafka.Partition]int64{}
	scan := func(rows *sql.Rows) error {
		var partition kafka.Partition
		var number int64
		err := rows.Scan(&partition.Topic, &partition.Number, &number)
		found[partition] = number
		return err
	}
	query := "SELECT topic, partition_id, MAX(number) FROM " + nameOf(q, replays) +
		" WHERE job = ? GROUP BY topic, partition_id"
	if err := db.Select(ctx, q, scan, query, j.Name); err != nil {
		return nil, fmt.Errorf("read spillway_replays: %w", err)
	}
	return found, nil
}

// ReplaysAfter returns a page of a partition's replays after a number, of those made at an offset or later.
func (j Job) ReplaysAfter(
	ctx context.Context, q db.Querier, partition kafka.Partition, number, offset int64,
) ([]Replay, error) {
	var page []Replay
	scan := func(rows *sql.Rows) error {
		var r Replay
		err := rows.Scan(&r.Number, &r.LetterID, &r.Offset, &r.Index, &r.SourceRows, &r.ActionID, &r.Repaired, &r.Forced,
			&r.Position)
		page = append(page, r)
		return err
	}
	query := q.Dialect().Select(db.Query{
		Columns: strings.Join(replays.ColumnNames()[3:], ", "),
		From:    nameOf(q, replays),
		Where:   "job = ? AND topic = ? AND partition_id = ? AND number > ? AND position_then >= ?",
		OrderBy: "number",
		Limit:   dlq.PageLetters,
	})
	if err := db.Select(ctx, q, scan, query, j.Name, partition.Topic, partition.Number, number, offset); err != nil {
		return nil, fmt.Errorf("read spillway_replays: %w", err)
	}
	return page, nil
}

// Repair returns how a replay changed its letters, or nil if that was not kept or has been purged.
func (j Job) Repair(ctx context.Context, q db.Querier, action string) (repair []byte, err error) {
	query := "SELECT repair FROM " + nameOf(q, activity) + " WHERE job = ? AND action_id = ?"
	err = db.Select(ctx, q, db.Into(&repair), query, j.Name, action)
	return repair, err
}
