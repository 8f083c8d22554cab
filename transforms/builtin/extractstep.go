package builtin

import (
	"context"
	"fmt"
	"slices"

	"github.com/spillway/spillway/internal/expr"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

// flattening is a flattener bound to one shape. Its output is the kept fields, the columns and the flags.
type flattening struct {
	columns []pathColumn
	scope   *expr.Scope
	// kept are positions of the input.
	kept  []int
	paths []boundPath
	flags []expr.Term
	// variables show the flags each field of the output that comes before them.
	variables []*expr.Variable
}

type boundPath struct {
	term expr.Term
	// position is that of the input's field, if the path is no more than that, else -1.
	position int
}

func (f *flattener) Bind(in *row.Schema) (transforms.Step, error) {
	x := &flattening{columns: f.columns, scope: expr.NewScope(in, expr.Options{Coercer: f.coercer})}
	fields, err := x.keep(f, in)
	if err != nil {
		return transforms.Step{}, err
	}
	for i, c := range f.columns {
		term, err := x.scope.Compile(c.path.Expr)
		if err != nil {
			return transforms.Step{}, blameSQL(fmt.Sprintf("columns[%d].path", i), err)
		}
		if c.Type.Kind == row.Absent && (c.fallback.IsMissing() || c.fallback.Kind() == term.Type.Kind) {
			c.Type = term.Type
		}
		x.paths = append(x.paths, boundPath{term, x.scope.Position(c.path.Expr)})
		fields = append(fields, c.Field)
	}
	for _, flag := range f.flags {
		for _, field := range fields[len(x.variables):] {
			x.variables = append(x.variables, x.scope.Define(field))
		}
		term, err := x.scope.Compile(flag.Expr)
		if err != nil {
			return transforms.Step{}, blameSQL("flags."+flag.Name, err)
		}
		x.flags = append(x.flags, term)
		fields = append(fields, row.Field{Name: flag.Name, Type: term.Type})
	}
	if f.keepOthers && in.Open() {
		return transforms.Step{Output: row.NewOpenSchema(fields...), Apply: x.apply}, nil
	}
	return transforms.Step{Output: row.NewSchema(fields...), Apply: x.apply}, nil
}

// keep picks the fields that no path leads into and that nothing replaces, and renames them.
func (x *flattening) keep(f *flattener, in *row.Schema) (fields []row.Field, err error) {
	if !f.keepOthers {
		return nil, nil
	}
	origins := map[string]string{}
	for position := range in.Len() {
		field := in.Field(position)
		name := snakeCase(field.Name)
		if slices.ContainsFunc(f.columns, func(c pathColumn) bool { return c.Name == name || c.path.StartsAt(field.Name) }) ||
			slices.ContainsFunc(f.flags, func(flag expr.Item) bool { return flag.Name == name }) {
			continue
		}
		if other, taken := origins[name]; taken {
			clash := fmt.Sprintf("both %s and %s would become %s", other, field.Name, name)
			if in.Open() {
				return nil, row.Reject(row.BadValue, name, clash)
			}
			return nil, badOption("keep_other_fields", "%s", clash)
		}
		origins[name] = field.Name
		field.Name = name
		x.kept = append(x.kept, position)
		fields = append(fields, field)
	}
	return fields, nil
}

func (x *flattening) apply(_ context.Context, in row.Row, out transforms.Emitter) error {
	x.scope.Load(in)
	defer x.scope.Release()
	values := out.Add().Values[:0]
	for _, position := range x.kept {
		values = append(values, in.Values[position])
	}
	var rejections *row.Rejection
	for i := range x.paths {
		if position := x.paths[i].position; position >= 0 && x.columns[i].takesAsItIs(in.Values[position].Kind()) {
			values = append(values, in.Values[position])
			continue
		}
		value, rejection := x.column(i, in.Change)
		// A broken object breaks every column in it, and is reported once.
		if rejection != nil && (rejections == nil || !slices.Contains(rejections.Fields, rejection.Fields[0])) {
			rejections = rejections.And(rejection)
		}
		values = append(values, value)
	}
	if rejections != nil {
		return rejections
	}
	shown := 0
	for i := range x.flags {
		for ; shown < len(values); shown++ {
			x.variables[shown].Value = values[shown]
		}
		value, rejection := x.scope.Eval(&x.flags[i])
		if rejection != nil {
			return rejection
		}
		values = append(values, value)
	}
	return nil
}

func (x *flattening) column(index int, change row.Change) (row.Value, *row.Rejection) {
	c := &x.columns[index]
	value, rejection := x.scope.Eval(&x.paths[index].term)
	switch {
	case rejection != nil:
		return value, rejection
	case !value.IsMissing():
		value, rejection = x.read(index, value)
		if rejection == nil {
			value, rejection = c.coercer.To(value, c.Type)
		}
		return value, rejection.About(c.Name)
	case c.fallback.Kind() == row.Absent, value.Kind() == row.Absent && change != row.Insert:
		// A change event that leaves a field out keeps what is stored.
		return value, nil
	default:
		return c.fallback, nil
	}
}

// read gives a value the meaning that its producer has for the column's type.
func (x *flattening) read(index int, value row.Value) (row.Value, *row.Rejection) {
	if reader := x.paths[index].term.Type.Reader; reader != nil {
		return reader.Read(value, x.columns[index].Type)
	}
	return value, nil
}
