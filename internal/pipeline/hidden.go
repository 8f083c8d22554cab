package pipeline

import (
	"slices"
	"strings"

	"github.com/spillway/spillway/row"
)

// Mask takes the place of each value of a masked field.
const Mask = "***"

// HiddenFields are the fields of a table whose values a sink must not get. One that is in both lists is left out.
type HiddenFields struct{ Ignored, Masked []string }

// IsEmpty reports whether no field is hidden.
func (h HiddenFields) IsEmpty() bool { return len(h.Ignored)+len(h.Masked) == 0 }

// Hides reports whether any of a field's names is listed, in any case, as columns are matched.
func (h HiddenFields) Hides(names ...string) bool {
	return lists(h.Ignored, names...) || h.Masks(names...)
}

// Masks is Hides for a field that stays in the row.
func (h HiddenFields) Masks(names ...string) bool {
	return lists(h.Masked, names...) && !lists(h.Ignored, names...)
}

func lists(list []string, names ...string) bool {
	return slices.ContainsFunc(list, func(listed string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return name != "" && strings.EqualFold(name, listed) })
	})
}

// Shapes returns what some shapes become.
func (h HiddenFields) Shapes(shapes []*row.Schema) []*row.Schema {
	shapes = slices.Clone(shapes)
	for i, shape := range shapes {
		if v := h.viewOf(shape); v != nil {
			shapes[i] = v.shape
		}
	}
	return shapes
}

// view is what a sink sees of the rows of one shape.
type view struct {
	shape *row.Schema
	// from has the place of each of the shape's fields in the whole row, and masked the places of some in the view.
	from, masked []int
}

// viewOf returns nil if the shape has nothing to hide.
func (h HiddenFields) viewOf(whole *row.Schema) *view {
	v := &view{}
	var fields []row.Field
	for position := range whole.Len() {
		field := whole.Field(position)
		switch {
		case h.Masks(field.Name, field.Alias):
			field.Type = maskedType(field.Type.Source)
			v.masked = append(v.masked, len(fields))
		case h.Hides(field.Name, field.Alias):
			continue
		}
		fields = append(fields, field)
		v.from = append(v.from, position)
	}
	if len(fields) == whole.Len() && v.masked == nil {
		return nil
	}
	v.shape = row.NewSchema(fields...)
	if whole.Open() {
		v.shape = row.NewOpenSchema(fields...)
	}
	return v
}

// maskedType keeps little of the source's column. Its default, above all, is one of its values.
func maskedType(source *row.SourceColumn) row.Type {
	masked := row.Type{Kind: row.String}
	if source != nil {
		isDescribed := source.Optional || source.Required || source.Type != ""
		masked.Source = &row.SourceColumn{Name: source.Name, Optional: isDescribed && !source.Required}
	}
	return masked
}

// apply copies the values, which other sinks may share.
func (v *view) apply(r *row.Row) {
	values := make([]row.Value, len(v.from))
	for i, position := range v.from {
		values[i] = r.Values[position]
	}
	for _, i := range v.masked {
		if !values[i].IsMissing() {
			values[i] = row.StringValue(Mask)
		}
	}
	r.Schema = v.shape
	r.Values = values
}
