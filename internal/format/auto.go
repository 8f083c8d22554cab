package format

import (
	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

// autoReader reads JSON under schema = auto: the object's keys are the row's fields.
type autoReader struct {
	shapes shapeCache
	slab   *slab
	// names and values gather one object, whose size is not known until its end.
	names  []string
	values []row.Value
	// positions finds names in overlay.
	positions map[string]int
}

func newAutoReader(slab *slab) *autoReader { return &autoReader{slab: slab} }

func (r *autoReader) readObject(scanner *jsonscan.Scanner, out []Decoded) []Decoded {
	image, rejection := r.scan(scanner)
	return append(out, Decoded{Row: row.Row{Schema: image.Shape, Values: image.Values}, Rejection: rejection})
}

// image reads an Object.
func (r *autoReader) image(object row.Value) (logical.Image, *row.Rejection) {
	scanner := jsonscan.New(object.Text())
	return r.scan(&scanner)
}

func (r *autoReader) scan(scanner *jsonscan.Scanner) (logical.Image, *row.Rejection) {
	// Most objects have the names of the last, which then need only be compared.
	last := r.shapes.last
	values := r.slab.take(len(last.names))
	same := 0
	more := scanner.Member(0)
	for ; more && same < len(values) && scanner.SkipName(last.spelled[same]); more = scanner.Member(same) {
		values[same] = logical.TokenValue(scanner.Value())
		same++
	}
	if !more && same == len(values) && same > 0 && scanner.Err() == nil {
		return logical.Image{Shape: last.schema, Values: values}, nil
	}
	r.names = append(r.names[:0], last.names[:same]...)
	r.values = append(r.values[:0], values[:same]...)
	for r.slab.giveBack(values); more; more = scanner.Member(len(r.names)) {
		r.names = append(r.names, scanner.Name().Text())
		r.values = append(r.values, logical.TokenValue(scanner.Value()))
	}
	if scanner.Err() != nil {
		r.forget()
		return logical.Image{}, nil //nolint:nilerr // the scanner keeps its error for the caller
	}
	return r.gathered()
}

// overlay returns the fields of base with those of top laid over them, and then those that only top has.
func (r *autoReader) overlay(base, top logical.Image) logical.Image {
	r.names = r.names[:0]
	r.values = append(r.values[:0], base.Values...)
	if r.positions == nil {
		r.positions = map[string]int{}
	}
	for i := range base.Values {
		r.names = append(r.names, base.Shape.Field(i).Name)
		r.positions[r.names[i]] = i
	}
	for i, value := range top.Values {
		name := top.Shape.Field(i).Name
		if position, shared := r.positions[name]; shared {
			r.values[position] = value
		} else {
			r.names = append(r.names, name)
			r.values = append(r.values, value)
		}
	}
	for _, name := range r.names {
		delete(r.positions, name) // clear would cost as much as the widest row so far
	}
	image, _ := r.gathered() // no name repeats
	return image
}

func (r *autoReader) gathered() (logical.Image, *row.Rejection) {
	defer r.forget()
	schema, rejection := r.shapes.intern(r.names)
	if rejection != nil {
		return logical.Image{}, rejection
	}
	values := r.slab.take(len(r.values))
	copy(values, r.values)
	return logical.Image{Shape: schema, Values: values}, nil
}

// forget drops what would keep the message alive.
func (r *autoReader) forget() {
	clear(r.names)
	clear(r.values)
}
