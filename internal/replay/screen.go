package replay

import (
	"cmp"
	"context"
	"slices"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/row"
)

const needsForce = "nothing shows that the stored row is older than this letter, so only a forced replay overwrites it"

// Why a letter cannot be replayed safely.
const (
	historyGone = "a newer row may have this key, since the source topic no longer has all the later messages, " +
		"or the job no longer reads them all; " + compareFirst
	maybeOverwritten   = "a later message has this row's key, and nothing tells whether it was written; " + compareFirst
	repairedKeyIsNewer = "the repair gives this row a key that a later row has already used; " + compareFirst
	notSeparable       = "a later row has changed this one, and the two cannot be told apart by column; " + compareFirst
	versionUnclear     = "a newer version has overwritten part of this row, and the source topic no longer tells whether " +
		"the rest is newer than what is stored; to write it, give it a newer version in a forced replay"

	compareFirst = "compare the letter with the stored row, then ignore it or use a forced replay"
)

// screening is what may be written of a letter.
type screening struct {
	unit sink.Unit
	// superseded is set if later rows have overwritten all of it.
	superseded bool
	// obstacle says why that cannot be told.
	obstacle string
	// resets are its deletes that later rows have undone in part.
	resets []reset
	// hashes are those of its keys.
	hashes []int64
	// bypassesOrder is set if the sink would not keep it in order with other letters of its key.
	bypassesOrder bool
}

type reset struct {
	key  sqlsink.Key
	kept dlq.ColumnSet
}

// keyedRow is a row of a letter that may change a stored one.
type keyedRow struct {
	key sqlsink.Key
	// since is what has been written under the key after the letter's row. If needsHistory is set, it is only
	// what the bookkeeping knows of that.
	since        dlq.LetterKey
	needsHistory bool
	// repaired is set if the message does not show the key that the row has now.
	repaired bool
}

// keyedLetter is a letter's unit, held against its stored keys.
type keyedLetter struct {
	*candidate
	unit sink.Unit
	rows []keyedRow
	// inserts is set if it has other rows for SQL too.
	inserts bool
	// byMessage is nil unless the letter follows its message's key. The likeness says how far that is the row's.
	byMessage *dlq.LetterKey
	likeness  dlq.Likeness
}

// keyLetter finds out what the bookkeeping knows of each row of a unit.
func (r *replayer) keyLetter(
	ctx context.Context, tx *db.Tx, c *candidate, unit sink.Unit, stored []dlq.LetterKey,
) (keyedLetter, error) {
	keys, inserts, err := r.writer.Keys(ctx, tx, &unit)
	if err != nil {
		return keyedLetter{}, err
	}
	l := keyedLetter{candidate: c, unit: unit, inserts: inserts}
	if i := slices.IndexFunc(stored, func(s dlq.LetterKey) bool { return s.Place == dlq.MessagePlace }); i >= 0 {
		l.byMessage = &stored[i]
		l.likeness = dlq.LikenessOf(c.record.Key, keys)
	}
	for _, key := range keys {
		keyed := keyedRow{key: key}
		if key.Known() {
			keyed.since, err = dlq.NewLetterKey(ctx, tx, c.ID, dlq.KeyHash(c.record, key.BucketKey()), key)
			if err != nil {
				return keyedLetter{}, err
			}
			l.recall(&keyed, stored)
		}
		l.rows = append(l.rows, keyed)
	}
	return l, nil
}

