package transformtest

import (
	"context"
	"strings"
	"testing"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

// flawed passes rows on, with the flaw that its options name.
type flawed struct {
	Flaw string `key:"flaw"`
}

func (f flawed) Bind(schema *row.Schema) (transforms.Step, error) {
	seen := false
	var kept []row.Value
	return transforms.Step{Output: schema, Apply: func(_ context.Context, in row.Row, out transforms.Emitter) error {
		switch {
		case f.Flaw == "mutates":
			in.Values[0] = row.NullValue()
		case f.Flaw == "panics":
			panic("oops")
		case f.Flaw == "remembers" && seen:
			return nil
		case f.Flaw == "keeps" && seen:
			copy(out.Add().Values, kept)
			return nil
		}
		seen = true
		kept = in.Values
		out.Pass()
		return nil
	}}, nil
}

func TestAWrongExampleFails(t *testing.T) {
	spec := transforms.Spec[flawed]{
		Name: "Flawed",
		New:  func(f flawed, _ transforms.Env) (transforms.Transform, error) { return f, nil },
	}
	const input = `{"a":1}`
	if err := check(t, spec, transforms.Example{Input: input, Output: []string{`{ "a": 1 }`}}); err != nil {
		t.Errorf("a right example: %v", err)
	}
	for says, example := range map[string]transforms.Example{
		`want rows [{"a":1.0}]`: {Input: input, Output: []string{`{"a":1.0}`}},
		`"RULE_ERROR: no"`:      {Input: input, Output: []string{input}, Rejection: "RULE_ERROR: no"},
		"does not start":        {Options: `flaws = none`, Input: input},
		"does not reach":        {Fields: `a = date`, Input: input},
		"one JSON object":       {Input: `[]`},
		"changed its input":     {Options: `flaw = mutates`, Input: input},
		"panic: oops":           {Options: `flaw = panics`, Input: input},
		"second time":           {Options: `flaw = keeps`, Input: input, Output: []string{input}},
		"the second time":       {Options: `flaw = remembers`, Input: input, Output: []string{input}},
	} {
		if err := check(t, spec, example); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}
