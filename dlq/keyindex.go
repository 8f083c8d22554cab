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
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

// KeyIndex keeps a replay from writing over newer data. It stores the keys that each letter would be written under,
// and notes which columns later rows of the partition set there. It is for one goroutine.
type KeyIndex struct {
	store  Store
	owner  offsets.Job
	Writer *sqlsink.Writer
	// Active is false for a job that only inserts, and alsoInserts for one that only overwrites.
	Active, alsoInserts bool
	earlier             earlierLetters
	// repeated has the offsets that resets have gone back over, in each partition that has been looked at.
	repeated map[kafka.Partition][]OffsetRange
}

// NewKeyIndex returns the index for a writer's transactions.
func NewKeyIndex(store Store, writer *sqlsink.Writer) *KeyIndex {
	owner := store.Identity()
	g := &KeyIndex{
		store:    store,
		owner:    owner,
		Writer:   writer,
		earlier:  earlierLetters{store: store, owner: owner},
		repeated: map[kafka.Partition][]OffsetRange{},
	}
	g.Active, g.alsoInserts = writer.Overwrites()
	return g
}

// Written is a source row that a transaction has written.
type Written struct {
	Record *kgo.Record
	Index  int32
	Unit   *sink.Unit
	// LetterID is set for a letter, which may be of an earlier generation.
	LetterID string
}

// Note stores the keys of failures that the transaction has made letters of.
func (g *KeyIndex) Note(ctx context.Context, txs sink.Txs, rejectedRows []RejectedRow) error {
	inherited, err := g.earlier.supersede(ctx, txs.Store, placesOfFailures(rejectedRows))
	if err != nil || !g.Active {
		return err
	}
	var all []LetterKey
	for _, f := range rejectedRows {
		keys, err := g.keysOf(ctx, txs.Rows, f)
		if err != nil {
			return fmt.Errorf("work out a dead letter's key: %w", err)
		}
		for _, key := range keys {
			// The table may hold later rows already, and a version keeps them from being written and noted again.
			if f.Unit.ReadAgain && key.State == KeyLive && g.Writer.HasVersions() {
				key.State = KeyUnsure
			}
			key.inherit(inherited[key.LetterID])
			all = append(all, key)
		}
	}
	return g.store.SaveKeys(ctx, txs.Store, all)
}

