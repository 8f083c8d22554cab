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

// erasures has each message that was erased, and outlives its letters. One is finished once all its copies have been
// dealt with.
var erasures = db.TableDef{
	Name:       row.TableName{Name: "spillway_erasures"},
	Columns:    []db.Column{jobColumn, opaque("message_id", 64), name("action_id", 32), small("finished")},
	PrimaryKey: []string{"job", "message_id"},
}

// A letter's original_size is -1 if its message was never stored. Lower sizes say how much of it was erased.

func sizeOfErased(e dlq.Erased) int { return -1 - int(e) }

func erasedAt(size int) dlq.Erased { return dlq.Erased(max(-1-size, 0)) }

// ErasedMessages implements dlq.ErasureStore.
func (s Letters) ErasedMessages(
	ctx context.Context, q db.Querier, first, last string,
) (map[string]dlq.ErasedMessage, error) {
	found := map[string]dlq.ErasedMessage{}
	visit := func(values [][]byte) error {
		found[string(values[0])] = dlq.ErasedMessage{ActionID: string(values[1]), Finished: string(values[2]) == "1"}
		return nil
	}
	d := q.Dialect()
	query := fmt.Sprintf("SELECT message_id, action_id, finished FROM %s WHERE job = %s AND message_id BETWEEN %s AND %s",
		nameOf(q, erasures), db.Literal(d, s.Name), db.Literal(d, first), db.Literal(d, last))
	if err := q.Send(ctx, db.Request{SQL: query, Row: visit}); err != nil {
		return nil, fmt.Errorf("read spillway_erasures: %w", err)
	}
	return found, nil
}

// LettersAt implements dlq.ErasureStore.
func (s Letters) LettersAt(
	ctx context.Context, q db.Querier, partition kafka.Partition, offsets []int64,
) ([]*dlq.Letter, error) {
	var letters []*dlq.Letter
	scan := func(rows *sql.Rows) error {
		l := &dlq.Letter{Partition: partition}
		var sourceTime, size int64
		err := rows.Scan(&l.ID, &l.Offset, &l.Index, &l.SourceRows, &sourceTime, &size)
		l.SourceTime = time.UnixMilli(sourceTime)
		l.Erased = erasedAt(int(size))
		letters = append(letters, l)
		return err
	}
	for chunk := range slices.Chunk(offsets, idsPerStatement) {
		span := dlq.Span{Partition: partition, First: slices.Min(chunk), Last: slices.Max(chunk)}
		err := db.Select(ctx, q, scan,
			"SELECT error_id, source_offset, source_index, source_rows, source_timestamp, original_size FROM "+
				nameOf(q, lettersTable)+" WHERE "+s.inSpan(q, span)+" AND "+offsetIn(q, chunk))
		if err != nil {
			return nil, err
		}
	}
	return letters, nil
}

func offsetIn(q db.Querier, offsets []int64) string {
	values := make([]row.Value, len(offsets))
	for i, offset := range offsets {
		values[i] = intValue(offset)
	}
	return "source_offset IN " + string(db.AppendTuple(nil, q.Dialect(), values))
}

// WasPurged implements dlq.ErasureStore.
func (s Letters) WasPurged(ctx context.Context, q db.Querier, partition kafka.Partition, id string) (bool, error) {
	offset := dlq.OffsetOf(id)
	found, err := s.UnwrittenIn(ctx, q, dlq.Span{Partition: partition, First: offset, Last: offset})
	return slices.ContainsFunc(found, func(r Unwritten) bool {
		return r.Rejected && id == fmt.Sprintf("%s-%05x",
			dlq.OffsetID(dlq.IDPrefix(s.Identity(), partition), r.Generation, offset), r.Index)
	}), err
}

