package builtin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

var sequenceSpec = transforms.Spec[sequenceOptions]{
	Name:    "Sequence",
	Summary: "Checks that each key goes through its steps in order.",
	New:     newSequence,
	Examples: []transforms.Example{
		{
			Summary: "The next step passes",
			Options: `key_field = id, field = status, steps = [CREATED, PAID, SHIPPED]`,
			Earlier: []string{`{"id":1,"status":"CREATED"}`},
			Input:   `{"id":1,"status":"PAID"}`,
			Output:  []string{`{"id":1,"status":"PAID"}`},
		},
		{
			Summary:   "A skipped step is rejected",
			Options:   `key_field = id, field = status, steps = [CREATED, PAID, SHIPPED]`,
			Earlier:   []string{`{"id":1,"status":"CREATED"}`},
			Input:     `{"id":1,"status":"SHIPPED"}`,
			Rejection: "RULE_ERROR: status is out of sequence: after CREATED comes PAID",
		},
		{
			Summary: "Steps may branch, and a backward one may be flagged",
			Options: `key_field = id, field = status, steps = [CREATED, PAID, SHIPPED], transitions { CREATED = [CANCELLED] }, on_violation = FLAG`,
			Earlier: []string{`{"id":1,"status":"CREATED"}`, `{"id":1,"status":"CANCELLED"}`},
			Input:   `{"id":1,"status":"CREATED"}`,
			Output:  []string{`{"id":1,"status":"CREATED","out_of_sequence":true}`},
		},
		{
			Summary: "After a flagged skip, the key goes on from where it is",
			Options: `key_field = id, field = status, steps = [CREATED, PAID, SHIPPED], on_violation = FLAG`,
			Earlier: []string{`{"id":1,"status":"PAID"}`},
			Input:   `{"id":1,"status":"SHIPPED"}`,
			Output:  []string{`{"id":1,"status":"SHIPPED","out_of_sequence":false}`},
		},
	},
}

type transition struct {
	From string
	To   []string
}

type sequenceOptions struct {
	stateOptions
	Field       string        `key:"field" required:"true" help:"the field with the row's step"`
	Steps       []string      `key:"steps" required:"true" help:"the steps in their order. The first row of each key must have the first step"`
	Transitions []transition  `key:"transitions" entries:"true" help:"more moves to allow, each as FROM = [TO, ...] in a block"`
	AllowRepeat bool          `key:"allow_repeat" default:"true" help:"whether a row may have the same step as the row before it"`
	OnViolation string        `key:"on_violation" enum:"REJECT,FLAG" default:"REJECT" help:"what to do with a row that is out of order"`
	Flag        string        `key:"flag_field" default:"out_of_sequence" help:"the new boolean field that FLAG adds"`
	Lifetime    time.Duration `key:"lifetime" min:"0s" help:"how long a key's step is remembered after its last row. By default it is remembered forever"`
}

type sequence struct {
	stateful
	options sequenceOptions
	// next has the steps that may follow each. The empty one is a key's before its first row.
	next map[string][]string
}

func newSequence(options sequenceOptions, _ transforms.Env) (transforms.Transform, error) {
	s := sequence{options.keep(options.Lifetime), options, map[string][]string{}}
	from := ""
	for i, step := range options.Steps {
		if step == "" || slices.Contains(options.Steps[:i], step) {
			return nil, badOption("steps", "must list distinct steps, none of them empty")
		}
		s.next[from] = []string{step}
		from = step
	}
	if from == "" {
		return nil, badOption("steps", "must have at least one step")
	}
	for _, move := range options.Transitions {
		if move.From == "" || slices.Contains(move.To, "") {
			return nil, badOption("transitions", "cannot have an empty step")
		}
		s.next[move.From] = append(s.next[move.From], move.To...)
	}
	for _, move := range options.Transitions {
		if !s.leads("", move.From) {
			return nil, badOption("transitions."+move.From, "no step leads to %s", move.From)
		}
	}
	return s, checkOutputs([]fieldName{{"flag_field", options.Flag}})
}

// leads reports whether one step can come at some time after another.
func (s sequence) leads(from, to string) bool {
	reached := slices.Clone(s.next[from])
	for i := 0; i < len(reached); i++ {
		for _, step := range s.next[reached[i]] {
			if !slices.Contains(reached, step) {
				reached = append(reached, step)
			}
		}
	}
	return slices.Contains(reached, to)
}

func (s sequence) violation(field, from, to string) *row.Rejection {
	expected := "after " + from + " comes " + cmp.Or(strings.Join(s.next[from], " or "), "nothing")
	if from == "" {
		expected = "a key starts with " + s.options.Steps[0]
	}
	rejection := row.Reject(row.RuleError, field, field+" is out of sequence: "+expected)
	rejection.Detail = fmt.Sprintf("it is %.40q", to)
	return rejection
}

func (s sequence) Bind(in *row.Schema) (transforms.Step, error) {
	field, err := fieldName{"field", s.options.Field}.find(in)
	output := in
	flag := -1
	if s.options.OnViolation == "FLAG" {
		output, flag = in.With(row.Field{Name: s.options.Flag, Type: row.Type{Kind: row.Bool}})
	}
	return transforms.Step{Output: output, Apply: func(_ context.Context, in row.Row, out transforms.Emitter) error {
		value := in.At(field.position)
		if in.Change.Retracts() || in.Change == row.UpdateAfter && value.Kind() == row.Absent {
			addCopy(in, out)
			return nil
		}
		from := string(out.State().Get(""))
		to := value.Text()
		isRepeat := from == to && to != ""
		allowed := slices.Contains(s.next[from], to) || s.options.AllowRepeat && isRepeat
		if !allowed && flag < 0 {
			return s.violation(field.Name, from, to)
		}
		if allowed || s.leads(from, to) {
			out.State().Set("", []byte(to))
		}
		values := addCopy(in, out)
		if flag >= 0 {
			values[flag] = row.BoolValue(!allowed)
		}
		return nil
	}}, err
}
