package sqlsink

import (
	"slices"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// item is a unit whose rows have been converted.
type item struct {
	*sink.Unit
	// position is the unit's place in its batch.
	position int
	// ops is never empty.
	ops  []op
	size int
	// alone is an item that cannot share a statement.
	alone bool
	// suspect is an item that will probably fail, though only the server can tell.
	suspect bool
	// duplicateOf is an earlier item with the same unique key. If that one is written, this one is a duplicate.
	duplicateOf  *item
	duplicateKey *db.Key
}

// live reports whether the item is still to be sent.
func (it *item) live() bool { return it.Rejection == nil && !it.Skipped && it.duplicateOf == nil }

// action is what is done with a row.
type action uint8

const (
	insert action = iota
	upsert
	// patch is an upsert that lacks a required value, so it can only succeed on a row that is there.
	patch
	update
	remove
)

// updates reports whether the action's statement is an UPDATE.
func (a action) updates() bool { return a == patch || a == update }

// op is one row, converted for its target.
type op struct {
	to *target
	// unit is the source row, and change what this row of it says has happened.
	unit   *sink.Unit
	change row.Change
	// values has one for each column of the table, or for each placeholder of a template.
	values []row.Value
	// old holds the key that the row had, if an update changes that.
	old []row.Value
	// omitted identifies the columns that the op's statement must leave out. Ops share one only if they agree on it.
	omitted uint64
	// source is the row's place in its unit.
	source int32
	action action
	// filtered is set when the last try found a newer version or nothing to update, or a trigger dropped the row.
	filtered bool
	// wasDeleted is set if that newer version is a remembered delete.
	wasDeleted bool
	// moved is a row that has come from another key.
	moved bool
	// unavailable are the columns whose values only a stored row has.
	unavailable []int
	binding     *binding
	// keyChange is set for either half of a change of the row's key.
	keyChange string
	// sure is set for a delete whose key may be made up. It has the columns of the record's key.
	sure []row.Value
	// overwrites are the earlier ops with versions that this one is sent in place of.
	overwrites []*op
}

func (o *op) details() event.Details {
	if details := o.unit.Rows[o.source].Details; details != nil {
		return *details
	}
	return event.Details{}
}

func (o *op) removesKey() bool { return o.action == remove || o.old != nil }

func (o *op) hasNull(columns []int) bool {
	return slices.ContainsFunc(columns, func(column int) bool { return o.values[column].Kind() == row.Null })
}

// presentColumns returns the columns that any of the ops has a value for.
func presentColumns(ops []*op) []int {
	columns := make([]int, 0, len(ops[0].values))
	for column := range ops[0].values {
		for _, o := range ops {
			if o.values[column].Kind() != row.Absent {
				columns = append(columns, column)
				break
			}
		}
	}
	return columns
}

func valuesOf(ops []*op) [][]row.Value {
	rows := make([][]row.Value, len(ops))
	for i, o := range ops {
		rows[i] = o.values
	}
	return rows
}

// holderOf returns the place of the item that has a row of the live ones, which count from 1.
func holderOf(items []item, number int) (int, bool) {
	for i := 0; i < len(items) && number > 0; i++ {
		if !items[i].live() {
			continue
		}
		number -= len(items[i].ops)
		if number <= 0 {
			return i, true
		}
	}
	return 0, false
}

// formerKey returns values that hold the key under which the op's row is stored.
func (o *op) formerKey() []row.Value {
	if o.old != nil {
		return o.old
	}
	return o.values
}
