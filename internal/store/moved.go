package store

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// movedValues holds the large values of a row between the delete of its old key and the insert of its new one.
var movedValues = db.TableDef{
	Name: row.TableName{Name: "spillway_moved_values"},
	Columns: []db.Column{jobColumn, opaque("move_id", 32), name("column_name", 255), blob("content"),
		large("saved_at")},
	PrimaryKey: []string{"job", "move_id", "column_name"},
}

// movedRow implements sink.MovedValues for a row whose key is being changed.
type movedRow struct{ job, id string }

// MovedValues implements sink.Store.
func (j Sink) MovedValues(id string) sink.MovedValues { return movedRow{job: j.Job, id: id} }

func (m movedRow) scope(d db.Dialect) string {
	return "job = " + db.Literal(d, m.job) + " AND move_id = " + db.Literal(d, m.id)
}

// Save stores values by their columns, but for one that no statement could hold. It purges those that no insert
// has taken in keepFor.
func (m movedRow) Save(ctx context.Context, tx *db.Tx, values map[string][]byte, keepFor time.Duration) error {
	d := tx.Dialect()
	var now int64
	if err := db.Select(ctx, tx, db.Into(&now), "SELECT "+d.Syntax().NowMillis); err != nil {
		return err
	}
	purge := fmt.Sprintf("DELETE FROM "+nameOf(tx, movedValues)+" WHERE job = %s AND saved_at < %d", db.Literal(d, m.job),
		now-keepFor.Milliseconds())
	if _, err := tx.ExecContext(ctx, purge); err != nil {
		return err
	}
	// A delete that is read again may find a later row under the old key, so the first values stay.
	insert := newInserter(tx, movedValues.InsertIfAbsent())
	for column, content := range values {
		if 3*len(content) > d.MaxStatement() {
			continue
		}
		err := insert.Add(ctx, row.StringValue(m.job), row.StringValue(m.id), row.StringValue(column),
			row.BytesValue(content), row.IntValue(now))
		if err != nil {
			return err
		}
	}
	return insert.Flush(ctx)
}

// Load returns the values that have been saved.
func (m movedRow) Load(ctx context.Context, tx *db.Tx) (map[string][]byte, error) {
	values := map[string][]byte{}
	scan := func(rows *sql.Rows) error {
		var column string
		var content []byte
		err := rows.Scan(&column, &content)
		values[column] = content
		return err
	}
	err := db.Select(ctx, tx, scan,
		"SELECT column_name, content FROM "+nameOf(tx, movedValues)+" WHERE "+m.scope(tx.Dialect()))
	return values, err
}

// Forget deletes them.
func (m movedRow) Forget(ctx context.Context, tx *db.Tx) error {
	_, err := tx.ExecContext(ctx, "DELETE FROM "+nameOf(tx, movedValues)+" WHERE "+m.scope(tx.Dialect()))
	return err
}
