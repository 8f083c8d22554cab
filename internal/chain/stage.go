package chain

import (
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

// maxShapes bounds a stage's cache, because with schema = auto the messages choose how many shapes there are.
const maxShapes = 1024

// stage is a link and what it has made of each shape of input.
type stage struct {
	Link
	bindings  map[*row.Schema]*binding
	lastShape *row.Schema
	last      *binding
	meter     Meter
}

// binding is a step, or the rejection of every row of its shape.
type binding struct {
	step transforms.Step
	err  error
}

func (s *stage) stepFor(shape *row.Schema) (transforms.Step, error) {
	if s.last != nil && shape == s.lastShape {
		return s.last.step, s.last.err
	}
	bound, known := s.bindings[shape]
	if !known {
		step, err := bind(s.Transform, shape)
		if err != nil && rejectionIn(err) == nil {
			return step, err
		}
		if s.bindings == nil || len(s.bindings) == maxShapes {
			s.bindings = make(map[*row.Schema]*binding)
		}
		bound = &binding{step: step, err: err}
		s.bindings[shape] = bound
	}
	s.lastShape, s.last = shape, bound
	return bound.step, bound.err
}
