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
	// Takes, unless nil, chooses the tables whose rows the link reads. Other links see to the rest.
	Takes func(table string) bool
	// Gate is set for a link that stands for one of several sources.
	Gate *Gate
	// Into is set for a Diverter's second link, whose rows belong to that table.
	Into row.TablePath
	// Position counts the job's transforms from 1. One with options for each table has several links.
	Position int
}

// Gate lets only the rows of some feeds into a link.
type Gate struct {
	Feeds  []int
	FeedOf func(topic string) int
}

func (g *Gate) admits(feed int) bool { return g == nil || slices.Contains(g.Feeds, feed) }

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

func bindAtStart(link Link, in *row.Schema) (step transforms.Step, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = panicError(cause)
		}
	}()
	if spec, keeps := StateOf(link); keeps {
		if _, err := in.Find(spec.KeyField); err != nil {
			return step, err
		}
	}
	return bind(link.Transform, in)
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
