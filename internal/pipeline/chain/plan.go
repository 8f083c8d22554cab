package chain

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/spillway/spillway/row"
)

// Flow is the rows of one table and one shape, as far as they are known at start.
type Flow struct {
	// Feed is the position of the feed that they come from.
	Feed int
	// Table is zero where only messages, or topics that a pattern finds, will tell.
	Table row.TablePath
	Shape *row.Schema
	// Maybe is set once a link has chosen among such tables, so that there may be no such rows.
	Maybe bool
	// Diverted is set for the rows of a Diverter's own table, which have nothing of their feed's keys.
	Diverted bool
}

// Known reports whether the flow's table is.
func (f Flow) Known() bool { return f.Table != row.TablePath{} }

// Plan binds the links to the source's flows, and returns those of each stream. Its error is a *LinkError.
func Plan(links []Link, source []Flow) ([][]Flow, error) {
	streams := make([][]Flow, len(links)+1)
	streams[0] = source
	for i := range links {
		var err error
		streams[i+1], err = planLink(links, i, Merged(streams, inputsOf(links, i)))
		if err != nil {
			return nil, &LinkError{Index: i, Err: err}
		}
	}
	return streams, nil
}

// planLink binds one link to each flow that it takes. A flow that may not exist is dropped if the link cannot bind to
// it, but only if the link can bind to some other flow.
func planLink(links []Link, index int, in []Flow) (out []Flow, misfit error) {
	if err := checkState(links, index); err != nil {
		return nil, err
	}
	link := &links[index]
	outputs := map[*row.Schema]*row.Schema{}
	for _, flow := range in {
		if !link.Gate.admits(flow.Feed) || flow.Known() && !link.takes(flow.Table) {
			continue
		}
		flow.Maybe = flow.Maybe || !flow.Known() && link.Takes != nil
		if outputs[flow.Shape] == nil {
			step, err := bindAtStart(*link, flow.Shape)
			if err != nil && !flow.Maybe {
				return nil, err
			} else if err != nil {
				misfit = cmp.Or(misfit, err)
				continue
			}
			outputs[flow.Shape] = step.Output
		}
		if link.Diverts() {
			if flow.Table == link.Into {
				return nil, fmt.Errorf("%s is a table that its rows come from, so it cannot take the bad ones", link.Into)
			}
			flow.Table = link.Into
			flow.Diverted = true
			flow.Maybe = false
		}
		var keep bool
		flow.Table, keep = link.route(flow.Table)
		if keep {
			flow.Shape = outputs[flow.Shape]
			out = append(out, flow)
		}
	}
	if len(outputs) == 0 {
		return nil, misfit
	}
	return out, checkMerge(link, out)
}

// checkMerge refuses to make one table of several that declare different fields.
func checkMerge(link *Link, out []Flow) error {
	merged, _ := link.route(row.TablePath{})
	if merged.Name == "" {
		return nil
	}
	declared := slices.DeleteFunc(slices.Clone(out), func(f Flow) bool { return f.Maybe || f.Shape.Open() })
	for _, flow := range declared {
		first := fieldsOf(declared[0].Shape)
		other := fieldsOf(flow.Shape)
		if !slices.Equal(slices.Sorted(slices.Values(first)), slices.Sorted(slices.Values(other))) {
			return fmt.Errorf("the tables that become %s must have the same fields, and one has (%s) where another has (%s)",
				merged, strings.Join(first, ", "), strings.Join(other, ", "))
		}
	}
	return nil
}

func fieldsOf(shape *row.Schema) []string {
	fields := shape.Names()
	for i := range fields {
		fields[i] += " " + shape.Field(i).Type.String()
	}
	return fields
}

// Merged returns the flows of some streams, each once.
func Merged(streams [][]Flow, inputs []int) (flows []Flow) {
	for _, input := range inputs {
		for _, flow := range streams[input] {
			if !slices.Contains(flows, flow) {
				flows = append(flows, flow)
			}
		}
	}
	return flows
}

// ShapesOf returns the shapes of some flows, each once. Where those that may not exist differ, nothing is
// known of them, as with schema = auto.
func ShapesOf(flows []Flow) []*row.Schema {
	var certain, possible []*row.Schema
	for _, flow := range flows {
		switch {
		case slices.Contains(certain, flow.Shape):
		case !flow.Maybe:
			certain = append(certain, flow.Shape)
		case !slices.ContainsFunc(possible, func(other *row.Schema) bool { return alike(other, flow.Shape) }):
			possible = append(possible, flow.Shape)
		}
	}
	if len(possible) > 1 {
		return append(certain, row.NewOpenSchema())
	}
	return append(certain, possible...)
}

func alike(a, b *row.Schema) bool { return reflect.DeepEqual(a, b) }

// Check is Plan for links that form one line and take every table. It returns the schema of the rows that leave them.
func Check(links []Link, in *row.Schema) (*row.Schema, error) {
	streams, err := Plan(links, []Flow{{Shape: in}})
	if err != nil {
		return nil, err
	}
	return streams[len(links)][0].Shape, nil
}

// IsUnknown is the opposite of Known.
func (f Flow) IsUnknown() bool { return !f.Known() }

// IsDiverted reports whether a transform has sent the flow to a table of its own.
func (f Flow) IsDiverted() bool { return f.Diverted }

// OfFeed returns the flows of one feed.
func OfFeed(flows []Flow, feed int) []Flow {
	return slices.DeleteFunc(slices.Clone(flows), func(flow Flow) bool { return flow.Feed != feed })
}

func OfTable(flows []Flow, table row.TablePath) []Flow {
	return slices.DeleteFunc(slices.Clone(flows), func(flow Flow) bool { return flow.Table != table })
}
