package kafkaconnect

import (
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// This file has the transforms that move fields and leave their values as they are.

// pathSyntax says whether the dots in a field's name lead into structs.
type pathSyntax struct {
	Version string `key:"field.syntax.version" enum:"V1,V2" default:"V1"`
}

// find returns a field of a struct. In V2, backticks keep the dots of a name.
func (p pathSyntax) find(in *datum, path string) (*datum, *row.Rejection) {
	found := in
	for rest, more := path, true; more && found != nil; {
		var name string
		switch {
		case p.Version != "V2":
			name, more = rest, false
		case strings.HasPrefix(rest, "`"):
			name, rest, more = strings.Cut(rest[1:], "`.")
			name = strings.TrimSuffix(name, "`")
		default:
			name, rest, more = strings.Cut(rest, ".")
		}
		found = found.Member(name)
	}
	switch {
	case found != nil:
		return found, nil
	case in.Field == nil: // with no schema, a field that is not there is null
		return new(Null), nil
	default:
		return nil, refuse(path, "there is no field "+path)
	}
}

type extractField struct {
	plain
	Field string `key:"field" required:"true"`
	pathSyntax
}

func (e *extractField) apply(r *Record, s side) (bool, *row.Rejection) {
	whole, rejection := s.structIn(r)
	if whole == nil {
		return true, rejection
	}
	found, rejection := e.find(whole, e.Field)
	if rejection == nil {
		*whole = *found
	}
	return true, rejection
}

type hoistField struct {
	plain
	Field string `key:"field" required:"true"`
}

func (h *hoistField) apply(r *Record, s side) (bool, *row.Rejection) {
	whole := s.of(r)
	whole.Name = h.Field
	*whole = logical.StructOf(*whole)
	return true, nil
}

type valueToKey struct {
	plain
	Fields []string `key:"fields" required:"true"`
	pathSyntax
}

func (v *valueToKey) apply(r *Record, s side) (bool, *row.Rejection) {
	value, rejection := s.structIn(r)
	if value == nil {
		return true, orTombstone(rejection)
	}
	r.Key = logical.StructOf()
	for _, name := range v.Fields {
		found, rejection := v.find(value, name)
		if rejection != nil {
			return false, rejection
		}
		r.Key.Members = append(r.Key.Members, found.Clone(name))
	}
	return true, nil
}

// orTombstone is for a transform that cannot do without a struct.
func orTombstone(rejection *row.Rejection) *row.Rejection {
	if rejection != nil {
		return rejection
	}
	return refuse("", "there are no fields to work on; add when { is_tombstone = true, negate = true } to pass tombstones")
}

type flatten struct {
	plain
	Delimiter string `key:"delimiter" default:"."`
}

func (f *flatten) apply(r *Record, s side) (bool, *row.Rejection) {
	whole, rejection := s.structIn(r)
	if whole != nil {
		whole.Members, rejection = f.appendLeaves(nil, "", whole)
	}
	return true, rejection
}

func (f *flatten) appendLeaves(leaves []datum, prefix string, parent *datum) (_ []datum, rejection *row.Rejection) {
	for _, member := range parent.Members {
		member.Name = prefix + member.Name
		member.Open()
		switch {
		case member.IsStruct:
			if leaves, rejection = f.appendLeaves(leaves, member.Name+f.Delimiter, &member); rejection != nil {
				return nil, rejection
			}
		case member.Type().Kind == row.Object:
			// Leaving its fields out would keep their stored values.
			return nil, refuse(member.Name, member.Name+" is null, and the names of its fields are unknown")
		default:
			if !parent.IsNull() {
				fillDefault(&member)
			}
			leaves = append(leaves, member)
		}
	}
	return leaves, nil
}

type replaceField struct {
	Include []string `key:"include"`
	Exclude []string `key:"exclude"`
	Renames []string `key:"renames"`

	newNames map[string]string
}

func (p *replaceField) prepare() *badOption {
	p.newNames = map[string]string{}
	for _, pair := range p.Renames {
		names := strings.Split(pair, ":")
		if len(names) != 2 || slices.Contains(names, "") {
			return &badOption{"renames", "must list pairs such as old:new"}
		}
		p.newNames[names[0]] = names[1]
	}
	return nil
}

func (p *replaceField) apply(r *Record, s side) (bool, *row.Rejection) {
	whole, rejection := s.structIn(r)
	if whole == nil {
		return true, rejection
	}
	whole.Members = slices.DeleteFunc(whole.Members, func(member datum) bool {
		return slices.Contains(p.Exclude, member.Name) || len(p.Include) > 0 && !slices.Contains(p.Include, member.Name)
	})
	for i, member := range whole.Members {
		if name, isRenamed := p.newNames[member.Name]; isRenamed {
			whole.Members[i].Name = name
		}
	}
	return true, nil
}

type insertField struct {
	Topic       string  `key:"topic.field"`
	Partition   string  `key:"partition.field"`
	Offset      string  `key:"offset.field"`
	Timestamp   string  `key:"timestamp.field"`
	Static      string  `key:"static.field"`
	StaticValue *string `key:"static.value"`
}

func (f *insertField) prepare() *badOption {
	if f.Static != "" && f.StaticValue == nil {
		return &badOption{"static.field", "needs a static.value"}
	}
	// These marks only say whether the field's schema is optional.
	for _, name := range []*string{&f.Topic, &f.Partition, &f.Offset, &f.Timestamp, &f.Static} {
		*name = strings.TrimRight(*name, "!?")
	}
	return nil
}

func (f *insertField) apply(r *Record, s side) (bool, *row.Rejection) {
	whole, rejection := s.structIn(r)
	if whole == nil {
		return true, rejection
	}
	add := func(name string, field *row.Field, value row.Value) {
		if name != "" {
			whole.Members = append(whole.Members, datum{Name: name, Field: field, Value: value})
		}
	}
	add(f.Topic, stringField, row.StringValue(r.Topic))
	add(f.Partition, int32Field, row.IntValue(int64(r.Partition)))
	add(f.Offset, int64Field, row.IntValue(r.Offset))
	if r.Timestamp.IsZero() {
		add(f.Timestamp, timestampField, row.NullValue())
	} else {
		add(f.Timestamp, timestampField, row.InstantValue(r.Timestamp))
	}
	if f.StaticValue != nil {
		add(f.Static, stringField, row.StringValue(*f.StaticValue))
	}
	return true, nil
}
