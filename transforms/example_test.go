package transforms_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
	"github.com/spillway/spillway/transforms/transformtest"
)

type wordsOptions struct {
	Field string `key:"field" required:"true" help:"the text to take apart"`
}

// words makes a row of each word of a field.
type words wordsOptions

func (w words) Bind(schema *row.Schema) (transforms.Step, error) {
	source, err := schema.Find(w.Field)
	if err != nil {
		return transforms.Step{}, err
	}
	output, position := schema.With(row.Field{Name: w.Field, Type: row.Type{Kind: row.String}})
	return transforms.Step{Output: output, Apply: func(_ context.Context, in row.Row, out transforms.Emitter) error {
		text := in.At(source)
		if text.IsMissing() {
			return row.Reject(row.RuleError, w.Field, w.Field+" is required")
		}
		for word := range strings.FieldsSeq(text.Text()) {
			added := out.Add()
			copy(added.Values, in.Values)
			added.Values[position] = row.StringValue(word)
		}
		return nil
	}}, nil
}

var wordsSpec = transforms.Spec[wordsOptions]{
	Name:    "Words",
	Summary: "Makes a row of each word.",
	New:     func(options wordsOptions, _ transforms.Env) (transforms.Transform, error) { return words(options), nil },
}

// A transform that fans out, filters and rejects.
func ExampleSpec() {
	job, err := transformtest.Start(wordsSpec, `field = tags`, "", transforms.Env{})
	if err != nil {
		panic(err)
	}
	for _, input := range []string{`{"id":1,"tags":"new gift"}`, `{"id":2,"tags":""}`, `{"id":3}`} {
		fmt.Println(job.Run(context.Background(), input))
	}
	// Output:
	// [{"id":1,"tags":"new"} {"id":1,"tags":"gift"}] <nil>
	// [] <nil>
	// [] RULE_ERROR: tags is required
}
