package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/row"
)

// Letters holds one job's letters. It implements dlq.Store, and has the few statements that only a replay needs.
type Letters struct{ Job }

// Letters returns the job's letters.
func (j Job) Letters() Letters { return Letters{Job: j} }

func idIn(q db.Querier, ids []string) string { return db.In(q.Dialect(), "error_id", ids) }

// idsBetween is the condition for the ids after one, up to the last that starts with a prefix.
func idsBetween(q db.Querier, after, prefix string) string {
	d := q.Dialect()
	return "error_id > " + db.Literal(d, after) + " AND error_id < " + db.Literal(d, prefix+"~")
}

// inPartition is the condition for all the ids of a partition.
func (s Letters) inPartition(q db.Querier, partition kafka.Partition) string {
	prefix := dlq.IDPrefix(s.Identity(), partition)
	return idsBetween(q, prefix, prefix)
}

// atOffsets is the condition for the ids that one generation gave to a partition's offsets, first and last included.
func (s Letters) atOffsets(q db.Querier, partition kafka.Partition, generation, first, last int64) string {
	prefix := dlq.IDPrefix(s.Identity(), partition)
	return idsBetween(q, dlq.OffsetID(prefix, generation, first), dlq.OffsetID(prefix, generation, last))
}

// inSpan is atOffsets for all generations.
func (s Letters) inSpan(q db.Querier, in dlq.Span) string {
	if s.Generation > rangesPerStatement {
		return fmt.Sprintf("%s AND source_offset BETWEEN %d AND %d", s.inPartition(q, in.Partition), in.First, in.Last)
	}
	var ranges []string
	for generation := int64(1); generation <= s.Generation; generation++ {
		ranges = append(ranges, s.atOffsets(q, in.Partition, generation, in.First, in.Last))
	}
	return "(" + strings.Join(ranges, " OR ") + ")"
}

// HoldPartition implements dlq.Store.
func (s Letters) HoldPartition(ctx context.Context, tx *db.Tx, partition kafka.Partition) error {
	if err := (Positions{Job: s.Name}).Hold(ctx, tx, partition); err != nil {
		return fmt.Errorf("lock the position of %s: %w", partition, err)
	}
	return nil
}

// Add implements dlq.LetterStore.
func (s Letters) Add(ctx context.Context, tx *db.Tx, letters []*dlq.Letter) error {
	messages := newMessageWriter(tx)
	table := db.Untyped(place(tx.Dialect(), lettersTable.Name), lettersTable.ColumnNames())
	for page := range slices.Chunk(letters, idsPerStatement) {
		rows := make([][]row.Value, len(page))
		for i, l := range page {
			stored, err := messages.add(ctx, l)
			if err != nil {
				return err
			}
			rows[i] = letterValues(s.Name, l, stored)
		}
		if err := db.LoadOrInsert(ctx, tx, table, rows, nil, nil); err != nil {
			return err
		}
	}
	return messages.flush(ctx)
}

// FailAgain stores the new rejections and states of letters whose partition the transaction holds.
// All of them exist already. It is an upsert only so that one statement updates many.
func (s Letters) FailAgain(ctx context.Context, tx *db.Tx, letters []*dlq.Letter) error {
	changed := []string{
		"status", "attempts", "retries", "retry_at", "action_id",
		"stage", "plugin_name", "table_path", "code", "message", "exception_class", "stacktrace", "fields", "faults",
		"native_code", "occurred_at", "cause", "value_length", "target_table",
	}
	insert := newInserter(tx, lettersTable.Upsert(append(changed, trigramColumns[:]...)...))
	for _, l := range letters {
		if err := insert.Add(ctx, letterValues(s.Name, l, searchedPart(l))...); err != nil {
			return err
		}
	}
	return insert.Flush(ctx)
}

// Load implements dlq.LetterStore.
func (s Letters) Load(ctx context.Context, q db.Querier, ids []string) ([]*dlq.Letter, error) {
	byID := make(map[string]*dlq.Letter, len(ids))
	for chunk := range slices.Chunk(ids, idsPerStatement) {
		letters, err := s.read(ctx, q, db.Query{Where: idIn(q, chunk)})
		if err != nil {
			return nil, err
		}
		for _, l := range letters {
			byID[l.ID] = l
		}
	}
	letters := make([]*dlq.Letter, 0, len(byID))
	for _, id := range ids {
		if l := byID[id]; l != nil {
			letters = append(letters, l)
		}
	}
	return letters, nil
}

