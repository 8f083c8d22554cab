package builtin

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/expr/javaregex"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

var fieldRenameSpec = transforms.Spec[fieldRenameOptions]{
	Name:    "FieldRename",
	Summary: "Renames all fields by a few rules.",
	New:     newFieldRename,
	Examples: []transforms.Example{
		{
			Summary: "A specific name wins over the other rules",
			Options: `convert_case = UPPER, prefix = "F_", specific = [{ field_name = id, target_name = key }]`,
			Fields:  `id = int, name = string`,
			Input:   `{"id":1,"name":"Ann"}`,
			Output:  []string{`{"key":1,"F_NAME":"Ann"}`},
		},
		{
			Summary: "Only the last replacement that matches applies",
			Options: `replacements_with_regex = [{ replace_from = user_id, replace_to = who }, { replace_from = "_id$", replace_to = "_no", is_regex = true }]`,
			Input:   `{"user_id":1,"idle":true}`,
			Output:  []string{`{"user_no":1,"idle":true}`},
		},
		{
			Summary: "A replacement may use groups, and its case is then converted too",
			Options: `convert_case = LOWER, replacements_with_regex = [{ replace_from = "([a-z])([A-Z])", replace_to = "$1_$2", is_regex = true }]`,
			Input:   `{"userId":1,"lastSeenAt":2}`,
			Output:  []string{`{"user_id":1,"last_seen_at":2}`},
		},
		{
			Summary:   "A row is rejected if two fields would get the same name",
			Options:   `convert_case = LOWER`,
			Input:     `{"ID":1,"id":2}`,
			Rejection: "RULE_ERROR: both ID and id would be named id",
		},
	},
}

type nameReplacement struct {
	From    string `key:"replace_from" required:"true" help:"the whole name to replace. With is_regex, a pattern for a part of the name"`
	To      string `key:"replace_to" help:"the replacement. In it, $1 stands for the pattern's first group, and all else is plain text"`
	IsRegex bool   `key:"is_regex" help:"whether replace_from is a regular expression"`

	pattern *regexp.Regexp
	// template is set if To refers to the pattern's groups.
	template string
}

var groupReference = regexp.MustCompile(`\$[0-9]`)

type fieldRenameOptions struct {
	Specific []struct {
		Field  string `key:"field_name" required:"true" help:"the field"`
		Target string `key:"target_name" required:"true" help:"the field's new name"`
	} `key:"specific" help:"a list of fields with their new names. The other rules do not apply to these fields"`
	nameRules
}

// nameRules make a new name of an old one.
type nameRules struct {
	Case         string            `key:"convert_case" enum:"UPPER,LOWER" help:"the case of the new names"`
	Replacements []nameReplacement `key:"replacements_with_regex" help:"a list of replacements. Only the last one that matches the original name is applied"`
	Prefix       string            `key:"prefix" help:"text to put before each name"`
	Suffix       string            `key:"suffix" help:"text to put after each name"`
}

func newFieldRename(options fieldRenameOptions, _ transforms.Env) (transforms.Transform, error) {
	return options, options.compile()
}

func (o nameRules) compile() error {
	for i := range o.Replacements {
		r := &o.Replacements[i]
		var err error
		r.pattern = regexp.MustCompile(`\A` + regexp.QuoteMeta(r.From) + `\z`)
		if r.IsRegex {
			r.pattern, err = javaregex.Compile(r.From)
			if err != nil {
				return badOption(fmt.Sprintf("replacements_with_regex[%d].replace_from", i), "%v", err)
			}
		}
		r.To = strings.TrimSpace(r.To)
		if r.pattern.NumSubexp() > 0 && groupReference.MatchString(r.To) {
			r.template, err = javaregex.Template(r.pattern, r.To)
			if err != nil {
				return badOption(fmt.Sprintf("replacements_with_regex[%d].replace_to", i), "%v", err)
			}
		}
	}
	return nil
}

// rename matches replacements against the name as it came, and leaves what they put in as it is written, unless that
// has groups.
func (o nameRules) rename(name string) string {
	convert := func(text string) string { return text }
	switch o.Case {
	case "UPPER":
		convert = strings.ToUpper
	case "LOWER":
		convert = strings.ToLower
	}
	renamed := strings.TrimSpace(o.Prefix)
	done := 0
	for _, r := range slices.Backward(o.Replacements) {
		matches := r.pattern.FindAllStringSubmatchIndex(name, -1)
		for _, match := range matches {
			replacement := r.To
			if r.template != "" {
				replacement = convert(string(r.pattern.ExpandString(nil, r.template, name, match)))
			}
			renamed = renamed + convert(name[done:match[0]]) + replacement
			done = match[1]
		}
		if matches != nil {
			break
		}
	}
	return renamed + convert(name[done:]) + strings.TrimSpace(o.Suffix)
}

func (o fieldRenameOptions) Bind(in *row.Schema) (transforms.Step, error) {
	fields := make([]row.Field, in.Len())
	sources := make([]int, in.Len())
	for i := range fields {
		fields[i] = row.Field{Name: o.rename(in.Field(i).Name), Type: in.Field(i).Type, SinkType: in.Field(i).SinkType}
		sources[i] = i
	}
	for i, specific := range o.Specific {
		field, err := fieldName{fmt.Sprintf("specific[%d].field_name", i), specific.Field}.find(in)
		if err != nil {
			return transforms.Step{}, err
		}
		if field.position >= 0 {
			fields[field.position].Name = specific.Target
		}
	}
	named := make(map[string]int, len(fields))
	for i, field := range fields {
		if first, taken := named[field.Name]; taken {
			return transforms.Step{}, row.Reject(row.RuleError, field.Name,
				fmt.Sprintf("both %s and %s would be named %s", in.Field(first).Name, in.Field(i).Name, field.Name))
		}
		named[field.Name] = i
	}
	if in.Open() {
		return rearrange(row.NewOpenSchema(fields...), sources), nil
	}
	return rearrange(row.NewSchema(fields...), sources), nil
}
