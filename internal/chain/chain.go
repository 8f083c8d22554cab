// Package chain runs rows through a job's transforms.
package chain

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

// Link is one transform of a chain.
type Link struct {
	// Name is the plugin_name of the link's dead letters.
	Name      string
	Transform transforms.Transform
	// Inputs are the streams that it reads: 0 is the source, and i the output of the link before index i.
	// With none it reads the link before it.
	Inputs []int
}

func inputsOf(links []Link, index int) []int {
	if len(links[index].Inputs) == 0 {
		return []int{index}
	}
	return links[index].Inputs
}

// LinkError is the refusal of the link at Index to bind at start.
type LinkError struct {
	Index int
	Err   error
}

func (e *LinkError) Error() string { return fmt.Sprintf("transform %d: %v", e.Index+1, e.Err) }

func (e *LinkError) Unwrap() error { return e.Err }

// Shapes binds the links to the source's schema, and returns the schemas that each stream's rows may have.
// Its error is a *LinkError.
func Shapes(links []Link, in *row.Schema) ([][]*row.Schema, error) {
	streams := make([][]*row.Schema, len(links)+1)
	streams[0] = []*row.Schema{in}
	for i, link := range links {
		shapes := Merged(streams, inputsOf(links, i))
		if err := checkState(links, i, shapes); err != nil {
			return nil, &LinkError{Index: i, Err: err}
		}
		for _, shape := range shapes {
			step, err := bindAtStart(link.Transform, shape)
			if err != nil {
				return nil, &LinkError{Index: i, Err: err}
			}
			streams[i+1] = append(streams[i+1], step.Output)
		}
	}
	return streams, nil
}

// Merged returns the schemas of some streams, each once.
func Merged(streams [][]*row.Schema, inputs []int) (shapes []*row.Schema) {
	for _, input := range inputs {
		for _, shape := range streams[input] {
			if !slices.Contains(shapes, shape) {
				shapes = append(shapes, shape)
			}
		}
	}
	return shapes
}

// Check is Shapes for links that form one line. It returns the schema of the rows that leave them.
func Check(links []Link, in *row.Schema) (*row.Schema, error) {
	streams, err := Shapes(links, in)
	if err != nil {
		return nil, err
	}
	return streams[len(links)][0], nil
}

func bindAtStart(transform transforms.Transform, in *row.Schema) (step transforms.Step, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = panicError(cause)
		}
	}()
	return bind(transform, in)
}

func bind(transform transforms.Transform, in *row.Schema) (transforms.Step, error) {
	step, err := transform.Bind(in)
	if failed(err) {
		return transforms.Step{}, err
	}
	if step.Output == nil || step.Apply == nil {
		return transforms.Step{}, errors.New("the step that Bind returned lacks its Output or its Apply")
	}
	return step, nil
}
