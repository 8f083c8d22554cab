package chain

import (
	"maps"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

// maxShapes bounds a stage's cache, because with schema = auto the messages choose how many shapes there are.
const maxShapes = 1024

// stage is a link and what it has made of each shape of input.
type stage struct {
	Link
	// state is nil unless the link keeps any.
	state      *transforms.StateSpec
	bindings   map[*row.Schema]*binding
	lastShape  *row.Schema
	last       *binding
	meter      Meter
	diverts    bool
	aggregates bool
	// filterReason says why the link would filter a row.
	filterReason string
	// filtered is set if the link has filtered a row, of that change, in the last run.
	filtered       bool
	filteredChange row.Change
	// inScratch means that the values of the link's rows may yet be overwritten.
	inScratch bool
	// routes is nil unless the link depends on a row's table.
	routes    map[rowTable]tableRoute
	lastRoute tableRoute
	// inBatch are the bindings whose Fetch or EndBatch may have to be called for this batch. down is an outage that a
	// step has reported. While it is set the link gets no more rows, until Fetch returns it to the caller.
	inBatch []*binding
	down    error
}

// binding is a step, or the rejection of every row of its shape.
type binding struct {
	step transforms.Step
	err  error
	// key is the position of the state's key.
	key                 int
	inBatch, wantsFetch bool
	fetches             int
}

func (s *stage) bindingFor(shape *row.Schema) (*binding, error) {
	if s.last == nil || shape != s.lastShape {
		bound, err := s.lookUp(shape)
		if err != nil {
			return &binding{}, err
		}
		s.lastShape = shape
		s.last = bound
	}
	bound := s.last
	if !bound.inBatch && (bound.step.Fetch != nil || bound.step.EndBatch != nil) {
		bound.inBatch = true
		s.inBatch = append(s.inBatch, bound)
	}
	return bound, bound.err
}

func (s *stage) lookUp(shape *row.Schema) (*binding, error) {
	if bound, known := s.bindings[shape]; known {
		return bound, nil
	}
	bound := &binding{}
	bound.step, bound.err = bind(s.Transform, shape)
	if bound.err == nil && s.state != nil {
		bound.key, bound.err = shape.Find(s.state.KeyField)
	}
	if bound.err != nil && rejectionIn(bound.err) == nil {
		return nil, bound.err
	}
	if s.bindings == nil {
		s.bindings = map[*row.Schema]*binding{}
	}
	if len(s.bindings) >= maxShapes {
		// One that has fetched for this batch must be there when its rows come again.
		maps.DeleteFunc(s.bindings, func(_ *row.Schema, other *binding) bool { return !other.inBatch })
	}
	s.bindings[shape] = bound
	return bound, nil
}
