package builtin

import (
	"cmp"
	"context"
	"time"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

var runningTotalSpec = transforms.Spec[runningTotalOptions]{
	Name:    "RunningTotal",
	Summary: "Adds a running total to each row: the exact sum of a field over all rows of that key so far.",
	New: func(options runningTotalOptions, env transforms.Env) (transforms.Transform, error) {
		return runningTotal{
				options.keep(options.Lifetime),
				options,
				env.Coercer,
			}, checkOutputs(
				[]fieldName{{"output_field", options.Output}},
			)
	},
	Examples: []transforms.Example{{
		Summary: "Each key has its own total",
		Options: `key_field = account, field = amount, output_field = balance`,
		Earlier: []string{`{"account":1,"amount":0.1}`, `{"account":2,"amount":5}`},
		Input:   `{"account":1,"amount":0.2}`,
		Output:  []string{`{"account":1,"amount":0.2,"balance":0.3}`},
	}, {
		Summary: "A key may have several groups, and null adds nothing",
		Options: `key_field = account, field = amount, group_by = [currency]`,
		Earlier: []string{`{"account":1,"currency":"EUR","amount":3}`, `{"account":1,"currency":"JPY","amount":500}`},
		Input:   `{"account":1,"currency":"EUR","amount":null}`,
		Output:  []string{`{"account":1,"currency":"EUR","amount":null,"running_total":3}`},
	}},
}

type runningTotalOptions struct {
	stateOptions
	Field    string        `key:"field" required:"true" help:"the field with the number to add up"`
	Output   string        `key:"output_field" default:"running_total" help:"the new field for the total, which includes this row"`
	GroupBy  []string      `key:"group_by" help:"more fields to group by. A key then has one total for each combination of their values"`
	Lifetime time.Duration `key:"lifetime" min:"0s" help:"how long a total is kept after its last row. By default it is kept forever"`
}

type runningTotal struct {
	stateful
	options runningTotalOptions
	coercer row.Coercer
}

func (r runningTotal) Bind(in *row.Schema) (transforms.Step, error) {
	field, fieldErr := fieldName{"field", r.options.Field}.find(in)
	groups, groupsErr := findAll(namesOf("group_by", r.options.GroupBy), in)
	output, position := in.With(row.Field{Name: r.options.Output, Type: decimalType})
	return transforms.Step{Output: output, Apply: func(_ context.Context, in row.Row, out transforms.Emitter) (err error) {
		amount, rejection := amountOf(in, field, r.coercer)
		rejection = cmp.Or(insertsOnly(in, "RunningTotal"), rejection)
		if rejection != nil {
			return rejection
		}
		state := out.State()
		item := itemOf(in, groups)
		total := cmp.Or(string(state.Get(item)), "0")
		if amount != nil {
			total, err = plus(total, amount)
		}
		state.Set(item, []byte(total))
		addCopy(in, out)[position] = row.DecimalValue(total)
		return err
	}}, cmp.Or(fieldErr, groupsErr)
}
