package jsonquery

import (
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/theory/jsonpath/registry"
	"github.com/theory/jsonpath/spec"

	"github.com/spillway/spillway/row"
)

// filterFunctions returns the standard's functions and those that the rewriter calls. The library's own
// comparisons go through floats, which cannot tell large ids apart.
func filterFunctions(patterns []*regexp.Regexp) (*registry.Registry, error) {
	matches := func(args []spec.PathValue) spec.PathValue {
		text, isText := argument(args[0]).(string)
		if !isText {
			text, isText = numberIn(argument(args[0]))
		}
		index, isIndex := argument(args[1]).(int64)
		return spec.Logical(isText && isIndex && patterns[index].MatchString(text))
	}
	functions := registry.New()
	return functions, errors.Join(
		functions.Register("number", spec.FuncValue, takesValues(1), numberFunction),
		functions.Register("compare", spec.FuncLogical, takesValues(3), compareFunction),
		functions.Register("matches", spec.FuncLogical, takesValues(2), matches))
}

func takesValues(count int) spec.Validator {
	return func(args []spec.FuncExprArg) error {
		several := func(arg spec.FuncExprArg) bool { return !arg.ConvertsTo(spec.FuncValue) }
		if len(args) != count || slices.ContainsFunc(args, several) {
			return errors.New("the arguments must be single values")
		}
		return nil
	}
}

// nothing is the value of a path that leads nowhere, which is not the same as null.
type nothing struct{}

func argument(arg spec.PathValue) any {
	if value := spec.ValueFrom(arg); value != nil {
		return value.Value()
	}
	return nothing{}
}

func numberFunction(args []spec.PathValue) spec.PathValue {
	text, _ := argument(args[0]).(string)
	return spec.Value(json.Number(text))
}

func compareFunction(args []spec.PathValue) spec.PathValue {
	left := argument(args[0])
	right := argument(args[2])
	switch argument(args[1]) {
	case "==":
		return spec.Logical(equal(left, right))
	case "!=":
		return spec.Logical(!equal(left, right))
	case "<":
		return spec.Logical(less(left, right))
	case "<=":
		return spec.Logical(less(left, right) || equal(left, right))
	case ">":
		return spec.Logical(less(right, left))
	default:
		return spec.Logical(less(right, left) || equal(left, right))
	}
}

func equal(left, right any) bool {
	if order, ordered := compare(left, right); ordered {
		return order == 0
	}
	switch left := left.(type) {
	case []any:
		right, isArray := right.([]any)
		return isArray && slices.EqualFunc(left, right, equal)
	case map[string]any:
		right, isObject := right.(map[string]any)
		return isObject && maps.EqualFunc(left, right, equal)
	default:
		return left == right
	}
}

func less(left, right any) bool {
	order, ordered := compare(left, right)
	return ordered && order < 0
}

// compare orders two numbers or two strings.
func compare(left, right any) (order int, ordered bool) {
	if leftNumber, isNumber := numberIn(left); isNumber {
		rightNumber, isNumber := numberIn(right)
		return row.CompareNumbers(leftNumber, rightNumber), isNumber
	}
	leftText, leftIsText := left.(string)
	rightText, rightIsText := right.(string)
	return strings.Compare(leftText, rightText), leftIsText && rightIsText
}

func numberIn(value any) (string, bool) {
	switch value := value.(type) {
	case json.Number:
		return string(value), true
	case int: // From length() and count().
		return strconv.Itoa(value), true
	default:
		return "", false
	}
}
