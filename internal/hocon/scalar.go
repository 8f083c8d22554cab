package hocon

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
)

var durationType = reflect.TypeFor[time.Duration]()

// misuseError is a mistake in a struct's declaration rather than in the file.
type misuseError struct{ error }

func (d *decoder) scalar(node *Node, target reflect.Value, tag reflect.StructTag) {
	if !node.IsScalar() {
		found := map[Kind]string{Null: "null", List: "a list", Object: "a block"}[node.Kind]
		d.fail(node.Errorf("must be a single value, not %s", found))
		return
	}
	text := node.Text
	if listed, ok := tag.Lookup("enum"); ok {
		choices := strings.Split(listed, ",")
		text, ok = Choose(text, choices)
		if !ok {
			d.fail(node.Errorf("must be one of %s", strings.Join(choices, ", ")).SuggestNearest(node.Text, choices))
			return
		}
	}
	err := setScalar(target, text, tag)
	if misuse, ok := errors.AsType[misuseError](err); ok {
		d.misuse = misuse
	} else if err != nil {
		mistake := node.Errorf("%v", err)
		if isPasswordKey(node.Key) && readsText(target.Type()) {
			// Somebody else's UnmarshalText may quote what it was given.
			mistake.Message = "is not valid"
		}
		if HasVariable(text) {
			mistake.Suggestion = "it has a ${variable} that no -i sets; only an unquoted one is read from the environment"
		}
		d.fail(mistake)
	}
}

// Choose returns the choice that text spells, in any case.
func Choose(text string, choices []string) (string, bool) {
	for _, choice := range choices {
		if strings.EqualFold(choice, strings.TrimSpace(text)) {
			return choice, true
		}
	}
	return "", false
}

func setScalar(target reflect.Value, text string, tag reflect.StructTag) error {
	if reader, ok := target.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return reader.UnmarshalText([]byte(text))
	}
	switch {
	case target.Kind() == reflect.String:
		target.SetString(text)
		return nil
	case target.Kind() == reflect.Bool:
		value, err := ParseBool(text)
		target.SetBool(value)
		return err
	case target.Type() == durationType:
		value, err := bounded(text, tag, durationParser(tag.Get("unit")))
		target.SetInt(int64(value))
		return err
	case target.CanInt() || target.CanUint():
		return setInteger(target, text, tag)
	case target.CanFloat():
		value, err := bounded(text, tag, parseFloat)
		target.SetFloat(value)
		return err
	}
	return misuseError{fmt.Errorf("hocon: cannot decode into a field of type %s", target.Type())}
}

func setInteger(target reflect.Value, text string, tag reflect.StructTag) error {
	value, err := bounded(text, tag, parseInteger)
	switch {
	case err != nil:
		return err
	case target.CanInt() && !target.OverflowInt(value):
		target.SetInt(value)
	case target.CanUint() && value >= 0 && !target.OverflowUint(uint64(value)):
		target.SetUint(uint64(value))
	default:
		return fmt.Errorf("does not fit in %s", target.Kind())
	}
	return nil
}

// bounded parses text and holds it to the min and max tags.
func bounded[T cmp.Ordered](text string, tag reflect.StructTag, parse func(string) (T, error)) (T, error) {
	var zero T
	value, err := parse(strings.TrimSpace(text))
	if err != nil {
		return zero, err
	}
	for _, bound := range []struct {
		tag, words string
		beyond     int
	}{{"min", "at least", -1}, {"max", "at most", 1}} {
		written, ok := tag.Lookup(bound.tag)
		if !ok {
			continue
		}
		limit, err := parse(written)
		if err != nil {
			return zero, misuseError{fmt.Errorf("hocon: the tag %s:%q %w", bound.tag, written, err)}
		}
		if cmp.Compare(value, limit) == bound.beyond {
			return zero, fmt.Errorf("must be %s %s", bound.words, written)
		}
	}
	return value, nil
}

// ParseBool reads true, yes or on, and false, no or off, in any case.
func ParseBool(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, errors.New("must be true or false")
}

func parseInteger(text string) (int64, error) {
	value, err := strconv.ParseInt(text, 10, 64)
	if err == nil {
		return value, nil
	}
	if errors.Is(err, strconv.ErrRange) {
		return 0, errors.New("does not fit in int64")
	}
	// Tools that write JSON may spell a whole number 5000.0 or 1e6.
	if whole, err := parseFloat(text); err == nil && whole == math.Trunc(whole) && math.Abs(whole) < 1<<53 {
		return int64(whole), nil
	}
	return 0, errors.New("must be a whole number")
}

func parseFloat(text string) (float64, error) {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return 0, errors.New("must be a number")
	}
	return value, nil
}

func durationParser(unit string) func(string) (time.Duration, error) {
	return func(text string) (time.Duration, error) {
		if whole, err := parseInteger(text); err == nil && unit != "" {
			text = strconv.FormatInt(whole, 10) + unit
		}
		return ParseDuration(text)
	}
}
