package store

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

// passes is the log of which version of the job file has committed which offsets. It gains a row only when the
// version or the generation changes.
var passes = db.TableDef{
	Name: row.TableName{Name: "spillway_passes"},
	Columns: []db.Column{
		jobColumn, topicColumn, partitionColumn, large("pass"), large("generation"), name("topic_id", 32),
		name("file_version", 64), large("first_offset"), large("end_offset"), large("started_at"),
	},
	PrimaryKey: []string{"job", "topic", "partition_id", "pass"},
}

// StillOpen is the End of a pass that reaches to its partition's position.
const StillOpen = -1

// Pass is a run of offsets that one version of the job file has committed.
type Pass struct {
	Number, Generation int64
	TopicID            string
	// FileVersion is empty for what format 1 committed. First is then only an estimate.
	FileVersion string
	First, End  int64
	StartedAt   time.Time
}

// Passes returns those of each partition, in order.
func (j Job) Passes(ctx context.Context, q db.Querier) (map[kafka.Partition][]Pass, error) {
	return j.selectPasses(ctx, q, db.Query{Where: "job = ?", OrderBy: "pass"}, j.Name)
}

func (j Job) selectPasses(
	ctx context.Context, q db.Querier, query db.Query, args ...any,
) (map[kafka.Partition][]Pass, error) {
	found := map[kafka.Partition][]Pass{}
	scan := func(rows *sql.Rows) error {
		var in kafka.Partition
		var p Pass
		var started int64
		err := rows.Scan(&in.Topic, &in.Number, &p.Number, &p.Generation, &p.TopicID, &p.FileVersion, &p.First, &p.End,
			&started)
		p.StartedAt = time.UnixMilli(started)
		found[in] = append(found[in], p)
		return err
	}
	query.Columns = strings.Join(passes.ColumnNames()[1:], ", ")
	query.From = nameOf(q, passes)
	if err := db.Select(ctx, q, scan, q.Dialect().Select(query), args...); err != nil {
		return nil, fmt.Errorf("read spillway_passes: %w", err)
	}
	return found, nil
}

// BeginPass notes that a version of the job file commits from a position on, unless it has committed up to there.
// The transaction must hold the position.
func (j Job) BeginPass(ctx context.Context, tx *db.Tx, from offsets.Position, fileVersion string) error {
	const inPartition = "job = ? AND topic = ? AND partition_id = ?"
	latest := db.Query{Where: inPartition, OrderBy: "pass DESC", Limit: 1}
	found, err := j.selectPasses(ctx, tx, latest, j.Name, from.Topic, from.Number)
	if err != nil {
		return err
	}
	var last Pass
	for _, last = range found[from.Partition] {
		if last.End == StillOpen && last.Generation == j.Generation && last.FileVersion == fileVersion {
			return nil
		}
	}
	if last.End == StillOpen {
		_, err = tx.ExecContext(ctx, "UPDATE "+nameOf(tx, passes)+" SET end_offset = ? WHERE "+inPartition+" AND pass = ?",
			from.Next.Offset, j.Name, from.Topic, from.Number, last.Number)
	}
	if err == nil {
		err = insertOne(ctx, tx, passes.Insert(), "?, ?, ?, ?, ?, ?, ?, ?, ?, ?", j.Name, from.Topic, from.Number,
			last.Number+1, j.Generation, from.TopicID, fileVersion, from.Next.Offset, StillOpen, time.Now().UnixMilli())
	}
	if err != nil {
		return fmt.Errorf("write spillway_passes: %w", err)
	}
	return nil
}

// endPasses comes before the positions are moved.
func (s Positions) endPasses(ctx context.Context, tx *db.Tx) error {
	_, err := tx.ExecContext(ctx, "UPDATE "+nameOf(tx, passes)+" SET end_offset = (SELECT next_offset FROM "+
		nameOf(tx, PositionsTable)+` p WHERE p.job = spillway_passes.job AND p.topic = spillway_passes.topic
		AND p.partition_id = spillway_passes.partition_id) WHERE job = ? AND end_offset = ?`, s.Job, StillOpen)
	return err
}