// read returns the job's letters that a query selects, without the messages that are stored apart.
func (s Letters) read(ctx context.Context, q db.Querier, query db.Query) (letters []*dlq.Letter, err error) {
	query.From = nameOf(q, lettersTable)
	query.Columns = `error_id, job, status, job_id, first_at,
		topic, partition_id, source_offset, source_index, source_rows, source_timestamp,
		stage, plugin_name, table_path, target_table, code, message, exception_class,
		stacktrace, fields, faults, native_code, occurred_at,
		attempts, retries, retry_at, action_id, settled_at,
		original_size, message_id, original_text, text_is_value, original_key, original_value, original_headers`
	err = db.Select(ctx, q, func(rows *sql.Rows) error {
		l := &dlq.Letter{}
		m := storedMessage{}
		var owner string
		var first, occurred, sourceTime int64
		var blobs [3]sql.Null[[]byte]
		err := rows.Scan(&l.ID, &owner, &l.Status, &l.JobID, &first,
			&l.Partition.Topic, &l.Partition.Number, &l.Offset, &l.Index, &l.SourceRows, &sourceTime,
			&l.Stage, &l.Plugin, &l.TablePath, &l.TargetTable, &l.Code, &l.Message, &l.Class,
			&l.Stacktrace, &l.Fields, &l.Faults, &l.NativeCode, &occurred,
			&l.Attempts, &l.Retries, &l.RetryAt, &l.ActionID, &l.SettledAt,
			&l.Size, &m.id, &m.text, &m.textIsValue, &blobs[0], &blobs[1], &blobs[2])
		if err != nil || owner != s.Name {
			return err
		}
		l.Erased = erasedAt(l.Size)
		l.Size = max(l.Size, -1)
		l.FirstAt = time.UnixMilli(first)
		l.Occurred = time.UnixMilli(occurred)
		l.SourceTime = time.UnixMilli(sourceTime)
		letters = append(letters, l)
		l.Apart = m.id != ""
		l.Brief = l.Apart && m.text == "" && l.SourceRows > 1
		if !l.Apart && l.Size >= 0 {
			m.blobs = [3][]byte{orNil(blobs[0]), orNil(blobs[1]), orNil(blobs[2])}
			l.Original, err = m.parse()
		}
		return err
	}, q.Dialect().Select(query))
	if err != nil {
		return nil, err
	}
	return letters, s.markLost(ctx, q, letters)
}

func (s Letters) markLost(ctx context.Context, q db.Querier, letters []*dlq.Letter) error {
	if !slices.ContainsFunc(letters, func(l *dlq.Letter) bool { return l.Size < 0 }) {
		return nil
	}
	truncations, err := s.Truncations(ctx, q)
	for _, l := range letters {
		l.Lost = l.Size < 0 && dlq.IsLost(truncations, l.Partition, l.ID)
	}
	return err
}

// States implements dlq.LetterStore.
func (Letters) States(ctx context.Context, q db.Querier, ids []string) (map[string]dlq.State, error) {
	found := make(map[string]dlq.State, len(ids))
	err := db.Select(ctx, q, func(rows *sql.Rows) error {
		var id string
		var s dlq.State
		var size int
		err := rows.Scan(&id, &s.Status, &s.Attempts, &s.Retries, &s.RetryAt, &s.ActionID, &s.SettledAt, &size)
		s.Erased = erasedAt(size)
		found[id] = s
		return err
	}, "SELECT error_id, status, attempts, retries, retry_at, action_id, settled_at, original_size FROM "+
		nameOf(q, lettersTable)+" WHERE "+idIn(q, ids))
	return found, err
}

// Settle implements dlq.LetterStore.
func (s Letters) Settle(ctx context.Context, q db.Querier, ids []string, as dlq.Status, action string) error {
	d := q.Dialect()
	set := fmt.Sprintf("status = %s, action_id = %s, retry_at = 0, settled_at = %d", db.Literal(d, string(as)),
		db.Literal(d, action), time.Now().UnixMilli())
	if as == dlq.Replayed {
		set += ", attempts = attempts + 1"
	}
	return s.update(ctx, q, ids, set)
}

// Totals counts the job's letters.
func (s Letters) Totals(ctx context.Context, q db.Querier) (dlq.Totals, error) {
	var t dlq.Totals
	err := db.Select(ctx, q, db.Into(&t.Pending, &t.Unpublished, &t.Dropped), `SELECT
		(SELECT COUNT(*) FROM `+nameOf(q, lettersTable)+` WHERE job = ? AND status = 'pending'),
		(SELECT COALESCE(SUM(letters), 0) FROM `+nameOf(q, outboxTable)+` WHERE job = ?),
		(SELECT COUNT(*) FROM `+nameOf(q, lettersTable)+` WHERE job = ? AND dropped = 1)`, s.Name, s.Name, s.Name)
	return t, err
}

