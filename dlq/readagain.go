package dlq

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
)

// earlierLetters supersedes the open letters of earlier generations when their rows are read again. The row has
// then been written, or has a new letter, and replaying the old one would write it twice.
type earlierLetters struct {
	owner store.Job
	// lastOffsets has the highest offset of such a letter in each partition that has been looked at, or -1.
	lastOffsets map[kafka.Partition]int64
	// truncations is nil until it has been read. A new one raises the generation, and so ends the Guard.
	truncations *offsets.Truncations
}

// isLost reports whether Kafka has lost the message of a letter.
func (e *earlierLetters) isLost(ctx context.Context, q db.Querier, partition kafka.Partition, id string) (bool, error) {
	if generationOf(id) == e.owner.Generation {
		return false, nil
	}
	if e.truncations == nil {
		truncations, err := e.owner.Truncations(ctx, q)
		if err != nil {
			return false, err
		}
		e.truncations = &truncations
	}
	return isLost(*e.truncations, partition, id), nil
}

// sourceRow identifies a row across generations. A topic that was made anew has other timestamps at its offsets.
type sourceRow struct {
	offset, timestamp int64
	index             int32
}

func sourceRowOf(record *kgo.Record, index int32) sourceRow {
	return sourceRow{offset: record.Offset, timestamp: record.Timestamp.UnixMilli(), index: index}
}

// places are source rows by partition, each in the order of their offsets.
type places map[kafka.Partition][]sourceRow

func (p places) add(record *kgo.Record, index int32) {
	if index >= 0 { // a window's total is no row of the topic
		partition := kafka.Partition{Topic: record.Topic, Number: record.Partition}
		p[partition] = append(p[partition], sourceRowOf(record, index))
	}
}

func placesOfFailures(rejectedRows []RejectedRow) places {
	p := places{}
	for _, f := range rejectedRows {
		p.add(f.Record, f.Index)
	}
	return p
}

func placesOfWritten(written []Written) places {
	p := places{}
	for _, w := range written {
		if !w.Unit.Skipped {
			p.add(w.Record, w.Index)
		}
	}
	return p
}

func (e *earlierLetters) mayExist() bool { return e.owner.Generation > 1 }

// find returns the open letters of rows that have been read again, under the ids that those rows have now.
func (e *earlierLetters) find(ctx context.Context, q db.Querier, read places) (map[string][]string, error) {
	found := map[string][]string{}
	for partition, rows := range read {
		last, err := e.lastOffset(ctx, q, partition)
		if err != nil {
			return nil, err
		}
		first := rows[0].offset
		if first > last {
			continue
		}
		open, err := e.openLetters(ctx, q, partition, e.owner.Generation-1, first, rows[len(rows)-1].offset)
		if err != nil {
			return nil, err
		}
		for _, r := range rows {
			if ids := open[r]; ids != nil {
				record := &kgo.Record{Topic: partition.Topic, Partition: partition.Number, Offset: r.offset}
				found[letterID(e.owner, record, r.index)] = ids
			}
		}
	}
	return found, nil
}

// supersede returns the keys that the superseded letters had, under the ids that their rows have now.
func (e *earlierLetters) supersede(ctx context.Context, tx *db.Tx, read places) (map[string][]letterKey, error) {
	if !e.mayExist() {
		return nil, nil
	}
	found, err := e.find(ctx, tx, read)
	if err != nil {
		return nil, fmt.Errorf("look for letters from before a reset: %w", err)
	}
	ids := slices.Concat(slices.Collect(maps.Values(found))...)
	keys, err := keysByLetter(ctx, tx, ids)
	if err != nil {
		return nil, err
	}
	inherited := map[string][]letterKey{}
	for now, earlier := range found {
		inherited[now] = keys[slices.Max(earlier)]
	}
	if err := (letterStore{job: e.owner.Name}).settle(ctx, tx, ids, Superseded, store.SupersededByRereading); err != nil {
		return nil, err
	}
	return inherited, deleteByID(ctx, tx, store.Keys, ids)
}

// inherit takes over what the row's earlier letter knew. The table now holds rows from after this one, and
// they must not pass for rows from before it.
func (k *letterKey) inherit(earlier []letterKey) {
	for _, known := range earlier {
		if known.place == k.place && known.digests == k.digests && known.state != stale {
			k.state = known.state
			k.overwritten = known.overwritten
			k.outdated = known.outdated
		}
	}
}

// lastOffset is read once, as an earlier generation gets no new letters.
func (e *earlierLetters) lastOffset(ctx context.Context, q db.Querier, partition kafka.Partition) (int64, error) {
	if last, known := e.lastOffsets[partition]; known {
		return last, nil
	}
	d := q.Dialect()
	prefix := idPrefix(e.owner, partition)
	var last int64
	err := db.Select(ctx, q, db.Into(&last), fmt.Sprintf(
		"SELECT COALESCE(MAX(source_offset), -1) FROM spillway_letters WHERE error_id > %s AND error_id < %s AND %s",
		db.Literal(d, prefix), db.Literal(d, offsetID(prefix, e.owner.Generation, 0)), isOpenLetter))
	if err != nil {
		return 0, err
	}
	if e.lastOffsets == nil {
		e.lastOffsets = map[kafka.Partition]int64{}
	}
	e.lastOffsets[partition] = last
	return last, nil
}

// openLetters returns the ids of the open letters whose rows are in a partition from one offset to another, up to
// a generation.
func (e *earlierLetters) openLetters(
	ctx context.Context, q db.Querier, partition kafka.Partition, generation, from, to int64,
) (map[sourceRow][]string, error) {
	prefix := idPrefix(e.owner, partition)
	var ranges []string
	for g := int64(1); g <= generation; g++ {
		ranges = append(ranges, idsBetween(q.Dialect(), offsetID(prefix, g, from), offsetID(prefix, g, to)))
	}
	rowsByID := map[string]sourceRow{}
	scan := func(rows *sql.Rows) error {
		var id string
		var r sourceRow
		err := rows.Scan(&id, &r.offset, &r.timestamp, &r.index)
		rowsByID[id] = r
		return err
	}
	for chunk := range slices.Chunk(ranges, rangesPerStatement) {
		query := "SELECT error_id, source_offset, source_timestamp, source_index FROM spillway_letters WHERE (" +
			strings.Join(chunk, " OR ") + ") AND source_rows > 0 AND " + isOpenLetter
		if err := db.Select(ctx, q, scan, query); err != nil {
			return nil, err
		}
	}
	found := map[sourceRow][]string{}
	for id, r := range rowsByID {
		lost, err := e.isLost(ctx, q, partition, id)
		if err != nil {
			return nil, err
		}
		if !lost {
			found[r] = append(found[r], id)
		}
	}
	return found, nil
}
