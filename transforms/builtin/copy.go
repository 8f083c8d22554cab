package builtin

import (
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

var copySpec = transforms.Spec[copyOptions]{
	Name:    "Copy",
	Summary: "Copies fields under other names.",
	New:     newCopy,
	Examples: []transforms.Example{{
		Summary: "A new field goes to the end, and an existing one is overwritten in place",
		Options: `fields { login = email, name = email }`,
		Fields:  `name = string, email = string`,
		Input:   `{"name":"Ann","email":"ann@example.com"}`,
		Output:  []string{`{"name":"ann@example.com","email":"ann@example.com","login":"ann@example.com"}`},
	}, {
		Summary: "The older form copies one field",
		Options: `src_field = id, dest_field = legacy_id`,
		Input:   `{"id":9007199254740993}`,
		Output:  []string{`{"id":9007199254740993,"legacy_id":9007199254740993}`},
	}},
}

type copyOptions struct {
	Fields      []struct{ New, Source string } `key:"fields" entries:"true" help:"the copies to make, each as new = source in a block"`
	Source      string                         `key:"src_field" help:"a single field to copy. Use it with dest_field, instead of the block of fields"`
	Destination string                         `key:"dest_field" help:"the name of the copy of src_field"`
}

func newCopy(options copyOptions, _ transforms.Env) (transforms.Transform, error) {
	var c copier
	for _, entry := range options.Fields {
		key := "fields." + entry.New
		c.sources = append(c.sources, fieldName{key, entry.Source})
		c.outputs = append(c.outputs, fieldName{key, entry.New})
	}
	switch {
	case options.Source == "" && options.Destination == "":
		if len(c.sources) == 0 {
			return nil, badOption("fields", "must have at least one new = source")
		}
	case len(c.sources) > 0:
		return nil, badOption("fields", "cannot be used together with src_field or dest_field")
	case options.Source == "":
		return nil, badOption("dest_field", "needs a src_field")
	case options.Destination == "":
		return nil, badOption("src_field", "needs a dest_field")
	default:
		c.sources = []fieldName{{"src_field", options.Source}}
		c.outputs = []fieldName{{"dest_field", options.Destination}}
	}
	return c, checkOutputs(c.outputs)
}

type copier struct{ sources, outputs []fieldName }

func (c copier) Bind(in *row.Schema) (transforms.Step, error) {
	positions := make([]int, in.Len()+len(c.sources))
	for position := range in.Len() {
		positions[position] = position
	}
	output := in
	for i, name := range c.sources {
		source, err := name.find(in)
		if err != nil {
			return transforms.Step{}, err
		}
		var destination int
		output, destination = output.With(row.Field{Name: c.outputs[i].name, Type: source.Type, SinkType: source.SinkType})
		positions[destination] = source.position
	}
	return rearrange(output, positions[:output.Len()]), nil
}
