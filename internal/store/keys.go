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
	"github.com/spillway/spillway/row"
)

// isOpenLetter is the condition for letters whose rows have not been written, and may yet be.
const isOpenLetter = "status IN ('pending', 'ignored')"

// SaveKeys implements dlq.KeyStore.
func (Letters) SaveKeys(ctx context.Context, q db.Querier, keys []dlq.LetterKey) error {
	insert := newInserter(q, keysTable.Upsert("state", "overwritten", "outdated", "marked_at", "marked_by")).Later()
	for _, k := range keys {
		err := insert.Add(ctx, textValue(k.LetterID), intValue(k.Place), intValue(k.State), intValue(k.Hash),
			textValue(k.Digests), textValue(k.Columns), textValue(k.Overwritten), textValue(k.Version),
			db.Flag(k.Outdated), intValue(k.MarkedAt), intValue(k.MarkedBy))
		if err != nil {
			return err
		}
	}
	return insert.Flush(ctx)
}

// DeleteKeys implements dlq.KeyStore.
func (Letters) DeleteKeys(ctx context.Context, q db.Querier, ids []string) error {
	return deleteByID(ctx, q, keysTable, ids)
}

// KeysIn implements dlq.KeyStore.
func (s Letters) KeysIn(
	ctx context.Context, q db.Querier, partitions []kafka.Partition, most int,
) ([]dlq.LetterKey, error) {
	var keys []dlq.LetterKey
	for chunk := range slices.Chunk(partitions, rangesPerStatement) {
		ranges := make([]string, len(chunk))
		for i, partition := range chunk {
			ranges[i] = s.inPartition(q, partition)
		}
		var err error
		keys, err = appendKeys(ctx, q, keys, db.Query{Where: strings.Join(ranges, " OR "), Limit: most + 1})
		if err != nil || len(keys) > most {
			return keys, err
		}
	}
	return keys, nil
}

// LookForKeys implements dlq.KeyStore.
func (s Letters) LookForKeys(ctx context.Context, tx *db.Tx, partitions []kafka.Partition, answer func(bool)) error {
	if !tx.IsPipelined() || len(partitions) > rangesPerStatement {
		return nil
	}
	ranges := make([]string, len(partitions))
	for i, partition := range partitions {
		ranges[i] = s.inPartition(tx, partition)
	}
	found := false
	return tx.Later(ctx, db.Request{
		SQL: tx.Dialect().Exists(nameOf(tx, keysTable), strings.Join(ranges, " OR ")),
		Row: func([][]byte) error {
			found = true
			return nil
		},
		Done: func(int64) error {
			answer(found)
			return nil
		},
	})
}

// rangesPerStatement keeps a condition within every server's limit on the depth of an expression.
const rangesPerStatement = 128

func hashIn(d db.Dialect, hashes []int64) string {
	values := make([]row.Value, len(hashes))
	for i, hash := range hashes {
		values[i] = row.IntValue(hash)
	}
	return "key_hash IN " + string(db.AppendTuple(nil, d, values))
}

// KeysByHash implements dlq.KeyStore.
func (Letters) KeysByHash(ctx context.Context, q db.Querier, hashes []int64) (keys []dlq.LetterKey, err error) {
	const most, longestHash = 12_000, 22
	for chunk := range slices.Chunk(hashes, min(most, db.StatementSize(q.Dialect())/longestHash)) {
		keys, err = appendKeys(ctx, q, keys, db.Query{Where: hashIn(q.Dialect(), chunk)})
		if err != nil {
			return nil, err
		}
	}
	return keys, nil
}

// KeysByLetter implements dlq.KeyStore.
func (Letters) KeysByLetter(ctx context.Context, q db.Querier, ids []string) (map[string][]dlq.LetterKey, error) {
	byLetter := map[string][]dlq.LetterKey{}
	for chunk := range slices.Chunk(ids, idsPerStatement) {
		keys, err := appendKeys(ctx, q, nil, db.Query{Where: idIn(q, chunk)})
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			byLetter[key.LetterID] = append(byLetter[key.LetterID], key)
		}
	}
	return byLetter, nil
}

func appendKeys(ctx context.Context, q db.Querier, keys []dlq.LetterKey, query db.Query) ([]dlq.LetterKey, error) {
	query.From = nameOf(q, keysTable)
	query.Columns = strings.Join(keysTable.ColumnNames(), ", ")
	err := db.Select(ctx, q, func(rows *sql.Rows) error {
		var k dlq.LetterKey
		err := rows.Scan(&k.LetterID, &k.Place, &k.State, &k.Hash, &k.Digests, &k.Columns, &k.Overwritten, &k.Version,
			&k.Outdated, &k.MarkedAt, &k.MarkedBy)
		keys = append(keys, k)
		return err
	}, q.Dialect().Select(query))
	return keys, err
}

// ReplayedByHash returns what replays have written under some hashes, in the order of the letters.
func (Letters) ReplayedByHash(ctx context.Context, q db.Querier, hashes []int64) (map[int64][]dlq.KeyWrite, error) {
	found := map[int64][]dlq.KeyWrite{}
	for chunk := range slices.Chunk(hashes, 2*idsPerStatement) {
		err := db.Select(ctx, q, func(rows *sql.Rows) error {
			var w dlq.KeyWrite
			err := rows.Scan(&w.LetterID, &w.Effect, &w.Hash, &w.Digests, &w.Columns, &w.Version, &w.MarkedAt)
			found[w.Hash] = append(found[w.Hash], w)
			return err
		}, "SELECT error_id, effect, key_hash, spellings, own_columns, version, marked_at FROM "+
			nameOf(q, replayedKeysTable)+" WHERE "+hashIn(q.Dialect(), chunk)+" AND place >= 0 ORDER BY error_id, place")
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// SaveReplayed implements dlq.KeyStore.
func (Letters) SaveReplayed(ctx context.Context, q db.Querier, writes []dlq.KeyWrite) error {
	insert := newInserter(q, replayedKeysTable.Insert()).Later()
	for _, w := range writes {
		err := insert.Add(ctx, textValue(w.LetterID), intValue(w.Place), intValue(w.Effect), intValue(w.Hash),
			textValue(w.Digests), textValue(w.Columns), textValue(w.Version), intValue(w.MarkedAt))
		if err != nil {
			return err
		}
	}
	return insert.Flush(ctx)
}

// ForgetReplayed implements dlq.KeyStore.
func (s Letters) ForgetReplayed(ctx context.Context, q db.Querier, partition kafka.Partition) error {
	d := q.Dialect()
	inPartition := s.inPartition(q, partition)
	firstOpen := dlq.IDPrefix(s.Identity(), partition) + "~" // after every id, if no letter is open
	err := db.Select(ctx, q, db.Into(&firstOpen), d.Select(db.Query{
		Columns: "error_id",
		From:    nameOf(q, lettersTable),
		Where:   inPartition + " AND " + isOpenLetter,
		OrderBy: "error_id",
		Limit:   1,
	}))
	if err == nil {
		where := inPartition + " AND error_id < " + db.Literal(d, firstOpen)
		_, err = q.ExecContext(ctx, "DELETE FROM "+nameOf(q, replayedKeysTable)+" WHERE "+where)
	}
	if err != nil {
		return fmt.Errorf("delete from spillway_replayed_keys: %w", err)
	}
	return nil
}
