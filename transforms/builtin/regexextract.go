package builtin

import (
	"context"
	"regexp"

	"github.com/spillway/spillway/internal/expr/javaregex"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

var regexExtractSpec = transforms.Spec[regexExtractOptions]{
	Name:    "RegexExtract",
	Summary: "Matches a regular expression against a field, and puts each group of the first match into a new field.",
	New:     newRegexExtract,
	Examples: []transforms.Example{{
		Summary: "An optional group that does not match is null",
		Options: `source_field = email, regex_pattern = "(\\w+)(\\+\\w+)?@([\\w.]+)", output_fields = [user, tag, domain]`,
		Input:   `{"email":"<ann@example.com>"}`,
		Output:  []string{`{"email":"<ann@example.com>","user":"ann","tag":null,"domain":"example.com"}`},
	}, {
		Summary: "Null, and text that does not match, give the defaults",
		Options: `source_field = code, regex_pattern = "(\\d+)", output_fields = [number], default_values = [none]`,
		Input:   `{"code":"abc"}`,
		Output:  []string{`{"code":"abc","number":"none"}`},
	}},
}

type regexExtractOptions struct {
	Field    string   `key:"source_field" required:"true" help:"the field with the text to search"`
	Pattern  string   `key:"regex_pattern" required:"true" help:"a regular expression with one group for each output field"`
	Outputs  []string `key:"output_fields" required:"true" help:"the new fields, which are strings"`
	Defaults []string `key:"default_values" help:"the values of the new fields if the pattern does not match. By default they are null"`
}

type regexExtractor struct {
	field    fieldName
	pattern  *regexp.Regexp
	outputs  []row.Field
	defaults []row.Value
}

func newRegexExtract(options regexExtractOptions, _ transforms.Env) (transforms.Transform, error) {
	pattern, err := javaregex.Compile(options.Pattern)
	switch {
	case err != nil:
		return nil, badOption("regex_pattern", "%v", err)
	case pattern.NumSubexp() != len(options.Outputs):
		return nil, badOption("output_fields", "has %d names for the pattern's %d groups", len(options.Outputs),
			pattern.NumSubexp())
	case len(options.Defaults) > 0 && len(options.Defaults) != len(options.Outputs):
		return nil, badOption("default_values", "has %d values for %d output_fields", len(options.Defaults),
			len(options.Outputs))
	}
	e := regexExtractor{field: fieldName{"source_field", options.Field}, pattern: pattern}
	for i, name := range options.Outputs {
		e.outputs = append(e.outputs, row.Field{Name: name, Type: stringType})
		e.defaults = append(e.defaults, row.NullValue())
		if len(options.Defaults) > 0 {
			e.defaults[i] = row.StringValue(options.Defaults[i])
		}
	}
	return e, checkOutputs(namesOf("output_fields", options.Outputs))
}

func (e regexExtractor) Bind(in *row.Schema) (transforms.Step, error) {
	field, err := e.field.find(in)
	output, positions := extend(in, e.outputs)
	return transforms.Step{Output: output, Apply: func(_ context.Context, in row.Row, out transforms.Emitter) error {
		source := in.At(field.position)
		var text string
		var match []int
		if !source.IsMissing() {
			var rejection *row.Rejection
			text, rejection = textOf(source, field.Name)
			if rejection != nil {
				return rejection
			}
			match = e.pattern.FindStringSubmatchIndex(text)
		}
		values := addCopy(in, out)
		for i, position := range positions {
			switch {
			case source.Kind() == row.Absent && (in.Change != row.Insert || e.defaults[i].IsMissing()):
				values[position] = source
			case match == nil:
				values[position] = e.defaults[i]
			case match[2*i+2] < 0:
				values[position] = row.NullValue()
			default:
				values[position] = row.StringValue(text[match[2*i+2]:match[2*i+3]])
			}
		}
		return nil
	}}, err
}
