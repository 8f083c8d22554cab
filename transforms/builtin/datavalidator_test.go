package builtin

import (
	"slices"
	"strings"
	"testing"
)

func ruleOn(field, rule string) string {
	return "field_rules = [{ field_name = " + field + ", " + rule + " }]"
}

func TestDataValidator(t *testing.T) {
	testMistakes(t, dataValidatorSpec, []mistake{
		{`field_rules = []`, "must have at least one rule"},
		{`field_rules = [{ field_name = id }]`, "field_rules[0]: needs a rule_type"},
		{ruleOn("id", `rules = [{ rule_type = NOT_NULL }, { min_value = 1 }]`), "field_rules[0].rules[1]: needs a rule_type"},
		{ruleOn("id", `min_value = 1, rules = [{ rule_type = NOT_NULL }]`), "field_rules[0]: needs a rule_type"},
		{ruleOn("x", `rule_type = NOT_NULL`), `field_rules[0].field_name: there is no field "x"`},
		{ruleOn("id", `rule_type = UNIQUE`), "must be one of"},
		{ruleOn("id", `rule_type = RANGE`), "needs a min_value or a max_value"},
		{ruleOn("id", `rule_type = RANGE, min_value = low`), "must be a number"},
		{ruleOn("id", `rule_type = RANGE, min_value = 2, max_value = 1`), "leaves no number"},
		{ruleOn("id", `rule_type = RANGE, min_value = 1, max_value = 1.0, max_inclusive = false`), "leaves no number"},
		{ruleOn("day", `rule_type = RANGE, min_value = 1`), "day is of type date"},
		{
			ruleOn("id", `rule_type = RANGE, min_value = 1, max_length = 3`),
			"field_rules[0].max_length: belongs to a LENGTH rule",
		},
		{ruleOn("name", `rule_type = LENGTH`), "needs a min_length"},
		{ruleOn("name", `rule_type = LENGTH, min_length = -1`), "must be at least 0"},
		{ruleOn("name", `rule_type = LENGTH, min_length = 2, max_length = 1`), "is less than min_length"},
		{ruleOn("name", `rule_type = LENGTH, min_length = 2, exact_length = 2`), "cannot be used together"},
		{ruleOn("name", `rule_type = REGEX`), "needs a pattern"},
		{ruleOn("name", `rule_type = REGEX, pattern = "(a)\\1"`), "field_rules[0].pattern: uses a backreference"},
		{ruleOn("name", `rule_type = UDF`), "needs function_name"},
		{ruleOn("name", `rule_type = UDF, function_name = PHONE`), "must be one of EMAIL"},
		{
			ruleOn("id", `rule_type = NOT_NULL`) + "\nrow_error_handle_way = ROUTE_TO_TABLE\nerror_table = \"a..b\"",
			"must be table",
		},
	})
}

func TestRules(t *testing.T) {
	for _, c := range []struct {
		rule, fields string
		// pass and fail are JSON values between spaces.
		pass, fail string
	}{
		{rule: `rule_type = not_null`, pass: `0 "" false []`, fail: `null`},
		{rule: `rule_type = RANGE, min_value = 1, max_value = 1`, pass: `1 1.0 "1" "+01" 10e-1 null`,
			fail: `true "one" "" [1] 1.0000000000000000001`},
		{rule: `rule_type = RANGE, min_value = 0, min_inclusive = false`, pass: `1e-999999999 1e99999999999999999999`,
			fail: `0 -0 0.0e7 -1`},
		{rule: `rule_type = RANGE, max_value = 9007199254740992`, fields: `v = bigint`, pass: `9007199254740992`,
			fail: `9007199254740993`},
		{rule: `rule_type = RANGE, max_value = 0.1`, fields: `v = double`, pass: `0.1`, fail: `0.1000001`},
		{rule: `rule_type = LENGTH, min_length = 2, max_length = 3`, pass: `"😀é" "abc" 123 [1,[2,3,4]] {"a":1,"b":2} null`,
			fail: `"😀" "abcd" [] {"a":[1,2]}`},
		{rule: `rule_type = LENGTH, exact_length = 2`, fields: `v = bytes`, pass: `"w6k="`, fail: `"YQ=="`},
		{rule: `rule_type = REGEX, pattern = "a|ab|\\d+"`, pass: `"a" "ab" 12 null`, fail: `"abc" "A" "a\n"`},
		{rule: `rule_type = REGEX, pattern = "a|b", case_sensitive = false`, pass: `"A" "B"`, fail: `"AB"`},
		{
			rule: `rule_type = UDF, function_name = email`,
			pass: `"a@b.co" "o'neil+x.y@mail.example.photography" null`,
			fail: `"" "a@b" "a..b@c.de" ".a@b.co" "a@-b.co" "a@b@c.de" "a@b.co\n" 5 "` + strings.Repeat("a", 65) + `@b.co"`,
		},
	} {
		job := start(t, dataValidatorSpec, ruleOn("v", c.rule), c.fields)
		for value := range strings.FieldsSeq(c.pass) {
			if rows, err := job.Run(t.Context(), `{"v":`+value+`}`); len(rows) != 1 {
				t.Errorf("%s: %s must pass, got %v", c.rule, value, err)
			}
		}
		for value := range strings.FieldsSeq(c.fail) {
			if rejection := rejectionOf(t, job, `{"v":`+value+`}`); rejection.Faults() != 1 {
				t.Errorf("%s: %s has %d faults", c.rule, value, rejection.Faults())
			}
		}
	}
}

func TestOnlyTheDetailQuotesTheRow(t *testing.T) {
	job := start(t, dataValidatorSpec, `field_rules = [
		{ field_name = pin, rule_type = RANGE, min_value = 1, rules = [{ rule_type = LENGTH, max_length = 4 }] }
		{ field_name = name, rule_type = NOT_NULL }
	]`, "")
	rejection := rejectionOf(t, job, `{"pin":"`+strings.Repeat("secret", 1000)+`"}`)
	if want := "pin must be a number; pin must have a length of at most 4; " +
		"name must not be null"; rejection.Message != want {
		t.Errorf("got the message %q, want %q", rejection.Message, want)
	}
	if !strings.HasPrefix(rejection.Detail, `pin is "secret`) || len(rejection.Detail) > 200 {
		t.Errorf("got the detail %q", rejection.Detail)
	}
	if !slices.Equal(rejection.Fields, []string{"pin", "name"}) || rejection.Faults() != 3 {
		t.Errorf("got %d faults in %v", rejection.Faults(), rejection.Fields)
	}
}
