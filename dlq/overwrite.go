package dlq

import (
	"context"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink/sqlsink"
)

// keyState says how much of a letter's row later rows have overwritten. Its numbers are stored.
type keyState uint8

const (
	// live is a row whose key nothing has been written under since.
	live keyState = iota
	// stale is a row that has been overwritten in full.
	stale
	// lasting stands for a letter's rows that are inserted, which nothing supersedes.
	lasting
	partial
	// unsure is a row for which only the source topic can tell.
	unsure
	// undecidable is a row that a later one has moved, or computed with. Only a person can tell what is left of it.
	undecidable
)

// letterKey is the key that one row of a letter would be written under, and what has been written there since.
type letterKey struct {
	letter string
	// place is the row's position among the letter's rows.
	place int
	state keyState
	// hash is the same for keys that may be equal, and spellings tells whether they are.
	hash    int64
	digests string
	// columns are those that the row sets, and overwritten those that later rows have set.
	columns, overwritten columnSet
	version              sqlsink.Version
	// outdated is set if a newer version had been written before the row's turn.
	outdated bool
}

// write is what a row that has landed did under one key.
type write struct {
	// id is that of the row's letter, or the one that its letter would have.
	id      string
	place   int
	hash    int64
	digests string
	effect  sqlsink.Effect
	columns columnSet
	// setsAll is true if those are all of the table's columns.
	setsAll bool
	version sqlsink.Version
}

// newLetterKey describes a row of a letter under its partition's hash.
func newLetterKey(ctx context.Context, tx *db.Tx, id string, hash int64, key sqlsink.Key) (letterKey, error) {
	digests, err := key.CollationDigests(ctx, tx)
	k := letterKey{letter: id, place: key.Row, hash: hash, digests: digests, version: key.Version()}
	if key.Effect() == sqlsink.Removes || key.Effect() == sqlsink.Moves {
		// A delete takes every column's value away. Later rows undo that only for the columns that they set.
		k.columns = columnsOf(key.AllColumns())
	} else {
		k.columns = columnsOf(slices.Concat(key.Columns(), key.FieldsWithoutColumn()))
	}
	return k, err
}

func newWrite(ctx context.Context, tx *db.Tx, id string, hash int64, key sqlsink.Key) (write, error) {
	digests, err := key.CollationDigests(ctx, tx)
	w := write{id: id, place: key.Row, hash: hash, digests: digests, effect: key.Effect(), version: key.Version()}
	w.columns = columnsOf(key.Columns())
	w.setsAll = w.columns.covers(columnsOf(key.AllColumns()))
	return w, err
}

func (k *letterKey) isOpen() bool { return k.state == live || k.state == partial || k.state == unsure }

// noteEarlier takes in a write that came before the letter's row.
func (k *letterKey) noteEarlier(w *write) {
	if k.isOpen() && w.version.Compare(k.version) > 0 {
		k.outdated = true
	}
}

// noteLater takes in a write that came after the letter's row.
func (k *letterKey) noteLater(w *write) {
	if !k.isOpen() || w.version.Compare(k.version) < 0 {
		return
	}
	if w.version != sqlsink.NoVersion && k.version == sqlsink.UnknownVersion {
		k.state = unsure
		return
	}
	if w.effect == sqlsink.Computes {
		k.state = undecidable
		return
	}
	k.overwritten = k.overwritten.with(w.columns)
	covered := k.overwritten.covers(k.columns) || k.columns == unknownColumns && w.setsAll
	switch {
	case covered || w.effect == sqlsink.Removes:
		k.state = stale
	case w.effect == sqlsink.Moves:
		k.state = undecidable
	case k.state == live:
		k.state = partial
	}
}

// columnSet is sorted digests of names, with spaces between. Names can be data too, which a job may not store.
type columnSet string

// unknownColumns are those of a row that could not be read. No set covers them.
const unknownColumns columnSet = "*"

func columnDigest(name string) string { return digest(name)[:10] }

func columnsOf(names []string) columnSet {
	digests := make([]string, len(names))
	for i, name := range names {
		digests[i] = columnDigest(name)
	}
	return setOf(digests)
}

func setOf(digests []string) columnSet {
	slices.Sort(digests)
	return columnSet(strings.Join(slices.Compact(digests), " "))
}

func (s columnSet) with(other columnSet) columnSet {
	if s == other || s == "" {
		return other
	}
	return setOf(strings.Fields(string(s + " " + other)))
}

func (s columnSet) has(name string) bool { return strings.Contains(string(s), columnDigest(name)) }

func (s columnSet) covers(other columnSet) bool { return s.with(other) == s }
