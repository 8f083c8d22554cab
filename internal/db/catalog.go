package db

import (
	"reflect"
	"slices"
	"strings"

	"github.com/spillway/spillway/row"
)

// Table is what a server's catalog says about one table.
type Table struct {
	Name    row.TableName
	Columns []Column
	// NameLimit, if set, is the number of bytes to which the server cuts a column's name.
	NameLimit int
	// PrimaryKey is nil for a table that has none. It is among the UniqueKeys too.
	PrimaryKey []int
	UniqueKeys []Key
	// OtherIndexes is a table that may refuse a row for another's sake by an index that is not in UniqueKeys.
	OtherIndexes bool
	// NoLoad is a table that a bulk load would treat otherwise than an INSERT.
	NoLoad      bool
	ForeignKeys []ForeignKey
	Triggers    Triggers
	View        bool
	// Checked is a table with a CHECK or partitions, which refuse rows for reasons that we cannot foresee.
	Checked bool
	// SeesEachValue is set if more than a row depends on the values that it has had: an index on an expression, which
	// may refuse one, the table's history, or a foreign key to a column that is not unique.
	SeesEachValue bool
	// NoProbe is a table for which asking about keys costs as much as trying them.
	NoProbe bool
	// RowByRow is a table for which one statement of several rows is not the same as a statement for each.
	RowByRow bool
	// MayDrop is a table whose triggers or rules may take a row out of its statement. WriteCount, if set, is a
	// query for how many rows the transaction has written where such a row may go instead, and how many
	// of them it has inserted, if the server can tell.
	MayDrop    bool
	WriteCount string
	// NoRollback names the storage engine of a table that cannot undo a write, and RollbackAdvice says what to
	// do about it.
	NoRollback, RollbackAdvice string
}

// Triggers is what is known of a table's triggers.
type Triggers uint8

// What can be known of triggers.
const (
	NoTriggers Triggers = iota
	// HiddenTriggers means that the user may not see whether there are any.
	HiddenTriggers
	HasTriggers
)

// Key is a unique key on whole rows of a table, by column position.
type Key struct {
	Name       string
	Columns    []int
	Deferrable bool
}

// ForeignKey is a reference that the server enforces.
type ForeignKey struct {
	Key
	Parent        row.TableName
	ParentColumns []string
	// HidesRows is a parent of which a query may not see every row.
	HidesRows bool
}

// Find returns the position of a column, in another case if there is none in this one, or -1.
func (t *Table) Find(name string) int {
	if t.NameLimit > 0 {
		name = CutBytes(name, t.NameLimit)
	}
	if exact := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name }); exact >= 0 {
		return exact
	}
	return slices.IndexFunc(t.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

// Names returns the names of the columns at the given positions.
func (t *Table) Names(columns []int) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = t.Columns[column].Name
	}
	return names
}

// Equal reports whether two readings of a catalog say the same.
func (t *Table) Equal(other *Table) bool { return reflect.DeepEqual(t, other) }
