package builtin

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spillway/spillway/internal/expr/javaregex"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

type ruleType string

const (
	ruleNotNull ruleType = "NOT_NULL"
	ruleRange   ruleType = "RANGE"
	ruleLength  ruleType = "LENGTH"
	ruleRegex   ruleType = "REGEX"
	ruleUDF     ruleType = "UDF"
)

// ruleOptions is one rule of DataValidator. Nothing has a default, so that what was written can be told.
type ruleOptions struct {
	Type          ruleType `key:"rule_type" enum:"NOT_NULL,RANGE,LENGTH,REGEX,UDF" help:"what to check"`
	CustomMessage string   `key:"custom_message" help:"your own error message for a row that breaks the rule"`

	MinValue     *bound `key:"min_value" help:"for RANGE: the lowest allowed value. The field may be a number, or text that holds a number. The comparison is exact"`
	MaxValue     *bound `key:"max_value" help:"for RANGE: the highest allowed value"`
	MinInclusive *bool  `key:"min_inclusive" help:"for RANGE: set it to false to refuse min_value itself"`
	MaxInclusive *bool  `key:"max_inclusive" help:"for RANGE: set it to false to refuse max_value itself"`

	MinLength   *int `key:"min_length" min:"0" help:"for LENGTH: the shortest allowed length. The length counts the characters of a text, the bytes of a binary value, the elements of an array or the members of an object"`
	MaxLength   *int `key:"max_length" min:"0" help:"for LENGTH: the longest allowed length"`
	ExactLength *int `key:"exact_length" min:"0" help:"for LENGTH: the only allowed length"`

	Pattern       *string `key:"pattern" help:"for REGEX: a regular expression that must match the whole value"`
	CaseSensitive *bool   `key:"case_sensitive" help:"for REGEX: set it to false to ignore case"`

	Function string `key:"function_name" enum:"EMAIL" help:"for UDF: the only function is EMAIL, which accepts an ASCII address such as \"name@example.com\""`
}

// check returns what a rule demands of a value that breaks it, such as "must not be null", or else "".
type check func(row.Value) (demand string)

// compile makes the check of the rule at key.
func (o ruleOptions) compile(key string) (check, error) {
	if o.Type == "" {
		return nil, badOption(key, "needs a rule_type: NOT_NULL, RANGE, LENGTH, REGEX or UDF")
	}
	if err := o.checkStrays(key); err != nil {
		return nil, err
	}
	switch o.Type {
	case ruleRange:
		return o.rangeCheck(key)
	case ruleLength:
		return o.lengthCheck(key)
	case ruleRegex:
		return o.regexCheck(key)
	case ruleUDF:
		if o.Function == "" {
			return nil, badOption(key, "UDF needs function_name = EMAIL")
		}
		return demanding("must be an email address", isEmail), nil
	default:
		return demanding("must not be null", func(value row.Value) bool { return !value.IsMissing() }), nil
	}
}

// checkStrays refuses an option of another type of rule, which would look like a check and be none.
func (o ruleOptions) checkStrays(key string) error {
	for _, option := range []struct {
		name  string
		owner ruleType
		set   bool
	}{
		{"min_value", ruleRange, o.MinValue != nil},
		{"max_value", ruleRange, o.MaxValue != nil},
		{"min_inclusive", ruleRange, o.MinInclusive != nil},
		{"max_inclusive", ruleRange, o.MaxInclusive != nil},
		{"min_length", ruleLength, o.MinLength != nil},
		{"max_length", ruleLength, o.MaxLength != nil},
		{"exact_length", ruleLength, o.ExactLength != nil},
		{"pattern", ruleRegex, o.Pattern != nil},
		{"case_sensitive", ruleRegex, o.CaseSensitive != nil},
		{"function_name", ruleUDF, o.Function != ""},
	} {
		if option.set && option.owner != o.Type {
			return badOption(key+"."+option.name, "belongs to a %s rule, and this one is %s", option.owner, o.Type)
		}
	}
	return nil
}

func demanding(demand string, passes func(row.Value) bool) check {
	return func(value row.Value) string {
		if passes(value) {
			return ""
		}
		return demand
	}
}

func valueOr[T any](option *T, fallback T) T {
	if option == nil {
		return fallback
	}
	return *option
}

// bound is an end of a RANGE.
type bound struct {
	// text is a JSON number. If that is an int64, whole has it too.
	text    string
	whole   int64
	isWhole bool
}

func (b *bound) UnmarshalText(text []byte) error {
	number, ok := numberIn(row.StringValue(string(text)))
	if !ok {
		return errors.New("must be a number")
	}
	whole, err := strconv.ParseInt(number.Text(), 10, 64)
	*b = bound{text: number.Text(), whole: whole, isWhole: err == nil}
	return nil
}

