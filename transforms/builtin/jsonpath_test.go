package builtin

import (
	"slices"
	"strings"
	"testing"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
	"github.com/spillway/spillway/transforms/transformtest"
)

func TestJSONPath(t *testing.T) {
	column := func(more string) string {
		return `columns = [{ src_field = j, path = "$.n", dest_field = j, dest_type = int, ` + more + ` }]`
	}
	const skipRows = "\nrow_error_handle_way = skip"
	transformtest.Examples(t, jsonPathSpec, []transforms.Example{
		{Summary: "a null source", Options: column(""), Input: `{"j":null}`, Output: []string{`{"j":null}`}},
		{Summary: "an absent source", Options: column(""), Input: `{"k":1}`, Output: []string{`{"k":1}`}},
		{Summary: "null at the path", Options: column(""), Input: `{"j":{"n":null}}`, Output: []string{`{"j":null}`}},
		{
			Summary: "JSON in bytes",
			Options: column(""),
			Fields:  `j = bytes`,
			Input:   `{"j":"eyJuIjo1fQ=="}`,
			Output:  []string{`{"j":5}`},
		},
		{
			Summary:   "a value of the wrong type",
			Options:   column(""),
			Input:     `{"j":{"n":1.5}}`,
			Rejection: "BAD_VALUE: j is not a whole number",
		},
		{
			Summary: "SKIP covers a wrong type",
			Options: column("column_error_handle_way = SKIP"),
			Input:   `{"j":{"n":"x"}}`,
			Output:  []string{`{"j":null}`},
		},
		{
			Summary: "SKIP covers bad JSON",
			Options: column("column_error_handle_way = SKIP"),
			Input:   `{"j":"{"}`,
			Output:  []string{`{"j":null}`},
		},
		{Summary: "SKIP_ROW filters", Options: column("column_error_handle_way = SKIP_ROW"), Input: `{"j":{}}`},
		{Summary: "the row's SKIP filters", Options: column("") + skipRows, Input: `{"j":{}}`},
		{
			Summary: "a column's FAIL wins over the row's SKIP",
			Options: column("column_error_handle_way = FAIL") + skipRows,
			Input:   `{"j":{}}`, Rejection: "RULE_ERROR: j has nothing at $.n for j",
		},
		{
			Summary: "the first column that fails decides",
			Options: `columns = [{ src_field = j, path = a, dest_field = a }
				{ src_field = j, path = b, dest_field = b, column_error_handle_way = SKIP_ROW }]`,
			Input: `{"j":{}}`, Rejection: "RULE_ERROR: j has nothing at a for a",
		},
		{
			Summary: "lists, which all read the input",
			Options: `columns = [{ src_field = j, path = ["$.a", "$.b[0,1]", "$.c"], dest_field = [j, b, c], dest_type = [string, "array<int>", date] }]`,
			Input:   `{"j":{"a":{"x": 1},"b":["1",2,3],"c":"2024/01/31"}}`,
			Output:  []string{`{"j":"{\"x\":1}","b":[1,2],"c":"2024-01-31"}`},
		},
		{
			Summary:   "bad JSON is one fault",
			Options:   `columns = [{ src_field = j, path = [a, b], dest_field = [a, b] }]`,
			Input:     `{"j":"{\"a\":1} secret"}`,
			Rejection: "RULE_ERROR: j is not valid JSON: unexpected text after the value at byte 8",
		},
	}...)
	testMistakes(t, jsonPathSpec, []mistake{
		{`columns = []`, "columns: must have at least one path"},
		{`columns = [{ src_field = x, path = a, dest_field = a }]`, `columns[0].src_field: there is no field "x"`},
		{`columns = [{ src_field = id, path = a, dest_field = a }]`, "cannot hold JSON"},
		{`columns = [{ src_field = name, path = "$[", dest_field = a }]`, `columns[0].path: "$[" ends too soon`},
		{`columns = [{ src_field = name, path = [a, b], dest_field = a }]`, "has 1 names for 2 paths"},
		{`columns = [{ src_field = name, path = a, dest_field = a, dest_type = [int, int] }]`, "has 2 types for 1 paths"},
		{`columns = [{ src_field = name, path = [a, b], dest_field = [a, a] }]`, "made twice"},
		{column("") + "\nrow_error_handle_way = ROUTE_TO_TABLE", "must be one of FAIL"},
	})
}

func TestJSONPathReportsEveryColumnAndForgetsTheRow(t *testing.T) {
	job := start(t, jsonPathSpec, `columns = [{ src_field = j, path = [a, b], dest_field = [j, b], dest_type = int }]`,
		"j = string")
	if rejection := rejectionOf(t, job, `{"j":"not json"}`); rejection.Faults() != 1 {
		t.Errorf("a source that is not JSON has %d faults", rejection.Faults())
	}
	rejection := rejectionOf(t, job, `{"j":{"a":"secret"}}`)
	if !slices.Equal(rejection.Fields, []string{"j", "b"}) || rejection.Faults() != 2 ||
		strings.Contains(rejection.Message, "secret") {
		t.Errorf("got %#v", rejection)
	}
	if rows, err := job.Run(t.Context(), `{"j":{"a":1,"b":2}}`); !slices.Equal(rows, []string{`{"j":1,"b":2}`}) {
		t.Errorf("the next row: got %s, %v", rows, err)
	}
}

func TestJSONPathRejectsWhatIsTooLarge(t *testing.T) {
	job := start(t, jsonPathSpec, `columns = [{ src_field = j, path = "$..*..*..*", dest_field = all }]`, "")
	for _, depth := range []int{400, 1000} {
		nested := strings.Repeat("[", depth) + strings.Repeat("]", depth)
		if rejection := rejectionOf(t, job, `{"j":"`+nested+`"}`); rejection.Code != row.TooLarge {
			t.Errorf("depth %d: got %v", depth, rejection)
		}
	}
}
