package dlq

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/books"
	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sqldb"
	"github.com/spillway/spillway/row"
)

// Guard keeps a replay from writing over newer data. It stores the keys that each letter would overwrite,
// and marks one stale when a later row of the partition is written under it. It is for one goroutine.
type Guard struct {
	owner  books.Job
	writer *sink.Writer
	// active is false for a job that only inserts, and alsoInserts for one that only overwrites.
	active, alsoInserts bool
}

// NewGuard returns the Guard for a writer's transactions.
func NewGuard(owner books.Job, writer *sink.Writer) *Guard {
	g := &Guard{owner: owner, writer: writer}
	g.active, g.alsoInserts = writer.Overwrites()
	return g
}

// Written is a source row that a transaction has written.
type Written struct {
	Record *kgo.Record
	Index  int32
	Unit   *sink.Unit
	// id is set for a letter, which may be of an earlier generation.
	id string
}

// Note stores the keys of failures that the transaction has made letters of.
func (g *Guard) Note(ctx context.Context, txs sink.Txs, failures []Failure) error {
	if !g.active {
		return nil
	}
	insert := sqldb.NewInsert(txs.Books, books.Keys.Name, books.Keys.ColumnNames(), "")
	for _, f := range failures {
		keys, err := g.keysOf(ctx, txs.Rows, f)
		if err != nil {
			return fmt.Errorf("work out a dead letter's key: %w", err)
		}
		for _, key := range keys {
			err := insert.Add(ctx, row.StringValue(letterID(g.owner, f.Record, f.Index)), row.IntValue(int64(key.place)),
				row.IntValue(int64(key.state)), row.IntValue(key.hash), row.StringValue(key.spellings))
			if err != nil {
				return err
			}
		}
	}
	return insert.Flush(ctx)
}

func (g *Guard) keysOf(ctx context.Context, tx *sqldb.Tx, f Failure) (stored []storedKey, err error) {
	inserts, unknown := g.alsoInserts, true
	if f.Stage == row.Sink {
		var keys []sink.Key
		if keys, inserts, err = g.writer.Keys(ctx, tx, f.Unit); err != nil {
			return nil, err
		}
		for _, key := range keys {
			if !key.Known() {
				continue
			}
			spellings, err := key.Spellings(ctx, tx)
			if err != nil {
				return nil, err
			}
			stored = append(stored, storedKey{place: key.Row, hash: keyHash(f.Record, key.Rough()), spellings: spellings})
		}
		unknown = len(stored) < len(keys)
	}
	// The key of a message with several rows is no one row's.
	if unknown && len(f.Record.Key) > 0 && f.Rows == 1 {
		stored, unknown = append(stored, messageKey(f.Record)), false
	}
	if len(stored) > 0 && (inserts || unknown) {
		stored = append(stored, storedKey{place: lastingPlace, state: lasting})
	}
	return stored, nil
}

// Supersede marks what the transaction's rows have overtaken. The transaction must hold their partitions.
func (g *Guard) Supersede(ctx context.Context, txs sink.Txs, partitions []job.Partition, written func() []Written) error {
	_, err := g.supersede(ctx, txs, partitions, written)
	return err
}

// supersede returns the letters that it has superseded, as they were.
func (g *Guard) supersede(ctx context.Context, txs sink.Txs, partitions []job.Partition, written func() []Written) ([]*letter, error) {
	overtaken, err := g.overtaken(ctx, txs.Books, txs.Rows, partitions, written)
	if err != nil {
		return nil, fmt.Errorf("look for superseded letters: %w", err)
	}
	byPlace, letters := map[int][]string{}, store{job: g.owner.Name}
	for _, key := range overtaken {
		byPlace[key.place] = append(byPlace[key.place], key.letter)
	}
	for place, ids := range byPlace {
		for chunk := range slices.Chunk(ids, pageLetters) {
			_, err := txs.Books.ExecContext(ctx, fmt.Sprintf("UPDATE spillway_keys SET state = %d WHERE place = %d AND error_id IN %s",
				stale, place, sqldb.List(txs.Books.Dialect(), chunk)))
			if err != nil {
				return nil, fmt.Errorf("update spillway_keys: %w", err)
			}
		}
	}
	superseded, err := g.whollyStale(ctx, txs.Books, overtaken)
	if err == nil {
		err = letters.settle(ctx, txs.Books, idsOf(superseded), Superseded, "")
	}
	if err != nil {
		return nil, err
	}
	return superseded, deleteByID(ctx, txs.Books, books.Keys, idsOf(superseded))
}