// Erase implements dlq.ErasureStore.
func (s Letters) Erase(ctx context.Context, tx *db.Tx, batch dlq.EraseBatch) error {
	d := tx.Dialect()
	erased := db.Literal(d, dlq.ErasedText)
	blank := clearTrigrams + ", message = " + erased + ", stacktrace = '', message_id = '', original_text = '', " +
		"text_is_value = 0, original_key = NULL, original_value = NULL, original_headers = NULL, original_size = "
	if err := s.update(ctx, tx, batch.Sharing, fmt.Sprint(blank, sizeOfErased(dlq.MessageErased))); err != nil {
		return err
	}
	if err := s.update(ctx, tx, batch.Letters, fmt.Sprint(blank, sizeOfErased(dlq.LetterErased))); err != nil {
		return err
	}
	var statements []string
	for chunk := range slices.Chunk(batch.Letters, idsPerStatement) {
		statements = append(statements, fmt.Sprintf(
			"UPDATE %s SET status = 'ignored', action_id = %s, retry_at = 0, settled_at = %d WHERE status = 'pending' AND %s",
			nameOf(tx, lettersTable), db.Literal(d, batch.ActionID), time.Now().UnixMilli(), idIn(tx, chunk)))
	}
	for chunk := range slices.Chunk(slices.Concat(batch.Letters, batch.Sharing), idsPerStatement) {
		statements = append(statements,
			"UPDATE "+nameOf(tx, attemptsTable)+" SET message = "+erased+" WHERE outcome = 'failed' AND "+idIn(tx, chunk))
	}
	statements = append(statements,
		"DELETE FROM "+nameOf(tx, messagesTable)+" WHERE "+db.In(d, "message_id", batch.Messages))
	for _, statement := range statements {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("erase letters: %w", err)
		}
	}
	if err := s.DeleteKeys(ctx, tx, batch.Letters); err != nil {
		return err
	}
	insert := newInserter(tx, erasures.Upsert("finished"))
	for _, message := range batch.Messages {
		err := insert.Add(ctx, textValue(s.Name), textValue(message), textValue(batch.ActionID), intValue(0))
		if err != nil {
			return err
		}
	}
	return insert.Flush(ctx)
}

// FinishErasures implements dlq.ErasureStore.
func (s Letters) FinishErasures(ctx context.Context, q db.Querier, messages []string) error {
	for chunk := range slices.Chunk(messages, idsPerStatement) {
		_, err := q.ExecContext(ctx, "UPDATE "+nameOf(q, erasures)+" SET finished = 1 WHERE job = "+
			db.Literal(q.Dialect(), s.Name)+" AND "+db.In(q.Dialect(), "message_id", chunk))
		if err != nil {
			return fmt.Errorf("update spillway_erasures: %w", err)
		}
	}
	return nil
}

// EraseReplayedKeys implements dlq.ErasureStore.
func (s Letters) EraseReplayedKeys(
	ctx context.Context, q db.Querier, partition kafka.Partition, messages []string,
) (kept int64, err error) {
	d := q.Dialect()
	firstOpen := dlq.IDPrefix(s.Identity(), partition) + "~"
	err = db.Select(ctx, q, db.Into(&firstOpen), d.Select(db.Query{
		Columns: "error_id",
		From:    nameOf(q, lettersTable),
		Where:   s.inPartition(q, partition) + " AND " + isOpenLetter + " AND " + isUnerased,
		OrderBy: "error_id",
		Limit:   1,
	}))
	if err != nil {
		return 0, err
	}
	for chunk := range slices.Chunk(messages, rangesPerStatement) {
		ranges := make([]string, len(chunk))
		for i, message := range chunk {
			ranges[i] = idsBetween(q, message+"-", message+"-")
		}
		keys := " FROM " + nameOf(q, replayedKeysTable) + " WHERE place >= 0 AND (" + strings.Join(ranges, " OR ") + ")"
		if _, err := q.ExecContext(ctx, "DELETE"+keys+" AND error_id < "+db.Literal(d, firstOpen)); err != nil {
			return 0, fmt.Errorf("delete from spillway_replayed_keys: %w", err)
		}
		var count int64
		if err := db.Select(ctx, q, db.Into(&count), "SELECT COUNT(*)"+keys); err != nil {
			return 0, err
		}
		kept += count
	}
	return kept, nil
}

// EraseMovedValues implements dlq.ErasureStore.
func (s Letters) EraseMovedValues(ctx context.Context, q db.Querier, text string) (erased, kept int64, err error) {
	from := " FROM " + nameOf(q, movedValues) + " WHERE job = " + db.Literal(q.Dialect(), s.Name)
	if text != "" {
		erased, err = db.Update(ctx, q, "DELETE"+from+" AND "+hasBytes(q.Dialect(), "content", text))
		if err != nil {
			return 0, 0, fmt.Errorf("delete from spillway_moved_values: %w", err)
		}
	}
	err = db.Select(ctx, q, db.Into(&kept), "SELECT COUNT(*)"+from)
	return erased, kept, err
}

// EraseAttempts implements dlq.ErasureStore.
func (s Letters) EraseAttempts(ctx context.Context, q db.Querier, text string) (int64, error) {
	d := q.Dialect()
	erased, err := db.Update(ctx, q, fmt.Sprintf(
		"UPDATE %s SET message = %s WHERE message <> %[2]s AND %s AND error_id IN (SELECT error_id FROM %s WHERE job = %s)",
		nameOf(q, attemptsTable), db.Literal(d, dlq.ErasedText), holdsText(d, "message", text),
		nameOf(q, lettersTable), db.Literal(d, s.Name)))
	if err != nil {
		return 0, fmt.Errorf("write spillway_attempts: %w", err)
	}
	return erased, nil
}