func (g *KeyIndex) keysOf(ctx context.Context, tx *db.Tx, f RejectedRow) (stored []LetterKey, err error) {
	id := LetterID(g.owner, f.Record, f.Index)
	var keys []sqlsink.Key
	inserts := g.alsoInserts
	if f.Stage == row.Sink {
		keys, inserts, err = g.Writer.Keys(ctx, tx, f.Unit)
		if err != nil {
			return nil, err
		}
	}
	for _, key := range keys {
		if !key.Known() {
			continue
		}
		k, err := NewLetterKey(ctx, tx, id, KeyHash(f.Record, key.BucketKey()), key)
		if err != nil {
			return nil, err
		}
		k.Outdated = slices.Contains(f.Unit.Outdated, key.Row)
		stored = append(stored, k)
	}
	unknown := f.Stage != row.Sink || len(stored) < len(keys)
	// The key of a message with several rows is no one row's.
	if unknown && len(stored) == 0 && len(f.Record.Key) > 0 && f.Rows == 1 {
		stored = append(stored, newMessageKey(id, f.Record))
		unknown = false
	}
	if len(stored) > 0 && (inserts || unknown) {
		stored = append(stored, LetterKey{LetterID: id, Place: LastingPlace, State: KeyLasting})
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
	_, err := g.SupersedeByKey(ctx, txs, partitions, written)
	return err
}

// SupersedeByKey is the part of Supersede that goes by row keys. It returns the letters that it has superseded, as they
// were before.
func (g *KeyIndex) SupersedeByKey(ctx context.Context, txs sink.Txs, partitions []kafka.Partition, written func() []Written) ([]*Letter, error) {
	found, err := g.overwrites(ctx, txs.Store, txs.Rows, partitions, written)
	if err != nil {
		return nil, fmt.Errorf("look for superseded letters: %w", err)
	}
	if err := g.store.SaveKeys(ctx, txs.Store, found.changed); err != nil {
		return nil, fmt.Errorf("update spillway_keys: %w", err)
	}
	superseded, err := g.whollyStale(ctx, txs.Store, found)
	if err != nil {
		return nil, err
	}
	ids := idsOf(superseded)
	if err := g.store.Settle(ctx, txs.Store, ids, Superseded, ""); err != nil {
		return nil, err
	}
	return superseded, g.store.DeleteKeys(ctx, txs.Store, ids)
}

// WouldSupersede returns the letters that SupersedeByKey would, and changes nothing.
func (g *KeyIndex) WouldSupersede(
	ctx context.Context, bookkeeping db.Querier, rows *db.Tx, partition kafka.Partition, written []Written,
) ([]*Letter, error) {
	found, err := g.overwrites(ctx, bookkeeping, rows, []kafka.Partition{partition}, func() []Written { return written })
	if err != nil {
		return nil, err
	}
	return g.whollyStale(ctx, bookkeeping, found)
}

// OpenLetters returns the ids of the pending and ignored letters of a span's rows, in all generations.
func (g *KeyIndex) OpenLetters(ctx context.Context, q db.Querier, in Span) (map[SourceRow][]string, error) {
	return g.earlier.openLetters(ctx, q, in, g.owner.Generation)
}

// overwritten is what some writes have done to the keys of letters.
type overwritten struct {
	changed []LetterKey
	// stale has, for each letter, the places that the writes are sure to have overwritten in full.
	stale map[string][]int
}

// whollyStale returns the pending letters that have no row left.
func (g *KeyIndex) whollyStale(ctx context.Context, q db.Querier, found overwritten) ([]*Letter, error) {
	ids := slices.Sorted(maps.Keys(found.stale))
	keys, err := g.store.KeysByLetter(ctx, q, ids)
	if err != nil {
		return nil, err
	}
	hasRowLeft := func(id string) bool {
		return slices.ContainsFunc(keys[id], func(k LetterKey) bool { return k.State != KeyStale && !slices.Contains(found.stale[id], k.Place) })
	}
	letters, err := g.store.Load(ctx, q, slices.DeleteFunc(ids, hasRowLeft))
	return slices.DeleteFunc(letters, func(l *Letter) bool { return l.Status != Pending }), err
}

// overwrites holds the stored keys of letters against written rows, and changes nothing.
func (g *KeyIndex) overwrites(
	ctx context.Context, bookkeeping db.Querier, rows *db.Tx, partitions []kafka.Partition, written func() []Written,
) (overwritten, error) {
	found := overwritten{stale: map[string][]int{}}
	if !g.Active {
		return found, nil
	}
	candidates, err := g.store.KeysIn(ctx, bookkeeping, partitions, fewKeys)
	if err != nil || len(candidates) == 0 {
		return found, err
	}
	byHash, err := g.writtenByHash(ctx, rows, written())
	if err == nil && len(candidates) > fewKeys {
		candidates, err = g.store.KeysByHash(ctx, bookkeeping, slices.Collect(maps.Keys(byHash)))
	}
	if err != nil {
		return found, err
	}
	for _, before := range candidates {
		key := before
		sure, err := g.noteWrites(ctx, bookkeeping, rows, &key, byHash[key.Hash])
		if err != nil {
			return found, err
		}
		if key != before {
			found.changed = append(found.changed, key)
		}
		if sure {
			found.stale[key.LetterID] = append(found.stale[key.LetterID], key.Place)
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
	described *KeyWrite
}

func (g *KeyIndex) writtenByHash(ctx context.Context, tx *db.Tx, written []Written) (map[int64][]*writtenKey, error) {
	byHash := make(map[int64][]*writtenKey, 2*len(written))
	for i := range written {
		w := &written[i]
		keys, _, err := g.Writer.Keys(ctx, tx, w.Unit)
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			if key.Known() {
				hash := KeyHash(w.Record, key.BucketKey())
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
func (g *KeyIndex) noteWrites(ctx context.Context, bookkeeping db.Querier, tx *db.Tx, key *LetterKey, writes []*writtenKey) (bool, error) {
	for _, w := range writes {
		if !key.IsOpen() {
			break
		}
		if w.LetterID == "" {
			w.LetterID = LetterID(g.owner, w.Record, w.Index)
		}
		later := w.LetterID > key.LetterID
		shown := SameFields
		if key.Place == MessagePlace {
			if !later || messageSpelling(w.Record) != key.Digests {
				continue
			}
			shown = LikenessOf(w.Record.Key, w.all)
			if shown == Unrelated {
				key.State = KeyUndecidable
				break
			}
		}
		if w.described == nil {
			described, err := NewWrite(ctx, tx, w.LetterID, key.Hash, w.key)
			if err != nil {
				return false, err
			}
			w.described = &described
		}
		lost, err := g.earlier.isLost(ctx, bookkeeping, kafka.Partition{Topic: w.Record.Topic, Number: w.Record.Partition}, key.LetterID)
		if err != nil {
			return false, err
		}
		switch {
		case key.Place != MessagePlace && !sqlsink.SameKey(w.described.Digests, key.Digests):
		case !later:
			key.noteEarlier(w.described)
		case RowOf(w.LetterID) < RowOf(key.LetterID) && !lost:
			// After a reset this is an older row that is read again. In a topic that was made anew it is a newer one.
			key.State = KeyUnsure
		default:
			key.noteLater(w.described)
			if key.State == KeyStale {
				return shown == SameFields, nil
			}
		}
	}
	return false, nil
}

// RecordReplayed stores what replayed letters have written.
func (g *KeyIndex) RecordReplayed(ctx context.Context, txs sink.Txs, written []Written) error {
	if !g.Active {
		return nil
	}
	var writes []KeyWrite
	for _, w := range written {
		keys, _, err := g.Writer.Keys(ctx, txs.Rows, w.Unit)
		if err != nil {
			return err
		}
		for _, key := range keys {
			if !key.Known() {
				continue
			}
			described, err := NewWrite(ctx, txs.Rows, w.LetterID, KeyHash(w.Record, key.BucketKey()), key)
			if err != nil {
				return err
			}
			writes = append(writes, described)
		}
	}
	return g.store.SaveReplayed(ctx, txs.Store, writes)
}

// IsReadAgain reports whether the job had passed a record before a reset.
func (g *KeyIndex) IsReadAgain(ctx context.Context, q db.Querier, record *kgo.Record) (bool, error) {
	if !g.Active || !g.earlier.mayExist() {
		return false, nil
	}
	partition := kafka.Partition{Topic: record.Topic, Number: record.Partition}
	ranges, known := g.repeated[partition]
	if !known {
		var err error
		ranges, err = g.store.RepeatedOffsets(ctx, q, partition)
		if err != nil {
			return false, fmt.Errorf("read the offsets that a reset went back over: %w", err)
		}
		g.repeated[partition] = ranges
	}
	return slices.ContainsFunc(ranges, func(r OffsetRange) bool { return record.Offset < r.To }), nil
}
