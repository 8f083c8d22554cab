package builtin

import (
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

var filterSpec = transforms.Spec[filterOptions]{
	Name:    "Filter",
	Summary: "Keeps or drops fields. It never drops a row.",
	New:     newFilter,
	Examples: []transforms.Example{{
		Summary: "include_fields also sets the order of the fields",
		Options: `include_fields = [name, id]`,
		Fields:  `id = int, name = string, card = string`,
		Input:   `{"id":7,"name":"Ann","card":"4111"}`,
		Output:  []string{`{"name":"Ann","id":7}`},
	}, {
		Summary: "exclude_fields keeps whatever else a message has",
		Options: `exclude_fields = [card, pin]`,
		Input:   `{"id":7,"card":"4111","note":"gift"}`,
		Output:  []string{`{"id":7,"note":"gift"}`},
	}},
}

type filterOptions struct {
	Include []string `key:"include_fields,fields" help:"the fields to keep, in order"`
	Exclude []string `key:"exclude_fields" help:"the fields to drop. Set either this option or include_fields"`
}

func newFilter(options filterOptions, _ transforms.Env) (transforms.Transform, error) {
	switch {
	case len(options.Include) > 0 && len(options.Exclude) > 0:
		return nil, badOption("exclude_fields", "cannot be used together with include_fields")
	case len(options.Include) > 0:
		included := namesOf("include_fields", options.Include)
		return selection{sources: included, outputs: included}, checkOutputs(included)
	case len(options.Exclude) > 0:
		return exclusion(namesOf("exclude_fields", options.Exclude)), nil
	default:
		return nil, badOption("include_fields", "either this or exclude_fields must list a field")
	}
}

type exclusion []fieldName

func (e exclusion) Bind(in *row.Schema) (transforms.Step, error) {
	dropped := make(map[int]bool, len(e))
	for _, name := range e {
		field, err := name.find(in)
		if err != nil {
			return transforms.Step{}, err
		}
		dropped[field.position] = true
	}
	var fields []row.Field
	var positions []int
	for position := range in.Len() {
		if !dropped[position] {
			fields = append(fields, in.Field(position))
			positions = append(positions, position)
		}
	}
	switch {
	case len(fields) == in.Len():
		return passThrough(in), nil
	case in.Open():
		return rearrange(row.NewOpenSchema(fields...), positions), nil
	case len(fields) == 0:
		return transforms.Step{}, badOption("exclude_fields", "leaves no field")
	default:
		return rearrange(row.NewSchema(fields...), positions), nil
	}
}
