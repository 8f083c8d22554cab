package dlq

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/row"
)

// letterStore is the system of record for one job's letters.
type letterStore struct{ job string }

// faultColumns hold a fault, in the order of its values.
var faultColumns = []string{
	"stage", "plugin_name", "table_path", "code", "message", "exception_class", "stacktrace", "fields", "faults", "native_code", "occurred_at",
	"cause", "value_length",
}

// add stores new letters.
func (s letterStore) add(ctx context.Context, tx *db.Tx, letters []*letter) error {
	messages := newMessageWriter(tx)
	for page := range slices.Chunk(letters, pageLetters) {
		rows := make([][]row.Value, len(page))
		for i, l := range page {
			stored, err := messages.add(ctx, l)
			if err != nil {
				return err
			}
			rows[i] = s.values(l, stored)
		}
		if err := db.InsertAll(ctx, tx, db.Untyped(store.Letters.Name, store.Letters.ColumnNames()), rows, ""); err != nil {
			return err
		}
	}
	return messages.flush(ctx)
}

// failAgain stores new faults of letters that the transaction has locked. It is an upsert only to be one statement.
func (s letterStore) failAgain(ctx context.Context, tx *db.Tx, letters []*letter) error {
	changed := append([]string{"status", "attempts", "retries", "retry_at", "action_id"}, faultColumns...)
	insert := db.NewInsert(tx, store.Letters.Name, store.Letters.ColumnNames(), tx.Dialect().OnConflict(store.Letters.PrimaryKey, changed))
	for _, l := range letters {
		if err := insert.Add(ctx, s.values(l, storedMessage{})...); err != nil {
			return err
		}
	}
	return insert.Flush(ctx)
}

// values follows store.Letters.
func (s letterStore) values(l *letter, m storedMessage) []row.Value {
	text := row.StringValue
	number := row.IntValue
	return []row.Value{
		text(l.id), text(s.job), text(string(l.status)), number(l.outboxBatch), number(0), number(l.jobID), number(l.firstAt.UnixMilli()),
		text(l.partition.Topic), number(int64(l.partition.Number)), number(l.offset), number(int64(l.index)), number(int64(l.rows)),
		number(l.sourceTime.UnixMilli()),
		number(int64(l.stage)), text(l.plugin), text(l.table), text(string(l.code)), text(l.message),
		text(l.class), text(l.stacktrace), text(l.fields), number(int64(l.faults)), text(l.nativeCode), number(l.occurred.UnixMilli()),
		text(l.cause()), number(l.valueLength()), number(int64(l.attempts)), number(int64(l.retries)), number(l.retryAt), text(l.action), number(0),
		number(int64(l.size)), text(m.id), text(m.text), db.Flag(m.textIsValue), blobValue(m.blobs[0]), blobValue(m.blobs[1]), blobValue(m.blobs[2]),
	}
}

func idsOf(letters []*letter) []string {
	ids := make([]string, len(letters))
	for i, l := range letters {
		ids[i] = l.id
	}
	return ids
}

// load returns those of some letters that there are, in the order given, without the messages that are stored apart.
func (s letterStore) load(ctx context.Context, q db.Querier, ids []string) ([]*letter, error) {
	byID := make(map[string]*letter, len(ids))
	for chunk := range slices.Chunk(ids, pageLetters) {
		letters, err := s.read(ctx, q, db.In(q.Dialect(), idColumn, chunk))
		if err != nil {
			return nil, err
		}
		for _, l := range letters {
			byID[l.id] = l
		}
	}
	letters := make([]*letter, 0, len(byID))
	for _, id := range ids {
		if l := byID[id]; l != nil {
			letters = append(letters, l)
		}
	}
	return letters, nil
}

// read returns the job's letters that meet a condition, without the messages that are stored apart.
func (s letterStore) read(ctx context.Context, q db.Querier, condition string) (letters []*letter, err error) {
	err = db.Select(ctx, q, func(rows *sql.Rows) error {
		l := &letter{}
		m := storedMessage{}
		var owner string
		var first, occurred, sourceTime int64
		var blobs [3]sql.Null[[]byte]
		err := rows.Scan(&l.id, &owner, &l.status, &l.jobID, &first, &l.partition.Topic, &l.partition.Number, &l.offset, &l.index, &l.rows,
			&sourceTime, &l.stage, &l.plugin, &l.table, &l.code, &l.message, &l.class, &l.stacktrace, &l.fields, &l.faults, &l.nativeCode, &occurred,
			&l.attempts, &l.retries, &l.retryAt, &l.action, &l.settledAt, &l.size, &m.id, &m.text, &m.textIsValue, &blobs[0], &blobs[1], &blobs[2])
		if err != nil || owner != s.job {
			return err
		}
		l.firstAt = time.UnixMilli(first)
		l.occurred = time.UnixMilli(occurred)
		l.sourceTime = time.UnixMilli(sourceTime)
		letters = append(letters, l)
		l.apart = m.id != ""
		l.brief = l.apart && m.text == "" && l.rows > 1
		if !l.apart && l.size >= 0 {
			m.blobs = [3][]byte{orNil(blobs[0]), orNil(blobs[1]), orNil(blobs[2])}
			l.original, err = m.parse()
		}
		return err
	}, `SELECT error_id, job, status, job_id, first_at, topic, partition_id, source_offset, source_index, source_rows,
			source_timestamp, stage, plugin_name, table_path, code, message, exception_class, stacktrace, fields, faults, native_code, occurred_at,
			attempts, retries, retry_at, action_id, settled_at, original_size, message_id, original_text, text_is_value,
			original_key, original_value, original_headers
		FROM spillway_letters WHERE `+condition)
	if err != nil {
		return nil, err
	}
	return letters, s.markLost(ctx, q, letters)
}