// recall fills in what has been written under a row's key since it failed, from the keys that were stored with the
// letter. If those do not say, because the row then had another key or none, it sets needsHistory.
func (l *keyedLetter) recall(r *keyedRow, stored []dlq.LetterKey) {
	isOwn := func(s dlq.LetterKey) bool { return s.Place >= 0 && sqlsink.SameKey(s.Digests, r.since.Digests) }
	i := slices.IndexFunc(stored, func(s dlq.LetterKey) bool { return isOwn(s) && s.Place == r.since.Place })
	if i < 0 {
		i = slices.IndexFunc(stored, isOwn)
	}
	if i < 0 {
		r.repaired = l.keeps != nil && !l.keeps(r.key)
		r.needsHistory = true
		if !r.repaired && l.likeness == dlq.SameFields {
			r.needsHistory = !r.since.Adopt(l.byMessage)
		}
		return
	}
	own := stored[i]
	r.since.MarkedAt = own.MarkedAt
	r.since.MarkedBy = own.MarkedBy
	switch {
	case own.Version != r.since.Version && own.Version != sqlsink.UnknownVersion:
		r.needsHistory = true // a repair has changed the version, and with it which rows are newer
	case own.State == dlq.KeyUnsure:
		r.needsHistory = true
		r.since.Overwritten = own.Overwritten
		if own.Overwritten != "" {
			r.since.State = dlq.KeyPartial
		}
	default:
		r.since.State = own.State
		r.since.Overwritten = own.Overwritten
		r.since.Outdated = own.Outdated
	}
}

// unknownKeys returns the keys that only the source topic can vouch for.
func (l *keyedLetter) unknownKeys() []unknownKey {
	var keys []unknownKey
	for _, r := range l.rows {
		if r.needsHistory && l.SourceRows != dlq.TotalRows {
			keys = append(keys, unknownKey{LetterKey: r.since, of: l.Letter})
		}
	}
	return keys
}

// consult completes a row from the history and from the records of other replays. It returns why it cannot.
func (l *keyedLetter) consult(h *history, replayed map[int64][]dlq.KeyWrite, r *keyedRow) (obstacle string) {
	watched := h.find(r.since)
	if watched == nil {
		return maybeOverwritten
	}
	whole := h.isWhole(watched)
	obstacle = historyGone
	if !watched.doubtful {
		r.since = watched.LetterKey
	} else {
		whole = false
		obstacle = maybeOverwritten
	}
	for _, w := range replayed[r.since.Hash] {
		// A replay from before a reset counts if the reset went back past its offset, as both have the same messages.
		sameLog := slices.ContainsFunc(h.repeated,
			func(back dlq.OffsetRange) bool { return dlq.OffsetOf(w.LetterID) < back.To })
		if w.LetterID > l.ID || dlq.RowOf(w.LetterID) < dlq.RowOf(l.ID) || sameLog {
			r.since.NoteInOrder(&w)
		}
	}
	// On a compacted topic a message's key is its row's by definition.
	isCompacted := h.compacted && !watched.gone
	keyIsShown := !r.repaired && (l.likeness == dlq.SameValue || isCompacted)
	// The job file may have changed, so what was noted under such a key counts even if the history is whole.
	keyIsKnown := keyIsShown && r.since.Adopt(l.byMessage)
	// The row would be written without its version, so the sink could not tell whether it is outdated. Only a history
	// from the start of the partition can.
	writesUnversioned := r.losesVersion() && !r.isOverwritten() && !r.since.Outdated
	switch {
	case r.repaired && r.since.State != dlq.KeyLive:
		return repairedKeyIsNewer
	case r.since.State == dlq.KeyStale:
		return ""
	case !whole && !keyIsKnown:
		return obstacle
	case writesUnversioned && h.wholeFrom > 0:
		return versionUnclear
	}
	return ""
}

func (r *keyedRow) isOverwritten() bool {
	switch r.since.State {
	case dlq.KeyStale:
		return true
	case dlq.KeyPartial:
		// An outdated row would have been filtered, and with its version gone the sink could not tell.
		return r.since.Overwritten.Covers(r.since.Columns) || r.since.Outdated && r.losesVersion()
	default:
		return false
	}
}

// losesVersion reports whether a later row has set the version, so that the rest of this one goes without.
func (r *keyedRow) losesVersion() bool {
	return r.since.Version != sqlsink.NoVersion && r.since.Overwritten.Has(r.key.VersionColumn())
}

