package store

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/pipeline/chain"
)

// Watermark is how far one transform's windows have closed in one partition.
type Watermark struct {
	chain.StateKey
	At int64
	// Earliest and Latest are the ends of the windows that have yet to be written.
	Earliest, Latest int64
}

// In returns the watermark's partition.
func (w Watermark) In() kafka.Partition {
	return kafka.Partition{Topic: w.Topic, Number: w.Partition}
}

// Watermarks returns those that have windows.
func (s TransformState) Watermarks(ctx context.Context, q db.Querier) (marks []Watermark, err error) {
	end := func(order string) string {
		return "(" + q.Dialect().Select(db.Query{
			Columns: "w.due",
			From:    nameOf(q, transformState) + " w",
			Where: fmt.Sprintf("w.job = m.job AND w.kind = %d", windowKind) +
				" AND w.topic = m.topic AND w.partition_id = m.partition_id AND w.name = m.name",
			OrderBy: "w.due " + order,
			Limit:   1,
		}) + ")"
	}
	err = db.Select(ctx, q, func(rows *sql.Rows) error {
		var w Watermark
		var earliest, latest sql.NullInt64
		err := rows.Scan(&w.Topic, &w.Partition, &w.Name, &w.At, &earliest, &latest)
		w.Earliest = earliest.Int64
		w.Latest = latest.Int64
		if earliest.Valid {
			marks = append(marks, w)
		}
		return err
	}, fmt.Sprintf("SELECT m.topic, m.partition_id, m.name, m.due, %s, %s FROM "+nameOf(q, transformState)+
		" m WHERE m.job = ? AND "+
		"m.kind = %d",
		end("ASC"), end("DESC"), watermarkKind), s.Job)
	return marks, err
}

// CloseAll raises a watermark to the end of its latest window.
func (s TransformState) CloseAll(ctx context.Context, tx *db.Tx, w Watermark) error {
	_, err := tx.ExecContext(
		ctx,
		fmt.Sprintf("UPDATE "+nameOf(tx, transformState)+" SET due = %d WHERE due < %[1]d AND %s", w.Latest,
			s.byID(tx, []string{stateID(w.StateKey)})),
	)
	return err
}

// Window is one that has closed. Nothing changes it any more.
type Window struct {
	ID      string
	Content []byte
}

// Closed returns the earliest windows that a watermark has passed.
func (s TransformState) Closed(
	ctx context.Context, q db.Querier, w Watermark, limit int,
) (windows []Window, err error) {
	query := db.Query{
		Columns: "state_id, content",
		From:    nameOf(q, transformState),
		Where: fmt.Sprintf("job = ? AND kind = %d AND topic = ? AND partition_id = ? AND name = ? AND due <= %d",
			windowKind, w.At),
		OrderBy: "due",
		Limit:   limit,
	}
	err = db.Select(ctx, q, func(rows *sql.Rows) error {
		var window Window
		err := rows.Scan(&window.ID, &window.Content)
		windows = append(windows, window)
		return err
	}, q.Dialect().Select(query), s.Job, w.Topic, w.Partition, w.Name)
	return windows, err
}
