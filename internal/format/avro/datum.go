package avro

import (
	"slices"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// ReadDatum is Read for a caller that needs the types of nested records too.
func (r *Reader) ReadDatum(s *Schema, data string) (logical.Datum, *row.Rejection) {
	r.begin(data)
	read := r.datum(s.root, &s.described, 0)
	if rejection := r.finish(); rejection != nil {
		return logical.Datum{}, rejection
	}
	return read, nil
}

func (n *node) isStruct() bool { return n.kind == recordKind && n.logical.Convert == nil }

func (r *Reader) datum(declared *node, described *row.Field, depth int) logical.Datum {
	d := logical.Datum{Name: described.Name, Field: described}
	switch n := r.enter(declared, depth); {
	case n.isStruct():
		d.Value = row.ObjectValue("")
		d.IsStruct = true
		r.charge(wrapperBytes + valueBytes*len(n.fields))
		r.spend(len(n.fields))
		for i := 0; i < len(n.fields) && r.failure == nil; i++ {
			d.Members = append(d.Members, r.datum(n.fields[i].node, &n.described[i], depth+1))
		}
	case n.kind == nullKind:
		return r.nullDatum(declared, described, nil)
	case r.Placeholder != "" && r.skipPlaceholder(n, r.Placeholder):
		d.Value = row.UnavailableValue()
	default:
		r.problem = nil
		d.Value = r.value(n, depth, false)
		d.Fault = r.problem
	}
	return d
}

// nullDatum gives a null record its members. The records around it are in outer, as a type may contain itself.
func (r *Reader) nullDatum(declared *node, described *row.Field, outer []*node) logical.Datum {
	d := logical.Datum{Name: described.Name, Field: described, Value: row.NullValue()}
	n := declared.withoutNull()
	d.IsStruct = n.isStruct()
	if !d.IsStruct || slices.Contains(outer, n) {
		return d
	}
	r.spend(len(n.fields))
	for i := 0; i < len(n.fields) && !r.rejected(); i++ {
		d.Members = append(d.Members, r.nullDatum(n.fields[i].node, &n.described[i], append(outer, n)))
	}
	return d
}
