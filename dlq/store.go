package dlq

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/books"
	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/sqldb"
	"github.com/spillway/spillway/row"
)

// destinations is a set of places that a letter has still to be published to.
type destinations uint8

const (
	toTopic destinations = 1 << iota
	// toErrorSink is the error table or the error file.
	toErrorSink
)

// status is where a letter stands.
type status string

const (
	pending    status = "pending"
	rolledBack status = "rolled_back"
)

// maxInline is the largest message that is stored in its letter's own row.
const maxInline = 4 << 10

// store is the system of record for one job's letters.
type store struct{ job string }

// Ticket stands for a stored letter that has yet to be published.
type Ticket struct {
	id        string
	stage     row.Stage
	partition job.Partition
	offset    int64
	size      int
	unsent    destinations
}

// blobs returns a message's key, value and headers as they are stored.
func (o *original) blobs() [3][]byte {
	blobs := [3][]byte{o.key, o.value}
	if len(o.headers) > 0 {
		pairs := make([][2][]byte, len(o.headers)) // as bytes, since a header's name need not be UTF-8
		for i, h := range o.headers {
			pairs[i] = [2][]byte{[]byte(h.Key), h.Value}
		}
		blobs[2], _ = json.Marshal(pairs) // bytes always encode
	}
	return blobs
}

func parseBlobs(id string, blobs [3][]byte) (*original, error) {
	o := &original{id: id, key: blobs[0], value: blobs[1], headers: []header{}}
	if blobs[2] == nil {
		return o, nil
	}
	var pairs [][2][]byte
	if err := json.Unmarshal(blobs[2], &pairs); err != nil {
		return nil, fmt.Errorf("read a letter's stored headers: %w", err)
	}
	for _, pair := range pairs {
		o.headers = append(o.headers, header{Key: string(pair[0]), Value: pair[1]})
	}
	return o, nil
}

func blobValue(content []byte) row.Value {
	if content == nil {
		return row.NullValue()
	}
	return row.BytesValue(content)
}

// add stores letters, each with the destinations that its stage has still to publish to.
func (s store) add(ctx context.Context, tx *sqldb.Tx, letters []*letter, as status, unsent [row.Stages]destinations) error {
	d := tx.Dialect()
	insert := sqldb.NewInsert(tx, books.Letters.Name, books.Letters.ColumnNames(), "")
	parts := sqldb.NewInsert(tx, books.Messages.Name, books.Messages.ColumnNames(), d.OnConflict(books.Messages.PrimaryKey, nil))
	text, number := row.StringValue, row.IntValue
	var lastShared string
	for _, l := range letters {
		size, messageID := int64(-1), ""
		var inline [3][]byte
		if o := l.original; o != nil {
			size, inline = int64(o.size()), o.blobs()
			if len(inline[0])+len(inline[1])+len(inline[2]) > maxInline {
				if messageID = o.id; messageID != lastShared {
					if err := addParts(ctx, parts, messageID, inline, sqldb.StatementSize(d)/4); err != nil {
						return err
					}
				}
				lastShared, inline = messageID, [3][]byte{}
			}
		}
		err := insert.Add(ctx, text(l.id), text(s.job), text(string(as)), number(1), number(int64(unsent[l.stage])), number(0),
			number(int64(l.stage)), text(l.plugin), text(l.table), number(l.jobID), text(string(l.code)), text(l.message),
			text(l.class), text(l.stacktrace), text(l.fields), number(int64(l.faults)), text(l.nativeCode), number(l.occurred.UnixMilli()),
			text(l.partition.Topic), number(int64(l.partition.Number)), number(l.offset), number(int64(l.index)), number(l.sourceTime.UnixMilli()),
			number(size), text(messageID), blobValue(inline[0]), blobValue(inline[1]), blobValue(inline[2]))
		if err != nil {
			return err
		}
	}
	if err := parts.Flush(ctx); err != nil {
		return err
	}
	return insert.Flush(ctx)
}

// addParts stores each blob that is not nil in at least one part.
func addParts(ctx context.Context, parts *sqldb.Insert, messageID string, blobs [3][]byte, partSize int) error {
	for field, blob := range blobs {
		for at := 0; blob != nil && (at == 0 || at < len(blob)); at += partSize {
			part := row.BytesValue(blob[at:min(at+partSize, len(blob))])
			if err := parts.Add(ctx, row.StringValue(messageID), row.IntValue(int64(field)), row.IntValue(int64(at)), part); err != nil {
				return err
			}
		}
	}
	return nil
}

// unsent returns a ticket for each unpublished letter of the partitions, in their order.
func (s store) unsent(ctx context.Context, q sqldb.Querier, partitions []job.Partition) ([]Ticket, error) {
	var tickets []Ticket
	err := sqldb.Select(ctx, q, func(rows *sql.Rows) error {
		var t Ticket
		err := rows.Scan(&t.id, &t.stage, &t.partition.Topic, &t.partition.Number, &t.offset, &t.size, &t.unsent)
		if slices.Contains(partitions, t.partition) {
			tickets = append(tickets, t)
		}
		return err
	}, `SELECT error_id, stage, topic, partition_id, source_offset, original_size, unsent FROM spillway_letters
		WHERE job = ? AND unsent > 0 ORDER BY source_offset, source_index`, s.job)
	return tickets, err
}

