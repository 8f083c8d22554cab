package dlq

import (
	"context"
	"database/sql"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/row"
)

// The places of a letter's keys that are not positions among its rows.
const (
	messagePlace = -1
	lastingPlace = -2
)

// fewKeys is how many keys are cheaper to read than to look up.
const fewKeys = 500

// rangesPerStatement keeps a condition within every server's limit on the depth of an expression.
const rangesPerStatement = 128

func keyHash(record *kgo.Record, rough string) int64 {
	hash := fnv.New64a()
	_, _ = fmt.Fprintf(hash, "%s\x00%d\x00%s", record.Topic, record.Partition, rough)
	return int64(hash.Sum64() >> 1)
}

// saveKeys stores keys, or what has changed of them.
func saveKeys(ctx context.Context, q db.Querier, keys []letterKey) error {
	table := store.Keys
	changed := q.Dialect().OnConflict(table.PrimaryKey, []string{"state", "overwritten", "outdated"})
	insert := db.NewInsert(q, table.Name, table.ColumnNames(), changed)
	text := row.StringValue
	number := row.IntValue
	for _, k := range keys {
		err := insert.Add(ctx, text(k.letter), number(int64(k.place)), number(int64(k.state)), number(k.hash), text(k.digests),
			text(string(k.columns)), text(string(k.overwritten)), text(string(k.version)), db.Flag(k.outdated))
		if err != nil {
			return err
		}
	}
	return insert.Flush(ctx)
}

// someKeys returns all the keys of the partitions' letters, or else more than fewKeys of them.
func someKeys(ctx context.Context, q db.Querier, owner store.Job, partitions []kafka.Partition) (keys []letterKey, err error) {
	for chunk := range slices.Chunk(partitions, rangesPerStatement) {
		ranges := make([]string, len(chunk))
		for i, partition := range chunk {
			prefix := idPrefix(owner, partition)
			ranges[i] = idsBetween(q.Dialect(), prefix, prefix)
		}
		keys, err = appendKeys(ctx, q, keys, fmt.Sprintf("%s LIMIT %d", strings.Join(ranges, " OR "), fewKeys+1))
		if err != nil || len(keys) > fewKeys {
			break
		}
	}
	return keys, err
}

func hashIn(d db.Dialect, hashes []int64) string {
	values := make([]row.Value, len(hashes))
	for i, hash := range hashes {
		values[i] = row.IntValue(hash)
	}
	return "key_hash IN " + string(db.AppendTuple(nil, d, values))
}

func keysByHash(ctx context.Context, q db.Querier, hashes []int64) (keys []letterKey, err error) {
	for chunk := range slices.Chunk(hashes, 2*pageLetters) {
		keys, err = appendKeys(ctx, q, keys, hashIn(q.Dialect(), chunk))
		if err != nil {
			return nil, err
		}
	}
	return keys, nil
}

func keysByLetter(ctx context.Context, q db.Querier, ids []string) (map[string][]letterKey, error) {
	byLetter := map[string][]letterKey{}
	for chunk := range slices.Chunk(ids, pageLetters) {
		keys, err := appendKeys(ctx, q, nil, db.In(q.Dialect(), idColumn, chunk))
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			byLetter[key.letter] = append(byLetter[key.letter], key)
		}
	}
	return byLetter, nil
}

func appendKeys(ctx context.Context, q db.Querier, keys []letterKey, condition string) ([]letterKey, error) {
	err := db.Select(ctx, q, func(rows *sql.Rows) error {
		var k letterKey
		err := rows.Scan(&k.letter, &k.place, &k.state, &k.hash, &k.digests, &k.columns, &k.overwritten, &k.version, &k.outdated)
		keys = append(keys, k)
		return err
	}, "SELECT error_id, place, state, key_hash, spellings, own_columns, overwritten, version, outdated FROM spillway_keys WHERE "+condition)
	return keys, err
}

// saveReplayed records what a replay has written.
func saveReplayed(ctx context.Context, q db.Querier, writes []write) error {
	table := store.ReplayedKeys
	insert := db.NewInsert(q, table.Name, table.ColumnNames(), "")
	text := row.StringValue
	number := row.IntValue
	for _, w := range writes {
		err := insert.Add(ctx, text(w.id), number(int64(w.place)), number(int64(w.effect)), number(w.hash), text(w.digests),
			text(string(w.columns)), text(string(w.version)))
		if err != nil {
			return err
		}
	}
	return insert.Flush(ctx)
}

// replayedByHash returns what replays have written under some hashes, in the order of the letters.
func replayedByHash(ctx context.Context, q db.Querier, hashes []int64) (map[int64][]write, error) {
	found := map[int64][]write{}
	for chunk := range slices.Chunk(hashes, 2*pageLetters) {
		err := db.Select(ctx, q, func(rows *sql.Rows) error {
			var w write
			err := rows.Scan(&w.id, &w.effect, &w.hash, &w.digests, &w.columns, &w.version)
			found[w.hash] = append(found[w.hash], w)
			return err
		}, "SELECT error_id, effect, key_hash, spellings, own_columns, version FROM spillway_replayed_keys WHERE "+
			hashIn(q.Dialect(), chunk)+" AND place >= 0 ORDER BY error_id, place")
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// forgetReplayed deletes the records of a partition's replays that come before all of its open letters.
func forgetReplayed(ctx context.Context, q db.Querier, prefix string) error {
	d := q.Dialect()
	ofPartition := idsBetween(d, prefix, prefix)
	firstOpen := prefix + "~"
	err := db.Select(ctx, q, db.Into(&firstOpen),
		"SELECT error_id FROM spillway_letters WHERE "+ofPartition+" AND "+isOpenLetter+" ORDER BY error_id LIMIT 1")
	if err != nil {
		return err
	}
	_, err = q.ExecContext(ctx, "DELETE FROM spillway_replayed_keys WHERE "+ofPartition+" AND error_id < "+db.Literal(d, firstOpen))
	return err
}

// isOpenLetter is the condition for letters whose rows have not been written, and may yet be.
const isOpenLetter = "status IN ('pending', 'ignored')"
