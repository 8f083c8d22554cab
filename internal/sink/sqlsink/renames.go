package sqlsink

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/schema"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// A source's column that is renamed looks like a new one. Only an event about the change of schema tells the two apart.
// Canal and Maxwell send those among the rows. Debezium has a topic for them, which is read when the fields change.

// renameLookup is a source table whose renames Prepare must read.
type renameLookup struct {
	to            *target
	source, topic string
	// mayLackKey is set if the source's cascades must be looked at too.
	mayLackKey bool
}

// maxHeard bounds the renames that wait for their transaction to commit.
const maxHeard = 1000

// hearRenames stores the renames that the batch's events report. They are also kept in memory, since the batch is
// rolled back before its table is altered.
func (w *Writer) hearRenames(ctx context.Context, tx *db.Tx, units []sink.Unit) error {
	var renames []event.Rename
	for i := range units {
		if origin := units[i].Event; origin != nil {
			renames = append(renames, origin.Renames...)
		}
	}
	if renames == nil || tx == nil {
		return nil
	}
	if len(w.heard) > maxHeard {
		w.heard = nil
	}
	for _, rename := range renames {
		if !slices.Contains(w.heard, rename) {
			w.heard = append(w.heard, rename)
			w.forgetRenames()
		}
	}
	if err := w.sink.options.Store.SaveRenames(ctx, tx, renames); err != nil {
		return fmt.Errorf("write spillway_renames: %w", err)
	}
	return nil
}

func (w *Writer) forgetRenames() {
	for _, t := range w.router.targets {
		t.knowsRenames = false
		clear(t.searched)
	}
}

// askForRenames reports whether the row must wait, because its fields and the table's columns differ in a way that a
// rename may explain. So does the first row of a table that may lack a cascading key.
func (w *Writer) askForRenames(o *op, b *binding, shape *row.Schema) bool {
	t := o.to
	origin := o.unit.Event
	mayPrepare := !t.sink.isDryRun && !t.sink.options.AllOrNothing
	mayLackKey := !t.knowsRenames && t.inferred && len(t.table.ForeignKeys) == 0 && t.needsCascades(origin)
	differs := (b.addable != nil || b.unfilled != nil) && t.evolves()
	mayBeRenamed := (differs || !t.Hidden.IsEmpty()) && origin.MayBeMySQL() && !t.searched[shape]
	if !mayBeRenamed && !mayLackKey || origin.Table == "" || !mayPrepare {
		return false
	}
	lookup := renameLookup{to: t, source: origin.Table, topic: strings.Clone(origin.Server), mayLackKey: mayLackKey}
	if !slices.Contains(w.lookups, lookup) {
		w.lookups = append(w.lookups, lookup)
	}
	w.unsearched = append(w.unsearched, targetShape{t, shape})
	return true
}

type targetShape struct {
	to    *target
	shape *row.Schema
}

// lookUpRenames runs outside any transaction.
func (w *Writer) lookUpRenames(ctx context.Context, store *db.Pool) error {
	lookups := w.lookups
	unsearched := w.unsearched
	w.lookups = nil
	w.unsearched = nil
	read := map[string]bool{"": true}
	for _, lookup := range lookups {
		t := lookup.to
		if !read[lookup.topic] {
			read[lookup.topic] = true
			if err := w.sink.readSchemaTopic(ctx, store, t.Feed, lookup.topic); err != nil {
				return err
			}
		}
		if err := t.refuseLostCascade(lookup.source); err != nil && lookup.mayLackKey {
			return err
		}
		renames, err := w.sink.options.Store.Renames(ctx, store, lookup.source)
		if err != nil {
			return fmt.Errorf("read spillway_renames: %w", err)
		}
		for _, rename := range w.heard {
			if rename.Table == lookup.source && !slices.Contains(renames, rename) {
				renames = append(renames, rename)
			}
		}
		if !slices.Equal(renames, t.renames) {
			t.renames = renames
			clear(t.derived)
		}
		t.knowsRenames = true
	}
	for _, done := range unsearched {
		if done.to.searched == nil || len(done.to.searched) >= maxBindings+len(unsearched) {
			done.to.searched = map[*row.Schema]bool{}
		}
		done.to.searched[done.shape] = true
	}
	return nil
}

// formerColumn returns the column that a new field is the renamed successor of, or nil.
func (t *target) formerColumn(field row.Field, origin *event.Origin) *db.Column {
	if origin == nil || field.Type.Source != nil && field.Type.Source.Name != field.Name {
		return nil // a transform has named the field
	}
	name := field.Name
	for _, rename := range slices.Backward(t.renames) {
		if isAfter(rename, origin) || !strings.EqualFold(rename.To, name) {
			continue
		}
		name = rename.From
		position := t.columnNamed(name)
		isInJobFile := slices.ContainsFunc(append(slices.Clone(t.Keys), t.owner.VersionField),
			func(named string) bool { return strings.EqualFold(named, name) })
		switch {
		case name == "" || isInJobFile:
			return nil
		case position >= 0:
			return &t.table.Columns[position]
		}
	}
	return nil
}