// whollyStale returns the pending letters that have no key left but those.
func (g *Guard) whollyStale(ctx context.Context, q sqldb.Querier, overtaken []storedKey) ([]*letter, error) {
	places := map[string][]int{}
	for _, key := range overtaken {
		places[key.letter] = append(places[key.letter], key.place)
	}
	ids := slices.Sorted(maps.Keys(places))
	keys, err := keysByLetter(ctx, q, ids)
	if err != nil {
		return nil, err
	}
	letters, err := store{job: g.owner.Name}.load(ctx, q, slices.DeleteFunc(ids, func(id string) bool {
		return slices.ContainsFunc(keys[id], func(key storedKey) bool { return key.state != stale && !slices.Contains(places[id], key.place) })
	}))
	return slices.DeleteFunc(letters, func(l *letter) bool { return l.status != Pending }), err
}

// fewKeys is how many keys are cheaper to read than to look up.
const fewKeys = 500

// overtaken returns the live keys that newer rows have been written under, and changes nothing.
func (g *Guard) overtaken(ctx context.Context, keys sqldb.Querier, rows *sqldb.Tx, partitions []job.Partition, written func() []Written) ([]storedKey, error) {
	if !g.active {
		return nil, nil
	}
	candidates, err := g.someKeys(ctx, keys, partitions)
	if err != nil || len(candidates) == 0 {
		return nil, err
	}
	writes, err := g.writesByHash(ctx, rows, written())
	if err == nil && len(candidates) > fewKeys {
		candidates, err = keysByHash(ctx, keys, slices.Collect(maps.Keys(writes)))
	}
	if err != nil {
		return nil, err
	}
	var overtaken []storedKey
	for _, key := range candidates {
		if key.state != live {
			continue
		}
		if found, err := g.isOvertaken(ctx, rows, key, writes[key.hash]); err != nil {
			return nil, err
		} else if found {
			overtaken = append(overtaken, key)
		}
	}
	return overtaken, nil
}

// write is a row's key, or else its message's.
type write struct {
	*Written
	key       sink.Key
	spellings string
}

func (g *Guard) writesByHash(ctx context.Context, tx *sqldb.Tx, written []Written) (map[int64][]*write, error) {
	writes := make(map[int64][]*write, 2*len(written))
	for i := range written {
		w := &written[i]
		keys, _, err := g.writer.Keys(ctx, tx, w.Unit)
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			if key.Known() {
				hash := keyHash(w.Record, key.Rough())
				writes[hash] = append(writes[hash], &write{Written: w, key: key})
			}
		}
		if len(w.Record.Key) > 0 && len(keys) > 0 {
			key := messageKey(w.Record)
			writes[key.hash] = append(writes[key.hash], &write{Written: w, spellings: key.spellings})
		}
	}
	return writes, nil
}

func (g *Guard) isOvertaken(ctx context.Context, tx *sqldb.Tx, key storedKey, writes []*write) (_ bool, err error) {
	for _, w := range slices.Backward(writes) {
		if w.id == "" {
			w.id = letterID(g.owner, w.Record, w.Index)
		}
		if w.id <= key.letter {
			return false, nil // and so are the writes before it
		}
		if w.spellings == "" {
			if w.spellings, err = w.key.Spellings(ctx, tx); err != nil {
				return false, err
			}
		}
		if sink.SameKey(w.spellings, key.spellings) {
			return true, nil
		}
	}
	return false, nil
}
