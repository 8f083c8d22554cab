package store

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

// unwritten lists the rows that were not written, where neither a letter nor reading them again would tell that.
// Each of its rows has many places, as varints: the distance from the offset before, then the index.
var unwritten = db.TableDef{
	Name: row.TableName{Name: "spillway_unwritten"},
	Columns: []db.Column{
		jobColumn, topicColumn, partitionColumn, large("last_offset"), small("last_index"), large("generation"),
		small("rejected"), name("reason", 255), blob("places"),
	},
	PrimaryKey: []string{"job", "topic", "partition_id", "last_offset", "last_index", "generation"},
}

// maxListSpan bounds the offsets of one list, so that a search knows how far to look for the lists of an offset.
const maxListSpan = 1 << 16

// Unwritten is a source row that a generation has filtered, or has rejected and has no letter of.
type Unwritten struct {
	kafka.Partition
	offsets.Cursor
	Generation int64
	Rejected   bool
	// Reason quotes no data.
	Reason string
}

func compareLists(a, b Unwritten) int {
	return cmp.Or(offsets.ComparePartitions(a.Partition, b.Partition), cmp.Compare(a.Generation, b.Generation),
		strings.Compare(a.Reason, b.Reason), cmp.Compare(a.Offset/maxListSpan, b.Offset/maxListSpan))
}

// SaveUnwritten stores rows whose partitions the transaction holds. Those of one partition must be in its order.
func (j Job) SaveUnwritten(ctx context.Context, tx *db.Tx, rows []Unwritten) error {
	slices.SortStableFunc(rows, compareLists)
	insert := newInserter(tx, unwritten.InsertIfAbsent()).Later()
	var places []byte
	var previous int64
	for i, r := range rows {
		places = binary.AppendVarint(binary.AppendVarint(places, r.Offset-previous), int64(r.Index))
		previous = r.Offset
		if i+1 < len(rows) && compareLists(r, rows[i+1]) == 0 {
			continue
		}
		err := insert.Add(ctx, textValue(j.Name), textValue(r.Topic), intValue(r.Number), intValue(r.Offset),
			intValue(r.Index), intValue(r.Generation), db.Flag(r.Rejected), textValue(db.Storable(r.Reason, 255)),
			blobValue(places))
		if err != nil {
			return fmt.Errorf("write spillway_unwritten: %w", err)
		}
		places = places[:0]
		previous = 0
	}
	if err := insert.Flush(ctx); err != nil {
		return fmt.Errorf("write spillway_unwritten: %w", err)
	}
	return nil
}

// UnwrittenIn returns the rows of a span.
func (j Job) UnwrittenIn(ctx context.Context, q db.Querier, span dlq.Span) ([]Unwritten, error) {
	var found []Unwritten
	scan := func(rows *sql.Rows) error {
		r := Unwritten{Partition: span.Partition}
		var places sql.RawBytes
		if err := rows.Scan(&r.Generation, &r.Rejected, &r.Reason, &places); err != nil {
			return err
		}
		for list := bytes.NewReader(places); list.Len() > 0; {
			distance, err := binary.ReadVarint(list)
			index, indexErr := binary.ReadVarint(list)
			if err := cmp.Or(err, indexErr); err != nil {
				return err
			}
			r.Cursor = offsets.Cursor{Offset: r.Offset + distance, Index: int32(index)}
			if span.First <= r.Offset && r.Offset <= span.Last {
				found = append(found, r)
			}
		}
		return nil
	}
	query := "SELECT generation, rejected, reason, places FROM " + nameOf(q, unwritten) +
		" WHERE job = ? AND topic = ? AND partition_id = ? AND last_offset BETWEEN ? AND ?"
	err := db.Select(ctx, q, scan, query, j.Name, span.Partition.Topic, span.Partition.Number, span.First,
		span.Last|(maxListSpan-1))
	if err != nil {
		return nil, fmt.Errorf("read spillway_unwritten: %w", err)
	}
	return found, nil
}

// notePurged lists the rows of letters that are about to be purged.
func (s Letters) notePurged(ctx context.Context, tx *db.Tx, ids []string) error {
	var purged []Unwritten
	scan := func(rows *sql.Rows) error {
		r := Unwritten{Rejected: true}
		var id, code, status string
		if err := rows.Scan(&id, &r.Topic, &r.Number, &r.Offset, &r.Index, &code, &status); err != nil {
			return err
		}
		r.Generation = dlq.GenerationOf(id)
		r.Reason = code + "; its letter was " + status + " and then purged"
		purged = append(purged, r)
		return nil
	}
	err := db.Select(
		ctx,
		tx,
		scan,
		"SELECT error_id, topic, partition_id, source_offset, source_index, code, status FROM "+
			nameOf(
				tx,
				lettersTable,
			)+" WHERE source_rows > 0 AND status <> 'rolled_back' AND "+idIn(tx, ids)+" ORDER BY error_id",
	)
	if err != nil {
		return err
	}
	return s.SaveUnwritten(ctx, tx, purged)
}

// LettersIn returns the letters of a span's rows in all generations, without their messages.
func (s Letters) LettersIn(ctx context.Context, q db.Querier, span dlq.Span) ([]*dlq.Letter, error) {
	var letters []*dlq.Letter
	scan := func(rows *sql.Rows) error {
		l := &dlq.Letter{Partition: span.Partition}
		letters = append(letters, l)
		return rows.Scan(&l.ID, &l.Offset, &l.Index, &l.SourceRows, &l.Status, &l.ActionID, &l.Code)
	}
	err := db.Select(
		ctx,
		q,
		scan,
		"SELECT error_id, source_offset, source_index, source_rows, status, action_id, code FROM "+
			nameOf(q, lettersTable)+" WHERE "+s.inSpan(q, span)+" AND status <> 'rolled_back'",
	)
	if err != nil {
		return nil, fmt.Errorf("read letters: %w", err)
	}
	return letters, nil
}

// RejectedTotals returns the windows' totals of a partition that are letters, as JSON.
func (s Letters) RejectedTotals(ctx context.Context, q db.Querier, partition kafka.Partition) ([]string, error) {
	where := fmt.Sprintf("%s AND source_rows = %d", s.inPartition(q, partition), dlq.TotalRows)
	letters, err := s.read(ctx, q, db.Query{Where: where})
	if err == nil {
		err = s.LoadMessages(ctx, q, letters)
	}
	var totals []string
	for _, l := range letters {
		if l.Original != nil {
			totals = append(totals, string(l.Original.Value))
		}
	}
	return totals, err
}

// ForgetExpired deletes what is kept for verify about the messages before a partition's first offset.
func (j Job) ForgetExpired(ctx context.Context, q db.Querier, partition kafka.Partition, first int64) error {
	const inPartition = " WHERE job = ? AND topic = ? AND partition_id = ? AND "
	for _, statement := range []string{
		"DELETE FROM " + nameOf(q, unwritten) + inPartition + "last_offset < ?",
		"DELETE FROM " + nameOf(q, replays) + inPartition + "position_then < ?",
	} {
		if _, err := q.ExecContext(ctx, statement, j.Name, partition.Topic, partition.Number, first); err != nil {
			return err
		}
	}
	return nil
}
