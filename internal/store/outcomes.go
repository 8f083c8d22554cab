package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
)

// A replay that reads a partition again assumes that a message with no open letter was written. Rows of
// spillway_replayed_keys with these places mark the messages for which that is not true.
const (
	// unwrittenPlace is a letter that was purged without having been written, or whose replay was filtered.
	unwrittenPlace = -1
	// skippedPlace is a run of offsets that a reset has skipped. Its id has the end, and key_hash the start.
	skippedPlace = -2
	// repeatedPlace is the same for a run that a reset has gone back over.
	repeatedPlace = -3
)

// wasGivenUp is the condition for letters that the job never wrote, and that no replay has.
const wasGivenUp = "status IN ('ignored', 'superseded') AND action_id <> '" + dlq.SupersededByRereading + "'"

// markUnwritten marks those of some letters that meet a condition.
func markUnwritten(ctx context.Context, q db.Querier, ids []string, condition string) error {
	if len(ids) == 0 {
		return nil
	}
	_, err := q.ExecContext(ctx, fmt.Sprintf(
		"INSERT INTO "+nameOf(q, replayedKeysTable)+" ("+strings.Join(replayedKeysTable.ColumnNames(), ", ")+") "+
			"SELECT error_id, %d, 0, 0, '', '', '', 0 FROM "+nameOf(q, lettersTable)+" WHERE %s AND %s",
		unwrittenPlace, condition, idIn(q, ids)))
	return err
}

// MarkFiltered records that the replay of some letters wrote no row.
func (Letters) MarkFiltered(ctx context.Context, q db.Querier, ids []string) error {
	return markUnwritten(ctx, q, ids, "status = 'replayed'")
}

// MarkReset records the offsets that a reset passes over or goes back over, as it moves a partition's position.
func (s Letters) MarkReset(ctx context.Context, q db.Querier, partition kafka.Partition, from, to int64) error {
	place := skippedPlace
	if to < from {
		place = repeatedPlace
	}
	id := dlq.OffsetID(dlq.IDPrefix(s.Identity(), partition), s.Generation, max(from, to)) + "-00000"
	return s.SaveReplayed(ctx, q, []dlq.KeyWrite{{LetterID: id, Place: place, Hash: min(from, to)}})
}

// SkippedOffsets implements dlq.OutcomeStore.
func (s Letters) SkippedOffsets(
	ctx context.Context, q db.Querier, partition kafka.Partition,
) ([]dlq.OffsetRange, error) {
	return s.markedRanges(ctx, q, partition, skippedPlace)
}

// RepeatedOffsets implements dlq.OutcomeStore.
func (s Letters) RepeatedOffsets(
	ctx context.Context, q db.Querier, partition kafka.Partition,
) ([]dlq.OffsetRange, error) {
	return s.markedRanges(ctx, q, partition, repeatedPlace)
}

func (s Letters) markedRanges(
	ctx context.Context, q db.Querier, p kafka.Partition, place int,
) ([]dlq.OffsetRange, error) {
	var ranges []dlq.OffsetRange
	scan := func(rows *sql.Rows) error {
		var id string
		var from int64
		if err := rows.Scan(&id, &from); err != nil {
			return err
		}
		ranges = append(ranges, dlq.OffsetRange{From: from, To: dlq.OffsetOf(id)})
		return nil
	}
	query := fmt.Sprintf("SELECT error_id, key_hash FROM "+nameOf(q, replayedKeysTable)+" WHERE %s AND place = %d",
		s.inPartition(q, p), place)
	err := db.Select(ctx, q, scan, query)
	return ranges, err
}

// SettledRows implements dlq.OutcomeStore.
func (s Letters) SettledRows(ctx context.Context, q db.Querier, in dlq.Span) (map[string]bool, error) {
	written := map[string]bool{}
	scan := func(rows *sql.Rows) error {
		var id string
		var place int
		if err := rows.Scan(&id, &place); err != nil {
			return err
		}
		written[dlq.RowOf(id)] = place >= 0
		return nil
	}
	for generation := int64(1); generation <= s.Generation; generation++ {
		among := s.atOffsets(q, in.Partition, generation, in.First, in.Last)
		replayed := fmt.Sprintf("SELECT error_id, place FROM "+nameOf(q, replayedKeysTable)+" WHERE %s AND place > %d",
			among, skippedPlace)
		givenUp := fmt.Sprintf("SELECT error_id, %d FROM "+nameOf(q, lettersTable)+" WHERE %s AND %s",
			unwrittenPlace, among, wasGivenUp)
		if err := db.Select(ctx, q, scan, replayed+" UNION ALL "+givenUp); err != nil {
			return nil, err
		}
	}
	return written, nil
}

// RepairedRows implements dlq.OutcomeStore. The activity log has a note for each replay that made a repair.
func (s Letters) RepairedRows(ctx context.Context, q db.Querier, in dlq.Span) (map[string]bool, error) {
	ids, err := db.Texts(ctx, q, fmt.Sprintf(`SELECT error_id FROM `+nameOf(q, lettersTable)+` l
		JOIN `+nameOf(q, activity)+` a ON a.job = l.job AND a.action_id = l.action_id
		WHERE %s AND l.status = 'replayed' AND a.note NOT IN ('', '%s')`,
		s.atOffsets(q, in.Partition, s.Generation, in.First, in.Last), dlq.ForcedNote))
	repaired := map[string]bool{}
	for _, id := range ids {
		repaired[dlq.RowOf(id)] = true
	}
	return repaired, err
}

// OpenRows implements dlq.OutcomeStore.
func (s Letters) OpenRows(
	ctx context.Context, q db.Querier, in dlq.Span, upTo int64,
) (map[string]dlq.SourceRow, error) {
	var ranges []string
	for generation := int64(1); generation <= upTo; generation++ {
		ranges = append(ranges, s.atOffsets(q, in.Partition, generation, in.First, in.Last))
	}
	rowsByID := map[string]dlq.SourceRow{}
	scan := func(rows *sql.Rows) error {
		var id string
		var r dlq.SourceRow
		err := rows.Scan(&id, &r.Offset, &r.Timestamp, &r.Index)
		rowsByID[id] = r
		return err
	}
	for chunk := range slices.Chunk(ranges, rangesPerStatement) {
		query := "SELECT error_id, source_offset, source_timestamp, source_index FROM " + nameOf(q, lettersTable) +
			" WHERE (" +
			strings.Join(chunk, " OR ") + ") AND source_rows > 0 AND " + isOpenLetter
		if err := db.Select(ctx, q, scan, query); err != nil {
			return nil, err
		}
	}
	return rowsByID, nil
}

// LastEarlierOffset implements dlq.OutcomeStore.
func (s Letters) LastEarlierOffset(ctx context.Context, q db.Querier, partition kafka.Partition) (int64, error) {
	d := q.Dialect()
	prefix := dlq.IDPrefix(s.Identity(), partition)
	var last int64
	err := db.Select(ctx, q, db.Into(&last), fmt.Sprintf(
		"SELECT COALESCE(MAX(source_offset), -1) FROM "+nameOf(q, lettersTable)+
			" WHERE error_id > %s AND error_id < %s AND %s",
		db.Literal(d, prefix), db.Literal(d, dlq.OffsetID(prefix, s.Generation, 0)), isOpenLetter))
	return last, err
}
