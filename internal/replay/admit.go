package replay

import (
	"context"
	"fmt"
	"slices"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// maxWatched bounds the keys that one reading of a partition looks for.
const maxWatched = 50_000

func (r *replayer) checksKeys() bool { return r.keyIndex.Active && !r.force }

// readHistory does the slow part of admit before the partition is locked.
func (r *replayer) readHistory(ctx context.Context, use useDatabases, batch []candidate) error {
	if !r.checksKeys() {
		return nil
	}
	keys, err := r.unknownKeys(ctx, use, batch)
	if err != nil || len(keys) == 0 {
		return err
	}
	if slices.ContainsFunc(keys, func(key unknownKey) bool { return r.history.find(key.LetterKey) == nil }) {
		following, err := r.unknownKeysAfter(ctx, use, batch[len(batch)-1].Letter)
		if err != nil {
			return err
		}
		if err := r.history.watch(ctx, use, slices.Concat(keys, following)); err != nil {
			return err
		}
	}
	// The first reading may take long, and the job goes on meanwhile.
	for range 2 {
		if err := r.history.catchUp(ctx, r.keyIndex, use); err != nil {
			return err
		}
	}
	return nil
}

// unknownKeysAfter looks ahead in the selection, so that the partition is not read again for each batch.
func (r *replayer) unknownKeysAfter(ctx context.Context, use useDatabases, last *dlq.Letter) ([]unknownKey, error) {
	var all []unknownKey
	for r.following != nil && len(all) < maxWatched {
		batch, err := r.following(ctx, use, last)
		if err != nil || len(batch) == 0 {
			return all, err
		}
		keys, err := r.unknownKeys(ctx, use, batch)
		if err != nil || len(keys) == 0 {
			return all, err
		}
		for _, key := range keys {
			key.of.Original = nil // only its place is needed
			all = append(all, key)
		}
		last = batch[len(batch)-1].Letter
	}
	return all, nil
}

func (r *replayer) unknownKeys(ctx context.Context, use useDatabases, batch []candidate) ([]unknownKey, error) {
	units := make([]sink.Unit, len(batch))
	for i := range batch {
		c := &batch[i]
		units[i] = c.unit()
		// A chain that keeps state runs only once the partition is locked.
		if r.history.reader.Memory != nil && c.sources != nil {
			unit, err := r.history.unitOf(ctx, c.sources...)
			if err != nil {
				return nil, err
			}
			units[i] = *unit
		}
	}
	var keys []unknownKey
	err := use(func(bookkeeping db.Querier, rows *db.Tx) error {
		letters, err := r.keyLetters(ctx, bookkeeping, rows, batch, units)
		for i := range letters {
			keys = append(keys, letters[i].unknownKeys()...)
		}
		return err
	})
	return keys, err
}

func (r *replayer) keyLetters(
	ctx context.Context, bookkeeping db.Querier, rows *db.Tx, batch []candidate, units []sink.Unit,
) ([]keyedLetter, error) {
	stored, err := r.store.KeysByLetter(ctx, bookkeeping, candidateIDs(batch))
	if err != nil {
		return nil, fmt.Errorf("read the keys of letters: %w", err)
	}
	letters := make([]keyedLetter, len(batch))
	for i := range batch {
		letters[i] = keyedLetter{candidate: &batch[i], unit: units[i]}
		if len(units[i].Rows) == 0 {
			continue
		}
		letters[i], err = r.keyLetter(ctx, rows, &batch[i], units[i], stored[batch[i].ID])
		if err != nil {
			return nil, err
		}
	}
	return letters, nil
}

func candidateIDs(batch []candidate) []string {
	ids := make([]string, len(batch))
	for i := range batch {
		ids[i] = batch[i].ID
	}
	return ids
}

// admit starts a round with the first letters that are still eligible, less what newer rows have overwritten.
func (r *replayer) admit(
	ctx context.Context, bookkeeping db.Querier, rows *db.Tx, batch []candidate, into *round,
) error {
	if err := r.recall(ctx, bookkeeping, batch); err != nil {
		return err
	}
	now, err := r.store.States(ctx, bookkeeping, candidateIDs(batch))
	if err != nil {
		return fmt.Errorf("read letters: %w", err)
	}
	if err := r.screen(ctx, bookkeeping, rows, batch); err != nil {
		return err
	}
	*into = round{}
	keys := roundKeys{}
	for i := range batch {
		c := &batch[i]
		c.State = now[c.ID]
		eligible := r.eligible(c.State)
		if eligible && !keys.add(&c.screening) {
			break
		}
		into.length++
		if !eligible {
			continue
		}
		if err := c.screening.resetColumns(ctx, rows); err != nil {
			return err
		}
		into.candidates = append(into.candidates, c)
		into.units = append(into.units, c.screening.unit)
	}
	return r.externals.Write(ctx, sink.Txs{}, into.units)
}

func (r *replayer) screen(ctx context.Context, bookkeeping db.Querier, rows *db.Tx, batch []candidate) error {
	units := make([]sink.Unit, len(batch))
	for i := range batch {
		units[i] = batch[i].unit()
	}
	if err := r.markCascades(ctx, bookkeeping, batch, units); err != nil {
		return err
	}
	truncated, err := r.dropTruncated(ctx, bookkeeping, batch, units)
	if err != nil {
		return err
	}
	for i := range batch {
		batch[i].screening = screening{unit: units[i]}
	}
	if r.checksKeys() {
		err = r.screenKeys(ctx, bookkeeping, rows, batch, units)
	}
	for i, settled := range truncated {
		batch[i].screening = settled
	}
	return err
}

func (r *replayer) screenKeys(
	ctx context.Context, bookkeeping db.Querier, rows *db.Tx, batch []candidate, units []sink.Unit,
) error {
	letters, err := r.keyLetters(ctx, bookkeeping, rows, batch, units)
	if err != nil {
		return err
	}
	var hashes []int64
	for i := range letters {
		for _, key := range letters[i].unknownKeys() {
			hashes = append(hashes, key.Hash)
		}
	}
	if len(hashes) > 0 && r.history.partition == batch[0].Partition {
		if err := r.history.catchUp(ctx, r.keyIndex, within(bookkeeping, rows)); err != nil {
			return err
		}
	}
	replayed, err := r.store.ReplayedByHash(ctx, bookkeeping, hashes)
	if err != nil {
		return fmt.Errorf("read what replays have written: %w", err)
	}
	for i := range letters {
		batch[i].screening = letters[i].screen(r.history, replayed)
	}
	return nil
}

// within lends transactions that are open already.
func within(bookkeeping db.Querier, rows *db.Tx) useDatabases {
	return func(body func(db.Querier, *db.Tx) error) error { return body(bookkeeping, rows) }
}

// briefly lends a transaction for each call, so that none stays open while Kafka is read.
func briefly(ctx context.Context, dbs sink.Databases) useDatabases {
	return func(body func(db.Querier, *db.Tx) error) error {
		return dbs.Rows.InTx(ctx, func(rows *db.Tx) error {
			if dbs.Store == dbs.Rows {
				return body(rows, rows)
			}
			return body(dbs.Store, rows)
		})
	}
}

// roundKeys says, for the hash of each key in a round, whether its letter must be the only one with that key.
type roundKeys map[int64]bool

// add reports whether a letter can join the round.
func (k roundKeys) add(s *screening) bool {
	for _, hash := range s.hashes {
		if alone, taken := k[hash]; taken && (alone || s.bypassesOrder) {
			return false
		}
	}
	for _, hash := range s.hashes {
		k[hash] = s.bypassesOrder
	}
	return true
}

func (s *screening) resetColumns(ctx context.Context, rows *db.Tx) (err error) {
	for _, each := range s.resets {
		if s.unit.Rejection != nil {
			break
		}
		s.unit.Rejection, err = each.key.ResetColumns(ctx, rows, each.kept.Has)
		if err != nil {
			return err
		}
	}
	return nil //nolint:nilerr // a rejection is a verdict, not a failure
}

// keepVerdicts takes over the verdicts of an earlier try that the sink rolled back, so that the sink need not find the
// same bad rows again. It does not if the letters or their rows have changed between the two tries.
func (d *round) keepVerdicts(earlier *round) {
	bothAbsent := func(a, b row.Value) bool { return (a.Kind() == row.Absent) == (b.Kind() == row.Absent) }
	sameColumns := func(a, b chain.Output) bool {
		return a.Change == b.Change && slices.EqualFunc(a.Values, b.Values, bothAbsent)
	}
	sameRows := func(a, b sink.Unit) bool {
		return a.InsertOnly == b.InsertOnly && slices.EqualFunc(a.Rows, b.Rows, sameColumns)
	}
	if slices.Equal(d.candidates, earlier.candidates) && slices.EqualFunc(d.units, earlier.units, sameRows) {
		d.units = earlier.units
	}
}