// refuseReusedName rejects a row whose source has dropped a column and given its name to another. The table has both,
// and only a person can tell when no row from before that is still to come.
func (w *Writer) refuseReusedName(o *op, b *binding, shape *row.Schema) *row.Rejection {
	t := o.to
	if o.unit.Event == nil || b.unfilled == nil && t.Hidden.IsEmpty() {
		return nil
	}
	for i, rename := range t.renames {
		if rename.From == "" || rename.To == "" || isAfter(rename, o.unit.Event) {
			continue
		}
		to := t.table.Find(rename.To)
		if to < 0 || b.slots[to].field < 0 {
			continue
		}
		if why := t.whyRenamedHidden(shape.Field(b.slots[to].field).Name); why != "" {
			return row.Reject(row.UnknownField, rename.To, rename.To+" is refused, because "+why)
		}
		from := t.table.Find(rename.From)
		dropsTo := func(r event.Rename) bool { return r.To == "" && strings.EqualFold(r.From, rename.To) }
		bringsBack := func(r event.Rename) bool { return strings.EqualFold(r.To, rename.From) }
		if !t.inferred || !slices.Contains(b.unfilled, from) ||
			!slices.ContainsFunc(t.renames[:i], dropsTo) || slices.ContainsFunc(t.renames[i:], bringsBack) {
			continue
		}
		day := time.UnixMilli(rename.Time).UTC().Format("20060102")
		aside := schema.ColumnName(t.dialect.Abilities(), rename.To+"_before_"+day, nil)
		if t.table.Find(aside) >= 0 {
			continue
		}
		columns := t.table.Columns
		w.denied = append(w.denied,
			schema.Change{Kind: schema.RenameColumn, Table: t.table, From: &columns[to], To: db.Column{Name: aside}},
			schema.Change{Kind: schema.RenameColumn, Table: t.table, From: &columns[from],
				To: db.Column{Name: columns[to].Name}})
		return row.Reject(row.BadValue, rename.To,
			fmt.Sprintf("the source has dropped %s, and renamed %s to that", rename.To, rename.From))
	}
	return nil
}

// isAfter reports whether a rename is known to have come after an event.
func isAfter(rename event.Rename, origin *event.Origin) bool {
	return origin.Time != 0 && rename.Time > origin.Time+clockGrain
}

// clockGrain is in milliseconds. MySQL's log gives times in whole seconds.
const clockGrain = 1000

// withCurrentNames gives a row from before a rename, which another partition has overtaken, the columns' new names.
func (t *target) withCurrentNames(r row.Row, origin *event.Origin) row.Row {
	if len(t.renames) == 0 || origin == nil || r.Schema == format.BareKey {
		return r
	}
	first := slices.IndexFunc(t.renames, func(rename event.Rename) bool {
		return rename.Time == 0 || origin.Time <= rename.Time+clockGrain
	})
	if first < 0 {
		return r
	}
	shape := r.Schema
	r.Schema = t.derive(derivation{from: shape, firstRename: first}, func() *row.Schema {
		fields := make([]row.Field, shape.Len())
		for i, name := range t.currentNames(shape.Names(), t.renames[first:]) {
			fields[i] = shape.Field(i)
			fields[i].Name = name
			if fields[i].Name != shape.Field(i).Name {
				fields[i].Alias = ""
			}
		}
		return row.NewOpenSchema(fields...)
	})
	return r
}

// currentNames returns, for each field, the last of its later names that the table has and that no other field does.
func (t *target) currentNames(fields []string, renames []event.Rename) []string {
	current := slices.Clone(fields)
	inSource := slices.Clone(fields)
	find := func(names []string, name string) int {
		return slices.IndexFunc(names, func(other string) bool { return name != "" && strings.EqualFold(other, name) })
	}
	for _, rename := range renames {
		field := find(inSource, rename.From)
		// A row that has both names is from after the rename.
		if field < 0 || find(inSource, rename.To) >= 0 {
			continue
		}
		inSource[field] = rename.To
		if rename.To != "" && find(current, rename.To) < 0 && t.columnNamed(rename.To) >= 0 {
			current[field] = rename.To
		}
	}
	return current
}

// columnNamed finds a source's column under its own name or its substitute, or returns -1.
func (t *target) columnNamed(name string) int {
	if substitute := t.table.Find(schema.SubstituteName(t.owner.Route.inCase(name))); substitute >= 0 {
		return substitute
	}
	return t.table.Find(name)
}

// addedWith returns the value that a source's column got in the stored rows when it was added, or an absent one.
func (t *target) addedWith(field string) row.Value {
	for _, rename := range slices.Backward(t.renames) {
		switch {
		case !strings.EqualFold(rename.To, field):
		case rename.From != "":
			field = rename.From
		case rename.HasDefault:
			return row.StringValue(rename.Default)
		default:
			return row.Value{}
		}
	}
	return row.Value{}
}

// derivation names a shape that a target makes of another: with renames applied, or with the columns of a history.
type derivation struct {
	from        *row.Schema
	firstRename int
	forHistory  bool
}

func (t *target) derive(id derivation, build func() *row.Schema) *row.Schema {
	if t.derived[id] == nil {
		if t.derived == nil || len(t.derived) >= maxBindings {
			t.derived = map[derivation]*row.Schema{}
		}
		t.derived[id] = build()
	}
	return t.derived[id]
}
