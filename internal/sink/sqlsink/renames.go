package sqlsink

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/schema"
	"github.com/spillway/spillway/row"
)

// A source's column that is renamed looks like a new one. Only an event about the change of schema tells the two apart,
// and renamelookup.go collects those into a history. Partitions overtake each other, so a row may be from before the
// table's point in that history, or from after it. An earlier row gets the table's names. A later one has the table
// take its next step.

// sourceHistory is what a target knows of one source table's DDL.
type sourceHistory struct {
	*schema.History
	source string
	life   schema.Life
	readAt time.Time
	// reached is the table's point. The step after it, if there is one, needs DDL.
	reached int
	// mark is that point as it is stored. Only a table that the job has made has one.
	mark *schema.Mark
	fits map[*row.Schema]schema.Fit
	// renamed has the shapes of earlier rows under the table's names.
	renamed map[shapeAt]*row.Schema
	// leaks has the answers of refuseRenamedHidden.
	leaks map[shapeAt]*row.Rejection
}

type shapeAt struct {
	shape *row.Schema
	point int
}

// anyHistoryOf returns what is known of a row's source, or nil. A tombstone does not name its source.
func (t *target) anyHistoryOf(origin *event.Origin) *sourceHistory {
	h := t.lastHistory
	switch {
	case origin == nil || h == nil:
		return nil
	case origin.Table == "" || origin.Table == h.source:
		return h
	default:
		return t.histories[origin.Table]
	}
}

// historyOf is anyHistoryOf, but returns nil for a history with no steps.
func (t *target) historyOf(origin *event.Origin) *sourceHistory {
	if h := t.anyHistoryOf(origin); h != nil && len(h.Steps) > 0 {
		return h
	}
	return nil
}

// hasSourcesName is false for a field that a transform has named.
func hasSourcesName(field row.Field) bool {
	return field.Type.Source == nil || strings.EqualFold(field.Type.Source.Name, field.Name)
}

// findField returns the position of a field that has a name in any case, or -1.
func findField(shape *row.Schema, name string) int {
	return slices.IndexFunc(shape.Names(), func(other string) bool { return strings.EqualFold(other, name) })
}

func hasSourceField(shape *row.Schema, name string) bool {
	position := findField(shape, name)
	return position >= 0 && hasSourcesName(shape.Field(position))
}

func (h *sourceHistory) pointOf(shape *row.Schema, place event.Place) int {
	if h.fits[shape] == nil {
		if len(h.fits) >= maxBindings {
			clear(h.fits)
			clear(h.renamed)
			clear(h.leaks)
		}
		h.fits[shape] = h.FitOfRow(func(name string) bool { return hasSourceField(shape, name) })
	}
	return h.PointOfRow(h.fits[shape], place)
}

// withCurrentNames gives a row from before a rename, which another partition has overtaken, the columns' new names.
func (t *target) withCurrentNames(r row.Row, origin *event.Origin) row.Row {
	h := t.historyOf(origin)
	if h == nil || r.Schema == format.BareKey {
		return r
	}
	id := shapeAt{shape: r.Schema, point: h.pointOf(r.Schema, origin.Place)}
	if id.point >= h.reached {
		return r
	}
	if h.renamed[id] == nil {
		h.renamed[id] = t.withNames(r.Schema, h.NamesAt(r.Schema.Names(), id.point, h.reached))
	}
	r.Schema = h.renamed[id]
	return r
}

// withNames renames the fields of a shape, except those that the job file names.
func (t *target) withNames(shape *row.Schema, names []string) *row.Schema {
	fields := make([]row.Field, shape.Len())
	isRenamed := false
	for i, name := range names {
		field := shape.Field(i)
		if name != field.Name && hasSourcesName(field) && !t.drops(field.Name) {
			isRenamed = true
			field.Name = name
			field.Alias = ""
			if field.Type.Source != nil {
				field.Type.Source = new(*field.Type.Source)
				field.Type.Source.Name = name
			}
		}
		fields[i] = field
	}
	if !isRenamed {
		return shape
	}
	return row.NewOpenSchema(fields...)
}

// followRenames reports whether a row must wait for its table to take a step. If the table cannot, it rejects the row.
// The shape is the row's own, before withCurrentNames.
func (w *Writer) followRenames(o *op, shape *row.Schema) (mustWait bool, rejection *row.Rejection) {
	t := o.to
	h := t.anyHistoryOf(o.unit.Event)
	if h == nil || len(h.life.Alters)+len(h.life.Others) == 0 || shape == format.BareKey {
		return false, nil
	}
	point := h.pointOf(shape, o.unit.Event.Place)
	onlyKey := o.action == remove && t.key != nil
	if !onlyKey {
		if rejection := t.refuseRenamedHidden(h, shape, point); rejection != nil {
			return false, rejection
		}
	}
	if point <= h.reached || !t.evolves() || t.whyNoNewColumn(shape) != "" {
		return false, nil
	}
	steps := h.Steps[h.reached:point]
	isNeeded := func(step event.Rename) bool {
		if onlyKey {
			return step.To != "" && slices.Contains(t.key, t.columnNamed(step.From))
		}
		return t.inferred || step.From != "" && hasSourceField(shape, step.To) && !t.drops(step.To)
	}
	changes := t.renameChanges(steps)
	if changes == nil || !slices.ContainsFunc(steps, isNeeded) {
		return false, nil
	}
	why := t.whyNotRenamed(&changes[0])
	if h.MovesAside(h.reached) && slices.Contains(t.key, t.columnNamed(steps[0].From)) {
		why = "its key would stay on the column that the source has dropped; give it the new key too"
	}
	if why == "" {
		w.asked = append(w.asked, pendingChange{Change: changes[0], to: t, history: h})
		return true, nil
	}
	w.denied = append(w.denied, changes...)
	return false, row.Reject(row.UnknownField, changes[len(changes)-1].To.Name,
		fmt.Sprintf("the source has renamed its columns, and table %s cannot follow, because %s", t, why))
}