// CountCopies implements dlq.LetterStore.
func (Letters) CountCopies(ctx context.Context, q db.Querier, message string, stage row.Stage, most int) (int, error) {
	some := q.Dialect().Select(db.Query{
		Columns: "error_id",
		From:    nameOf(q, lettersTable),
		Where:   fmt.Sprintf("%s AND stage = %d", idsBetween(q, message+"-", message+"-"), stage),
		Limit:   most,
	})
	var count int
	err := db.Select(ctx, q, db.Into(&count), "SELECT COUNT(*) FROM ("+some+") earlier")
	return count, err
}

// Due returns the ids of published letters whose automatic retry is due, the longest due first.
func (s Letters) Due(ctx context.Context, q db.Querier, partitions []kafka.Partition, limit int) ([]string, error) {
	if len(partitions) == 0 {
		return nil, nil
	}
	prefixes := make([]string, len(partitions))
	for i, partition := range partitions {
		prefixes[i] = dlq.IDPrefix(s.Identity(), partition)
	}
	// The condition on dropped excludes nothing. It lets the server use the index's next column.
	where := fmt.Sprintf("job = ? AND dropped IN (0, 1) AND retry_at BETWEEN 1 AND %d", time.Now().UnixMilli()) +
		fmt.Sprintf(" AND SUBSTR(error_id, 1, %d) IN %s", len(prefixes[0]), db.List(q.Dialect(), prefixes)) +
		" AND " + isPublished(q.Dialect())
	query := db.Query{
		Columns: "error_id", From: nameOf(q, lettersTable), Where: where, OrderBy: "dropped, retry_at", Limit: limit,
	}
	return selectTexts(ctx, q, query, s.Name)
}

// CancelRetries keeps the job from retrying some letters.
func (s Letters) CancelRetries(ctx context.Context, q db.Querier, ids []string) error {
	return s.update(ctx, q, ids, "retry_at = 0")
}

// Purge implements dlq.LetterStore.
func (s Letters) Purge(ctx context.Context, tx *db.Tx, ids []string) error {
	if err := markUnwritten(ctx, tx, ids, wasGivenUp); err != nil {
		return err
	}
	if err := s.notePurged(ctx, tx, ids); err != nil {
		return err
	}
	messages, err := db.Texts(ctx, tx,
		"SELECT DISTINCT message_id FROM "+nameOf(tx, lettersTable)+" WHERE message_id <> '' AND "+idIn(tx, ids))
	if err != nil {
		return err
	}
	for _, table := range []db.TableDef{lettersTable, attemptsTable, keysTable} {
		if err := deleteByID(ctx, tx, table, ids); err != nil {
			return err
		}
	}
	for _, id := range messages {
		users := "SELECT 1 FROM " + nameOf(tx, lettersTable) + " WHERE " + idsBetween(tx, id+"-", id+"-") +
			" AND spillway_letters.message_id <> ''"
		_, err := tx.ExecContext(ctx,
			"DELETE FROM "+nameOf(tx, messagesTable)+" WHERE message_id = ? AND NOT EXISTS ("+users+")", id)
		if err != nil {
			return err
		}
	}
	return nil
}

// DeleteRolledBack implements dlq.LetterStore. It looks first, so that a job which has no such letter needs no
// privilege to delete.
func (s Letters) DeleteRolledBack(ctx context.Context, q db.Querier) error {
	const which = "job = ? AND status = ?"
	args := []any{s.Name, string(dlq.RolledBack)}
	found, err := db.Exists(ctx, q, nameOf(q, lettersTable), which, args...)
	if err != nil || !found {
		return err
	}
	batches := "SELECT parcel FROM " + nameOf(q, lettersTable) + " WHERE " + which
	_, err = q.ExecContext(ctx, "DELETE FROM "+nameOf(q, outboxTable)+" WHERE parcel IN ("+batches+")", args...)
	if err != nil {
		return err
	}
	_, err = q.ExecContext(ctx, "DELETE FROM "+nameOf(q, lettersTable)+" WHERE "+which, args...)
	return err
}

// deleteByID removes some letters' rows from a table.
func deleteByID(ctx context.Context, q db.Querier, table db.TableDef, ids []string) error {
	for chunk := range slices.Chunk(ids, idsPerStatement) {
		if _, err := q.ExecContext(ctx, "DELETE FROM "+nameOf(q, table)+" WHERE "+idIn(q, chunk)); err != nil {
			return fmt.Errorf("delete from %s: %w", table.Name, err)
		}
	}
	return nil
}

func (Letters) update(ctx context.Context, q db.Querier, ids []string, set string) error {
	for chunk := range slices.Chunk(ids, idsPerStatement) {
		if _, err := q.ExecContext(ctx, "UPDATE "+nameOf(q, lettersTable)+" SET "+set+" WHERE "+idIn(q, chunk)); err != nil {
			return fmt.Errorf("update spillway_letters: %w", err)
		}
	}
	return nil
}
