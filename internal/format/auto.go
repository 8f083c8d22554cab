package format

import (
	"github.com/spillway/spillway/internal/jsonscan"
	"github.com/spillway/spillway/row"
)

// autoReader reads JSON under schema = auto: the object's keys are the row's fields.
type autoReader struct {
	shapes shapeCache
	slab   *slab
	// names and values gather one object, whose size is not known until its end.
	names  []string
	values []row.Value
}

func newAutoReader(slab *slab) *autoReader { return &autoReader{slab: slab} }

func (r *autoReader) readObject(scanner *jsonscan.Scanner) Decoded {
	// Left in place, these would keep the message alive.
	defer func() {
		clear(r.names)
		clear(r.values)
	}()
	r.names, r.values = r.names[:0], r.values[:0]
	for i := 0; scanner.Member(i); i++ {
		r.names = append(r.names, scanner.Name().Text())
		r.values = append(r.values, tokenValue(scanner.Value()))
	}
	if scanner.Err() != nil {
		return Decoded{}
	}
	schema, rejection := r.shapes.intern(r.names)
	if rejection != nil {
		return Decoded{Rejection: rejection}
	}
	values := r.slab.take(len(r.values))
	copy(values, r.values)
	return Decoded{Row: row.Row{Schema: schema, Values: values}}
}
