package sqlsink

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// Layout says how the job writes one table. It never changes.
type Layout struct {
	// Table is nil if it does not exist, or if Name is not even known.
	*db.Table
	// Name is as the job file or the messages spell it.
	Name row.TableName
	Mode WriteMode
	// Key has the columns that rows are matched on, or is nil. ByOldImage is set if they are matched on all.
	Key        []int
	ByOldImage bool
	// Version and DeletedAt are positions of columns, or -1.
	Version, DeletedAt int
	// Place has the positions of _partition, _offset and _op in a history.
	Place []int
	// IsCreated is set if the job made the table. IsComputed is set if a query of the user's does more than insert.
	IsCreated, IsComputed bool
	// IgnoresKeys is foreign_keys = IGNORE.
	IgnoresKeys bool

	target *target
}

// Write runs body with the table locked against DDL, and with its foreign keys and zone as the job would have them.
// It may fail with db.ErrKeysOffFromNow. No Comparer may be in use meanwhile.
func (l *Layout) Write(ctx context.Context, tx *db.Tx, body func() error) error {
	t := l.target
	tables, err := t.sink.catalog.Lock(ctx, tx, t.Table)
	if err != nil {
		return err
	}
	if !tables[0].Equal(l.Table) {
		return fmt.Errorf("table %s has been altered", t)
	}
	if t.readsZone() {
		if _, err := tx.ExecContext(ctx, t.dialect.Syntax().UseZone(t.sink.options.Coercer.Zone.String())); err != nil {
			return err
		}
	}
	return t.sink.withoutCopiedKeys(ctx, tx, t, body)
}

// Action is what a Change does.
type Action uint8

// The actions. Unknown is for a row that the table would not take today, and has only its key.
const (
	Insert Action = iota
	Upsert
	Remove
	Unknown
)

// Change is what writing a row does to its table.
type Change struct {
	*Layout
	Action Action
	// Values has one for each column. Old, unless nil, has the key that the row had before, or its old image.
	Values, Old []row.Value
	// IsWhole is set if the row is new in its source, and lacks no value that it has there.
	IsWhole bool
	// IsPartial is set if values that it lacks are taken from another row.
	IsPartial bool
	// Output is the row that the chain has made.
	Output *chain.Output

	binding *binding
}

// Shape is the same for all changes whose columns have the same fields.
func (c *Change) Shape() *row.Schema { return c.binding.shape }

// FieldOf returns the name of the field that fills a column, or "".
func (c *Change) FieldOf(column int) string {
	if field := c.binding.slots[column].field; field >= 0 {
		return c.binding.shape.Field(field).Name
	}
	return ""
}

// Changes converts a unit as Write would, and appends what it does to its tables. If they would not take it today, it
// returns why, and changes of the action Unknown. The values are good until Reset.
func (c *Comparer) Changes(
	ctx context.Context, dbs sink.Databases, unit *sink.Unit, changes []Change,
) ([]Change, *row.Rejection, error) {
	changes, err := c.enter(ctx, dbs, unit, changes)
	if err != nil || len(unit.Rows) == 0 {
		return changes, nil, err
	}
	w := c.writer
	w.ops = w.ops[:0]
	err = w.convertUnit(&item{Unit: unit})
	w.denied = w.denied[:0]
	if err != nil || unit.Rejection != nil {
		return c.appendUnknown(changes, unit), unit.Rejection, err
	}
	for i := range w.ops {
		changes = append(changes, c.changeOf(&w.ops[i]))
	}
	return changes, nil, nil
}

// Touched is Changes for rows of which only the keys can be relied on.
func (c *Comparer) Touched(
	ctx context.Context, dbs sink.Databases, unit *sink.Unit, changes []Change,
) ([]Change, error) {
	changes, err := c.enter(ctx, dbs, unit, changes)
	return c.appendUnknown(changes, unit), err
}

// Reset lets the memory of earlier changes be used again.
func (c *Comparer) Reset() {
	clear(c.writer.values)
	c.writer.values = c.writer.values[:0]
}

// enter leaves in a unit only the rows that can be converted. For a row whose table is missing or computed, it appends
// a change with no values.
func (c *Comparer) enter(
	ctx context.Context, dbs sink.Databases, unit *sink.Unit, changes []Change,
) ([]Change, error) {
	w := c.writer
	kept := c.kept[:0]
	for i := range unit.Rows {
		out := &unit.Rows[i]
		t := w.targetOf(unit, out)
		w.router.grantClaims() // a namesake's rows were rejected, and do not come here
		if t == nil || c.Wants != nil && !c.Wants(t.Table) {
			continue
		}
		layout, err := c.layoutOf(ctx, dbs, t, routedRow{unit, out})
		switch {
		case err != nil:
			return changes, err
		case layout.Table != nil && !layout.IsComputed:
			kept = append(kept, *out)
		case layout.IsComputed || !out.Change.Retracts():
			changes = append(changes, Change{Layout: layout, Action: Unknown, Output: out})
		}
	}
	c.kept = kept
	unit.Rows = kept
	return changes, nil
}

