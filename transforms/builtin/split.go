package builtin

import (
	"context"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/spillway/spillway/internal/expr/javaregex"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

var splitSpec = transforms.Spec[splitOptions]{
	Name:    "Split",
	Summary: "Splits one field's text into several fields.",
	New:     newSplit,
	Examples: []transforms.Example{{
		Summary: "The last field takes the rest",
		Options: `split_field = name, separator = "\\s+", output_fields = [first, last]`,
		Fields:  `name = string`,
		Input:   `{"name":"Ann  van Dyke"}`,
		Output:  []string{`{"name":"Ann  van Dyke","first":"Ann","last":"van Dyke"}`},
	}, {
		Summary: "Missing parts are null",
		Options: `split_field = place, separator = "/", output_fields = [country, city, street]`,
		Input:   `{"place":"NL/Delft"}`,
		Output:  []string{`{"place":"NL/Delft","country":"NL","city":"Delft","street":null}`},
	}},
}

type splitOptions struct {
	Field     string   `key:"split_field" required:"true" help:"the field to split"`
	Separator string   `key:"separator" required:"true" help:"a regular expression for the separator. To split at a bar or a dot, write \"[|]\" or \"[.]\""`
	Outputs   []string `key:"output_fields" required:"true" help:"the new string fields, one for each part. The last field gets the rest of the text. A field that has no part is null"`
}

func newSplit(options splitOptions, env transforms.Env) (transforms.Transform, error) {
	if len(options.Outputs) == 0 {
		return nil, badOption("output_fields", "must list a field")
	}
	switch options.Separator {
	case "":
		return nil, badOption("separator", "cannot be empty")
	case "|", ".":
		env.Logger.Warn("Split: the separator is a regular expression, and this one splits at every character",
			"separator", options.Separator, "literal", "["+options.Separator+"]")
	}
	separator, err := javaregex.Compile(options.Separator)
	if err != nil {
		return nil, badOption("separator", "%v", err)
	}
	s := splitter{field: fieldName{"split_field", options.Field}, separator: separator, literal: literalOf(separator)}
	for _, name := range options.Outputs {
		s.outputs = append(s.outputs, row.Field{Name: name, Type: stringType})
	}
	return s, checkOutputs(namesOf("output_fields", options.Outputs))
}

// literalOf returns the one text that an expression matches, or "" if it is not that simple.
func literalOf(expression *regexp.Regexp) string {
	parsed, err := syntax.Parse(expression.String(), syntax.Perl)
	if err != nil || parsed.Op != syntax.OpLiteral || parsed.Flags&syntax.FoldCase != 0 {
		return ""
	}
	return string(parsed.Rune)
}

type splitter struct {
	field     fieldName
	separator *regexp.Regexp
	// literal, unless empty, is the separator as plain text, which splits without allocating.
	literal string
	outputs []row.Field
}

func (s splitter) Bind(schema *row.Schema) (transforms.Step, error) {
	field, err := s.field.find(schema)
	if err != nil {
		return transforms.Step{}, err
	}
	output, positions := extend(schema, s.outputs)
	scratch := make([]string, 0, len(positions))
	return transforms.Step{Output: output, Apply: func(_ context.Context, in row.Row, out transforms.Emitter) error {
		var parts []string
		filler := in.At(field.position)
		if !filler.IsMissing() {
			text, rejection := textOf(filler, s.field.name)
			if rejection != nil {
				return rejection
			}
			parts = s.split(text, scratch)
			filler = row.NullValue()
		}
		values := addCopy(in, out)
		for i, position := range positions {
			values[position] = filler
			if i < len(parts) {
				values[position] = row.StringValue(parts[i])
			}
		}
		clear(scratch[:cap(scratch)])
		return nil
	}}, nil
}

// split returns a part for each output at most, in the empty slice given if it can.
func (s splitter) split(text string, parts []string) []string {
	if s.literal == "" {
		return s.separator.Split(text, len(s.outputs))
	}
	for len(parts) < len(s.outputs)-1 {
		part, rest, found := strings.Cut(text, s.literal)
		if !found {
			break
		}
		parts = append(parts, part)
		text = rest
	}
	return append(parts, text)
}
