package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"fmt"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/schema"
	"github.com/spillway/spillway/row"
)

// The ids in these tables are digests.
var (
	// sourceAlters has what the source's events have said about the names of its columns.
	sourceAlters = db.TableDef{
		Name:       row.TableName{Name: "spillway_renames"},
		Columns:    []db.Column{jobColumn, opaque("source_id", 32), opaque("alter_id", 32), text("content")},
		PrimaryKey: []string{"job", "source_id", "alter_id"},
	}
	// renameMarks has how far each table that the job made has followed those of a source table.
	renameMarks = db.TableDef{
		Name:       row.TableName{Name: "spillway_rename_marks"},
		Columns:    []db.Column{jobColumn, opaque("table_id", 32), opaque("source_id", 32), text("content")},
		PrimaryKey: []string{"job", "table_id", "source_id"},
	}
)

func digestOf(content string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(content))) }

// selectJSON decodes the one column of each row of a query.
func selectJSON[T any](ctx context.Context, q db.Querier, query string, args ...any) (all []T, err error) {
	err = db.Select(ctx, q, func(rows *sql.Rows) error {
		var content []byte
		if err := rows.Scan(&content); err != nil {
			return err
		}
		all = append(all, *new(T))
		return json.Unmarshal(content, &all[len(all)-1])
	}, query, args...)
	return all, err
}

// Alters implements sink.Store.
func (j Sink) Alters(ctx context.Context, q db.Querier, source string) ([]event.Alter, error) {
	query := "SELECT content FROM " + nameOf(q, sourceAlters) + " WHERE job = ? AND source_id = ?"
	alters, err := selectJSON[event.Alter](ctx, q, query, j.Job, digestOf(source))
	if err != nil {
		return nil, fmt.Errorf("read spillway_renames: %w", err)
	}
	return alters, nil
}

// SaveAlters implements sink.Store.
func (j Sink) SaveAlters(ctx context.Context, q db.Querier, alters []event.Alter) error {
	insert := newInserter(q, sourceAlters.InsertIfAbsent())
	for _, alter := range alters {
		content, err := json.Marshal(alter)
		if err != nil {
			return err
		}
		// A statement that the connector sends again has another offset, and must get the same id.
		position := alter.Place.Position
		id := digestOf(fmt.Sprint(alter.Server, position.At, position.ChangedAt, alter.Renames, alter.Effect))
		err = insert.Add(ctx, row.StringValue(j.Job), row.StringValue(digestOf(alter.Table)), row.StringValue(id),
			row.StringValue(string(content)))
		if err != nil {
			return err
		}
	}
	return insert.Flush(ctx)
}

// CountAlters implements sink.Store.
func (j Sink) CountAlters(ctx context.Context, q db.Querier) (count int64, err error) {
	err = db.Select(ctx, q, db.Into(&count), "SELECT COUNT(*) FROM "+nameOf(q, sourceAlters)+" WHERE job = ?", j.Job)
	return count, err
}

// RenameMark implements sink.Store.
func (j Sink) RenameMark(ctx context.Context, q db.Querier, table row.TableName, source string) (*schema.Mark, error) {
	query := "SELECT content FROM " + nameOf(q, renameMarks) + " WHERE job = ? AND table_id = ? AND source_id = ?"
	marks, err := selectJSON[schema.Mark](ctx, q, query, j.Job, digestOf(table.String()), digestOf(source))
	if err != nil {
		return nil, fmt.Errorf("read spillway_rename_marks: %w", err)
	}
	if marks == nil {
		return nil, nil
	}
	return &marks[0], nil
}

// HasOtherMark implements sink.Store.
func (j Sink) HasOtherMark(ctx context.Context, q db.Querier, table row.TableName, source string) (bool, error) {
	return db.Exists(ctx, q, nameOf(q, renameMarks), "job = ? AND table_id = ? AND source_id <> ?",
		j.Job, digestOf(table.String()), digestOf(source))
}

// SaveRenameMark implements sink.Store.
func (j Sink) SaveRenameMark(
	ctx context.Context, q db.Querier, table row.TableName, source string, mark schema.Mark,
) error {
	content, err := json.Marshal(mark)
	if err != nil {
		return err
	}
	return insertOne(ctx, q, overwriteAll(renameMarks), "?, ?, ?, ?",
		j.Job, digestOf(table.String()), digestOf(source), string(content))
}

// NextOffset implements sink.Store.
func (j Sink) NextOffset(ctx context.Context, q db.Querier, partition kafka.Partition) (int64, error) {
	all, err := Positions(j).List(ctx, q)
	for _, position := range all {
		if position.Partition == partition {
			return position.Next.Offset, nil
		}
	}
	return 0, err
}