// order compares a number with the bound.
func (b *bound) order(number row.Value) int {
	if b.isWhole && number.Kind() == row.Int {
		return cmp.Compare(number.Int(), b.whole)
	}
	return row.CompareNumbers(number.Text(), b.text)
}

// numberIn returns a number, or text that spells one, as an Int or a Decimal.
func numberIn(value row.Value) (row.Value, bool) {
	if value.Kind() == row.Int || value.Kind() == row.Bool {
		return value, value.Kind() == row.Int
	}
	number, rejection := row.Coercer{}.To(value, row.Type{Kind: row.Decimal})
	return number, rejection == nil
}

func (o ruleOptions) rangeCheck(key string) (check, error) {
	lower := o.MinValue
	upper := o.MaxValue
	// A number is compared with each bound, which gives -1, 0 or +1. least is the lowest result allowed against the
	// lower bound, and most the highest against the upper.
	least := 0
	above := "must be at least "
	if !valueOr(o.MinInclusive, true) {
		least = 1
		above = "must be more than "
	}
	most := 0
	below := "must be at most "
	if !valueOr(o.MaxInclusive, true) {
		most = -1
		below = "must be less than "
	}
	if lower == nil && upper == nil {
		return nil, badOption(key, "RANGE needs a min_value or a max_value")
	}
	if lower != nil && upper != nil && row.CompareNumbers(upper.text, lower.text) < max(least, -most) {
		return nil, badOption(key+".max_value", "leaves no number above min_value")
	}
	return func(value row.Value) string {
		switch number, ok := numberIn(value); {
		case !ok:
			return "must be a number"
		case lower != nil && lower.order(number) < least:
			return above + lower.text
		case upper != nil && upper.order(number) > most:
			return below + upper.text
		default:
			return ""
		}
	}, nil
}

func (o ruleOptions) lengthCheck(key string) (check, error) {
	least := valueOr(o.MinLength, 0)
	most := valueOr(o.MaxLength, math.MaxInt)
	switch bounded := o.MinLength != nil || o.MaxLength != nil; {
	case o.ExactLength != nil && bounded:
		return nil, badOption(key+".exact_length", "cannot be used together with min_length or max_length")
	case o.ExactLength != nil:
		demand := fmt.Sprintf("must have a length of exactly %d", *o.ExactLength)
		return demanding(demand, func(value row.Value) bool { return lengthOf(value) == *o.ExactLength }), nil
	case !bounded:
		return nil, badOption(key, "LENGTH needs a min_length, a max_length or an exact_length")
	case most < least:
		return nil, badOption(key+".max_length", "is less than min_length")
	}
	return func(value row.Value) string {
		switch length := lengthOf(value); {
		case length < least:
			return fmt.Sprintf("must have a length of at least %d", least)
		case length > most:
			return fmt.Sprintf("must have a length of at most %d", most)
		default:
			return ""
		}
	}, nil
}

// lengthOf counts bytes, elements or members, and for any other value the characters of its text.
func lengthOf(value row.Value) (length int) {
	scanner := jsonscan.New(value.Text())
	switch value.Kind() {
	case row.Bytes:
		return len(value.Text())
	case row.Array:
		for ; scanner.Element(length); length++ {
			scanner.Value()
		}
		return length
	case row.Object:
		for ; scanner.Member(length); length++ {
			scanner.Name()
			scanner.Value()
		}
		return length
	default:
		return utf8.RuneCountInString(value.Text())
	}
}

func (o ruleOptions) regexCheck(key string) (check, error) {
	if o.Pattern == nil {
		return nil, badOption(key, "REGEX needs a pattern")
	}
	flags := ""
	if !valueOr(o.CaseSensitive, true) {
		flags = "(?i)"
	}
	pattern, err := javaregex.CompileWhole(flags + *o.Pattern)
	if err != nil {
		return nil, badOption(key+".pattern", "%v", err)
	}
	return demanding("must match "+*o.Pattern,
		func(value row.Value) bool { return pattern.MatchString(value.Text()) }), nil
}

// emailPattern is RFC 5322's dot-atom at a host name with at least two labels.
var emailPattern = regexp.MustCompile(strings.NewReplacer(
	"ATOM", "[\\w!#$%&'*+/=?^`{|}~-]+",
	"LABEL", "[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?",
).Replace(`^ATOM(?:\.ATOM)*@(?:LABEL\.)+[a-zA-Z][a-zA-Z0-9-]*[a-zA-Z0-9]$`))

func isEmail(value row.Value) bool {
	const maxAddress, maxLocalPart = 254, 64
	text := value.Text()
	return len(text) <= maxAddress && strings.IndexByte(text, '@') <= maxLocalPart && emailPattern.MatchString(text)
}
