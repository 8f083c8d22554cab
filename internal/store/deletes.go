package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

const (
	// deletesPerStatement is how many keys one statement names, and deletesPerPurge how many one transaction purges.
	deletesPerStatement = 1000
	deletesPerPurge     = 20_000
	// purgeDelay lets expired deletes gather, so that most transactions purge none.
	purgeDelay = time.Minute
)

// tableDeletes is one transaction's view of the deletes that a job remembers for one table.
type tableDeletes struct {
	tx         *db.Tx
	job, table string
	// now and expiry are by the server's clock. A delete from before expiry no longer counts.
	now, expiry int64
	isEmpty     bool
}

// OpenDeletes returns the deletes of the last keepFor, and purges older ones.
func (j Sink) OpenDeletes(ctx context.Context, tx *db.Tx, table string, keepFor time.Duration) (sink.Deletes, error) {
	s := &tableDeletes{tx: tx, job: j.Job, table: table}
	var oldest sql.NullInt64
	query := "SELECT " + tx.Dialect().Syntax().NowMillis + ", MIN(deleted_at) FROM " + nameOf(tx, deletedRows) +
		" WHERE " + s.scope()
	if err := db.Select(ctx, tx, db.Into(&s.now, &oldest), query); err != nil {
		return nil, err
	}
	s.expiry = s.now - keepFor.Milliseconds()
	s.isEmpty = !oldest.Valid
	if s.isEmpty || oldest.Int64 >= s.expiry-min(keepFor, purgeDelay).Milliseconds() {
		return s, nil
	}
	expired, err := selectTexts(ctx, tx, db.Query{
		Columns: "key_id",
		From:    nameOf(tx, deletedRows),
		Where:   fmt.Sprintf("%s AND deleted_at < %d", s.scope(), s.expiry),
		Limit:   deletesPerPurge,
	})
	if err != nil {
		return nil, err
	}
	return s, s.Forget(ctx, expired)
}

func (s *tableDeletes) scope() string {
	d := s.tx.Dialect()
	return "job = " + db.Literal(d, s.job) + " AND table_id = " + db.Literal(d, s.table)
}

func (s *tableDeletes) among(keys []string) string {
	return s.scope() + " AND " + db.In(s.tx.Dialect(), "key_id", keys)
}

// IsEmpty reports whether the table had no deletes when the store was opened.
func (s *tableDeletes) IsEmpty() bool { return s.isEmpty }

// Load returns the deletes of those keys that have one.
func (s *tableDeletes) Load(ctx context.Context, keys []string) (map[string]*sink.Delete, error) {
	found := map[string]*sink.Delete{}
	scan := func(rows *sql.Rows) error {
		var key string
		var deletedAt int64
		var d sink.Delete
		err := rows.Scan(&key, &d.Version, &d.From.Topic, &d.From.Number, &d.FoundRow, &deletedAt)
		if deletedAt >= s.expiry {
			found[key] = &d
		}
		return err
	}
	query := "SELECT key_id, version, topic, partition_id, found_row, deleted_at FROM " + nameOf(s.tx, deletedRows) +
		" WHERE "
	for chunk := range slices.Chunk(keys, deletesPerStatement) {
		if err := db.Select(ctx, s.tx, scan, query+s.among(chunk)); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// Save stores deletes by their keys.
func (s *tableDeletes) Save(ctx context.Context, deletes map[string]*sink.Delete) error {
	insert := newInserter(s.tx, overwriteAll(deletedRows))
	for key, d := range deletes {
		err := insert.Add(ctx,
			row.StringValue(s.job), row.StringValue(s.table), row.StringValue(key), row.BytesValue([]byte(d.Version)),
			row.StringValue(d.From.Topic), row.IntValue(int64(d.From.Number)), db.Flag(d.FoundRow), row.IntValue(s.now))
		if err != nil {
			return err
		}
	}
	return insert.Flush(ctx)
}

// ForgetAll drops all deletes of the table.
func (s *tableDeletes) ForgetAll(ctx context.Context) error {
	_, err := s.tx.ExecContext(ctx, "DELETE FROM "+nameOf(s.tx, deletedRows)+" WHERE "+s.scope())
	return err
}

// Forget drops the deletes of some keys.
func (s *tableDeletes) Forget(ctx context.Context, keys []string) error {
	for chunk := range slices.Chunk(keys, deletesPerStatement) {
		if _, err := s.tx.ExecContext(ctx, "DELETE FROM "+nameOf(s.tx, deletedRows)+" WHERE "+s.among(chunk)); err != nil {
			return err
		}
	}
	return nil
}