// idList is safe to put in a statement, as ids are hex digests.
func idList(d sqldb.Dialect, tickets []Ticket) string {
	ids := make([]row.Value, len(tickets))
	for i, t := range tickets {
		ids[i] = row.StringValue(t.id)
	}
	return string(sqldb.AppendTuple(nil, d, ids))
}

// load returns, by id, the letters of some tickets.
func (store) load(ctx context.Context, q sqldb.Querier, tickets []Ticket) (map[string]*letter, error) {
	letters := make(map[string]*letter, len(tickets))
	shared := map[string][]*letter{}
	err := sqldb.Select(ctx, q, func(rows *sql.Rows) error {
		l := &letter{}
		var occurred, sourceTime, size int64
		var messageID string
		var blobs [3]sql.Null[[]byte]
		err := rows.Scan(&l.id, &l.stage, &l.plugin, &l.table, &l.jobID, &l.code, &l.message, &l.class, &l.stacktrace, &l.fields,
			&l.faults, &l.nativeCode, &occurred, &l.partition.Topic, &l.partition.Number, &l.offset, &l.index, &sourceTime,
			&size, &messageID, &blobs[0], &blobs[1], &blobs[2])
		l.occurred, l.sourceTime, letters[l.id] = time.UnixMilli(occurred), time.UnixMilli(sourceTime), l
		if messageID != "" {
			shared[messageID] = append(shared[messageID], l)
		} else if size >= 0 && err == nil {
			l.original, err = parseBlobs("", [3][]byte{orNil(blobs[0]), orNil(blobs[1]), orNil(blobs[2])})
		}
		return err
	}, `SELECT error_id, stage, plugin_name, table_path, job_id, code, message, exception_class, stacktrace, fields,
			faults, native_code, occurred_at, topic, partition_id, source_offset, source_index, source_timestamp,
			original_size, message_id, original_key, original_value, original_headers
		FROM spillway_letters WHERE error_id IN `+idList(q.Dialect(), tickets))
	if err != nil {
		return nil, err
	}
	for messageID, sharers := range shared {
		o, err := loadMessage(ctx, q, messageID)
		if err != nil {
			return nil, err
		}
		for _, l := range sharers {
			l.original = o
		}
	}
	return letters, nil
}

func orNil(blob sql.Null[[]byte]) []byte {
	if blob.Valid && blob.V == nil {
		return []byte{}
	}
	return blob.V
}

func loadMessage(ctx context.Context, q sqldb.Querier, messageID string) (*original, error) {
	blobs := [3][]byte{}
	err := sqldb.Select(ctx, q, func(rows *sql.Rows) error {
		var field, at int
		var part sql.RawBytes
		if err := rows.Scan(&field, &at, &part); err != nil {
			return err
		}
		if field < 0 || field >= len(blobs) || at > len(blobs[field]) {
			return fmt.Errorf("message %s lacks a part in spillway_messages", messageID)
		}
		if blobs[field] == nil {
			blobs[field] = []byte{}
		}
		// Parts overlap if a message was stored twice under different packet limits.
		blobs[field] = append(blobs[field], part[min(len(blobs[field])-at, len(part)):]...)
		return nil
	}, "SELECT field, byte_offset, bytes FROM spillway_messages WHERE message_id = ? ORDER BY field, byte_offset", messageID)
	if err != nil {
		return nil, err
	}
	return parseBlobs(messageID, blobs)
}

// remove looks first, so that a job which has no such letter needs no privilege to delete.
func (s store) remove(ctx context.Context, q sqldb.Querier, of status) error {
	const from = " FROM spillway_letters WHERE job = ? AND status = ?"
	found := false
	err := sqldb.Select(ctx, q, sqldb.Into(&found), "SELECT TRUE"+from+" LIMIT 1", s.job, string(of))
	if found {
		_, err = q.ExecContext(ctx, "DELETE"+from, s.job, string(of))
	}
	return err
}

// markSent records that letters have reached some destinations.
func (s store) markSent(ctx context.Context, q sqldb.Querier, tickets []Ticket, reached destinations) error {
	return s.update(ctx, q, tickets, fmt.Sprintf("unsent = unsent & %d", (toTopic|toErrorSink)&^reached))
}

// markDropped records that letters will not be published.
func (s store) markDropped(ctx context.Context, q sqldb.Querier, tickets []Ticket) error {
	return s.update(ctx, q, tickets, "dropped = 1, unsent = 0")
}

func (store) update(ctx context.Context, q sqldb.Querier, tickets []Ticket, set string) error {
	for chunk := range slices.Chunk(tickets, pageLetters) {
		if _, err := q.ExecContext(ctx, "UPDATE spillway_letters SET "+set+" WHERE error_id IN "+idList(q.Dialect(), chunk)); err != nil {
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
func Count(ctx context.Context, q sqldb.Querier, jobName string) (Totals, error) {
	var t Totals
	conditions := []string{"status = 'pending'", "unsent > 0", "unsent = 0 AND dropped = 1"}
	for i, condition := range conditions {
		conditions[i] = "(SELECT COUNT(*) FROM spillway_letters WHERE job = ? AND " + condition + ")"
	}
	err := sqldb.Select(ctx, q, sqldb.Into(&t.Pending, &t.Unpublished, &t.Dropped), "SELECT "+strings.Join(conditions, ", "), jobName, jobName, jobName)
	return t, err
}
