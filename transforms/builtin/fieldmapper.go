package builtin

import (
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

var fieldMapperSpec = transforms.Spec[fieldMapperOptions]{
	Name:    "FieldMapper",
	Summary: "Selects, renames and orders fields.",
	New:     newFieldMapper,
	Examples: []transforms.Example{{
		Summary: "Only the listed fields come out, in the listed order",
		Options: `field_mapper { name = customer, id = id }`,
		Fields:  `id = int, name = string, card = string`,
		Input:   `{"id":7,"name":"Ann","card":"4111"}`,
		Output:  []string{`{"customer":"Ann","id":7}`},
	}, {
		Summary: "With schema = auto, absent stays absent and null stays null",
		Options: `field_mapper { id = order_id, note = remark, coupon = code }`,
		Input:   `{"ID":7,"coupon":null}`,
		Output:  []string{`{"order_id":7,"code":null}`},
	}},
}

type fieldMapperOptions struct {
	Mapping []struct{ Old, New string } `key:"field_mapper" entries:"true" required:"true" help:"the fields to keep, each as old = new in a block. All other fields are dropped"`
}

func newFieldMapper(options fieldMapperOptions, _ transforms.Env) (transforms.Transform, error) {
	if len(options.Mapping) == 0 {
		return nil, badOption("field_mapper", "must have at least one field")
	}
	var s selection
	for _, entry := range options.Mapping {
		key := "field_mapper." + entry.Old
		s.sources = append(s.sources, fieldName{key, entry.Old})
		s.outputs = append(s.outputs, fieldName{key, entry.New})
	}
	return s, checkOutputs(s.outputs)
}

// selection makes each of its outputs from the source at the same index, and drops all other fields.
type selection struct{ sources, outputs []fieldName }

// Bind gives a declared schema even for an open one, since every field that comes out is known.
func (s selection) Bind(in *row.Schema) (transforms.Step, error) {
	fields := make([]row.Field, len(s.sources))
	positions := make([]int, len(s.sources))
	for i, name := range s.sources {
		source, err := name.find(in)
		if err != nil {
			return transforms.Step{}, err
		}
		fields[i] = row.Field{Name: s.outputs[i].name, Type: source.Type, SinkType: source.SinkType}
		positions[i] = source.position
	}
	return rearrange(row.NewSchema(fields...), positions), nil
}
