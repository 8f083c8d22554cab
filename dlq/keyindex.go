package dlq

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/row"
)

// KeyIndex keeps a replay from writing over newer data. It stores the keys that each letter would be written under,
// and notes which columns later rows of the partition set there. It is for one goroutine.
type KeyIndex struct {
	owner  store.Job
	writer *sqlsink.Writer
	// active is false for a job that only inserts, and alsoInserts for one that only overwrites.
	active, alsoInserts bool
	earlier             earlierLetters
	// repeated has the offsets that resets have gone back over, in each partition that has been looked at.
	repeated map[kafka.Partition][]offsetRange
}

// NewKeyIndex returns the Guard for a writer's transactions.
func NewKeyIndex(owner store.Job, writer *sqlsink.Writer) *KeyIndex {
	g := &KeyIndex{owner: owner, writer: writer, earlier: earlierLetters{owner: owner}, repeated: map[kafka.Partition][]offsetRange{}}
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
func (g *KeyIndex) Note(ctx context.Context, txs sink.Txs, rejectedRows []RejectedRow) error {
	inherited, err := g.earlier.supersede(ctx, txs.Store, placesOfFailures(rejectedRows))
	if err != nil || !g.active {
		return err
	}
	var all []letterKey
	for _, f := range rejectedRows {
		keys, err := g.keysOf(ctx, txs.Rows, f)
		if err != nil {
			return fmt.Errorf("work out a dead letter's key: %w", err)
		}
		for _, key := range keys {
			// The table may hold later rows already, and a version keeps them from being written and noted again.
			if f.Unit.ReadAgain && key.state == live && g.writer.HasVersions() {
				key.state = unsure
			}
			key.inherit(inherited[key.letter])
			all = append(all, key)
		}
	}
	return saveKeys(ctx, txs.Store, all)
}

func (g *KeyIndex) keysOf(ctx context.Context, tx *db.Tx, f RejectedRow) (stored []letterKey, err error) {
	id := letterID(g.owner, f.Record, f.Index)
	var keys []sqlsink.Key
	inserts := g.alsoInserts
	if f.Stage == row.Sink {
		keys, inserts, err = g.writer.Keys(ctx, tx, f.Unit)
		if err != nil {
			return nil, err
		}
	}
	for _, key := range keys {
		if !key.Known() {
			continue
		}
		k, err := newLetterKey(ctx, tx, id, keyHash(f.Record, key.BucketKey()), key)
		if err != nil {
			return nil, err
		}
		k.outdated = slices.Contains(f.Unit.Outdated, key.Row)
		stored = append(stored, k)
	}
	unknown := f.Stage != row.Sink || len(stored) < len(keys)
	// The key of a message with several rows is no one row's.
	if unknown && len(stored) == 0 && len(f.Record.Key) > 0 && f.Rows == 1 {
		stored = append(stored, newMessageKey(id, f.Record))
		unknown = false
	}
	if len(stored) > 0 && (inserts || unknown) {
		stored = append(stored, letterKey{letter: id, place: lastingPlace, state: lasting})
	}
	return stored, nil
}

// Supersede notes what the transaction's rows have overwritten. The transaction must hold their partitions.
func (g *KeyIndex) Supersede(ctx context.Context, txs sink.Txs, partitions []kafka.Partition, written func() []Written) error {
	if g.earlier.mayExist() {
		if _, err := g.earlier.supersede(ctx, txs.Store, placesOfWritten(written())); err != nil {
			return err
		}
	}
	_, err := g.supersede(ctx, txs, partitions, written)
	return err
}

// supersede returns the letters that it has superseded, as they were.
func (g *KeyIndex) supersede(ctx context.Context, txs sink.Txs, partitions []kafka.Partition, written func() []Written) ([]*letter, error) {
	found, err := g.overwrites(ctx, txs.Store, txs.Rows, partitions, written)
	if err != nil {
		return nil, fmt.Errorf("look for superseded letters: %w", err)
	}
	if err := saveKeys(ctx, txs.Store, found.changed); err != nil {
		return nil, fmt.Errorf("update spillway_keys: %w", err)
	}
	superseded, err := g.whollyStale(ctx, txs.Store, found)
	if err != nil {
		return nil, err
	}
	ids := idsOf(superseded)
	if err := (letterStore{job: g.owner.Name}).settle(ctx, txs.Store, ids, Superseded, ""); err != nil {
		return nil, err
	}
	return superseded, deleteByID(ctx, txs.Store, store.Keys, ids)
}

// overwritten is what some writes have done to the keys of letters.
type overwritten struct {
	changed []letterKey
	// stale has, for each letter, the places that the writes are sure to have overwritten in full.
	stale map[string][]int
}

// whollyStale returns the pending letters that have no row left.
func (g *KeyIndex) whollyStale(ctx context.Context, q db.Querier, found overwritten) ([]*letter, error) {
	ids := slices.Sorted(maps.Keys(found.stale))
	keys, err := keysByLetter(ctx, q, ids)
	if err != nil {
		return nil, err
	}
	hasRowLeft := func(id string) bool {
		return slices.ContainsFunc(keys[id], func(k letterKey) bool { return k.state != stale && !slices.Contains(found.stale[id], k.place) })
	}
	letters, err := letterStore{job: g.owner.Name}.load(ctx, q, slices.DeleteFunc(ids, hasRowLeft))
	return slices.DeleteFunc(letters, func(l *letter) bool { return l.status != Pending }), err
}

// overwrites holds the stored keys of letters against written rows, and changes nothing.
func (g *KeyIndex) overwrites(
	ctx context.Context, bookkeeping db.Querier, rows *db.Tx, partitions []kafka.Partition, written func() []Written,
) (overwritten, error) {
	found := overwritten{stale: map[string][]int{}}
	if !g.active {
		return found, nil
	}
	candidates, err := someKeys(ctx, bookkeeping, g.owner, partitions)
	if err != nil || len(candidates) == 0 {
		return found, err
	}
	byHash, err := g.writtenByHash(ctx, rows, written())
	if err == nil && len(candidates) > fewKeys {
		candidates, err = keysByHash(ctx, bookkeeping, slices.Collect(maps.Keys(byHash)))
	}
	if err != nil {
		return found, err
	}
	for _, before := range candidates {
		key := before
		sure, err := g.noteWrites(ctx, bookkeeping, rows, &key, byHash[key.hash])
		if err != nil {
			return found, err
		}
		if key != before {
			found.changed = append(found.changed, key)
		}
		if sure {
			found.stale[key.letter] = append(found.stale[key.letter], key.place)
		}
	}
	return found, nil
}

// writtenKey is one key of a written row. It is described only if a letter has its hash.
type writtenKey struct {
	*Written
	key sqlsink.Key
	// all are the keys of the row's unit.
	all       []sqlsink.Key
	described *write
}

func (g *KeyIndex) writtenByHash(ctx context.Context, tx *db.Tx, written []Written) (map[int64][]*writtenKey, error) {
	byHash := make(map[int64][]*writtenKey, 2*len(written))
	for i := range written {
		w := &written[i]
		keys, _, err := g.writer.Keys(ctx, tx, w.Unit)
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			if key.Known() {
				hash := keyHash(w.Record, key.BucketKey())
				byHash[hash] = append(byHash[hash], &writtenKey{Written: w, key: key})
			}
		}
		if len(w.Record.Key) > 0 && len(keys) > 0 {
			hash := messageHash(w.Record)
			byHash[hash] = append(byHash[hash], &writtenKey{Written: w, key: keys[0], all: keys})
		}
	}
	return byHash, nil
}

