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
	// noKeysIn is a transaction whose partitions are known to have no keys.
	noKeysIn *db.Tx
	// manyKeysFor counts down the batches that take it for granted that there are too many keys to read in full.
	manyKeysFor int
}

// NewKeyIndex returns the index for a writer's transactions.
func NewKeyIndex(store Store, writer *sqlsink.Writer) *KeyIndex {
	owner := store.Identity()
	x := &KeyIndex{
		store:    store,
		owner:    owner,
		Writer:   writer,
		earlier:  earlierLetters{store: store, owner: owner},
		repeated: map[kafka.Partition][]OffsetRange{},
	}
	x.Active, x.alsoInserts = writer.Overwrites()
	return x
}

// Written is a source row that a transaction has written.
type Written struct {
	Record *kgo.Record
	Index  int32
	Unit   *sink.Unit
	// LetterID is set for a letter, which may be of an earlier generation.
	LetterID string
}

// LookAhead may spare Supersede its query. The transaction must hold the partitions, so that nobody else adds a key.
func (x *KeyIndex) LookAhead(ctx context.Context, tx *db.Tx, partitions []kafka.Partition) error {
	if !x.Active {
		return nil
	}
	return x.store.LookForKeys(ctx, tx, partitions, func(found bool) {
		if !found {
			x.noKeysIn = tx
		}
	})
}

// Note stores the keys of the rejected rows that the transaction has made letters of.
func (x *KeyIndex) Note(ctx context.Context, txs sink.Txs, rejectedRows []RejectedRow) error {
	inherited, err := x.earlier.supersede(ctx, txs.Store, placesOfRejected(rejectedRows))
	if err != nil || !x.Active {
		return err
	}
	var all []LetterKey
	for _, f := range rejectedRows {
		keys, err := x.keysOf(ctx, txs.Rows, f)
		if err != nil {
			return fmt.Errorf("work out a dead letter's key: %w", err)
		}
		for _, key := range keys {
			// After a reset the table may hold later rows already. With a version column the sink skips those when they
			// are read again, so they would never be noted against this letter. Only the source topic can tell.
			if f.Unit.ReadAgain && key.State == KeyLive && x.Writer.HasVersions() {
				key.State = KeyUnsure
			}
			key.inherit(inherited[key.LetterID])
			all = append(all, key)
		}
	}
	if all != nil {
		x.noKeysIn = nil
	}
	return x.store.SaveKeys(ctx, txs.Store, all)
}

