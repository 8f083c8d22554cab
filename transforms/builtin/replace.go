package builtin

import (
	"context"
	"strings"

	"github.com/spillway/spillway/internal/expr/javaregex"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

var replaceSpec = transforms.Spec[replaceOptions]{
	Name:    "Replace",
	Summary: "Replaces text in one field.",
	New:     newReplace,
	Examples: []transforms.Example{
		{
			Summary: "A plain pattern is replaced everywhere",
			Options: `replace_field = phone, pattern = ".", replacement = ""`,
			Input:   `{"phone":"555.01.99"}`,
			Output:  []string{`{"phone":"5550199"}`},
		},
		{
			Summary: "A regular expression's groups can be used in the replacement",
			Options: `replace_field = day, is_regex = true, pattern = "(\\d+)/(\\d+)/(?<year>\\d+)", replacement = "${year}-$2-$1"`,
			Fields:  `day = string`,
			Input:   `{"day":"03/04/2024"}`,
			Output:  []string{`{"day":"2024-04-03"}`},
		},
		{
			Summary: "replace_first stops after one match",
			Options: `replace_field = name, is_regex = true, replace_first = true, pattern = " +", replacement = ", "`,
			Input:   `{"name":"Lee  Ann Marie"}`,
			Output:  []string{`{"name":"Lee, Ann Marie"}`},
		},
	},
}

type replaceOptions struct {
	Field       string `key:"replace_field" required:"true" help:"the field to change. It becomes a string, but a null stays null"`
	Pattern     string `key:"pattern" required:"true" help:"the text to replace"`
	Replacement string `key:"replacement" required:"true" help:"the new text. With is_regex, it may refer to a group by name or as $1, and a plain dollar sign needs a backslash before it"`
	IsRegex     bool   `key:"is_regex" help:"whether the pattern is a regular expression"`
	First       bool   `key:"replace_first" help:"whether to replace only the first match of a regular expression"`
}

func newReplace(options replaceOptions, env transforms.Env) (transforms.Transform, error) {
	if options.Pattern == "" {
		return nil, badOption("pattern", "cannot be empty")
	}
	r := replacer{field: fieldName{"replace_field", options.Field}}
	if !options.IsRegex {
		if options.First {
			env.Logger.Warn("Replace: replace_first applies only with is_regex = true, so every match is replaced",
				"replace_field", options.Field)
		}
		r.replace = func(text string) string { return strings.ReplaceAll(text, options.Pattern, options.Replacement) }
		return r, nil
	}

	pattern, err := javaregex.Compile(options.Pattern)
	if err != nil {
		return nil, badOption("pattern", "%v", err)
	}
	template, err := javaregex.Template(pattern, options.Replacement)
	if err != nil {
		return nil, badOption("replacement", "%v", err)
	}
	r.replace = func(text string) string {
		if !options.First {
			return pattern.ReplaceAllString(text, template)
		}
		match := pattern.FindStringSubmatchIndex(text)
		if match == nil {
			return text
		}
		return text[:match[0]] + string(pattern.ExpandString(nil, template, text, match)) + text[match[1]:]
	}
	return r, nil
}

type replacer struct {
	field   fieldName
	replace func(string) string
}

func (r replacer) Bind(schema *row.Schema) (transforms.Step, error) {
	field, err := r.field.find(schema)
	if err != nil {
		return transforms.Step{}, err
	}
	if field.position < 0 {
		return passThrough(schema), nil
	}
	output, _ := schema.With(row.Field{Name: field.Name, Type: stringType})
	return transforms.Step{Output: output, Apply: func(_ context.Context, in row.Row, out transforms.Emitter) error {
		value := in.At(field.position)
		if !value.IsMissing() {
			text, rejection := textOf(value, r.field.name)
			if rejection != nil {
				return rejection
			}
			value = row.StringValue(r.replace(text))
		}
		addCopy(in, out)[field.position] = value
		return nil
	}}, nil
}
