package replay

import (
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

const rememberedShapes = 1000

// assignment is one field=value. An absent value leaves the field as it is.
type assignment struct {
	field string
	value row.Value
	// own is a value that a person wrote, even if it equals the producer's.
	own bool
}

// repair changes source rows between decoding and the chain.
type repair struct {
	job         *Options
	assignments []assignment
	// patch is nil unless there is one.
	patch *patch
	// targets are the fields that the patch and the assignments write.
	targets []string
	// widened has, for the shape of a row under schema = auto, that shape with the fields that it lacked.
	widened map[*row.Schema]*row.Schema
	// plain has, for a field of a shape, that shape with no reader on the field.
	plain map[shapeField]*row.Schema
}

type shapeField struct {
	shape    *row.Schema
	position int
}

func newRepair(j *Options, options Params) (*repair, error) {
	r := &repair{job: j, widened: map[*row.Schema]*row.Schema{}, plain: map[shapeField]*row.Schema{}}
	for _, text := range options.Set {
		a, err := parseAssignment(text)
		if err != nil {
			return nil, err
		}
		if err := r.check("set", a); err != nil {
			return nil, err
		}
		r.assignments = append(r.assignments, a)
		r.targets = append(r.targets, a.field)
	}
	if options.Patch == "" {
		return r, nil
	}
	return r, r.addPatch(options.Patch)
}

// check refuses an assignment that suits none of the source's schemas.
func (r *repair) check(option string, a assignment) (problem error) {
	for _, feed := range r.job.Pipeline.Source.Feeds {
		shape := feed.Format.Shape()
		if shape.Open() {
			return nil
		}
		position, path := locate(shape, a.field)
		if position < 0 {
			problem = usage.Errorf("%s: %v", option, &row.UnknownFieldError{Name: a.field, Known: shape.Names()})
		} else if _, rejection := r.job.Pipeline.Coercer.To(a.value, shape.Field(position).Type); rejection != nil &&
			len(path) == 0 {
			problem = usage.Errorf("%s: the value for %s %s", option, a.field, rejection.Message)
		} else {
			return nil
		}
	}
	return problem
}

// setsAny reports whether the repair gives a value to one of some fields.
func (r *repair) setsAny(fields []string) bool {
	return slices.ContainsFunc(fields, func(field string) bool {
		return slices.ContainsFunc(r.targets, func(target string) bool { return strings.EqualFold(target, field) })
	})
}

// locate returns the position of a name, else that of the field that its dotted path leads into, else -1.
func locate(shape *row.Schema, name string) (position int, path []string) {
	position, _ = shape.Find(name)
	if position >= 0 {
		return position, nil
	}
	path = strings.Split(name, ".")
	position, _ = shape.Find(path[0])
	return position, path[1:]
}

// lenient returns the job with no declared type on the fields that are set, so that decoding lets their old values by.
func (r *repair) lenient() *pipeline.Options {
	own := *r.job.Pipeline
	own.Source.Feeds = slices.Clone(own.Source.Feeds)
	for i := range own.Source.Feeds {
		settings := &own.Source.Feeds[i].Format
		for _, target := range r.targets {
			if settings.Schema == nil {
				break
			}
			if position, _ := locate(settings.Schema, target); position >= 0 {
				settings.Schema, _ = settings.Schema.With(row.Field{Name: settings.Schema.Field(position).Name})
			}
		}
	}
	return &own
}

// apply repairs a source row that the lenient job has decoded. It returns what the patch has changed.
func (r *repair) apply(feed int, source *format.Decoded) (changes []assignment) {
	if len(r.targets) == 0 || source.Rejection != nil || source.Filtered || source.Row.Schema == format.BareKey {
		return nil
	}
	patched, rejection := r.patch.evaluate(source.Row)
	if rejection != nil {
		source.Rejection = rejection
		return nil
	}
	changes = changesAmong(patched, source.Row)
	declared := r.job.Pipeline.Source.Feeds[feed].Format.Shape()
	if source.Before != nil &&
		r.assign(declared, source.Before, r.forOldImage(declared, *source.Before, source.Row)) != nil {
		source.Before = nil
	}
	source.Rejection = r.assign(declared, &source.Row, append(patched, r.assignments...))
	return changes
}

// forOldImage lets an update's old image keep the good values that the update changes, since one may be the key to
// remove.
func (r *repair) forOldImage(declared *row.Schema, before, after row.Row) []assignment {
	assignments, _ := r.patch.evaluate(before) // What the patch cannot compute of it stays as it is.
	assignments = append(assignments, r.assignments...)
	for i, a := range assignments {
		was, _ := before.Schema.Find(a.field)
		is, _ := after.Schema.Find(a.field)
		if was < 0 || is < 0 || before.At(was).IsMissing() || before.At(was).Text() == after.At(is).Text() {
			continue
		}
		if position, _ := declared.Find(a.field); position >= 0 {
			if _, rejection := r.job.Pipeline.Coercer.To(before.At(was), declared.Field(position).Type); rejection != nil {
				continue
			}
		}
		assignments[i] = assignment{field: a.field, value: before.At(was)}
	}
	return assignments
}

func (r *repair) assign(declared *row.Schema, target *row.Row, assignments []assignment) (rejections *row.Rejection) {
	if target.Schema.Open() {
		target.Schema = r.widen(target.Schema)
	} else {
		target.Schema = declared
	}
	values := make([]row.Value, target.Schema.Len())
	copy(values, target.Values)
	var changed []int
	for _, a := range assignments {
		if position, path := locate(target.Schema, a.field); position >= 0 {
			repaired := withMember(values[position], path, a.value)
			if len(path) == 0 && (a.own || repaired != values[position]) {
				target.Schema = r.withoutReader(target.Schema, position)
			}
			values[position] = repaired
			changed = append(changed, position)
		}
	}
	slices.Sort(changed)
	for _, position := range slices.Compact(changed) {
		field := target.Schema.Field(position)
		converted, rejection := r.job.Pipeline.Coercer.To(values[position], field.Type)
		if rejection == nil { // otherwise a dry run shows the value as it was typed
			values[position] = converted
		}
		rejections = rejections.And(rejection.About(field.Name))
	}
	target.Values = values
	return rejections
}

// withoutReader keeps a value that a person gives from being read as a producer's, such as digits as base64.
func (r *repair) withoutReader(shape *row.Schema, position int) *row.Schema {
	field := shape.Field(position)
	if field.Type.Reader == nil {
		return shape
	}
	key := shapeField{shape, position}
	if r.plain[key] == nil {
		if len(r.plain) == rememberedShapes {
			clear(r.plain)
		}
		field.Type.Reader = nil
		r.plain[key], _ = shape.With(field)
	}
	return r.plain[key]
}

func (r *repair) widen(shape *row.Schema) *row.Schema {
	wide := r.widened[shape]
	if wide != nil {
		return wide
	}
	wide = shape
	for _, target := range r.targets {
		if position, _ := locate(wide, target); position < 0 {
			name, _, _ := strings.Cut(target, ".")
			wide, _ = wide.With(row.Field{Name: name})
		}
	}
	if len(r.widened) == rememberedShapes {
		clear(r.widened)
	}
	r.widened[shape] = wide
	return wide
}

// withMember returns an object with a value at a path. What is in the way and no object becomes one.
func withMember(object row.Value, path []string, value row.Value) row.Value {
	if value.Kind() == row.Absent {
		return object
	}
	if len(path) == 0 {
		return value
	}
	text := []byte{'{'}
	found := false
	add := func(name string, member row.Value) {
		if len(text) > 1 {
			text = append(text, ',')
		}
		text = member.AppendJSON(append(jsonscan.AppendQuoted(text, name), ':'))
	}
	if object.Kind() == row.Object {
		scanner := jsonscan.New(object.Text())
		for i := 0; scanner.Member(i); i++ {
			name := scanner.Name().Text()
			member := logical.TokenValue(scanner.Value())
			if name == path[0] {
				member = withMember(member, path[1:], value)
				found = true
			}
			add(name, member)
		}
	}
	if !found {
		add(path[0], withMember(row.Value{}, path[1:], value))
	}
	return row.ObjectValue(string(append(text, '}')))
}
