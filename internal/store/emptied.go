package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/kafka"
)

// Mark is the latest TRUNCATE of a source table that the job has applied.
type Mark struct {
	SourceID
	Generation, Offset int64
	// Partitions is how many the topic had.
	Partitions int32
	Position   event.Position
}

// Time returns when the source was truncated, in milliseconds, or 0 if its event did not say.
func (m *Mark) Time() int64 { return cmp.Or(m.Position.ChangedAt, m.Position.SentAt) }

// Side says on which side of a truncate an event is.
type Side uint8

// The sides. An event on an UnknownSide may be on either.
const (
	UnknownSide Side = iota
	Before
	After
)

// SideOf places an event of the mark's table. In the mark's own partition no clock may overrule the offsets, and an
// event with no place in the log counts as After: if it is read again, so is the truncate.
func (m *Mark) SideOf(partition kafka.Partition, position event.Position) Side {
	order, known := position.Compare(m.Position)
	switch {
	case partition == m.Partition && (!known || !position.SharesLog(m.Position)):
		return After
	case known && order < 0:
		return Before
	case known, partition.Number >= m.Partitions:
		return After
	default:
		return UnknownSide
	}
}

// Marks are those of some topics.
type Marks map[markID]*Mark

type markID struct{ topic, table string }

// Find returns the mark of a topic's source table, or nil.
func (m Marks) Find(topic, table string) *Mark {
	if len(m) == 0 {
		return nil
	}
	return m[markID{topic, SourceTable(table)}]
}

// Marks reads those of some topics. They stay true while the transaction holds a partition of each.
func (j Job) Marks(ctx context.Context, q db.Querier, topics []string) (Marks, error) {
	marks := Marks{}
	scan := func(rows *sql.Rows) error {
		var m Mark
		var position []byte
		if err := rows.Scan(&m.Topic, &m.Table, &m.Number, &m.Generation, &m.Offset, &m.Partitions, &position); err != nil {
			return err
		}
		marks[markID{m.Topic, m.Table}] = &m
		return json.Unmarshal(position, &m.Position)
	}
	d := q.Dialect()
	query := "SELECT topic, source_table, partition_id, generation, source_offset, topic_partitions, source_position " +
		"FROM " + nameOf(q, emptied) + " WHERE job = " + db.Literal(d, j.Name) + " AND " + db.In(d, "topic", topics)
	if err := db.Select(ctx, q, scan, query); err != nil {
		return nil, fmt.Errorf("read spillway_emptied: %w", err)
	}
	return marks, nil
}

// SaveMark replaces the mark of a source table.
func (j Job) SaveMark(ctx context.Context, tx *db.Tx, m *Mark) error {
	position, err := json.Marshal(m.Position)
	if err != nil {
		return err
	}
	err = insertOne(ctx, tx, overwriteAll(emptied), "?, ?, ?, ?, ?, ?, ?, ?",
		j.Name, m.Topic, m.Table, m.Number, m.Generation, m.Offset, m.Partitions, string(position))
	if err != nil {
		return fmt.Errorf("write spillway_emptied: %w", err)
	}
	return nil
}