// renameChanges returns the DDL for some steps, of which the first needs it. It stops before a column is renamed twice.
// If a person ran all of a swap, the table would have the same names as before, and seem not to have taken a step.
func (t *target) renameChanges(steps []event.Rename) (changes []schema.Change) {
	others := slices.Clone(t.table.Columns)
	for i, step := range steps {
		if slices.ContainsFunc(steps[:i], func(earlier event.Rename) bool {
			return earlier.To != "" && strings.EqualFold(earlier.To, step.From)
		}) {
			break
		}
		from := t.columnNamed(step.From)
		to := t.columnNamed(step.To)
		isTaken := to >= 0 && others[to].Name == t.table.Columns[to].Name
		if from < 0 || step.To == "" || isTaken {
			continue
		}
		others[from].Name = schema.ColumnName(t.dialect.Abilities(), t.owner.Route.inCase(step.To), others)
		changes = append(changes, schema.Change{
			Kind: schema.RenameColumn, Table: t.table, From: &t.table.Columns[from], To: db.Column{Name: others[from].Name},
		})
	}
	return changes
}

// whyNotRenamed is empty if a column may be renamed now.
func (t *target) whyNotRenamed(change *schema.Change) string {
	isNamed := func(name string) bool { return strings.EqualFold(name, change.From.Name) }
	if slices.ContainsFunc(t.Keys, isNamed) || isNamed(t.owner.VersionField) {
		return "the job file names " + change.From.Name + "; write " + change.To.Name + " there"
	}
	return t.whyNotAltered(change.To.Name)
}

// refuseRenamedHidden rejects a row in which a column that table_options hides has a name that it does not list.
func (t *target) refuseRenamedHidden(h *sourceHistory, shape *row.Schema, point int) *row.Rejection {
	if t.Hidden.IsEmpty() {
		return nil
	}
	id := shapeAt{shape: shape, point: point}
	rejection, isKnown := h.leaks[id]
	for position := 0; !isKnown && rejection == nil && position < shape.Len(); position++ {
		field := shape.Field(position)
		if former := t.hiddenNameOf(h, field, point); former != "" {
			rejection = row.Reject(row.UnknownField, field.Name, fmt.Sprintf("%s is refused, because it is the new name of "+
				"%s, which table_options masks or leaves out; list it there too", field.Name, former))
		}
	}
	h.leaks[id] = rejection
	return rejection
}

// hiddenNameOf returns the name under which a field that is not hidden was, or "".
func (t *target) hiddenNameOf(h *sourceHistory, field row.Field, point int) string {
	if t.Hidden.Hides(field.Name) {
		return ""
	}
	name := sourceName(field)
	var formerNames []string
	for _, step := range h.StepsOf(name, point) {
		formerNames = append(formerNames, step.From)
	}
	if !slices.Contains(formerNames, "") { // it was not added in this life, so the row may be of another
		formerNames = append(formerNames, schema.FormerNames(h.life.Others, name)...)
	}
	for _, former := range formerNames {
		// A transform that has put something around this name did the same with the former one.
		seen := strings.Replace(strings.ToLower(field.Name), strings.ToLower(name), former, 1)
		if former != "" && t.Hidden.Hides(seen) {
			return seen
		}
	}
	return ""
}

func sourceName(field row.Field) string {
	if field.Type.Source == nil {
		return field.Name
	}
	return field.Type.Source.Name
}

// columnNamed finds a source's column under its own name or its substitute, or returns -1.
func (t *target) columnNamed(name string) int {
	if name == "" {
		return -1
	}
	if substitute := t.table.Find(schema.SubstituteName(t.owner.Route.inCase(name))); substitute >= 0 {
		return substitute
	}
	return t.table.Find(name)
}

// addedWith returns the value that a source's column got in the stored rows when it was added, or an absent one.
func (t *target) addedWith(field string, origin *event.Origin) row.Value {
	h := t.historyOf(origin)
	if h == nil {
		return row.Value{}
	}
	point := h.reached
	if h.StepsOf(field, point) == nil {
		point = len(h.Steps) // the table waits at a rename that its rows do not need
	}
	for _, step := range h.StepsOf(field, point) {
		if step.HasDefault {
			return row.StringValue(step.Default)
		}
	}
	return row.Value{}
}
