package format

import (
	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

// declaredReader reads JSON into the fields and types of a declared schema.
type declaredReader struct {
	schema    *row.Schema
	fields    []row.Field
	positions map[string]int
	coercer   row.Coercer
	slab      *slab
	// repeated marks the fields that the current object has given more than once.
	repeated []bool
}

func newDeclaredReader(schema *row.Schema, coercer row.Coercer, slab *slab) *declaredReader {
	r := &declaredReader{
		schema:    schema,
		fields:    make([]row.Field, schema.Len()),
		positions: make(map[string]int, schema.Len()),
		coercer:   coercer,
		slab:      slab,
		repeated:  make([]bool, schema.Len()),
	}
	for i := range r.fields {
		r.fields[i] = schema.Field(i)
		r.positions[r.fields[i].Name] = i
	}
	return r
}

func (r *declaredReader) readObject(scanner *jsonscan.Scanner, out []Decoded) []Decoded {
	values := r.slab.take(len(r.fields))
	next := 0
	for i := 0; scanner.Member(i); i++ {
		name := scanner.Name().Text()
		token := scanner.Value()
		// Keys usually come in the schema's order, which saves the look-up.
		position := next
		if position == len(r.fields) || r.fields[position].Name != name {
			var declared bool
			position, declared = r.positions[name]
			if !declared {
				continue
			}
		}
		r.repeated[position] = values[position].Kind() != row.Absent
		values[position] = logical.TokenValue(token)
		next = position + 1
	}
	return append(out, r.convert(values))
}

func (r *declaredReader) readArray(scanner *jsonscan.Scanner) Decoded {
	values := r.slab.take(len(r.fields))
	for i := 0; scanner.Element(i); i++ {
		token := scanner.Value()
		if i < len(values) {
			values[i] = logical.TokenValue(token)
		}
	}
	return r.convert(values)
}

func (r *declaredReader) convert(values []row.Value) Decoded {
	var rejections *row.Rejection
	for i, value := range values {
		switch field := &r.fields[i]; {
		case value.Kind() == row.Absent:
			values[i] = row.NullValue()
		case r.repeated[i]:
			r.repeated[i] = false
			rejections = rejections.And(repeatedKey(field.Name))
		case value.Kind() == row.String && field.Type.Kind == row.String:
			// The commonest case needs no conversion.
		default:
			var rejection *row.Rejection
			values[i], rejection = r.coercer.To(value, field.Type)
			if rejection != nil {
				rejections = rejections.And(rejection.About(field.Name))
			}
		}
	}
	if rejections != nil {
		return Decoded{Rejection: rejections}
	}
	return Decoded{Row: row.Row{Schema: r.schema, Values: values}}
}
