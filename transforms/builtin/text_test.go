package builtin

import (
	"strings"
	"testing"

	"github.com/spillway/spillway/transforms"
	"github.com/spillway/spillway/transforms/transformtest"
)

func TestReplace(t *testing.T) {
	const dashes = `replace_field = a, pattern = "-", replacement = "$1"`
	transformtest.Examples(t, replaceSpec, []transforms.Example{
		{
			Summary: "a plain replacement has no groups",
			Options: dashes,
			Input:   `{"A":"x-y"}`,
			Output:  []string{`{"A":"x$1y"}`},
		},
		{Summary: "null stays", Options: dashes, Input: `{"a":null}`, Output: []string{`{"a":null}`}},
		{Summary: "absent stays", Options: dashes, Input: `{"b":"-"}`, Output: []string{`{"b":"-"}`}},
		{Summary: "a number becomes text", Options: dashes, Input: `{"a":-1.50}`, Output: []string{`{"a":"$11.50"}`}},
		{
			Summary:   "bytes must be text",
			Options:   dashes,
			Fields:    `a = bytes`,
			Input:     `{"a":"/w=="}`,
			Rejection: "BAD_VALUE: a is not UTF-8 text",
		},
		{
			Summary: "replace_first without a match",
			Options: `replace_field = a, pattern = "x", replacement = "y", is_regex = true, replace_first = true`,
			Input:   `{"a":"abc"}`, Output: []string{`{"a":"abc"}`},
		},
	}...)
	testMistakes(t, replaceSpec, []mistake{
		{`replace_field = x, pattern = a, replacement = b`, `replace_field: there is no field "x"`},
		{`replace_field = name, pattern = "", replacement = b`, "pattern: cannot be empty"},
		{`replace_field = name, pattern = "a(?=b)", replacement = b, is_regex = true`, "pattern: uses a lookahead"},
		{`replace_field = name, pattern = a, replacement = "$1", is_regex = true`, "replacement: refers to group 1"},
	})
	if log := warningsOf(t, replaceSpec, dashes+", replace_first = true"); !strings.Contains(log, "only with is_regex") {
		t.Errorf("replace_first with a plain pattern logged %q", log)
	}
}

func TestSplit(t *testing.T) {
	const commas = `split_field = a, separator = ",", output_fields = [a, b]`
	transformtest.Examples(t, splitSpec, []transforms.Example{
		{
			Summary: "an output overwrites the source",
			Options: commas,
			Input:   `{"a":"1,2,3"}`,
			Output:  []string{`{"a":"1","b":"2,3"}`},
		},
		{Summary: "empty parts are kept", Options: commas, Input: `{"a":","}`, Output: []string{`{"a":"","b":""}`}},
		{Summary: "empty text is one part", Options: commas, Input: `{"a":""}`, Output: []string{`{"a":"","b":null}`}},
		{Summary: "null gives nulls", Options: commas, Input: `{"a":null,"b":1}`, Output: []string{`{"a":null,"b":null}`}},
		{Summary: "absent stays absent", Options: commas, Input: `{"c":1}`, Output: []string{`{"c":1}`}},
		{
			Summary: "a separator that ignores case",
			Options: `split_field = a, separator = "(?i)x", output_fields = [a, b, c]`,
			Input:   `{"a":"1x2X3"}`, Output: []string{`{"a":"1","b":"2","c":"3"}`},
		},
	}...)
	testMistakes(t, splitSpec, []mistake{
		{`split_field = x, separator = a, output_fields = [a]`, `split_field: there is no field "x"`},
		{`split_field = name, separator = "", output_fields = [a]`, "separator: cannot be empty"},
		{`split_field = name, separator = "*", output_fields = [a]`, "separator: is not a valid regular expression"},
		{`split_field = name, separator = a, output_fields = []`, "output_fields: must list a field"},
		{`split_field = name, separator = a, output_fields = [a, a]`, "made twice"},
	})
	if log := warningsOf(t, splitSpec, `split_field = a, separator = "|", output_fields = [b]`); !strings.Contains(
		log,
		"[|]",
	) {
		t.Errorf("a bare | logged %q", log)
	}
}