// screen takes from a letter's unit what later rows have overwritten.
func (l *keyedLetter) screen(h *history, replayed map[int64][]dlq.KeyWrite) screening {
	s := screening{unit: l.unit}
	s.unit.Rows = slices.Clone(l.unit.Rows)
	dropped := map[int]bool{}
	for i := range l.rows {
		r := &l.rows[i]
		if !r.key.Known() {
			// The sink rejects a table's row that has no key. With a query, we cannot tell whether such a row would
			// overwrite newer data, so it may only insert.
			s.unit.InsertOnly = s.unit.InsertOnly || r.key.ByQuery()
			continue
		}
		s.hashes = append(s.hashes, r.since.Hash)
		if r.needsHistory && l.SourceRows == dlq.TotalRows {
			s.unit.InsertOnly = true
			continue
		}
		if r.needsHistory {
			if obstacle := l.consult(h, replayed, r); obstacle != "" {
				return screening{obstacle: obstacle}
			}
		}
		switch {
		case r.isOverwritten():
			dropped[r.key.Row] = true
		case r.since.State == dlq.KeyUndecidable, r.since.State == dlq.KeyPartial && r.key.ByQuery():
			return screening{obstacle: notSeparable}
		case r.since.State == dlq.KeyPartial && r.key.Effect() == sqlsink.Sets:
			s.unit.Rows[r.key.Row].Row = r.key.Without(r.since.Overwritten.Has)
			s.bypassesOrder = s.bypassesOrder || r.losesVersion()
		case r.since.State == dlq.KeyPartial:
			dropped[r.key.Row] = true
			s.resets = append(s.resets, reset{key: r.key, kept: r.since.Overwritten})
			s.bypassesOrder = true
		}
		// A repair may have mistyped the key, so the row may only be inserted.
		s.unit.InsertOnly = s.unit.InsertOnly || r.repaired
	}
	allKeyedRowsDropped := len(dropped) > 0 && len(dropped) == len(l.rows)
	if allKeyedRowsDropped && !l.inserts && s.resets == nil {
		return screening{superseded: true}
	}
	if !l.keepMark(&s.unit, dropped) {
		return screening{obstacle: notSeparable}
	}
	leavesKey := func(r keyedRow) bool { return l.unit.Rows[r.key.Row].Change == row.UpdateBefore }
	if s.unit.InsertOnly && slices.ContainsFunc(l.rows, leavesKey) {
		s.unit.Rejection = row.Reject(row.MissingKey, "", "the row changes a stored one's key")
	}
	if len(dropped) > 0 {
		s.unit.Rows = l.withoutRows(s.unit.Rows, dropped)
	}
	return s
}

// keepMark has the rows that were soft-deleted since written with that mark. A unit has one mark for all its tables, so
// it returns false if they need different ones.
func (l *keyedLetter) keepMark(unit *sink.Unit, dropped map[int]bool) bool {
	var marks []int64
	for _, r := range l.rows {
		if r.key.KeepsDeleted() && !dropped[r.key.Row] {
			marks = append(marks, cmp.Or(r.since.MarkedAt, l.unit.DeletedAt))
		}
	}
	marks = slices.Compact(marks)
	if len(marks) == 1 {
		unit.DeletedAt = marks[0]
	}
	return len(marks) <= 1
}

// withoutRows leaves rows out. An update that loses its new image still removes a key that it leaves.
func (l *keyedLetter) withoutRows(rows []chain.Output, dropped map[int]bool) (kept []chain.Output) {
	hasNewImage := map[int]bool{}
	for i, r := range rows {
		if r.Change != row.UpdateBefore && !dropped[i] {
			hasNewImage[r.Sink] = true
		}
	}
	for i, r := range rows {
		if r.Change == row.UpdateBefore && !hasNewImage[r.Sink] {
			if !slices.ContainsFunc(l.rows, func(k keyedRow) bool { return k.key.Row == i }) {
				continue
			}
			r.Change = row.Delete
		}
		if !dropped[i] {
			kept = append(kept, r)
		}
	}
	return kept
}

// explained adds to the rejection of a unit that could only insert why that was so.
func explained(unit *sink.Unit) *row.Rejection {
	rejection := *unit.Rejection
	changesKey := rejection.Code == row.MissingKey && len(rejection.Fields) == 0
	if unit.InsertOnly && (rejection.Code == row.DuplicateKey || changesKey) {
		rejection.Message += "; " + needsForce
	}
	return &rejection
}
