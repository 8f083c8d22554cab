package store

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// Sink implements sink.Store for one job.
type Sink struct{ Job string }

// IsCurrent implements sink.Store.
func (Sink) IsCurrent(ctx context.Context, q db.Querier) (bool, error) {
	found, err := Format(ctx, q)
	return found == Version, err
}

// PreparedTables returns the tables whose save modes have been applied.
func (j Sink) PreparedTables(ctx context.Context, q db.Querier) ([]sink.PreparedTable, error) {
	var tables []sink.PreparedTable
	err := db.Select(ctx, q, func(rows *sql.Rows) error {
		var table sink.PreparedTable
		var created int
		err := rows.Scan(&table.Name.Schema, &table.Name.Name, &table.FoundIn, &created)
		table.Created = created != 0
		table.Unfinished = created == beingCreated
		tables = append(tables, table)
		return err
	}, "SELECT table_schema, table_name, found_in, created FROM "+nameOf(q, preparedTables)+" WHERE job = ?", j.Job)
	return tables, err
}

// MarkPrepared records that a table is ready for rows.
func (j Sink) MarkPrepared(ctx context.Context, q db.Querier, table sink.PreparedTable) error {
	created := db.Flag(table.Created).Int()
	if table.Unfinished {
		created = beingCreated
	}
	updated := []string{"found_in"}
	if table.Created { // which a table never stops being
		updated = append(updated, "created")
	}
	return insertOne(ctx, q, preparedTables.Upsert(updated...), "?, ?, ?, ?, ?",
		j.Job, table.Name.Schema, table.Name.Name, table.FoundIn, created)
}

// beingCreated is the value of the column created, besides 0 and 1, for a table that is about to be made.
const beingCreated = 2

// LogChange implements sink.Store.
func (j Sink) LogChange(ctx context.Context, q db.Querier, change sink.TableChange) error {
	_, err := Job{Name: j.Job}.Log(ctx, q, dlq.Action{
		Who:       dlq.TheJob,
		Action:    "schema",
		Selection: change.Table.String(),
		Note:      strings.Join(change.Statements, "; "),
		Outcome:   change.Summary,
	})
	return err
}

// TableChanges returns the summaries of what LogChange has logged, by table.
func (j Job) TableChanges(ctx context.Context, q db.Querier) (map[string][]string, error) {
	changes := map[string][]string{}
	err := db.Select(ctx, q, func(rows *sql.Rows) error {
		var table, summary string
		err := rows.Scan(&table, &summary)
		changes[table] = append(changes[table], summary)
		return err
	}, "SELECT selection, outcome FROM "+nameOf(q, activity)+" WHERE job = ? AND action = 'schema'", j.Name)
	if err != nil {
		return nil, fmt.Errorf("read spillway_activity: %w", err)
	}
	return changes, nil
}

// PreparedTableNames implements offsets.Store.
func (j Job) PreparedTableNames(ctx context.Context, q db.Querier) ([]row.TableName, error) {
	tables, err := Sink{Job: j.Name}.PreparedTables(ctx, q)
	names := make([]row.TableName, len(tables))
	for i, table := range tables {
		names[i] = table.Name
	}
	return names, err
}

// HasPendingLetter implements sink.Store. A letter that has not kept its message may have any key.
func (j Sink) HasPendingLetter(ctx context.Context, q db.Querier, before *kgo.Record, after int64) (bool, error) {
	state, err := Read(ctx, q, j.Job)
	if err != nil {
		return false, err
	}
	span := dlq.Span{
		Partition: kafka.Partition{Topic: before.Topic, Number: before.Partition},
		First:     after + 1,
		Last:      before.Offset - 1,
	}
	condition := state.Letters().inSpan(q, span) + " AND status = 'pending'"
	if len(before.Key) > 0 {
		key := string(q.Dialect().AppendLiteral(nil, row.BytesValue(before.Key)))
		condition += " AND (original_size < 0 OR original_key = " + key + " OR EXISTS (SELECT 1 FROM " +
			nameOf(q, messagesTable) + " m WHERE m.message_id = l.message_id AND m.field = 0 AND m.bytes = " + key + "))"
	}
	return db.Exists(ctx, q, nameOf(q, lettersTable)+" l", condition)
}
