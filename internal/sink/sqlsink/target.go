package sqlsink

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/row"
)

// target is one Writer's view of one table or query of one sink.
type target struct {
	Target
	sink    *Sink
	dialect db.Dialect
	owner   *Settings
	// query is nil when rows go to a table by name. Otherwise Table is the query's, if it reveals one.
	query          *query
	skipDuplicates bool
	// location is the table's full name, once that was needed.
	location row.TableName

	// enteredBy is the last Write that had rows for the target.
	enteredBy uint64
	// changedBy is the last turn that changed its stored rows, and hadTurn is set once such a one has committed.
	changedBy uint64
	hadTurn   bool
	// lockedIn is the last transaction that locked the table, and absentIn the last that found none.
	lockedIn, absentIn *db.Tx
	// cascades are the foreign keys that pass the table's changes on to other copied tables.
	cascades []link
	// draft is the table to make if it is missing, and whyAbsent is why the rows in hand can make none.
	draft     *db.TableDef
	whyAbsent *row.Rejection
	// histories are by source table, and lastHistory is the one that was read last.
	histories   map[string]*sourceHistory
	lastHistory *sourceHistory
	// hasSeveralSources is set once the table is known to have the rows of several source tables.
	hasSeveralSources bool
	// markedAt is the time of a delete or a truncate, while a soft-deleted row from before that is being written.
	markedAt row.Value

	layout
	pace
}

// layout is what a target has worked out from one description of its table. See follow, which renews it.
type layout struct {
	table *db.Table
	// created is set if the job made the table, in this run or an earlier one.
	created bool
	// inferred is set if the job made the table from its messages, so that the columns' types are the job's to choose.
	inferred bool
	// deletedAt is the position of that column under SOFT_DELETE, and otherwise -1.
	deletedAt int
	// rowKey is the same as key, except in a history. That has no key of its own, so the source's is learnt from a row.
	rowKey      []int
	knowsRowKey bool
	// searched has the shapes for which the history has been read.
	searched map[sourceShape]bool
	derived  map[derivation]*row.Schema
	// key is nil for a target that only inserts, and version -1 for one that has none.
	key     []int
	version int
	// hasUniqueKey is set where a unique index on exactly the key lets one statement upsert.
	hasUniqueKey bool
	// rowsInteract is set if rows with different keys can affect each other: by another unique index, a trigger, or a
	// foreign key of the table to itself.
	rowsInteract bool
	// dropsSome is set once a trigger has dropped only some rows of a statement.
	dropsSome bool
	// alike remembers which kinds of difference between ASCII texts a column overlooks.
	alike       map[difference]bool
	bindings    map[*row.Schema]*binding
	keyedShapes map[shapePair]keyedShape
	answers     []answer
	lastShape   *row.Schema
	lastBinding *binding
}

func (s *Sink) newTarget(owner *Settings, settings Target) *target {
	t := &target{
		Target: settings, sink: s, dialect: s.dialect, owner: owner, query: s.queries[settings.Query],
		skipDuplicates: owner.SkipDuplicates, pace: newPace(),
	}
	t.bindings = map[*row.Schema]*binding{}
	t.deletedAt = -1
	if t.query != nil {
		t.Table = t.query.table
		t.skipDuplicates = t.skipDuplicates || t.query.ignores
	}
	return t
}

func (t *target) String() string {
	if t.Table.Name == "" {
		return "the sink's query"
	}
	return t.Table.String()
}

// templated reports whether statements are the user's own text rather than ones that we compose.
func (t *target) templated() bool { return t.query != nil && !t.query.plain }

// width is how many values a converted row has.
func (t *target) width() int {
	if t.templated() {
		return len(t.query.params)
	}
	return len(t.table.Columns)
}

// follow works out the layout anew if the table's description has changed.
func (t *target) follow(table *db.Table) error {
	if table.NoRollback != "" {
		return retry.Permanent(
			fmt.Errorf("table %s uses the %s engine, which cannot roll back, so rows could be repeated or "+
				"half written; %s", t.Table, table.NoRollback, table.RollbackAdvice),
		)
	}
	created := t.sink.isCreated(t.Table)
	if table == t.table && created == t.created {
		return nil
	}
	key := []int(nil)
	version := -1
	if t.OwnKey {
		key = table.PrimaryKey
	}
	for _, name := range t.Keys {
		position := table.Find(name)
		key = append(key, position)
		if position < 0 || table.Columns[position].Generated {
			return retry.Permanent(
				fmt.Errorf("primary_keys names %s, which is not a column that can be written in table %s", name, t),
			)
		}
	}
	if name := t.owner.VersionField; name != "" {
		version = table.Find(name)
		if version < 0 {
			return retry.Permanent(fmt.Errorf("version_field names %s, which is not a column of table %s", name, t))
		}
	}
	if err := cmp.Or(t.followMode(table), t.refuseHiddenColumns(table, key)); err != nil {
		return err
	}
	t.rowKey = key
	t.knowsRowKey = !t.OwnKey
	if t.WriteMode == History {
		key = nil
	}
	t.inferred = created && t.isDescribedByMessages()
	clear(t.searched)
	clear(t.derived)
	t.table = table
	t.key = key
	t.version = version
	t.lastShape = nil
	t.created = created
	t.dropsSome = false
	clear(t.bindings)
	t.answers = make([]answer, len(table.Columns))
	clear(t.keyedShapes)
	t.alike = map[difference]bool{}
	isKey := func(index db.Key) bool {
		return slices.Equal(slices.Sorted(slices.Values(index.Columns)), slices.Sorted(slices.Values(key)))
	}
	t.hasUniqueKey = slices.ContainsFunc(table.UniqueKeys, isKey) &&
		!slices.ContainsFunc(table.UniqueKeys, func(index db.Key) bool { return isKey(index) && index.Deferrable })
	t.rowsInteract = t.isOrderSensitive() ||
		slices.ContainsFunc(table.UniqueKeys, func(index db.Key) bool { return !isKey(index) })
	return nil
}

// isOrderSensitive reports whether something besides its unique keys may relate the table's rows to each other.
func (t *target) isOrderSensitive() bool {
	return t.table.Triggers == db.HasTriggers || t.table.OtherIndexes || t.refersTo(t)
}

// refersTo and isSameTable go by name alone and ignore case: a false yes costs only speed.
func (t *target) refersTo(parent *target) bool {
	return slices.ContainsFunc(t.table.ForeignKeys, func(key db.ForeignKey) bool { return parent.isParentOf(&key) })
}

func (t *target) isParentOf(key *db.ForeignKey) bool {
	return strings.EqualFold(key.Parent.Name, t.Table.Name)
}

func (t *target) isSameTable(other *target) bool {
	return strings.EqualFold(t.Table.Name, other.Table.Name)
}

// isOpaque reports whether writing here may touch or read any other table.
func (t *target) isOpaque() bool { return t.templated() || t.table.Triggers == db.HasTriggers }
