package audit

import (
	"cmp"
	"slices"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// This file holds the row of one key against what fold.go has made of its changes.

func (j *judge) judgeKey(k *keyFold) error {
	t := j.table
	winners := k.winners()
	isInDoubt := k.tolerates(func(t *tolerance) bool { return t.anything })
	switch {
	case len(k.partitions) == 0:
		j.counts.Unknown += int64(len(k.stored))
		j.traceRow(k.flags, k.key, k.stored, NotMentioned)
		return nil
	case len(winners) == 0 || isInDoubt:
		// A row that is only now being written, or deleted, is no gap in the proof.
		if slices.ContainsFunc(k.partitions, func(f folded) bool { return f.isInDoubt }) {
			j.counts.Unchecked++
		}
		j.traceRow(k.flags, k.key, k.stored, NotChecked)
		return nil
	}
	found := k.fault(winners)
	if found != nil && found.kind == Missing && t.mayCascade {
		j.counts.Unchecked++
		j.traceRow(k.flags, k.key, k.stored, NotChecked)
		return nil
	}
	j.counts.Checked++
	if found == nil {
		j.noteUnknownCells(k, winners)
		j.traceRow(k.flags, k.key, k.stored, Agrees)
	} else if err := j.report(found); err != nil {
		return err
	}
	for _, stored := range k.stored[min(len(k.stored), 1):] {
		repeat := &fault{kind: Extra, stream: winners[0].stream, at: winners[0].last, expected: k.key, stored: stored}
		if found == nil || found.kind != Extra {
			repeat.noRepair = k.whyRepeatStays(stored)
		}
		if err := j.report(repeat); err != nil {
			return err
		}
	}
	return nil
}

func (k *keyFold) whyRepeatStays(repeat []cell) string {
	if !slices.Equal(repeat, k.stored[0]) {
		return hasNoUniqueKey
	}
	return ""
}

// fault holds the first stored row against what is expected, and returns nil if they agree.
func (k *keyFold) fault(winners []*folded) *fault {
	mayBeAbsent := slices.ContainsFunc(winners, func(f *folded) bool { return f.presence != present })
	mayBePresent := slices.ContainsFunc(winners, func(f *folded) bool { return f.presence != absent })
	isBeingWritten := k.tolerates(func(t *tolerance) bool { return t.present })
	var found fault
	switch {
	case len(k.stored) == 0 && mayBeAbsent, len(k.stored) > 0 && mayBeAbsent && isBeingWritten:
		return nil
	case len(k.stored) == 0:
		found.kind = Missing
	case !mayBePresent:
		found.kind = Extra
	default:
		found.kind = Different
		found.columns = k.differences(winners)
		if found.columns == nil {
			return nil
		}
	}
	return k.describe(found, winners)
}

func (k *keyFold) differences(winners []*folded) (columns []int) {
	for position := range k.table.columns {
		if k.table.leftOut[position] != "" || k.spelledSo[position] {
			continue
		}
		differs := false
		for _, f := range winners {
			expected := &f.cells[position]
			if !k.relies(expected) {
				continue
			}
			differs = !k.storedAgrees(position, expected)
			if !differs {
				break
			}
		}
		if differs && !k.tolerates(func(t *tolerance) bool { return t.agrees[position] }) {
			columns = append(columns, position)
		}
	}
	return columns
}

// relies reports whether a cell is sure. Another partition may have made the row before this one did.
func (k *keyFold) relies(c *cell) bool {
	return c.isKnown() && (!c.isImplied || len(k.partitions) == 1)
}

// describe completes a fault with the row's right values, and with why they cannot be written.
func (k *keyFold) describe(found fault, winners []*folded) *fault {
	t := k.table
	last := winners[len(winners)-1]
	found.stream = last.stream
	found.at = last.last
	found.isTraced = k.flags&isTraced != 0
	found.expected = make([]cell, len(t.columns))
	for position := range found.expected {
		expected := &found.expected[position]
		isWanted := found.kind == Missing || slices.Contains(found.columns, position)
		for _, f := range winners {
			c := &f.cells[position]
			if !k.relies(c) {
				continue
			}
			if expected.isKnown() && *expected != *c && isWanted {
				found.noRepair = orderUnknown
			}
			*expected = *c
		}
		if !expected.isKnown() && slices.Contains(t.key, position) {
			*expected = k.key[position]
			expected.value = t.columns[position].literalOf(expected.value)
		}
		if found.kind != Different || isWanted {
			found.noRepair = cmp.Or(k.whyUnsettled(position), found.noRepair)
		}
		if found.kind == Missing && !expected.isKnown() && t.needs(position, last.isComplete, len(k.partitions)) {
			found.noRepair = notAllKnown
		}
	}
	if len(k.stored) > 0 {
		found.stored = k.stored[0]
		if t.isNewer(found.stored, last.version) {
			found.noRepair = newerStored
		}
		if len(k.stored) > 1 && found.kind == Different {
			found.noRepair = hasNoUniqueKey
		}
	}
	return &found
}

// needs reports whether a row that a repair makes may be wrong without a column.
func (t *table) needs(position int, isComplete bool, partitions int) bool {
	if t.given[position] {
		return !isComplete || partitions > 1
	}
	return !isComplete && t.leftOut[position] == neverGiven
}

// noteUnknownCells tells of the columns that were compared in other rows, and not in this one. A null does not count,
// as the checksums take it for what a message with no such field leaves.
func (j *judge) noteUnknownCells(k *keyFold, winners []*folded) {
	for position := range k.table.columns {
		isKnown := func(f *folded) bool { return f.presence != present || k.relies(&f.cells[position]) }
		hasValue := len(k.stored) > 0 && !k.stored[0][position].value.IsMissing()
		if k.table.leftOut[position] == "" && hasValue && !slices.ContainsFunc(winners, isKnown) {
			j.unknownCells[position]++
		}
	}
}

// whyUnsettled returns why the last value of a column is not known, or "".
func (k *keyFold) whyUnsettled(position int) string {
	switch {
	case slices.ContainsFunc(k.partitions, func(f folded) bool { return f.tolerance.changed[position] }):
		return changedMeanwhile
	case k.isContested && k.anytime.changed[position]:
		return contested
	default:
		return ""
	}
}

// isNewer reports whether a stored row has a higher version than one that may be missing.
func (t *table) isNewer(stored []cell, version row.Value) bool {
	if t.Version < 0 || version.IsMissing() || stored[t.Version].value.IsMissing() {
		return false
	}
	c := &t.columns[t.Version]
	own := c.canonicalText(stored[t.Version].value.Text())
	if c.Class == db.Integer || c.Class == db.Decimal || c.Class == db.Float {
		return row.CompareNumbers(own, c.canonical(version)) > 0
	}
	return own > c.canonical(version)
}
