package format

import (
	"fmt"
	"slices"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// fitter makes a row of an image: with schema = auto the image itself, else the declared fields by name.
type fitter struct {
	declared *row.Schema
	coercer  row.Coercer
	producer *producer
	slab     *slab
	// sources has, for a shape, the position in it of each declared field, or -1.
	sources memo[*row.Schema, []int]
}

// fitting says how to take an image.
type fitting struct {
	// partial leaves Absent the declared fields that the image lacks, which are otherwise null.
	partial bool
}

// deletion makes the row of a delete. A delete needs only its key, but the decoder does not know which fields those
// are. So fields that do not fit are left absent, and the row is rejected only if no value remains. If a field of the
// key was among them, the sink rejects the row for lacking it.
func (f *fitter) deletion(image logical.Image, madeUp bool) Decoded {
	fitted, rejections := f.fit(image, fitting{partial: true})
	if rejections != nil && !slices.ContainsFunc(fitted.Values, func(v row.Value) bool { return !v.IsMissing() }) {
		return Decoded{Rejection: rejections}
	}
	fitted.Change = row.Delete
	deleted := Decoded{Row: fitted}
	if madeUp {
		deleted.lacks = lacksCertainty
	}
	return deleted
}

// fit returns a row even with faults, whose fields are then Absent.
func (f *fitter) fit(image logical.Image, how fitting) (fitted row.Row, rejections *row.Rejection) {
	if f.declared == nil {
		for _, fault := range image.Rejections[:min(len(image.Rejections), maxReportedFaults)] {
			rejections = rejections.And(
				fault.Rejection.About(fmt.Sprintf("%.*s", maxReportedName, image.Shape.Field(fault.Position).Name)),
			)
		}
		return row.Row{Schema: image.Shape, Values: image.Values}, rejections
	}
	values := f.slab.take(f.declared.Len())
	for i, source := range f.sourcesIn(image.Shape) {
		if source < 0 {
			if !how.partial {
				values[i] = row.NullValue()
			}
			continue
		}
		field := f.declared.Field(i)
		rejection := problemAt(image.Rejections, source)
		if rejection == nil {
			values[i], rejection = f.convert(image.Values[source], image.Shape.Field(source).Type, field.Type)
		}
		if rejection != nil {
			rejections = rejections.And(rejection.About(field.Name))
		}
	}
	return row.Row{Schema: f.declared, Values: values}, rejections
}

// maxReportedFaults bounds the work of joining faults, which grows with their square.
const maxReportedFaults = 100

func problemAt(faults []logical.FieldRejection, position int) *row.Rejection {
	for _, fault := range faults {
		if fault.Position == position {
			return fault.Rejection
		}
	}
	return nil
}

func (f *fitter) convert(v row.Value, written, declared row.Type) (row.Value, *row.Rejection) {
	if written.Reader != nil && !v.IsMissing() {
		var rejection *row.Rejection
		v, rejection = written.Reader.Read(v, declared)
		if rejection != nil {
			return row.Value{}, rejection
		}
	}
	if declared.Kind == row.Int || declared.Kind == row.Decimal || declared.Kind == row.Float {
		v = logical.WireNumber(v, written)
	}
	return f.coercer.To(v, declared)
}

func (f *fitter) sourcesIn(shape *row.Schema) []int {
	if sources, known := f.sources.get(shape); known {
		return sources
	}
	positions := make(map[string]int, shape.Len())
	for i, name := range shape.Names() {
		positions[name] = i + 1
	}
	sources := make([]int, f.declared.Len())
	for i := range sources {
		sources[i] = positions[f.declared.Field(i).Name] - 1
	}
	f.sources.put(shape, sources, shapeBytes(shape)+8*len(sources))
	return sources
}

func shapeBytes(shape *row.Schema) int {
	bytes := 0
	for i := range shape.Len() {
		bytes += fieldBytes + len(shape.Field(i).Name)
	}
	return bytes
}
