package dlq

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/spillway/spillway/internal/books"
	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/sqldb"
)

// The history takes a message with no open letter for one that was written. These places in
// spillway_replayed_keys mark the messages for which that is not so.
const (
	// unwrittenPlace is a letter that was purged without having been written, or whose replay was filtered.
	unwrittenPlace = -1
	// skippedPlace is a run of offsets that a reset has skipped. Its id has the end, and key_hash the start.
	skippedPlace = -2
)

const insertMark = "INSERT INTO spillway_replayed_keys (error_id, place, effect, key_hash, spellings, own_columns, version) "

// wasGivenUp is the condition for letters that the job never wrote, and that no replay has.
const wasGivenUp = "status IN ('ignored', 'superseded') AND action_id <> '" + books.SupersededByRereading + "'"

// markUnwritten marks those of some letters that meet a condition.
func markUnwritten(ctx context.Context, q sqldb.Querier, ids []string, condition string) error {
	if len(ids) == 0 {
		return nil
	}
	_, err := q.ExecContext(ctx, fmt.Sprintf("%sSELECT error_id, %d, 0, 0, '', '', '' FROM spillway_letters WHERE %s AND %s",
		insertMark, unwrittenPlace, condition, sqldb.In(q.Dialect(), idColumn, ids)))
	return err
}

// MarkSkipped records that a reset passes over a partition's offsets, from one up to another.
func MarkSkipped(ctx context.Context, q sqldb.Querier, owner books.Job, partition job.Partition, from, to int64) error {
	id := offsetID(idPrefix(owner, partition), owner.Generation, to) + "-00000"
	_, err := q.ExecContext(ctx, insertMark+"VALUES (?, ?, 0, ?, '', '', '')", id, skippedPlace, from)
	return err
}

type offsetRange struct{ from, to int64 }

func skippedRanges(ctx context.Context, q sqldb.Querier, prefix string) ([]offsetRange, error) {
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
		idsBetween(q.Dialect(), prefix, prefix), skippedPlace)
	return ranges, sqldb.Select(ctx, q, scan, query)
}

// settledRows says, for each rowOf a settled letter from one offset to another, whether a replay has written it.
// It leaves out the replays of format 1, which recorded no keys.
func settledRows(ctx context.Context, q sqldb.Querier, owner books.Job, partition job.Partition, from, to int64) (map[string]bool, error) {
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
		query := fmt.Sprintf("SELECT error_id, place FROM spillway_replayed_keys WHERE %s AND place <> %d "+
			"UNION ALL SELECT error_id, %d FROM spillway_letters WHERE %[1]s AND %[4]s", among, skippedPlace, unwrittenPlace, wasGivenUp)
		if err := sqldb.Select(ctx, q, scan, query); err != nil {
			return nil, err
		}
	}
	return written, nil
}
