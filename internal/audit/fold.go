package audit

import (
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

// The changes of one key are folded partition by partition. Nothing tells in which order the job took two partitions'
// changes, so the row may agree with either, unless versions or a truncate decide.

// presence says whether a key has a row.
type presence uint8

const (
	unknownPresence presence = iota
	absent
	present
	// markedOrAbsent is a row that was soft-deleted, if it was there.
	markedOrAbsent
)

// folded is what one partition's changes leave under a key.
type folded struct {
	stream   int
	presence presence
	cells    []cell
	// last is the place of the last change, and flags are its own.
	last  offsets.Cursor
	flags flag
	// version is the row's or its delete's. The flags are those of the change that set it.
	version      row.Value
	versionFlags flag
	// isComplete is set if the cells are all that the job has given the row since it was made.
	isComplete bool
	// isInDoubt is set if the last sure change cannot be recomputed.
	isInDoubt bool
	// wasRemade is set if the row was deleted and then written again.
	wasRemade bool
	// tolerance is what the changes after the last sure one may have left.
	tolerance tolerance
}

// tolerance is what a row may be besides what is expected.
type tolerance struct {
	present, anything bool
	// agrees marks the columns whose stored values some change may have left, and changed all that such changes set.
	agrees, changed []bool
}

func (t *tolerance) reset(columns int) {
	*t = tolerance{agrees: cleared(t.agrees, columns), changed: cleared(t.changed, columns)}
}

func cleared[T any](list []T, length int) []T {
	list = slices.Grow(list[:0], length)[:length]
	clear(list)
	return list
}

// keyFold is all that is known of one key.
type keyFold struct {
	table *table
	// spelling is the key's first, and key has its cells.
	spelling []byte
	key      []cell
	// stored are the table's rows, of which there are several only where the key has no unique index.
	stored     [][]cell
	partitions []folded
	// anytime is what the changes that may have come out of order may have left.
	anytime tolerance
	// isContested is set if such a change may have come after one that follows it here.
	isContested bool
	// spelledSo marks the key's columns that some change spells as the stored row does.
	spelledSo []bool
	// flags are those of all its changes.
	flags flag
	// sure is reused by winners.
	sure []*folded
}

func (k *keyFold) reset(t *table, spelling []byte, cells []cell) {
	k.table = t
	k.spelling = append(k.spelling[:0], spelling...)
	k.key = append(k.key[:0], cells...)
	k.stored = k.stored[:0]
	k.partitions = k.partitions[:0]
	k.anytime.reset(len(t.columns))
	k.spelledSo = cleared(k.spelledSo, len(t.columns))
	k.isContested = false
	k.flags = 0
}

// grown returns a list with one more element, which keeps the memory of an earlier one.
func grown[T any](list []T) ([]T, *T) {
	list = slices.Grow(list, 1)[:len(list)+1]
	return list, &list[len(list)-1]
}

func (k *keyFold) add(r *record) {
	if r.stream == 0 {
		var stored *[]cell
		k.stored, stored = grown(k.stored)
		*stored = append((*stored)[:0], r.cells...)
		return
	}
	k.flags |= r.flags
	if r.is(onlyLocates) {
		return
	}
	f := k.partitionOf(r)
	for _, position := range k.table.key {
		k.spelledSo[position] = k.spelledSo[position] || k.storedAgrees(position, &r.cells[position])
	}
	k.isContested = k.isContested || k.anytime.present || r.is(isOutOfOrder) && len(k.partitions) > 1
	if r.is(isOutOfOrder) || r.is(isReplayed) && r.is(mayBeUnapplied) {
		k.tolerate(&k.anytime, r)
	}
	switch {
	case r.is(mayBeUnapplied):
		k.tolerate(&f.tolerance, r)
	case !f.isNewerThan(r, k.table):
		k.apply(f, r)
	}
}

func (k *keyFold) partitionOf(r *record) *folded {
	if count := len(k.partitions); count > 0 && k.partitions[count-1].stream == r.stream {
		return &k.partitions[count-1]
	}
	var f *folded
	k.partitions, f = grown(k.partitions)
	*f = folded{stream: r.stream, cells: cleared(f.cells, len(r.cells)), tolerance: f.tolerance}
	f.tolerance.reset(len(r.cells))
	return f
}

func (k *keyFold) storedAgrees(position int, expected *cell) bool {
	return len(k.stored) > 0 && k.table.columns[position].agrees(expected, &k.stored[0][position])
}

func (k *keyFold) tolerate(t *tolerance, r *record) {
	if r.action == sqlsink.Unknown || r.action == sqlsink.Remove {
		// What is left of a row that is deleted and made again is unknown too.
		t.anything = true
		return
	}
	t.present = true
	for position := range r.cells {
		c := r.cells[position]
		if position == k.table.DeletedAt && !c.isKnown() {
			c.value = row.NullValue()
		}
		t.agrees[position] = t.agrees[position] || !c.isKnown() && k.table.Columns[position].UpdatesToNow
		if c.isKnown() {
			t.changed[position] = true
			t.agrees[position] = t.agrees[position] || k.storedAgrees(position, &c)
		}
	}
}

// tolerateMark is for a soft delete after a change that may have been applied, such as a replay under way. That change
// may have brought a marked row back, and then the row has this delete's mark in place of the earlier one.
func (k *keyFold) tolerateMark(f *folded, r *record) {
	position := k.table.DeletedAt
	for _, t := range []*tolerance{&f.tolerance, &k.anytime} {
		if t.present && k.storedAgrees(position, &r.cells[position]) {
			t.agrees[position] = true
		}
	}
}

// isNewerThan reports whether the sink would have skipped a change. It has recorded those that it did skip, but a
// replay has met other rows than those before it.
func (f *folded) isNewerThan(r *record, t *table) bool {
	if t.Version < 0 || (f.versionFlags|r.flags)&(isReplayed|isUnrecorded) == 0 {
		return false
	}
	version := r.cells[t.Version].value
	if f.version.IsMissing() || version.IsMissing() || compareVersions(version, f.version) >= 0 {
		return false
	}
	if f.isLive(t) {
		return true
	}
	startsAgain := r.is(isWhole) && version.Kind() == row.Int && version.Int() <= 1
	return f.versionFlags&isReplayed != 0 && !startsAgain
}

func (f *folded) isLive(t *table) bool {
	return f.presence == present && (t.DeletedAt < 0 || f.cells[t.DeletedAt].value.IsMissing())
}

func compareVersions(a, b row.Value) int {
	switch a.Kind() {
	case row.Int, row.Decimal, row.Float:
		return row.CompareNumbers(a.Text(), b.Text())
	case row.Date, row.Time, row.Timestamp, row.Instant:
		return a.Time().Compare(b.Time())
	default:
		return strings.Compare(a.Text(), b.Text())
	}
}

func (k *keyFold) apply(f *folded, r *record) {
	t := k.table
	mayBeSkipped := r.action == sqlsink.Insert && r.is(isUnrecorded|hasSiblings) && !r.is(isReplayed)
	switch {
	case r.action == sqlsink.Unknown:
		f.forget(unknownPresence)
		f.tolerance.anything = true
	case r.action == sqlsink.Remove && t.DeletedAt >= 0:
		k.tolerateMark(f, r)
		f.mark(r, t)
	case r.action == sqlsink.Remove || r.is(precedesTruncate) && t.DeletedAt < 0:
		f.forget(absent)
	case mayBeSkipped && f.isLive(t) && !f.wasTruncated():
		// It was skipped as a duplicate, unless someone had deleted the row.
		k.tolerate(&k.anytime, r)
		k.isContested = true
		return
	default:
		k.set(f, r)
	}
	f.isInDoubt = r.action == sqlsink.Unknown
	f.last = r.at
	f.flags = r.flags
	if t.Version >= 0 && (r.action == sqlsink.Remove || r.cells[t.Version].isKnown()) {
		f.version = r.cells[t.Version].value
		f.versionFlags = r.flags
	}
	if r.is(precedesTruncate) {
		f.version = row.Value{} // the source starts its versions afresh
	}
}

func (f *folded) wasTruncated() bool { return f.flags&precedesTruncate != 0 }

func (f *folded) forget(now presence) {
	f.presence = now
	f.isComplete = false
	clear(f.cells)
	f.tolerance.reset(len(f.cells))
}

// mark applies a soft delete.
func (f *folded) mark(r *record, t *table) {
	for position := range f.cells {
		if t.Columns[position].UpdatesToNow {
			f.cells[position] = cell{}
		}
	}
	mark := &f.cells[t.DeletedAt]
	switch {
	case r.is(leavesKey):
		// The row has moved, unless its new key was taken.
		f.forget(markedOrAbsent)
		*mark = cell{value: row.InstantValue(time.Now()), isAnyTime: true}
	case f.isLive(t) || f.presence == present && mark.isAnyTime && r.is(precedesTruncate):
		*mark = r.cells[t.DeletedAt]
	case f.presence == unknownPresence:
		f.presence = markedOrAbsent
		*mark = r.cells[t.DeletedAt]
		mark.isAnyTime = true // it may have been marked before
	}
}

func (k *keyFold) set(f *folded, r *record) {
	t := k.table
	// Before a truncate, a row that has its mark counts as live.
	isMarkedLater := t.DeletedAt >= 0 && r.is(precedesTruncate) && f.presence == present && f.cells[t.DeletedAt].isAnyTime
	wasGone := f.presence != unknownPresence && (!f.isLive(t) && !isMarkedLater || r.action == sqlsink.Insert)
	isFirst := f.presence == unknownPresence && !f.tolerance.anything
	isMade := wasGone || r.action == sqlsink.Insert || isFirst && t.IsCreated && t.isWhole
	if wasGone {
		f.forget(present)
		f.wasRemade = !f.wasTruncated()
	}
	if f.presence != present || wasGone {
		f.isComplete = (isMade || r.is(isWhole) || isFirst && t.isWhole) && !r.is(isPartial)
	}
	wasThere := f.presence == present && !wasGone
	f.presence = present
	for position := range r.cells {
		c := &r.cells[position]
		switch {
		case t.Columns[position].Frozen && !slices.Contains(t.key, position) && (wasThere || !isMade):
		case c.isKnown():
			f.cells[position] = *c
			f.tolerance.agrees[position] = false
			f.tolerance.changed[position] = false
		case position == t.DeletedAt:
			f.cells[position] = cell{value: row.NullValue()}
		case t.Columns[position].UpdatesToNow:
			f.cells[position] = cell{}
		case c.isImplied && isMade && !wasThere && !r.is(isPartial):
			f.cells[position] = cell{value: row.NullValue(), isImplied: true}
		}
	}
	f.tolerance.anything = false
}

// winners returns the partitions whose changes may have been the last to be applied.
func (k *keyFold) winners() []*folded {
	k.sure = k.sure[:0]
	for i := range k.partitions {
		if k.partitions[i].presence != unknownPresence {
			k.sure = append(k.sure, &k.partitions[i])
		}
	}
	sure := k.sure
	if len(sure) < 2 {
		return sure
	}
	if later := slices.DeleteFunc(slices.Clone(sure), (*folded).wasTruncated); len(later) > 0 {
		sure = later
	}
	if slices.ContainsFunc(sure, func(f *folded) bool { return f.version.IsMissing() || f.wasRemade }) {
		return sure
	}
	newest := slices.MaxFunc(sure, func(a, b *folded) int { return compareVersions(a.version, b.version) }).version
	return slices.DeleteFunc(sure, func(f *folded) bool { return compareVersions(f.version, newest) < 0 })
}

// tolerates reports whether any change that may or may not have been applied has some property.
func (k *keyFold) tolerates(has func(*tolerance) bool) bool {
	for i := range k.partitions {
		if has(&k.partitions[i].tolerance) {
			return true
		}
	}
	return has(&k.anytime)
}
