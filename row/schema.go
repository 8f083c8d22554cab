package row

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Field is a named, typed position in a row.
type Field struct {
	Name string
	Type Type
	// Alias is a second name that the field answers to, unless another field is really called that.
	Alias string
	// SinkType, unless empty, is the SQL type of a column that is created for the field. It is not escaped.
	SinkType string
}

func (f Field) answersTo(alias string) bool { return alias != "" && f.Alias == alias }

// Schema is the immutable list of a row's fields. Rows of one shape share one *Schema, so work that
// depends only on the shape is done once.
type Schema struct {
	fields []Field
	open   bool
}

// NewSchema returns a declared schema: it lists every field that there is.
func NewSchema(fields ...Field) *Schema { return &Schema{fields: slices.Clone(fields)} }

// NewOpenSchema returns a schema that was read off a message, as with schema = auto. Other messages
// may have other fields, so a name that it lacks is absent rather than a mistake.
func NewOpenSchema(fields ...Field) *Schema { return &Schema{fields: slices.Clone(fields), open: true} }

// Open reports whether s was read off a message rather than declared.
func (s *Schema) Open() bool { return s.open }

// Len returns the number of fields.
func (s *Schema) Len() int { return len(s.fields) }

// Field returns the field at a position.
func (s *Schema) Field(position int) Field { return s.fields[position] }

// Names returns the fields' names in order.
func (s *Schema) Names() []string {
	names := make([]string, len(s.fields))
	for i, field := range s.fields {
		names[i] = field.Name
	}
	return names
}

// Find returns the position of a field. A declared schema must have exactly that name or alias. In an
// open schema a name that differs only in case matches too, a name that is not there is at -1, and two
// such near matches are a *Rejection.
func (s *Schema) Find(name string) (int, error) {
	if exact := slices.IndexFunc(s.fields, func(f Field) bool { return f.Name == name }); exact >= 0 {
		return exact, nil
	}
	if aliased := slices.IndexFunc(s.fields, func(f Field) bool { return f.answersTo(name) }); aliased >= 0 {
		return aliased, nil
	}
	if !s.open {
		return -1, &UnknownFieldError{Name: name, Known: s.Names()}
	}
	found := -1
	for i, field := range s.fields {
		if !strings.EqualFold(field.Name, name) {
			continue
		}
		if found >= 0 {
			return -1, Reject(BadValue, name, fmt.Sprintf("both %s and %s could be %s", s.fields[found].Name, field.Name, name))
		}
		found = i
	}
	return found, nil
}

// With returns a schema that has the field, and its position: that of the field which it replaces
// (matched as by Find), else the end. The field takes over the alias and the sink type of the one that it replaces.
// An alias replaces nothing: a new field of that name is added and hides it.
func (s *Schema) With(field Field) (*Schema, int) {
	next := &Schema{fields: slices.Clone(s.fields), open: s.open}
	if position, _ := s.Find(field.Name); position >= 0 && strings.EqualFold(s.fields[position].Name, field.Name) {
		field.Alias = cmp.Or(field.Alias, s.fields[position].Alias)
		field.SinkType = cmp.Or(field.SinkType, s.fields[position].SinkType)
		next.fields[position] = field
		return next, position
	}
	next.fields = append(next.fields, field)
	return next, len(s.fields)
}

// UnknownFieldError is a name that a declared schema does not have.
type UnknownFieldError struct {
	Name  string
	Known []string
}

func (e *UnknownFieldError) Error() string {
	return fmt.Sprintf("there is no field %q; the fields here are %s", e.Name, strings.Join(e.Known, ", "))
}
