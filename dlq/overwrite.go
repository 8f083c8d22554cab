package dlq

import (
	"context"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink/sqlsink"
)

// KeyState says how much of a letter's row later rows have overwritten. Its numbers are stored.
type KeyState uint8

const (
	// KeyLive is a row whose key nothing has been written under since.
	KeyLive KeyState = iota
	// KeyStale is a row that has been overwritten in full.
	KeyStale
	// KeyLasting stands for a letter's rows that are inserted, which nothing supersedes.
	KeyLasting
	// KeyPartial is a row of which later rows have set some columns.
	KeyPartial
	// KeyUnsure is a row for which only the source topic can tell.
	KeyUnsure
	// KeyUndecidable is a row that a later one has moved, or computed with. Only a person can tell what is left of it.
	KeyUndecidable
)

// LetterKey is the key that one row of a letter would be written under, and what has been written there since.
type LetterKey struct {
	LetterID string
	// Place is the row's position among the letter's rows.
	Place int
	State KeyState
	// Hash is the same for keys that may be equal, and Digests tells whether they are.
	Hash    int64
	Digests string
	// Columns are those that the row sets, and Overwritten those that later rows have set.
	Columns, Overwritten ColumnSet
	Version              sqlsink.Version
	// Outdated is set if a newer version had been written before the row's turn.
	Outdated bool
	// MarkedAt is the time of a later soft delete, in milliseconds, or 0. MarkedBy is the offset of that delete.
	MarkedAt, MarkedBy int64
}

// KeyWrite is what a row that has been written did under one key.
type KeyWrite struct {
	// LetterID is that of the row's letter, or the one that its letter would have.
	LetterID string
	Place    int
	Hash     int64
	Digests  string
	Effect   sqlsink.Effect
	Columns  ColumnSet
	// setsAll is true if those are all of the table's columns.
	setsAll bool
	Version sqlsink.Version
	// MarkedAt is the time of a soft delete, in milliseconds, or 0.
	MarkedAt int64
}

// NewLetterKey describes a row of a letter under its partition's hash.
func NewLetterKey(ctx context.Context, tx *db.Tx, id string, hash int64, key sqlsink.Key) (LetterKey, error) {
	digests, err := key.CollationDigests(ctx, tx)
	k := LetterKey{LetterID: id, Place: key.Row, Hash: hash, Digests: digests, Version: key.Version()}
	if key.Effect() == sqlsink.Removes || key.Effect() == sqlsink.Moves {
		// A delete takes every column's value away. Later rows undo that only for the columns that they set.
		k.Columns = columnsOf(key.AllColumns())
	} else {
		k.Columns = columnsOf(slices.Concat(key.Columns(), key.FieldsWithoutColumn()))
	}
	return k, err
}

// NewKeyWrite describes a written row under its partition's hash.
func NewKeyWrite(ctx context.Context, tx *db.Tx, id string, hash int64, key sqlsink.Key) (KeyWrite, error) {
	digests, err := key.CollationDigests(ctx, tx)
	w := KeyWrite{LetterID: id, Place: key.Row, Hash: hash, Digests: digests, Effect: key.Effect(), Version: key.Version()}
	w.MarkedAt = key.MarkedAt()
	w.Columns = columnsOf(key.Columns())
	w.setsAll = w.Columns.Covers(columnsOf(key.AllColumns()))
	return w, err
}

// IsOpen reports whether a later write can still change what is known of the key.
func (k *LetterKey) IsOpen() bool {
	return k.State == KeyLive || k.State == KeyPartial || k.State == KeyUnsure
}

// noteEarlier takes in a write that came before the letter's row.
func (k *LetterKey) noteEarlier(w *KeyWrite) {
	if k.IsOpen() && w.Version.Compare(k.Version) > 0 {
		k.Outdated = true
	}
}

// noteLater takes in a write that came after the letter's row.
func (k *LetterKey) noteLater(w *KeyWrite) {
	if !k.IsOpen() || w.Version.Compare(k.Version) < 0 {
		return
	}
	if w.Version != sqlsink.NoVersion && k.Version == sqlsink.UnknownVersion {
		k.State = KeyUnsure
		return
	}
	if w.Effect == sqlsink.Computes {
		k.State = KeyUndecidable
		return
	}
	// A soft delete keeps the row's last values, so the letter's are still wanted.
	if w.MarkedAt != 0 {
		k.noteMark(w.MarkedAt, OffsetOf(w.LetterID))
		return
	}
	replacesMarkedRow := k.MarkedAt != 0 && OffsetOf(w.LetterID) >= k.MarkedBy
	k.Overwritten = k.Overwritten.with(w.Columns)
	// If the letter's columns are unknown, only a write of every column is sure to cover them.
	coversUnknown := k.Columns == unknownColumns && w.setsAll
	covered := k.Overwritten.Covers(k.Columns) || coversUnknown
	switch {
	case covered || replacesMarkedRow || w.Effect == sqlsink.Removes:
		k.State = KeyStale
	case w.Effect == sqlsink.Moves:
		k.State = KeyUndecidable
	case k.State == KeyLive:
		k.State = KeyPartial
	}
}

// noteMark keeps the first mark, since a second delete finds no live row.
func (k *LetterKey) noteMark(at, by int64) {
	if k.MarkedAt == 0 {
		k.MarkedAt = at
		k.MarkedBy = by
	}
}

// ColumnSet is the sorted digests of some columns' names, parted by spaces. It holds digests because a field's name
// can be data too, which a job may be forbidden to store.
type ColumnSet string

// unknownColumns are those of a row that could not be read. No set covers them.
const unknownColumns ColumnSet = "*"

func columnDigest(name string) string { return digest(name)[:10] }

func columnsOf(names []string) ColumnSet {
	digests := make([]string, len(names))
	for i, name := range names {
		digests[i] = columnDigest(name)
	}
	return setOf(digests)
}

func setOf(digests []string) ColumnSet {
	slices.Sort(digests)
	return ColumnSet(strings.Join(slices.Compact(digests), " "))
}

func (s ColumnSet) with(other ColumnSet) ColumnSet {
	if s == other || s == "" {
		return other
	}
	return setOf(strings.Fields(string(s + " " + other)))
}

// Has reports whether a column is in the set.
func (s ColumnSet) Has(name string) bool { return strings.Contains(string(s), columnDigest(name)) }

// Covers reports whether all of another set is in this one.
func (s ColumnSet) Covers(other ColumnSet) bool { return s.with(other) == s }

// NoteInOrder takes in a write of the same topic, wherever it stands.
func (k *LetterKey) NoteInOrder(w *KeyWrite) {
	if !k.IsOpen() || !sqlsink.SameKey(w.Digests, k.Digests) {
		return
	}
	if RowOf(w.LetterID) > RowOf(k.LetterID) {
		k.noteLater(w)
	} else {
		k.noteEarlier(w)
	}
}

// Adopt takes over what was written under the message's key, and reports whether that says enough.
func (k *LetterKey) Adopt(byMessage *LetterKey) bool {
	if byMessage == nil || byMessage.State == KeyUnsure || byMessage.State == KeyUndecidable {
		return false
	}
	if k.State == KeyLive || byMessage.State == KeyStale {
		k.State = byMessage.State
	}
	k.Overwritten = k.Overwritten.with(byMessage.Overwritten)
	k.noteMark(byMessage.MarkedAt, byMessage.MarkedBy)
	return true
}
