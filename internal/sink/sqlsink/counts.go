package sqlsink

import (
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// CountWritten adds a unit's changes to a tally, unless Write has given it a verdict. They count as what their source
// calls them, whatever statement the table's write mode makes of them.
func (w *Writer) CountWritten(tally *sink.Tally, unit *sink.Unit) {
	if unit.Rejection != nil || unit.Skipped {
		return
	}
	for i := range unit.Rows {
		out := &unit.Rows[i]
		t := w.targetOf(unit, out)
		if t == nil || !t.hasTable() || out.Change == row.UpdateBefore && !w.leavesTable(unit, out, t) {
			continue
		}
		entry := tally.Of(unit, t.countedAs())
		switch change, _ := t.changeOf(out); change { // a row that it rejects has not been written
		case row.Insert:
			entry.Inserts++
		case row.UpdateAfter:
			entry.Updates++
		case row.UpdateBefore, row.Delete:
			entry.Deletes++
		}
		entry.SourceTime = sourceTime(unit)
	}
}

// CountRejected adds a rejected unit to a tally, once for each table that has lost rows by it. A table that does not
// exist gets no entry, since a bad message can name any number of those.
func (w *Writer) CountRejected(tally *sink.Tally, unit *sink.Unit) {
	counted := false
	for _, t := range w.rejectedAt(unit) {
		if t.hasTable() {
			tally.Of(unit, t.countedAs()).Rejections++
			counted = true
		}
	}
	if !counted {
		tally.Of(unit, row.TableName{}).Rejections++
	}
}

// WhySkipped is for a unit that is Skipped.
func (w *Writer) WhySkipped(unit *sink.Unit) string {
	switch {
	case len(unit.Rows) == 0:
		return "it is from before a truncate"
	case unit.Duplicate:
		return "its key was in the table already"
	case unit.Dropped:
		return "a trigger dropped it"
	case w.hasVersions(unit):
		return "the table had a newer version"
	default:
		return "the table had no row for it to change"
	}
}

// TargetTables names the tables that a rejected unit was for, parted by commas. It is empty if the unit did not get as
// far as any.
func (w *Writer) TargetTables(unit *sink.Unit) string {
	var names []string
	for _, t := range w.rejectedAt(unit) {
		if t.Table.Name != "" {
			names = append(names, t.Table.String())
		}
	}
	return strings.Join(names, ",")
}

// rejectedAt returns a target for each table of a unit that this sink has rejected.
func (w *Writer) rejectedAt(unit *sink.Unit) (targets []*target) {
	if unit.Rejection == nil || unit.RejectedBy != "" {
		return nil
	}
	for i := range unit.Rows {
		t := w.targetOf(unit, &unit.Rows[i])
		if t != nil && !slices.ContainsFunc(targets, func(known *target) bool { return known.Table == t.Table }) {
			targets = append(targets, t)
		}
	}
	return targets
}

// targetOf returns nil for a row that has no route, or is for another kind of sink.
func (w *Writer) targetOf(unit *sink.Unit, out *chain.Output) *target {
	if w.sink.options.Sinks[out.Sink] == nil {
		return nil
	}
	t := w.router.route(unit.Topic, out).target
	if t != nil && t.enteredBy == 0 && t.Unlisted {
		w.absent[t.Table] = true // limitAbsent has just dropped it, and must be able to again
	}
	return t
}

// hasTable reports whether the last Write that had rows for the target found its table.
func (t *target) hasTable() bool { return t.enteredBy > 0 && t.absentIn == nil }

// leavesTable reports whether an update has moved its row from the table of its old image to another.
func (w *Writer) leavesTable(unit *sink.Unit, old *chain.Output, from *target) bool {
	moved := false
	for i := range unit.Rows {
		if out := &unit.Rows[i]; out.Sink == old.Sink && out.Change == row.UpdateAfter {
			if w.targetOf(unit, out) == from {
				return false
			}
			moved = true
		}
	}
	return moved
}

// countedAs gives a name to a query that reveals no table.
func (t *target) countedAs() row.TableName {
	if t.Table.Name == "" {
		return row.TableName{Name: "(query)"}
	}
	return t.Table
}

// sourceTime is 0 in a replay, as a letter's age says nothing of how far behind its source the table is.
func sourceTime(unit *sink.Unit) int64 {
	switch {
	case unit.IsLetter || unit.Record == nil:
		return 0
	case unit.Event != nil && unit.Event.Time != 0:
		return unit.Event.Time
	default:
		return max(unit.Record.Timestamp.UnixMilli(), 0)
	}
}
