package dlq

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/store"
)

// The history takes a message with no open letter for one that was written. These places in
// spillway_replayed_keys mark the messages for which that is not so.
const (
	// unwrittenPlace is a letter that was purged without having been written, or whose replay was filtered.
	unwrittenPlace = -1
	// skippedPlace is a run of offsets that a reset has skipped. Its id has the end, and key_hash the start.
	skippedPlace = -2
	// repeatedPlace is the same for a run that a reset has gone back over.
	repeatedPlace = -3
)

const insertMark = "INSERT INTO spillway_replayed_keys (error_id, place, effect, key_hash, spellings, own_columns, version) "

// wasGivenUp is the condition for letters that the job never wrote, and that no replay has.
const wasGivenUp = "status IN ('ignored', 'superseded') AND action_id <> '" + store.SupersededByRereading + "'"

// markUnwritten marks those of some letters that meet a condition.
func markUnwritten(ctx context.Context, q db.Querier, ids []string, condition string) error {
	if len(ids) == 0 {
		return nil
	}
	_, err := q.ExecContext(ctx, fmt.Sprintf("%sSELECT error_id, %d, 0, 0, '', '', '' FROM spillway_letters WHERE %s AND %s",
		insertMark, unwrittenPlace, condition, db.In(q.Dialect(), idColumn, ids)))
	return err
}

// MarkReset records the offsets that a reset passes over or goes back over, as it moves a partition's position.
func MarkReset(ctx context.Context, q db.Querier, owner store.Job, partition kafka.Partition, from, to int64) error {
	place := skippedPlace
	if to < from {
		place = repeatedPlace
	}
	id := offsetID(idPrefix(owner, partition), owner.Generation, max(from, to)) + "-00000"
	_, err := q.ExecContext(ctx, insertMark+"VALUES (?, ?, 0, ?, '', '', '')", id, place, min(from, to))
	return err
}

// IsReadAgain reports whether the job had passed a record before a reset.
func (g *KeyIndex) IsReadAgain(ctx context.Context, q db.Querier, record *kgo.Record) (bool, error) {
	if !g.active || !g.earlier.mayExist() {
		return false, nil
	}
	partition := kafka.Partition{Topic: record.Topic, Number: record.Partition}
	ranges, known := g.repeated[partition]
	if !known {
		var err error
		ranges, err = markedRanges(ctx, q, idPrefix(g.owner, partition), repeatedPlace)
		if err != nil {
			return false, fmt.Errorf("read the offsets that a reset went back over: %w", err)
		}
		g.repeated[partition] = ranges
	}
	return slices.ContainsFunc(ranges, func(r offsetRange) bool { return record.Offset < r.to }), nil
}

type offsetRange struct{ from, to int64 }

func markedRanges(ctx context.Context, q db.Querier, prefix string, place int) ([]offsetRange, error) {
	var ranges []offsetRange
	scan := func(rows *sql.Rows) error {
		var id string
		var r offsetRange
		if err := rows.Scan(&id, &r.from); err != nil {
			return err
		}
		r.to = offsetOf(id)
		ranges = append(ranges, r)
		return nil
	}
	query := fmt.Sprintf("SELECT error_id, key_hash FROM spillway_replayed_keys WHERE %s AND place = %d",
		idsBetween(q.Dialect(), prefix, prefix), place)
	err := db.Select(ctx, q, scan, query)
	return ranges, err
}

// settledRows says, for each rowOf a settled letter from one offset to another, whether a replay has written it.
// It leaves out the replays of format 1, which recorded no keys.
func settledRows(ctx context.Context, q db.Querier, owner store.Job, partition kafka.Partition, from, to int64) (map[string]bool, error) {
	written := map[string]bool{}
	scan := func(rows *sql.Rows) error {
		var id string
		var place int
		if err := rows.Scan(&id, &place); err != nil {
			return err
		}
		written[rowOf(id)] = place >= 0
		return nil
	}
	prefix := idPrefix(owner, partition)
	for generation := int64(1); generation <= owner.Generation; generation++ {
		among := idsBetween(q.Dialect(), offsetID(prefix, generation, from), offsetID(prefix, generation, to))
		query := fmt.Sprintf("SELECT error_id, place FROM spillway_replayed_keys WHERE %s AND place > %d "+
			"UNION ALL SELECT error_id, %d FROM spillway_letters WHERE %[1]s AND %[4]s", among, skippedPlace, unwrittenPlace, wasGivenUp)
		if err := db.Select(ctx, q, scan, query); err != nil {
			return nil, err
		}
	}
	return written, nil
}
