package builtin

import (
	"context"
	"errors"
	"slices"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

var stringType = row.Type{Kind: row.String}

// fieldName is a field's name and the option that gave it.
type fieldName struct{ key, name string }

// input is a field of a step's input. In an open schema that lacks it, its position is -1.
type input struct {
	row.Field
	position int
}

// find looks the field up, and blames its option if a declared schema does not have it.
func (f fieldName) find(in *row.Schema) (input, error) {
	position, err := in.Find(f.name)
	if unknown, ok := errors.AsType[*row.UnknownFieldError](err); ok {
		return input{}, badOption(f.key, "%v", unknown)
	}
	if err != nil {
		return input{}, err
	}
	if position < 0 {
		return input{Field: row.Field{Name: f.name}, position: position}, nil
	}
	return input{Field: in.Field(position), position: position}, nil
}

// checkOutputs refuses names of which one is empty or would overwrite another.
func checkOutputs(outputs []fieldName) error {
	for i, output := range outputs {
		if output.name == "" {
			return badOption(output.key, "a field's name cannot be empty")
		}
		if slices.ContainsFunc(outputs[:i], func(earlier fieldName) bool { return earlier.name == output.name }) {
			return badOption(output.key, "the field %q is made twice", output.name)
		}
	}
	return nil
}

func namesOf(key string, names []string) []fieldName {
	fields := make([]fieldName, len(names))
	for i, name := range names {
		fields[i] = fieldName{key: key, name: name}
	}
	return fields
}

// extend returns a schema with the fields added or overwritten in place, and their positions.
func extend(schema *row.Schema, fields []row.Field) (*row.Schema, []int) {
	positions := make([]int, len(fields))
	for i, field := range fields {
		schema, positions[i] = schema.With(field)
	}
	return schema, positions
}

// addCopy emits a row of a schema from extend, and returns its values to be completed.
func addCopy(in row.Row, out transforms.Emitter) []row.Value {
	values := out.Add().Values
	copy(values, in.Values)
	return values
}

// rearrange returns a step whose every output value is the input's at the position given for it.
func rearrange(output *row.Schema, sources []int) transforms.Step {
	return transforms.Step{Output: output, Apply: func(_ context.Context, in row.Row, out transforms.Emitter) error {
		values := out.Add().Values
		for i, source := range sources {
			values[i] = in.At(source)
		}
		return nil
	}}
}

func passThrough(schema *row.Schema) transforms.Step {
	return transforms.Step{Output: schema, Apply: func(_ context.Context, _ row.Row, out transforms.Emitter) error {
		out.Pass()
		return nil
	}}
}

// textOf returns a value that is not missing as text. Only bytes that are not UTF-8 have none.
func textOf(value row.Value, field string) (string, *row.Rejection) {
	text, rejection := row.Coercer{}.To(value, stringType)
	return text.Text(), rejection.About(field)
}

// mayBe reports whether a field is of one of the kinds, or has no declared type.
func mayBe(field input, kinds ...row.Kind) bool {
	return field.Type.Kind == row.Absent || slices.Contains(kinds, field.Type.Kind)
}