// noteWrites reports whether the writes are sure to have overwritten the key's row in full.
func (g *KeyIndex) noteWrites(ctx context.Context, bookkeeping db.Querier, tx *db.Tx, key *letterKey, writes []*writtenKey) (bool, error) {
	for _, w := range writes {
		if !key.isOpen() {
			break
		}
		if w.id == "" {
			w.id = letterID(g.owner, w.Record, w.Index)
		}
		later := w.id > key.letter
		shown := sameFields
		if key.place == messagePlace {
			if !later || messageSpelling(w.Record) != key.digests {
				continue
			}
			shown = likenessOf(w.Record.Key, w.all)
			if shown == unrelated {
				key.state = undecidable
				break
			}
		}
		if w.described == nil {
			described, err := newWrite(ctx, tx, w.id, key.hash, w.key)
			if err != nil {
				return false, err
			}
			w.described = &described
		}
		lost, err := g.earlier.isLost(ctx, bookkeeping, kafka.Partition{Topic: w.Record.Topic, Number: w.Record.Partition}, key.letter)
		if err != nil {
			return false, err
		}
		switch {
		case key.place != messagePlace && !sqlsink.SameKey(w.described.digests, key.digests):
		case !later:
			key.noteEarlier(w.described)
		case rowOf(w.id) < rowOf(key.letter) && !lost:
			// After a reset this is an older row that is read again. In a topic that was made anew it is a newer one.
			key.state = unsure
		default:
			key.noteLater(w.described)
			if key.state == stale {
				return shown == sameFields, nil
			}
		}
	}
	return false, nil
}

// recordReplayed stores what replayed letters have written.
func (g *KeyIndex) recordReplayed(ctx context.Context, txs sink.Txs, written []Written) error {
	if !g.active {
		return nil
	}
	var writes []write
	for _, w := range written {
		keys, _, err := g.writer.Keys(ctx, txs.Rows, w.Unit)
		if err != nil {
			return err
		}
		for _, key := range keys {
			if !key.Known() {
				continue
			}
			described, err := newWrite(ctx, txs.Rows, w.id, keyHash(w.Record, key.BucketKey()), key)
			if err != nil {
				return err
			}
			writes = append(writes, described)
		}
	}
	return saveReplayed(ctx, txs.Store, writes)
}
