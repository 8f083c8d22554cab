package sqlsink

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/schema"
	"github.com/spillway/spillway/internal/schema/convert"
	"github.com/spillway/spillway/row"
)

// maxBindings bounds the cache when messages have ever new shapes.
const maxBindings = 1024

// binding says, once for each shape of row, where each of the statement's values comes from.
type binding struct {
	shape *row.Schema
	// slots has one entry for each column of the table, or for each placeholder of a template.
	slots []slot
	// rejection is for every row of this shape that is to be written, and keyRejection for every delete.
	rejection, keyRejection *row.Rejection
	// ignored are the fields that no slot takes and that the job does not drop on purpose. Where a value
	// in one needs a new column, addable are their positions.
	ignored []string
	addable []int
	// unfilled are the columns that no field is for, and that the server or the write mode does not fill.
	unfilled []int
}

// answer is the last one that takes gave for a column.
type answer struct {
	field   string
	isTaken bool
}

type slot struct {
	// field is a position in the row, or -1.
	field int
	convert.Target
	// isFixed is a column whose type the job file has chosen. misreads is one that the source's new type does not suit,
	// and mayBeNull one that is NOT NULL only in the target.
	isFixed, misreads, mayBeNull bool
	// These are for a template: indirect is a value that is not simply stored, and ifAbsent the SQL for none.
	indirect bool
	ifAbsent string
}

func (t *target) binding(shape *row.Schema) (*binding, error) {
	if shape == t.lastShape {
		return t.lastBinding, nil
	}
	b := t.bindings[shape]
	if b == nil {
		var err error
		b, err = t.bind(shape)
		if err != nil {
			return nil, err
		}
		if t.losesDeclaredFields(shape, b) {
			return nil, fmt.Errorf("table %s has no column for %s", t, b.ignored[0])
		}
		t.sink.unknown.hintAtEnvelope(b.ignored)
		if shape.Open() && t.unknownPolicy() == pipeline.IgnoreUnknown {
			t.sink.unknown.warn(t.String(), b.ignored, "ignoring a field that has no column, because unknown_fields is ignore")
		}
		if len(t.bindings) >= maxBindings {
			clear(t.bindings)
		}
		t.bindings[shape] = b
	}
	t.lastShape = shape
	t.lastBinding = b
	return b, nil
}

// losesDeclaredFields is false for a routed sink, whose one schema serves tables with different columns.
func (t *target) losesDeclaredFields(shape *row.Schema, b *binding) bool {
	return !shape.Open() && len(b.ignored) > 0 && t.query == nil && t.owner.RouteFields == nil && !t.followsMessages()
}

func (t *target) bind(shape *row.Schema) (*binding, error) {
	b := &binding{shape: shape}
	if !t.templated() {
		b.slots = make([]slot, len(t.table.Columns))
		for i := range b.slots {
			b.slots[i] = slot{field: -1, Target: convert.Target{Column: &t.table.Columns[i]}}
		}
	}
	switch {
	case t.query != nil:
		if err := t.bindParams(b, shape); err != nil {
			return nil, retry.Permanent(err)
		}
	case shape == format.BareKey && len(t.key) == 1:
		b.slots[t.key[0]].field = 0
		return b, nil
	case shape == format.BareKey:
		b.keyRejection = row.Reject(row.MissingKey, "",
			"the tombstone's key is one value, and the table's key needs a JSON object of its columns")
		return b, nil
	default:
		t.bindColumns(b, shape)
		t.bindAlteredNames(b, shape)
	}

	taken := make([]bool, shape.Len())
	for i := range b.slots {
		s := &b.slots[i]
		if s.field >= 0 {
			taken[s.field] = true
			t.describeSlot(s, shape.Field(s.field))
		} else if !s.Column.Generated && !s.Column.Identity && !isModeColumn(t.WriteMode, s.Column.Name) && t.query == nil {
			b.unfilled = append(b.unfilled, i)
		}
	}
	t.markNullable(b, shape)
	if rejection := t.refuseOtherKey(b); rejection != nil {
		b.keyRejection = rejection
		if !t.owner.InsertOnly {
			b.rejection = b.rejection.And(rejection)
		}
	}
	if t.WriteMode == SoftDelete {
		b.rejection = b.rejection.And(t.refuseModeFields(shape))
	}
	var unmatched []int
	for field, isTaken := range taken {
		if !isTaken && !t.drops(shape.Field(field).Name) {
			unmatched = append(unmatched, field)
		}
	}
	t.applyUnknownPolicy(b, shape, unmatched)
	return b, nil
}