func (c *Comparer) layoutOf(ctx context.Context, dbs sink.Databases, t *target, out routedRow) (*Layout, error) {
	unit := out.unit
	layout := c.layouts[t]
	if layout == nil {
		exists, err := c.describe(ctx, dbs.Rows, t)
		if err != nil {
			return nil, err
		}
		layout = t.newLayout(exists)
		c.layouts[t] = layout
	}
	if layout.Table == nil {
		return layout, nil
	}
	if origin := unit.Event; origin.MayBeMySQL() && origin.Table != "" && t.histories[origin.Table] == nil {
		lookup := &renameLookup{
			shape:  out.Schema,
			source: strings.Clone(origin.Table),
			server: origin.Server,
			place:  origin.Place,
		}
		if _, err := t.readHistory(ctx, dbs.Store, nil, lookup); err != nil {
			return nil, err
		}
	}
	if t.WriteMode == History && !t.knowsRowKey {
		return layout, c.writer.learnRowKeys(ctx, []sink.Unit{*unit}, func(other *target) bool { return other == t })
	}
	return layout, nil
}

func (t *target) newLayout(exists bool) *Layout {
	layout := &Layout{
		Name:       t.Table,
		Mode:       cmp.Or(t.WriteMode, Mirror),
		IsComputed: t.templated(),
		Version:    -1,
		DeletedAt:  -1,
	}
	if !exists || t.table == noCatalog {
		return layout
	}
	layout.target = t
	layout.Table = t.table
	layout.Key = t.key
	layout.ByOldImage = t.takesOldImages()
	layout.Version = t.version
	layout.DeletedAt = t.deletedAt
	layout.IsCreated = t.created
	layout.IgnoresKeys = t.ignoresKeys()
	if t.WriteMode == History {
		layout.Place = []int{t.table.Find(partitionColumn), t.table.Find(offsetColumn), t.table.Find(opColumn)}
	}
	return layout
}

func (c *Comparer) changeOf(o *op) Change {
	t := o.to
	change := Change{
		Layout:    c.layouts[t],
		Action:    Upsert,
		Values:    o.values,
		Old:       o.old,
		IsPartial: o.unavailable != nil || o.old != nil,
		Output:    &o.unit.Rows[o.source],
		binding:   o.binding,
	}
	change.IsWhole = o.change == row.Insert && o.unit.Event != nil && !change.IsPartial
	switch o.action {
	case insert:
		change.Action = Insert
	case remove:
		change.Action = Remove
		if t.deletedAt >= 0 {
			change.Values[t.deletedAt] = t.markOf(timeOf(o.unit))
		}
	default:
	}
	return change
}

// appendUnknown appends a change for each row. It has values only if the row's key can be converted.
func (c *Comparer) appendUnknown(changes []Change, unit *sink.Unit) []Change {
	w := c.writer
	for i := range unit.Rows {
		out := &unit.Rows[i]
		t := w.targetOf(unit, out)
		change := Change{Layout: c.layouts[t], Action: Unknown, Output: out}
		r := t.withCurrentNames(t.withRecordKey(out), unit.Event)
		if b, err := t.binding(r.Schema); err == nil && t.key != nil {
			o := op{to: t, unit: unit, values: w.takeValues(t.width())}
			if _, rejection := w.convertKey(&o, b, r); rejection == nil && t.missingKey(o.values, nil) == nil {
				change.Values = o.values
				change.binding = b
			}
		}
		changes = append(changes, change)
	}
	w.denied = w.denied[:0]
	return changes
}

// Truncated appends what a truncate adds to the histories among the tables that its bare keys lead to.
func (c *Comparer) Truncated(
	ctx context.Context, dbs sink.Databases, unit *sink.Unit, changes []Change,
) ([]Change, error) {
	w := c.writer
	unit.Rows = w.InMode(unit.Topic, unit.Rows, History)
	changes, err := c.enter(ctx, dbs, unit, changes)
	if err != nil {
		return changes, err
	}
	for i := range unit.Rows {
		t := w.targetOf(unit, &unit.Rows[i])
		values, _ := w.truncateRow(t, unit)
		changes = append(changes, Change{Layout: c.layouts[t], Action: Insert, Values: values, IsWhole: true})
	}
	return changes, nil
}
