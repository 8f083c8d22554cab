package builtin

import (
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/theory/jsonpath"
	"pgregory.net/rapid"
)

func jsonOf(t *rapid.T, value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestRangeAgreesWithRationals(t *testing.T) {
	numbers := rapid.StringMatching(`-?(0|[19][019]{0,21})(\.[019]{1,3})?([eE][-+]?[0-3])?`)
	rapid.Check(t, func(t *rapid.T) {
		limit := numbers.Draw(t, "limit")
		value := rapid.OneOf(numbers, rapid.Just(limit)).Draw(t, "value")
		side := rapid.SampledFrom([]string{"min", "max"}).Draw(t, "side")
		inclusive := rapid.Bool().Draw(t, "inclusive")

		exactValue, _ := new(big.Rat).SetString(value)
		exactLimit, _ := new(big.Rat).SetString(limit)
		order := exactValue.Cmp(exactLimit)
		passes := order == 0 && inclusive || order > 0 && side == "min" || order < 0 && side == "max"

		rule := fmt.Sprintf(`rule_type = RANGE, %[1]s_value = %[2]q, %[1]s_inclusive = %[3]t`, side, limit, inclusive)
		job := start(t, dataValidatorSpec, ruleOn("v", rule), "")
		for _, input := range []string{`{"v":` + value + `}`, `{"v":"` + value + `"}`} {
			if rows, err := job.Run(t.Context(), input); (len(rows) == 1) != passes {
				t.Fatalf("%s with %s: got %s, %v", rule, input, rows, err)
			}
		}
	})
}

func TestSplitLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[aé:]{0,10}`).Draw(t, "text")
		separator := rapid.SampledFrom([]string{"::", ":{2}"}).Draw(t, "separator")
		job := start(t, splitSpec, fmt.Sprintf(`split_field = a, separator = %q, output_fields = [a, b, c]`, separator), "")

		var parts [3]any
		for i, part := range strings.SplitN(text, "::", len(parts)) {
			parts[i] = part
		}
		want := jsonOf(t, map[string]any{"a": parts[0], "b": parts[1], "c": parts[2]})
		if rows, err := job.Run(t.Context(), `{"a":"`+text+`"}`); !slices.Equal(rows, []string{want}) {
			t.Fatalf("got %s, %v; want %s", rows, err, want)
		}
	})
}

func jsonValues(depth int) *rapid.Generator[any] {
	scalars := rapid.SampledFrom(
		[]any{nil, true, "a", "b\"", json.Number("1"), json.Number("2.50"), json.Number("12345678901234567890123")},
	)
	if depth == 0 {
		return scalars
	}
	inner := jsonValues(depth - 1)
	return rapid.OneOf(
		rapid.MapOfN(rapid.SampledFrom([]string{"a", "b"}), inner, 1, 2).AsAny(),
		rapid.SliceOfN(inner, 1, 3).AsAny(),
		scalars)
}

func TestJSONPathSelectsWhatTheStandardDoes(t *testing.T) {
	segments := rapid.SampledFrom([]string{
		".a", "['b']", "[0]", "[-1]", "[1,0]", "[1:]", "[::-2]", "[*]", "..a", "..[0]", "..*",
		"..[?@.a]", "..[?(@ > 1 || @ == 'a')]", "..[?@.a != $[0].b]", "..[?length(@) <= 2]",
	})
	rapid.Check(t, func(t *rapid.T) {
		document := rapid.SliceOfN(jsonValues(3), 1, 3).Draw(t, "document")
		path := "$[*]" + strings.Join(rapid.SliceOfN(segments, 0, 3).Draw(t, "segments"), "")
		job := start(t, jsonPathSpec, fmt.Sprintf(`columns = [{ src_field = j, path = %q, dest_field = j }]`, path), "")
		rows, err := job.Run(t.Context(), jsonOf(t, map[string]any{"j": document}))
		if err != nil {
			t.Fatal(err)
		}

		var output struct{ J string }
		var selected []json.RawMessage
		if json.Unmarshal([]byte(rows[0]), &output) != nil || json.Unmarshal([]byte(output.J), &selected) != nil {
			t.Fatalf("%s does not hold a JSON array", rows[0])
		}
		var got, want []string
		for _, value := range selected {
			got = append(got, string(value))
		}
		for _, value := range jsonpath.MustParse(path).Select(document) {
			want = append(want, jsonOf(t, value))
		}
		// The library visits members in no fixed order.
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) {
			t.Fatalf("%s: got %s, want %s", path, got, want)
		}
	})
}