// refuseOtherKey is for a job that matches rows on the table's primary key in place of a connector's own key. Where
// the two differ, the job would change other rows than the connector did.
func (t *target) refuseOtherKey(b *binding) *row.Rejection {
	if !t.OwnKey || t.query != nil || t.WriteMode == History {
		return nil
	}
	var sent []int
	for column, s := range b.slots {
		if s.field >= 0 && s.From.Source != nil && s.From.Source.InRecordKey {
			sent = append(sent, column)
		}
	}
	if sent == nil || slices.Equal(sent, slices.Sorted(slices.Values(t.key))) {
		return nil
	}
	names := strings.Join(t.table.Names(sent), ", ")
	return row.Reject(row.MissingKey, "", fmt.Sprintf(
		"the record's key is (%s), which is not the primary key of table %s; set primary_keys = [%[1]s] in the sink",
		names,
		t,
	))
}

func (t *target) describeSlot(s *slot, field row.Field) {
	s.From = field.Type
	s.Untyped = field.Type.Kind == row.Absent
	s.isFixed = field.SinkType != ""
	s.Exact = t.inferred && !s.isFixed && !isModeColumn(t.WriteMode, field.Name)
	s.misreads = s.Exact && t.misreads(field, s.Column)
}

// drops reports whether a field needs no column, as it only chooses the table or the job file leaves it out.
func (t *target) drops(field string) bool {
	routes := slices.ContainsFunc(t.owner.RouteFields, func(name string) bool { return strings.EqualFold(name, field) })
	return routes || t.sink.options.Source.Ignores(field)
}

// bindColumns ignores case, for a declared schema too, except between columns that differ in nothing else.
func (t *target) bindColumns(b *binding, shape *row.Schema) {
	lenient := openCopy(shape)
	for i := range b.slots {
		if t.sink.options.Source.Ignores(t.table.Columns[i].Name) {
			continue
		}
		field, err := lenient.Find(t.table.Columns[i].Name)
		b.rejection = b.rejection.And(asRejection(err))
		if slices.Contains(t.key, i) {
			b.keyRejection = b.keyRejection.And(asRejection(err))
		}
		if field >= 0 && t.takes(i, shape.Field(field).Name) {
			b.slots[i].field = field
		}
	}
}

// takes is false for a field that is ignored, or that has a column of its own. The answer is kept, because finding it
// searches all the columns, and each row of a wide table may have another shape.
func (t *target) takes(column int, field string) bool {
	if last := t.answers[column]; last.field == field && field != "" {
		return last.isTaken
	}
	own := t.table.Find(field)
	substitute := t.table.Find(schema.SubstituteName(t.owner.Route.inCase(field)))
	hasOwnColumn := own >= 0 && own != column || substitute >= 0
	t.answers[column] = answer{field: field, isTaken: !hasOwnColumn && !t.sink.options.Source.Ignores(field)}
	return t.answers[column].isTaken
}

func (t *target) bindParams(b *binding, shape *row.Schema) error {
	for i, p := range t.query.params {
		position, err := t.query.column(p, t.table)
		if err != nil {
			return err
		}
		next := slot{field: i, indirect: p.use == operand, ifAbsent: "NULL"}
		next.Column = &db.Column{Name: p.name, Nullable: true}
		switch {
		case position >= 0:
			next.Column = &t.table.Columns[position]
			if p.use == assigned {
				next.ifAbsent = t.dialect.Quote(t.Table.Name) + "." + t.dialect.Quote(next.Column.Name)
			} else if p.use == inserted && next.Column.Default != db.NoDefault {
				next.ifAbsent = next.Column.DefaultSQL
			}
		case p.name == "" && !shape.Open():
			next.Column.Name = shape.Field(i).Name
		case p.name == "":
			next.Column.Name = p.column
		}
		if p.name != "" {
			next.field, err = shape.Find(p.name)
		} else if shape.Open() {
			next.field, err = shape.Find(next.Column.Name)
		}
		b.rejection = b.rejection.And(asRejection(err))
		if t.templated() {
			b.slots = append(b.slots, next)
		} else {
			b.slots[position] = next
		}
	}
	return nil
}

func openCopy(shape *row.Schema) *row.Schema {
	if shape.Open() {
		return shape
	}
	fields := make([]row.Field, shape.Len())
	for i := range fields {
		fields[i] = shape.Field(i)
	}
	return row.NewOpenSchema(fields...)
}
