package dlq

import (
	"context"
	"database/sql"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/sqldb"
	"github.com/spillway/spillway/row"
)

type keyState uint8

const (
	live keyState = iota
	stale
	// lasting stands for a letter's rows that are inserted, which nothing supersedes.
	lasting
)

// The places of a letter's keys that are not positions among its rows.
const (
	messagePlace = -1
	lastingPlace = -2
)

type storedKey struct {
	letter string
	place  int
	state  keyState
	// hash is the same for keys that may be equal, and spellings tells whether they are.
	hash      int64
	spellings string
}

func keyHash(record *kgo.Record, rough string) int64 {
	hash := fnv.New64a()
	_, _ = fmt.Fprintf(hash, "%s\x00%d\x00%s", record.Topic, record.Partition, rough)
	return int64(hash.Sum64() >> 1)
}

func messageKey(record *kgo.Record) storedKey {
	return storedKey{place: messagePlace, hash: keyHash(record, "\x00"+string(record.Key)), spellings: digest(string(record.Key))}
}

// someKeys returns all the keys of the partitions' letters, or else more than fewKeys of them.
func (g *Guard) someKeys(ctx context.Context, q sqldb.Querier, partitions []job.Partition) (keys []storedKey, err error) {
	const perStatement = 128
	for chunk := range slices.Chunk(partitions, perStatement) {
		ranges := make([]string, len(chunk))
		for i, partition := range chunk {
			prefix := idPrefix(g.owner, partition)
			ranges[i] = idsBetween(q.Dialect(), prefix, prefix)
		}
		if keys, err = appendKeys(ctx, q, keys, fmt.Sprintf("%s LIMIT %d", strings.Join(ranges, " OR "), fewKeys+1)); err != nil || len(keys) > fewKeys {
			break
		}
	}
	return keys, err
}

func keysByHash(ctx context.Context, q sqldb.Querier, hashes []int64) (keys []storedKey, err error) {
	for chunk := range slices.Chunk(hashes, 2*pageLetters) {
		values := make([]row.Value, len(chunk))
		for i, hash := range chunk {
			values[i] = row.IntValue(hash)
		}
		if keys, err = appendKeys(ctx, q, keys, "key_hash IN "+string(sqldb.AppendTuple(nil, q.Dialect(), values))); err != nil {
			return nil, err
		}
	}
	return keys, nil
}

func keysByLetter(ctx context.Context, q sqldb.Querier, ids []string) (map[string][]storedKey, error) {
	byLetter := map[string][]storedKey{}
	for chunk := range slices.Chunk(ids, pageLetters) {
		keys, err := appendKeys(ctx, q, nil, sqldb.In(q.Dialect(), idColumn, chunk))
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			byLetter[key.letter] = append(byLetter[key.letter], key)
		}
	}
	return byLetter, nil
}

func appendKeys(ctx context.Context, q sqldb.Querier, keys []storedKey, condition string) ([]storedKey, error) {
	err := sqldb.Select(ctx, q, func(rows *sql.Rows) error {
		var key storedKey
		err := rows.Scan(&key.letter, &key.place, &key.state, &key.hash, &key.spellings)
		keys = append(keys, key)
		return err
	}, "SELECT error_id, place, state, key_hash, spellings FROM spillway_keys WHERE "+condition)
	return keys, err
}