func (s letterStore) markLost(ctx context.Context, q db.Querier, letters []*letter) error {
	if !slices.ContainsFunc(letters, func(l *letter) bool { return l.size < 0 }) {
		return nil
	}
	truncations, err := store.Job{Name: s.job}.Truncations(ctx, q)
	for _, l := range letters {
		l.lost = l.size < 0 && isLost(truncations, l.partition, l.id)
	}
	return err
}

// standings reads again where letters stand. That lasts only if the transaction holds their partition.
func (letterStore) standings(ctx context.Context, q db.Querier, ids []string) (map[string]standing, error) {
	found := make(map[string]standing, len(ids))
	err := db.Select(ctx, q, func(rows *sql.Rows) error {
		var id string
		var s standing
		err := rows.Scan(&id, &s.status, &s.attempts, &s.retries, &s.retryAt, &s.action)
		found[id] = s
		return err
	}, "SELECT error_id, status, attempts, retries, retry_at, action_id FROM spillway_letters WHERE "+db.In(q.Dialect(), idColumn, ids))
	return found, err
}

// settle takes letters out of the queue.
func (s letterStore) settle(ctx context.Context, q db.Querier, ids []string, as Status, action string) error {
	d := q.Dialect()
	set := fmt.Sprintf("status = %s, action_id = %s, retry_at = 0, settled_at = %d", db.Literal(d, string(as)), db.Literal(d, action), time.Now().UnixMilli())
	if as == Replayed {
		set += ", attempts = attempts + 1"
	}
	return s.update(ctx, q, ids, set)
}

// deleteByID removes some letters' rows from a table.
func deleteByID(ctx context.Context, q db.Querier, table db.TableDef, ids []string) error {
	for chunk := range slices.Chunk(ids, pageLetters) {
		if _, err := q.ExecContext(ctx, "DELETE FROM "+table.Name.Name+" WHERE "+db.In(q.Dialect(), idColumn, chunk)); err != nil {
			return fmt.Errorf("delete from %s: %w", table.Name, err)
		}
	}
	return nil
}

// remove looks first, so that a job which has no such letter needs no privilege to delete.
func (s letterStore) remove(ctx context.Context, q db.Querier, of Status) error {
	const from = " FROM spillway_letters WHERE job = ? AND status = ?"
	found := false
	err := db.Select(ctx, q, db.Into(&found), "SELECT TRUE"+from+" LIMIT 1", s.job, string(of))
	if !found {
		return err
	}
	if _, err := q.ExecContext(ctx, "DELETE FROM spillway_parcels WHERE parcel IN (SELECT parcel"+from+")", s.job, string(of)); err != nil {
		return err
	}
	_, err = q.ExecContext(ctx, "DELETE"+from, s.job, string(of))
	return err
}

func (letterStore) update(ctx context.Context, q db.Querier, ids []string, set string) error {
	for chunk := range slices.Chunk(ids, pageLetters) {
		if _, err := q.ExecContext(ctx, "UPDATE spillway_letters SET "+set+" WHERE "+db.In(q.Dialect(), idColumn, chunk)); err != nil {
			return fmt.Errorf("update spillway_letters: %w", err)
		}
	}
	return nil
}

// Totals counts a job's letters.
type Totals struct {
	Pending int64 `json:"pending_letters"`
	// Unpublished are waiting for a destination, and Dropped were given up under queue_overflow_policy = DROP.
	Unpublished int64 `json:"unpublished_letters"`
	Dropped     int64 `json:"dropped_letters"`
}

// Count returns the totals of a job's letters.
func Count(ctx context.Context, q db.Querier, jobName string) (Totals, error) {
	var t Totals
	err := db.Select(ctx, q, db.Into(&t.Pending, &t.Unpublished, &t.Dropped), `SELECT
		(SELECT COUNT(*) FROM spillway_letters WHERE job = ? AND status = 'pending'),
		(SELECT COALESCE(SUM(letters), 0) FROM spillway_parcels WHERE job = ?),
		(SELECT COUNT(*) FROM spillway_letters WHERE job = ? AND dropped = 1)`, jobName, jobName, jobName)
	return t, err
}
