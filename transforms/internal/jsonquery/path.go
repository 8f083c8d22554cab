// Package jsonquery selects from JSON by the paths of SeaTunnel's job files, which are Jayway's.
//
// A path is rewritten to RFC 9535 for theory/jsonpath to parse. The walk is done here, because that
// library visits an object's members in random order and a row must come out the same every time.
package jsonquery

import (
	"errors"
	"slices"

	"github.com/theory/jsonpath"
	"github.com/theory/jsonpath/spec"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

// The limits of one selection: $..* of a deep text is far larger than the text.
const (
	maxSelectedValues = 1 << 20
	maxSelectedBytes  = 64 << 20
)

// The ways in which Select fails.
var (
	ErrNotFound = errors.New("there is nothing at the path")
	ErrTooLarge = errors.New("the path selects too much")
)

// Path is a compiled path. It is immutable.
type Path struct {
	// steps are the leading names and indexes, which lead to one value.
	steps []spec.Selector
	// segments are the rest, from the first that may select several values.
	segments []*spec.Segment
	// length is a final .length().
	length bool
	// filtersUseRoot saves decoding the whole document for filters that never mention $.
	filtersUseRoot bool
}

// Compile reads a path. Its error is a predicate, such as "ends too soon".
func Compile(path string) (*Path, error) {
	var r rewriter
	standard, length, err := r.rewrite(path)
	if err != nil {
		return nil, err
	}
	functions, err := filterFunctions(r.patterns)
	if err != nil {
		return nil, err
	}
	parsed, err := jsonpath.NewParser(jsonpath.WithRegistry(functions)).Parse(standard)
	if err != nil {
		// The library's text gives positions in the rewritten path, which the user never saw.
		return nil, errors.New("is not a valid JSON path")
	}
	p := &Path{segments: parsed.Query().Segments(), length: length, filtersUseRoot: r.filtersUseRoot}
	if count := len(p.segments); count > 0 && picksSeveralNames(p.segments[count-1]) {
		return nil, errors.New("ends with several names, which is not supported; give each a path of its own")
	}
	for len(p.segments) > 0 && isStep(p.segments[0]) {
		p.steps = append(p.steps, p.segments[0].Selectors()[0])
		p.segments = p.segments[1:]
	}
	if length && len(p.segments) > 0 {
		return nil, errors.New("has length() after a path that selects several values, which is not supported")
	}
	return p, nil
}

// picksSeveralNames finds ['a','b'], of which Jayway makes an object and the standard a list.
func picksSeveralNames(segment *spec.Segment) bool {
	_, isName := segment.Selectors()[0].(spec.Name)
	return isName && len(segment.Selectors()) > 1
}

func isStep(segment *spec.Segment) bool {
	switch segment.Selectors()[0].(type) {
	case spec.Name, spec.Index:
		return len(segment.Selectors()) == 1 && !segment.IsDescendant()
	default:
		return false
	}
}

// InRow returns the path for a nested row with these fields. SeaTunnel shows such a row as an array,
// so a leading index stands for the field at that position.
func (p *Path) InRow(fields []row.Field) *Path {
	if len(p.steps) == 0 {
		return p
	}
	index, isIndex := p.steps[0].(spec.Index)
	if !isIndex || index < 0 || int(index) >= len(fields) {
		return p
	}
	named := *p
	named.steps = slices.Clone(p.steps)
	named.steps[0] = spec.Name(fields[index].Name)
	return &named
}

// Select returns the value at a path. One that may select several values gives an Array of them in the
// document's order, which may be empty.
func (p *Path) Select(d *Document) (row.Value, error) {
	at := root
	for _, step := range p.steps {
		var found bool
		at, found = d.step(at, step)
		if !found {
			return row.Value{}, ErrNotFound
		}
	}
	switch kind := d.nodes[at].kind; {
	case len(p.segments) > 0:
		return p.selectAll(d, at)
	case !p.length:
		return d.value(at), nil
	case kind == jsonscan.Array || kind == jsonscan.Object:
		first, end := d.children(at)
		return row.IntValue(int64(end - first)), nil
	default:
		return row.NullValue(), nil
	}
}

func (d *Document) step(at int, step spec.Selector) (int, bool) {
	if name, isName := step.(spec.Name); isName {
		return d.member(at, string(name))
	}
	return d.element(at, int(step.(spec.Index)))
}

func (p *Path) selectAll(d *Document, from int) (row.Value, error) {
	w := walk{Document: d, selected: []int{from}}
	if p.filtersUseRoot {
		w.decodedRoot = d.decode(root)
	}
	for _, segment := range p.segments {
		parents := w.selected
		w.selected = nil
		for _, parent := range parents {
			w.segment(parent, segment)
			if len(w.selected) > maxSelectedValues {
				return row.Value{}, ErrTooLarge
			}
		}
	}
	array := []byte{'['}
	for i, at := range w.selected {
		if i > 0 {
			array = append(array, ',')
		}
		array = d.value(at).AppendJSON(array)
		if len(array) > maxSelectedBytes {
			return row.Value{}, ErrTooLarge
		}
	}
	return row.ArrayValue(string(append(array, ']'))), nil
}

// walk gathers the nodes that a segment selects.
type walk struct {
	*Document
	decodedRoot any
	selected    []int
}

func (w *walk) segment(parent int, segment *spec.Segment) {
	for _, selector := range segment.Selectors() {
		// In Jayway a filter on an object tests the object, where the standard tests its members.
		filter, isFilter := selector.(*spec.FilterSelector)
		if isFilter && !segment.IsDescendant() && w.nodes[parent].kind == jsonscan.Object {
			w.filter(parent, filter)
		} else {
			w.selector(parent, selector)
		}
	}
	if segment.IsDescendant() {
		for child, end := w.children(parent); child < end; child++ {
			w.segment(child, segment)
		}
	}
}

func (w *walk) selector(parent int, selector spec.Selector) {
	first, end := w.children(parent)
	switch selector := selector.(type) {
	case spec.Name, spec.Index:
		if child, found := w.step(parent, selector); found {
			w.selected = append(w.selected, child)
		}
	case spec.WildcardSelector:
		for child := first; child < end; child++ {
			w.selected = append(w.selected, child)
		}
	case spec.SliceSelector:
		if w.nodes[parent].kind == jsonscan.Array {
			w.slice(first, end-first, selector)
		}
	case *spec.FilterSelector:
		for child := first; child < end; child++ {
			w.filter(child, selector)
		}
	}
}

func (w *walk) filter(at int, filter *spec.FilterSelector) {
	if filter.Eval(w.decode(at), w.decodedRoot) {
		w.selected = append(w.selected, at)
	}
}

func (w *walk) slice(first, length int, slice spec.SliceSelector) {
	lower, upper := slice.Bounds(length)
	if slice.Step() > 0 {
		for i := lower; i < upper; i += slice.Step() {
			w.selected = append(w.selected, first+i)
		}
		return
	}
	for i := upper; i > lower; i += slice.Step() {
		w.selected = append(w.selected, first+i)
	}
}
