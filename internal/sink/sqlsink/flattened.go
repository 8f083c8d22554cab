package sqlsink

import (
	"slices"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/row"
)

func (t *target) tombstones() Tombstones {
	return t.owner.TombstonesOf(&t.sink.options.Source.Feeds[t.Feed])
}

// changeOf says what a row does to the table, where that is not simply what its message has called it.
func (t *target) changeOf(out *chain.Output) (row.Change, *row.Rejection) {
	details := out.Details
	switch {
	case t.owner.UpdateOnly && out.Change == row.Insert:
		return row.UpdateAfter, nil
	case details == nil:
		return out.Change, nil
	case details.Tombstone && out.Change == row.Delete && t.tombstones() == RejectTombstones:
		return out.Change, row.Reject(row.BadValue, "", "the message is a tombstone; "+
			"set delete_on_tombstone = true to delete its row, or false to filter it")
	case details.Marked && out.Change == row.Delete && t.WriteMode != History:
		return t.markedDelete(out)
	case details.MayBeUpdate && out.Change == row.Insert && t.key == nil && t.OwnKey:
		return out.Change, row.Reject(row.MissingKey, "", "table "+t.String()+" has no primary key, and the flattened row "+
			"does not say whether it is an insert; set primary_keys, or add.fields = op in the connector")
	default:
		return out.Change, nil
	}
}

// markedDelete is for a flattened row that is marked as deleted. A table that stores the mark keeps the row.
func (t *target) markedDelete(out *chain.Output) (row.Change, *row.Rejection) {
	options := t.owner
	hasMark := slices.Contains(out.Schema.Names(), event.DeletedField)
	storesMark := hasMark && t.table.Find(event.DeletedField) >= 0 && !t.sink.options.Source.Ignores(event.DeletedField)
	switch {
	case t.query != nil, t.key == nil && (storesMark || !t.OwnKey):
		return row.Insert, nil
	case storesMark || options.SaysTombstones && !options.DeleteOnTombstone:
		return row.UpdateAfter, nil
	case options.DeleteOnTombstone || !t.mayStoreMarkElsewhere(out):
		return row.Delete, nil
	default:
		return row.Delete, row.Reject(
			row.BadValue,
			event.DeletedField,
			"the row is marked as deleted, and a transform may have "+
				"put that in a column; set delete_on_tombstone = true to delete it, or false to write it",
		)
	}
}

// onlyMark keeps the values that a delete may have made up from overwriting those of the row that stays.
func (t *target) onlyMark(r row.Row, details *event.Details) row.Row {
	r.Values = slices.Clone(r.Values)
	for i, name := range r.Schema.Names() {
		isKey := slices.Contains(t.key, t.table.Find(name))
		mayBeMadeUp := slices.Contains(details.Fields, name) || format.IsBlank(r.Values[i])
		if !isKey && !event.IsAddedField(name) && mayBeMadeUp {
			r.Values[i] = row.Value{}
		}
	}
	return r
}

// mayStoreMarkElsewhere reports whether the transforms have made a field that may stand for the mark.
func (t *target) mayStoreMarkElsewhere(out *chain.Output) bool {
	return slices.ContainsFunc(out.Schema.Names(),
		func(name string) bool { return !slices.Contains(out.Details.Fields, name) })
}

// isDeletedMark reports whether a field with no column is the mark, which the sink has acted on.
func (t *target) isDeletedMark(field string) bool {
	return field == event.DeletedField && (t.Keys != nil || t.OwnKey) &&
		t.sink.options.Source.Feeds[t.Feed].Format.Debezium.Flattening != format.NotFlattened
}
