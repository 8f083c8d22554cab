package audit

import (
	"bytes"
	"slices"

	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

// tally counts the equal rows of a table with no key.
type tally struct {
	spelling []byte
	// cells are those of the last change, or else of a stored row.
	cells []cell
	// storedCells are those of a stored row.
	storedCells []cell
	stream      int
	at          offsets.Cursor
	// expected is how many there must be. With changes that may not have been applied, there may be fewer or more.
	stored, expected, fewer, more int64
	// flags are those of all its changes.
	flags flag
}

func (j *judge) tallyOf(r *record) *tally {
	for i := range j.tallies {
		if bytes.Equal(j.tallies[i].spelling, j.spelling) {
			return &j.tallies[i]
		}
	}
	var t *tally
	j.tallies, t = grown(j.tallies)
	*t = tally{
		spelling:    append(t.spelling[:0], j.spelling...),
		cells:       append(t.cells[:0], r.cells...),
		storedCells: t.storedCells[:0],
	}
	return t
}

func (t *tally) add(r *record, of *table) {
	t.flags |= r.flags
	if r.stream == 0 {
		t.stored++
		t.storedCells = append(t.storedCells[:0], r.cells...)
		return
	}
	if r.is(onlyLocates) {
		return
	}
	t.stream = r.stream
	t.at = r.at
	if r.action == sqlsink.Insert || t.expected == 0 {
		t.cells = append(t.cells[:0], r.cells...)
	}
	switch {
	case r.is(precedesTruncate) && of.DeletedAt < 0:
	case r.is(mayBeUnapplied) && r.action == sqlsink.Remove:
		t.fewer++
	case r.is(mayBeUnapplied):
		t.more++
	case r.action == sqlsink.Remove:
		t.expected--
	default:
		t.expected++
	}
}

func (j *judge) judgeTally(c *tally) error {
	t := j.table
	var stored [][]cell
	if c.stored > 0 {
		stored = [][]cell{c.cells}
	}
	if c.stream == 0 {
		j.counts.Unknown += c.stored
		j.traceRow(c.flags, c.cells, stored, NotMentioned)
		return nil
	}
	expected := max(c.expected, 0)
	lacking := max(expected-c.fewer-c.stored, 0)
	surplus := max(c.stored-expected-c.more, 0)
	// An equal row may have come from a message that was not read.
	if !t.isWhole || j.lacksTopics || t.hasDoubts {
		j.counts.Unknown += surplus
		surplus = 0
	}
	if t.mayCascade || t.hasDoubts && t.ByOldImage {
		j.counts.Unchecked += lacking
		expected -= lacking
		lacking = 0
	}
	j.counts.Checked += expected
	if lacking+surplus == 0 {
		j.traceRow(c.flags, c.cells, stored, Agrees)
		return nil
	}
	found := &fault{kind: Missing, stream: c.stream, at: c.at, expected: c.cells, isTraced: c.flags&isTraced != 0}
	if surplus > 0 {
		found.kind = Extra
		found.stored = c.storedCells
	}
	if c.fewer+c.more > 0 {
		found.noRepair = changedMeanwhile
	}
	for range lacking + surplus {
		if err := j.report(found); err != nil {
			return err
		}
	}
	return nil
}

// historyRows are those of one message and one kind of change, in a history.
type historyRows struct {
	expected []record
	stored   [][]cell
}

func (h *historyRows) add(r *record) {
	own := *r
	own.cells = slices.Clone(r.cells)
	switch {
	case r.stream == 0:
		h.stored = append(h.stored, own.cells)
	case !r.is(onlyLocates):
		h.expected = append(h.expected, own)
	}
}

// differences returns the columns in which a stored row of a history is not what a change appends.
func (t *table) differences(change *record, stored []cell) (columns []int) {
	for position := range t.columns {
		expected := change.cells[position]
		if expected.isImplied && !change.is(isPartial) {
			expected.value = row.NullValue()
		}
		if t.leftOut[position] == "" && expected.isKnown() && !t.columns[position].agrees(&expected, &stored[position]) {
			columns = append(columns, position)
		}
	}
	return columns
}

// judgeHistory pairs the rows that agree, and then each other change with the row that is nearest to it.
func (j *judge) judgeHistory() error {
	t := j.table
	h := &j.history
	if len(h.expected) == 0 {
		j.counts.Unknown += int64(len(h.stored))
		return nil
	}
	var unmatched []*record
	for i := range h.expected {
		change := &h.expected[i]
		place := slices.IndexFunc(h.stored, func(stored []cell) bool { return t.differences(change, stored) == nil })
		if place >= 0 {
			j.traceRow(change.flags, change.cells, h.stored[place:place+1], Agrees)
			h.stored = slices.Delete(h.stored, place, place+1)
		}
		if !change.is(mayBeUnapplied) {
			j.counts.Checked++
			if place < 0 {
				unmatched = append(unmatched, change)
			}
		}
	}
	for _, change := range unmatched {
		if err := j.report(h.faultOf(t, change)); err != nil {
			return err
		}
	}
	last := &h.expected[len(h.expected)-1]
	for _, stored := range h.stored {
		isRepeat := slices.ContainsFunc(h.expected, func(change record) bool { return t.differences(&change, stored) == nil })
		if !isRepeat { // another row of the message, or one of another topic
			j.counts.Unknown++
			continue
		}
		if err := j.report(
			&fault{kind: Extra, stream: last.stream, at: last.at, expected: last.cells, stored: stored},
		); err != nil {
			return err
		}
	}
	return nil
}

// faultOf takes the nearest of the stored rows for a change that none agrees with.
func (h *historyRows) faultOf(t *table, change *record) *fault {
	found := &fault{
		kind:     Missing,
		stream:   change.stream,
		at:       change.at,
		expected: change.cells,
		isTraced: change.is(isTraced),
	}
	nearest := -1
	for i, stored := range h.stored {
		if columns := t.differences(change, stored); nearest < 0 || len(columns) < len(found.columns) {
			nearest = i
			found.columns = columns
		}
	}
	if nearest < 0 {
		if change.is(isPartial) {
			found.noRepair = notAllKnown
		}
		return found
	}
	found.kind = Different
	found.stored = h.stored[nearest]
	h.stored = slices.Delete(h.stored, nearest, nearest+1)
	for _, position := range found.columns {
		if !found.expected[position].isKnown() {
			found.expected[position].value = row.NullValue()
		}
	}
	return found
}
