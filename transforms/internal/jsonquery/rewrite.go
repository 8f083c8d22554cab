package jsonquery

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spillway/spillway/internal/expr/javaregex"
	"github.com/spillway/spillway/row/jsonscan"
)

var (
	plainName      = regexp.MustCompile(`^[^.\[\]()\s]+`)
	nameInFilter   = regexp.MustCompile(`^[^.\[\]()\s=!<>&|,]+`)
	quotedText     = regexp.MustCompile(`^(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")`)
	selectorText   = regexp.MustCompile(`^[-\d:,*\s]+`)
	numberText     = regexp.MustCompile(`^-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?`)
	constantText   = regexp.MustCompile(`^(?:true|false|null)\b`)
	functionStart  = regexp.MustCompile(`^(?:length|count|value|match|search)\(`)
	logicText      = regexp.MustCompile(`^(?:[()!]|&&|\|\|)`)
	comparisonText = regexp.MustCompile(`^(?:[=!]=|[<>]=?)`)
	membershipText = regexp.MustCompile(`^(?i:n?in)\b`)
	patternText    = regexp.MustCompile(`^/(?:[^/\\]|\\.)*/[a-zA-Z]*`)
)

// rewriter turns Jayway's spellings into the standard's, and comparisons into calls of filterFunctions.
// After its first mistake it has nothing left to read, so its loops end by themselves.
type rewriter struct {
	rest           string
	err            error
	patterns       []*regexp.Regexp
	filtersUseRoot bool
}

func (r *rewriter) rewrite(path string) (standard string, length bool, err error) {
	r.rest = strings.TrimSpace(path)
	if r.rest == "" {
		return "", false, errors.New("is empty")
	}
	if !r.take("$") {
		r.rest = "." + r.rest
	}
	segments, length := r.segments(plainName)
	if r.rest != "" {
		r.unexpected()
	}
	return "$" + segments, length, r.err
}

func (r *rewriter) take(prefix string) (taken bool) {
	r.rest, taken = strings.CutPrefix(r.rest, prefix)
	return taken
}

func (r *rewriter) match(expression *regexp.Regexp) string {
	text := expression.FindString(r.rest)
	r.rest = r.rest[len(text):]
	return text
}

func (r *rewriter) skipSpace() { r.rest = strings.TrimSpace(r.rest) }

func (r *rewriter) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.rest = ""
}

func (r *rewriter) unexpected() {
	if r.rest == "" {
		r.fail(errors.New("ends too soon"))
		return
	}
	r.fail(fmt.Errorf("is not valid, or not supported, from %q", r.rest))
}

// segments reads what follows $ or @, and reports whether it ends with length().
func (r *rewriter) segments(name *regexp.Regexp) (standard string, length bool) {
	for {
		switch {
		case r.take("["), r.take(".["):
			standard += r.selectors()
		case r.take("..["):
			standard += ".." + r.selectors()
		case r.take(".length()"), r.take(".size()"):
			return standard, true
		case r.take(".."):
			standard += ".." + r.member(name)
		case r.take("."):
			standard += r.member(name)
		default:
			return standard, false
		}
	}
}

// member brackets a name, since Jayway takes names after a dot that the standard does not, such as a-b.
func (r *rewriter) member(name *regexp.Regexp) string {
	text := r.match(name)
	switch {
	case text == "":
		r.unexpected()
	case text == "*":
		return "[*]"
	case r.take("("):
		r.fail(fmt.Errorf("calls %s(), but length() is the only function supported", text))
	}
	return "[" + string(jsonscan.AppendQuoted(nil, text)) + "]"
}

// selectors reads what follows a [.
func (r *rewriter) selectors() string {
	standard := "["
	for r.err == nil && !r.take("]") {
		if r.take("?") {
			standard += "?" + r.filter()
		} else if text := r.match(quotedText) + r.match(selectorText); text != "" {
			standard += text
		} else {
			r.unexpected()
		}
	}
	return standard + "]"
}

func (r *rewriter) filter() (standard string) {
	for r.skipSpace(); r.rest != "" && r.rest[0] != ']' && r.rest[0] != ','; r.skipSpace() {
		if logic := r.match(logicText); logic != "" {
			standard += logic
		} else {
			standard += r.condition()
		}
	}
	return standard
}

func (r *rewriter) condition() string {
	left := r.operand()
	if r.take("=~") {
		return fmt.Sprintf("matches(%s,%d)", left, r.pattern())
	}
	if operator := r.match(comparisonText); operator != "" {
		return comparison(left, operator, r.operand())
	}
	membership := strings.ToLower(r.match(membershipText))
	if membership == "" {
		return left
	}
	r.skipSpace()
	if !r.take("[") {
		r.unexpected()
	}
	choices := r.operands("]")
	for i, choice := range choices {
		choices[i] = comparison(left, "==", choice)
	}
	if membership == "nin" {
		return "(!(" + strings.Join(choices, "||") + "))"
	}
	return "(" + strings.Join(choices, "||") + ")"
}

func comparison(left, operator, right string) string {
	return fmt.Sprintf("compare(%s,'%s',%s)", left, operator, right)
}

// pattern compiles /regex/flags and returns its index.
func (r *rewriter) pattern() int {
	r.skipSpace()
	text := r.match(patternText)
	if text == "" {
		r.unexpected()
		return 0
	}
	end := strings.LastIndexByte(text, '/')
	compiled, err := javaregex.CompileWhole("(?" + text[end+1:] + ")" + text[1:end])
	if err != nil {
		r.fail(fmt.Errorf("has a pattern that %w", err))
	}
	r.patterns = append(r.patterns, compiled)
	return len(r.patterns) - 1
}

// operands reads a list of at least one, and its closing bracket.
func (r *rewriter) operands(closer string) []string {
	list := []string{r.operand()}
	for r.take(",") {
		list = append(list, r.operand())
	}
	if !r.take(closer) {
		r.unexpected()
	}
	return list
}

func (r *rewriter) operand() string {
	r.skipSpace()
	defer r.skipSpace()
	for _, start := range []string{"@", "$"} {
		if !r.take(start) {
			continue
		}
		r.filtersUseRoot = r.filtersUseRoot || start == "$"
		segments, length := r.segments(nameInFilter)
		if length {
			return "length(" + start + segments + ")"
		}
		return start + segments
	}
	if number := r.match(numberText); number != "" {
		return "number('" + number + "')"
	}
	if function := r.match(functionStart); function != "" {
		return function + strings.Join(r.operands(")"), ",") + ")"
	}
	for _, literal := range []*regexp.Regexp{quotedText, constantText} {
		if text := r.match(literal); text != "" {
			return text
		}
	}
	r.unexpected()
	return ""
}