func (x *KeyIndex) keysOf(ctx context.Context, tx *db.Tx, f RejectedRow) (stored []LetterKey, err error) {
	id := LetterID(x.owner, f.Record, f.Index)
	var keys []sqlsink.Key
	inserts := x.alsoInserts
	if f.Stage == row.Sink {
		keys, inserts, err = x.Writer.Keys(ctx, tx, f.Unit)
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
	// A message's key can stand in for an unknown row key, but not if several rows share the message.
	hasOwnMessageKey := len(f.Record.Key) > 0 && f.Rows == 1
	if unknown && len(stored) == 0 && hasOwnMessageKey {
		stored = append(stored, newMessageKey(id, f.Record))
		unknown = false
	}
	if len(stored) > 0 && (inserts || unknown) {
		stored = append(stored, LetterKey{LetterID: id, Place: LastingPlace, State: KeyLasting})
	}
	return stored, nil
}

// Supersede notes what the transaction's rows have overwritten. The transaction must hold their partitions.
func (x *KeyIndex) Supersede(
	ctx context.Context, txs sink.Txs, partitions []kafka.Partition, written func() []Written,
) error {
	if x.earlier.mayExist() {
		if _, err := x.earlier.supersede(ctx, txs.Store, placesOfWritten(written())); err != nil {
			return err
		}
	}
	if x.noKeysIn == txs.Store {
		return nil
	}
	_, err := x.SupersedeByKey(ctx, txs, partitions, written)
	return err
}

// SupersedeByKey is the part of Supersede that goes by row keys. It returns the letters that it has superseded, as they
// were before.
func (x *KeyIndex) SupersedeByKey(
	ctx context.Context, txs sink.Txs, partitions []kafka.Partition, written func() []Written,
) ([]*Letter, error) {
	found, err := x.overwrites(ctx, txs.Store, txs.Rows, partitions, written)
	if err != nil {
		return nil, fmt.Errorf("look for superseded letters: %w", err)
	}
	if err := x.store.SaveKeys(ctx, txs.Store, found.changed); err != nil {
		return nil, fmt.Errorf("update spillway_keys: %w", err)
	}
	superseded, err := x.whollyStale(ctx, txs.Store, found)
	if err != nil {
		return nil, err
	}
	ids := idsOf(superseded)
	if err := x.store.Settle(ctx, txs.Store, ids, Superseded, ""); err != nil {
		return nil, err
	}
	return superseded, x.store.DeleteKeys(ctx, txs.Store, ids)
}

// WouldSupersede returns the letters that SupersedeByKey would, and changes nothing.
func (x *KeyIndex) WouldSupersede(
	ctx context.Context, bookkeeping db.Querier, rows *db.Tx, partition kafka.Partition, written []Written,
) ([]*Letter, error) {
	found, err := x.overwrites(ctx, bookkeeping, rows, []kafka.Partition{partition}, func() []Written { return written })
	if err != nil {
		return nil, err
	}
	return x.whollyStale(ctx, bookkeeping, found)
}

// OpenLetters returns the ids of the pending and ignored letters of a span's rows, in all generations.
func (x *KeyIndex) OpenLetters(ctx context.Context, q db.Querier, in Span) (map[SourceRow][]string, error) {
	return x.earlier.openLetters(ctx, q, in, x.owner.Generation)
}

// overwritten is what some writes have done to the keys of letters.
type overwritten struct {
	changed []LetterKey
	// stale has, for each letter, the places that the writes are sure to have overwritten in full.
	stale map[string][]int
}

// whollyStale returns the pending letters that have no row left.
func (x *KeyIndex) whollyStale(ctx context.Context, q db.Querier, found overwritten) ([]*Letter, error) {
	ids := slices.Sorted(maps.Keys(found.stale))
	keys, err := x.store.KeysByLetter(ctx, q, ids)
	if err != nil {
		return nil, err
	}
	hasRowLeft := func(id string) bool {
		return slices.ContainsFunc(keys[id],
			func(k LetterKey) bool { return k.State != KeyStale && !slices.Contains(found.stale[id], k.Place) })
	}
	letters, err := x.store.Load(ctx, q, slices.DeleteFunc(ids, hasRowLeft))
	return slices.DeleteFunc(letters, func(l *Letter) bool { return l.Status != Pending }), err
}

// overwrites holds the stored keys of letters against written rows, and changes nothing.
func (x *KeyIndex) overwrites(
	ctx context.Context, bookkeeping db.Querier, rows *db.Tx, partitions []kafka.Partition, written func() []Written,
) (overwritten, error) {
	found := overwritten{stale: map[string][]int{}}
	if !x.Active {
		return found, nil
	}
	candidates, byHash, err := x.candidates(ctx, bookkeeping, rows, partitions, written)
	if err != nil {
		return found, err
	}
	for _, before := range candidates {
		key := before
		sure, err := x.noteWrites(ctx, bookkeeping, rows, &key, byHash[key.Hash])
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

// candidates returns stored keys, among which are all that the written rows may overwrite, and those rows by hash.
func (x *KeyIndex) candidates(
	ctx context.Context, bookkeeping db.Querier, rows *db.Tx, partitions []kafka.Partition, written func() []Written,
) (keys []LetterKey, byHash map[int64][]*writtenKey, err error) {
	const manyKeysMemory = 32
	x.manyKeysFor = max(x.manyKeysFor-1, 0)
	if x.manyKeysFor == 0 {
		keys, err = x.store.KeysIn(ctx, bookkeeping, partitions, fewKeys)
		if err != nil || len(keys) == 0 {
			return nil, nil, err
		}
	}
	if len(keys) > fewKeys {
		x.manyKeysFor = manyKeysMemory
	}
	byHash, err = x.writtenByHash(ctx, rows, written())
	if err == nil && x.manyKeysFor > 0 {
		keys, err = x.store.KeysByHash(ctx, bookkeeping, slices.Collect(maps.Keys(byHash)))
	}
	return keys, byHash, err
}

// writtenKey is one key of a written row. It is described only if a letter has its hash.
type writtenKey struct {
	*Written
	key sqlsink.Key
	// all are the keys of the row's unit.
	all       []sqlsink.Key
	described *KeyWrite
}

func (x *KeyIndex) writtenByHash(ctx context.Context, tx *db.Tx, written []Written) (map[int64][]*writtenKey, error) {
	byHash := make(map[int64][]*writtenKey, 2*len(written))
	for i := range written {
		w := &written[i]
		keys, _, err := x.Writer.Keys(ctx, tx, w.Unit)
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
func (x *KeyIndex) noteWrites(
	ctx context.Context, bookkeeping db.Querier, tx *db.Tx, key *LetterKey, writes []*writtenKey,
) (bool, error) {
	for _, w := range writes {
		if !key.IsOpen() {
			break
		}
		if w.LetterID == "" {
			w.LetterID = LetterID(x.owner, w.Record, w.Index)
		}
		later := w.LetterID > key.LetterID
		shown := SameFields
		if key.Place == MessagePlace {
			if !later || messageKeyDigest(w.Record) != key.Digests {
				continue
			}
			shown = LikenessOf(w.Record.Key, w.all)
			if shown == Unrelated {
				key.State = KeyUndecidable
				break
			}
		}
		if w.described == nil {
			described, err := NewKeyWrite(ctx, tx, w.LetterID, key.Hash, w.key)
			if err != nil {
				return false, err
			}
			w.described = &described
		}
		lost, err := x.earlier.isLost(ctx, bookkeeping, kafka.Partition{Topic: w.Record.Topic, Number: w.Record.Partition},
			key.LetterID)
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
func (x *KeyIndex) RecordReplayed(ctx context.Context, txs sink.Txs, written []Written) error {
	if !x.Active {
		return nil
	}
	var writes []KeyWrite
	for _, w := range written {
		keys, _, err := x.Writer.Keys(ctx, txs.Rows, w.Unit)
		if err != nil {
			return err
		}
		for _, key := range keys {
			if !key.Known() {
				continue
			}
			described, err := NewKeyWrite(ctx, txs.Rows, w.LetterID, KeyHash(w.Record, key.BucketKey()), key)
			if err != nil {
				return err
			}
			writes = append(writes, described)
		}
	}
	return x.store.SaveReplayed(ctx, txs.Store, writes)
}

// IsReadAgain reports whether the job had passed a record before a reset.
func (x *KeyIndex) IsReadAgain(ctx context.Context, q db.Querier, record *kgo.Record) (bool, error) {
	if !x.Active || !x.earlier.mayExist() {
		return false, nil
	}
	partition := kafka.Partition{Topic: record.Topic, Number: record.Partition}
	ranges, known := x.repeated[partition]
	if !known {
		var err error
		ranges, err = x.store.RepeatedOffsets(ctx, q, partition)
		if err != nil {
			return false, fmt.Errorf("read the offsets that a reset went back over: %w", err)
		}
		x.repeated[partition] = ranges
	}
	return slices.ContainsFunc(ranges, func(r OffsetRange) bool { return record.Offset < r.To }), nil
}
