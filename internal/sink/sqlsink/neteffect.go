package sqlsink

import (
	"slices"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// A key that changes several times in a batch needs only its last values. That gives the result of writing each change
// if the server would have taken the earlier ones, and nothing could have seen them. The ops of one call succeed or fail
// together, so if the last is refused, the earlier ones are sent again without it.

// smallRow is a size that fits every server's pages and index entries.
const smallRow = 2000

// hidesEarlierValues reports whether nothing but the table's own row is affected by a write, and nothing judges it.
func (t *target) hidesEarlierValues() bool {
	isWatched := t.table.Triggers != db.NoTriggers || t.table.SeesEachValue
	isJudged := t.table.Checked || len(t.table.ForeignKeys) > 0
	return t.hasUniqueKey && !isWatched && !isJudged && !t.rowsInteract && !t.templated()
}

// netEffect leaves out the ops of one target that the next op of their key makes needless. It looks only at
// neighbours, since sortItems has put a key's ops together. mayMeetDeleted is set if deletes are remembered.
func (t *target) netEffect(ops []*op, mayMeetDeleted bool) []*op {
	isRemove := func(o *op) bool { return o.action == remove }
	if !t.hidesEarlierValues() || t.version >= 0 && (mayMeetDeleted || slices.ContainsFunc(ops, isRemove)) {
		return ops
	}
	kept := ops[:0]
	for _, o := range ops {
		o.filtered = false
		o.overwrites = nil
		if len(kept) > 0 && t.makesNeedless(o, kept[len(kept)-1]) {
			earlier := kept[len(kept)-1]
			kept = kept[:len(kept)-1]
			if t.version >= 0 {
				o.overwrites = append(earlier.overwrites, earlier) //nolint:gocritic // the list passes from op to op
			}
		}
		// The first delete stays even if the key comes back, as it may reach the rows that refer to this one.
		isGone := len(kept) > 0 && isRemove(kept[len(kept)-1]) && t.hasSameKey(o, kept[len(kept)-1])
		if !isRemove(o) || !isGone || t.deletedAt >= 0 {
			kept = append(kept, o)
		}
	}
	return kept
}

func (t *target) hasSameKey(a, b *op) bool {
	return !slices.ContainsFunc(t.key, func(column int) bool { return a.values[column] != b.values[column] })
}

func (t *target) makesNeedless(o, earlier *op) bool {
	if earlier.action != upsert || !t.hasSameKey(o, earlier) {
		return false
	}
	overwrites := o.action == upsert && o.omitted == earlier.omitted && t.isNoOlder(o, earlier)
	deletes := o.action == remove && t.deletedAt < 0
	if !overwrites && !deletes {
		return false
	}
	size := 0
	for i, v := range earlier.values {
		column := &t.table.Columns[i]
		size += (sizeOf(v) - perValue) / 2
		// An insert and an update treat these differently.
		dependsOnFirst := column.Frozen && !slices.Contains(t.key, i) ||
			v.IsMissing() && (column.Identity || column.UpdatesToNow)
		isSentAnyway := overwrites && v == o.values[i] && !v.IsMissing()
		mayBeMissed := deletes && v.IsMissing() && !column.Nullable
		if dependsOnFirst || mayBeMissed || !isSentAnyway && !surelyFits(v, column) {
			return false
		}
	}
	return size < smallRow
}

// isNoOlder is false for versions that only the server can order.
func (t *target) isNoOlder(o, earlier *op) bool {
	if t.version < 0 {
		return true
	}
	areIntegers := t.table.Columns[t.version].Class == db.Integer &&
		o.version().Kind() == row.Int && earlier.version().Kind() == row.Int
	return areIntegers && o.version().Int() >= earlier.version().Int()
}

// filterOverwritten marks the ops that netEffect has left out, if they are older than the stored row.
func (o *op) filterOverwritten(storedVersion string) {
	for _, earlier := range o.overwrites {
		earlier.filtered = compareVersion(earlier.version(), storedVersion) < 0
	}
}
