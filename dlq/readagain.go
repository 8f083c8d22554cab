package dlq

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/offsets"
)

// earlierLetters supersedes the open letters of earlier generations when their rows are read again. The row has
// then been written, or has a new letter, and replaying the old one would write it twice.
type earlierLetters struct {
	store Store
	owner offsets.Job
	// lastOffsets has the highest offset of such a letter in each partition that has been looked at, or -1.
	lastOffsets map[kafka.Partition]int64
	// truncations is nil until it has been read. It cannot go stale: a new truncation raises the generation, and the
	// member then makes a new KeyIndex.
	truncations *offsets.Truncations
}

// isLost reports whether Kafka has lost the message of a letter.
func (e *earlierLetters) isLost(ctx context.Context, q db.Querier, partition kafka.Partition, id string) (bool, error) {
	if GenerationOf(id) == e.owner.Generation {
		return false, nil
	}
	if e.truncations == nil {
		truncations, err := e.store.Truncations(ctx, q)
		if err != nil {
			return false, err
		}
		e.truncations = &truncations
	}
	return IsLost(*e.truncations, partition, id), nil
}

// SourceRow identifies a row across generations. A topic that was made anew has other timestamps at its offsets.
type SourceRow struct {
	Offset, Timestamp int64
	Index             int32
}

// SourceRowOf identifies one of a record's rows.
func SourceRowOf(record *kgo.Record, index int32) SourceRow {
	return SourceRow{Offset: record.Offset, Timestamp: record.Timestamp.UnixMilli(), Index: index}
}

// places are source rows by partition, each in the order of their offsets.
type places map[kafka.Partition][]SourceRow

func (p places) add(record *kgo.Record, index int32) {
	if index >= 0 { // a window's total is no row of the topic
		partition := kafka.Partition{Topic: record.Topic, Number: record.Partition}
		p[partition] = append(p[partition], SourceRowOf(record, index))
	}
}

func placesOfRejected(rejectedRows []RejectedRow) places {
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
		first := rows[0].Offset
		if first > last {
			continue
		}
		span := Span{Partition: partition, First: first, Last: rows[len(rows)-1].Offset}
		open, err := e.openLetters(ctx, q, span, e.owner.Generation-1)
		if err != nil {
			return nil, err
		}
		for _, r := range rows {
			if ids := open[r]; ids != nil {
				record := &kgo.Record{Topic: partition.Topic, Partition: partition.Number, Offset: r.Offset}
				found[LetterID(e.owner, record, r.Index)] = ids
			}
		}
	}
	return found, nil
}

// supersede returns the keys that the superseded letters had, under the ids that their rows have now.
func (e *earlierLetters) supersede(ctx context.Context, tx *db.Tx, read places) (map[string][]LetterKey, error) {
	if !e.mayExist() {
		return nil, nil
	}
	found, err := e.find(ctx, tx, read)
	if err != nil {
		return nil, fmt.Errorf("look for letters from before a reset: %w", err)
	}
	ids := slices.Concat(slices.Collect(maps.Values(found))...)
	keys, err := e.store.KeysByLetter(ctx, tx, ids)
	if err != nil {
		return nil, err
	}
	inherited := map[string][]LetterKey{}
	for now, earlier := range found {
		inherited[now] = keys[slices.Max(earlier)]
	}
	if err := e.store.Settle(ctx, tx, ids, Superseded, SupersededByRereading); err != nil {
		return nil, err
	}
	return inherited, e.store.DeleteKeys(ctx, tx, ids)
}

// inherit takes over what was noted for the row's letter from before the reset. The table already holds rows from
// after this one. Starting afresh would let a replay of the new letter overwrite them.
func (k *LetterKey) inherit(earlier []LetterKey) {
	for _, known := range earlier {
		if known.Place == k.Place && known.Digests == k.Digests && known.State != KeyStale {
			k.State = known.State
			k.Overwritten = known.Overwritten
			k.Outdated = known.Outdated
			k.noteMark(known.MarkedAt, known.MarkedBy)
		}
	}
}

// lastOffset is read once, as an earlier generation gets no new letters.
func (e *earlierLetters) lastOffset(ctx context.Context, q db.Querier, partition kafka.Partition) (int64, error) {
	if last, known := e.lastOffsets[partition]; known {
		return last, nil
	}
	last, err := e.store.LastEarlierOffset(ctx, q, partition)
	if err != nil {
		return 0, err
	}
	if e.lastOffsets == nil {
		e.lastOffsets = map[kafka.Partition]int64{}
	}
	e.lastOffsets[partition] = last
	return last, nil
}

// openLetters returns the ids of the open letters of a span's rows, up to a generation. It leaves out those whose
// messages Kafka has lost, since their offsets now hold other messages.
func (e *earlierLetters) openLetters(
	ctx context.Context, q db.Querier, in Span, generation int64,
) (map[SourceRow][]string, error) {
	rowsByID, err := e.store.OpenRows(ctx, q, in, generation)
	if err != nil {
		return nil, err
	}
	found := map[SourceRow][]string{}
	for id, r := range rowsByID {
		lost, err := e.isLost(ctx, q, in.Partition, id)
		if err != nil {
			return nil, err
		}
		if !lost {
			found[r] = append(found[r], id)
		}
	}
	return found, nil
}
