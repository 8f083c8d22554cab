package expr

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spillway/spillway/internal/expr/javaregex"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

// maxMatches bounds the memory that the positions of one text's matches take.
const maxMatches = 1 << 20

var patternFunctions = map[string]function{
	"LIKE":           {compile: like},
	"REGEXP_LIKE":    {least: 2, most: 3, compile: regexpLike},
	"REGEXP_REPLACE": {least: 3, most: 4, compile: regexpReplace},
	"REGEXP_SUBSTR":  {least: 2, most: 6, compile: regexpSubstring},
	"SPLIT":          {least: 2, most: 2, compile: split},
}

func like(c *call) Term {
	c.take(aText, aText)
	escape := c.setting(2, `\`)
	if lengthOf(escape) > 1 {
		c.refuse(fmt.Errorf("in %s, ESCAPE takes one character", c.expr))
	}
	matcher := prepare(c, c.args[1],
		func(pattern string) (func(string) bool, error) { return compileLike(pattern, escape) })
	return c.strict(boolType, c.args[:2], func(args []row.Value) row.Value {
		if matches, ok := matcher(args[1]); ok {
			return row.BoolValue(matches(args[0].Text()))
		}
		return null
	})
}

func compileLike(pattern, escape string) (func(string) bool, error) {
	if inner := strings.Trim(pattern, "%"); !strings.ContainsAny(inner, "%_"+escape) && escape != "%" {
		openStart := strings.HasPrefix(pattern, "%")
		openEnd := strings.HasSuffix(pattern, "%")
		switch {
		case openStart && openEnd:
			return func(text string) bool { return strings.Contains(text, inner) }, nil
		case openStart:
			return func(text string) bool { return strings.HasSuffix(text, inner) }, nil
		case openEnd:
			return func(text string) bool { return strings.HasPrefix(text, inner) }, nil
		}
	}
	var translated strings.Builder
	escaped := false
	for character := range strings.SplitSeq(pattern, "") {
		switch {
		case !escaped && character == escape:
			escaped = true
		case !escaped && character == "%":
			translated.WriteString(".*")
		case !escaped && character == "_":
			translated.WriteString(".")
		default:
			translated.WriteString(regexp.QuoteMeta(character))
			escaped = false
		}
	}
	if escaped {
		return nil, errors.New("ends with its escape character")
	}
	compiled, err := regexp.Compile(`(?s)\A` + translated.String() + `\z`)
	if err != nil {
		return nil, errors.New("is too complex a pattern")
	}
	return compiled.MatchString, nil
}

// regexp compiles the second argument, with the flags at an index.
func (c *call) regexp(flagsAt int) func(row.Value) (*regexp.Regexp, bool) {
	c.take(aText, aText)
	var folds, others string
	for _, flag := range c.setting(flagsAt, "") {
		switch flag {
		case 'i':
			folds = "(?i)"
		case 'c':
			folds = ""
		case 'n':
			others += "(?s)"
		case 'm':
			others += "(?m)"
		default:
			c.refuse(fmt.Errorf("in %s, the flags may be i, c, n and m", c.expr))
		}
	}
	return prepare(c, c.args[1],
		func(pattern string) (*regexp.Regexp, error) { return javaregex.Compile(folds + others + pattern) })
}

func (c *call) tooManyMatches() row.Value {
	return c.fail(c.expr, row.TooLarge, fmt.Sprintf("has %d matches or more", maxMatches))
}

func regexpLike(c *call) Term {
	compiled := c.regexp(2)
	return c.strict(boolType, c.args[:2], func(args []row.Value) row.Value {
		if pattern, ok := compiled(args[1]); ok {
			return row.BoolValue(pattern.MatchString(args[0].Text()))
		}
		return null
	})
}

func regexpReplace(c *call) Term {
	compiled := c.regexp(3)
	c.take(anything, anything, aText)
	var last struct {
		pattern               *regexp.Regexp
		replacement, template string
	}
	templateOf := func(pattern *regexp.Regexp, replacement string) (string, error) {
		if last.pattern != pattern || last.replacement != replacement {
			template, err := javaregex.Template(pattern, replacement)
			if err != nil {
				return "", err
			}
			last.pattern = pattern
			last.replacement = strings.Clone(replacement)
			last.template = template
		}
		return last.template, nil
	}
	if c.mistake == nil && c.args[1].constant && c.args[2].constant {
		if pattern, ok := compiled(c.args[1].eval()); ok {
			if _, err := templateOf(pattern, c.args[2].eval().Text()); err != nil {
				c.refuse(fmt.Errorf("%s %w", c.args[2].expr, err))
			}
		}
	}
	return c.strict(stringType, c.args[:3], func(args []row.Value) row.Value {
		pattern, ok := compiled(args[1])
		if !ok {
			return null
		}
		template, err := templateOf(pattern, args[2].Text())
		if err != nil {
			return c.reject(c.args[2].expr,
				&row.Rejection{Code: row.RuleError, Message: "is not a valid replacement", Detail: "it " + err.Error()})
		}
		return c.replaceAll(args[0].Text(), pattern, template)
	})
}

func (c *call) replaceAll(text string, pattern *regexp.Regexp, template string) row.Value {
	matches := pattern.FindAllStringSubmatchIndex(text, maxMatches)
	if len(matches) == maxMatches {
		return c.tooManyMatches()
	}
	built := c.scratch[:0]
	end := 0
	references := strings.Count(template, "${")
	for _, match := range matches {
		if !c.hasRoom(len(built) + references*(match[1]-match[0])) {
			return null
		}
		built = pattern.ExpandString(append(built, text[end:match[0]]...), template, text, match)
		end = match[1]
	}
	return c.keepString(append(built, text[end:]...))
}

func regexpSubstring(c *call) Term {
	const flagsAt = 4
	compiled := c.regexp(flagsAt)
	c.take(anything, anything, aWhole, aWhole, anything, aWhole)
	if len(c.args) > flagsAt {
		c.args[flagsAt] = constant(row.StringValue(""), stringType) // Null flags are no flags.
	}
	return c.strict(stringType, c.args, func(args []row.Value) row.Value {
		pattern, ok := compiled(args[1])
		start := wholeOr(args, 2, 1)
		occurrence := wholeOr(args, 3, 1)
		group := wholeOr(args, 5, 0)
		switch {
		case !ok || start < 1 || occurrence < 1:
			return null
		case occurrence >= maxMatches:
			return c.tooManyMatches()
		case group < 0 || group > int64(pattern.NumSubexp()):
			return c.fail(c.expr, row.RuleError, "asks for a group that the pattern does not have")
		}
		_, text := cut(args[0].Text(), start-1)
		matches := pattern.FindAllStringSubmatchIndex(text, int(occurrence))
		if len(matches) < int(occurrence) || matches[occurrence-1][2*group] < 0 {
			return null
		}
		span := matches[occurrence-1][2*group:]
		return row.StringValue(text[span[0]:span[1]])
	})
}

// split drops the empty parts at the end, as Java does.
func split(c *call) Term {
	compiled := c.regexp(2)
	return c.strict(row.Type{Kind: row.Array, Element: &stringType}, c.args, func(args []row.Value) row.Value {
		text := args[0].Text()
		separator := args[1].Text()
		pattern, ok := compiled(args[1])
		if !ok || text == "" {
			return null
		}
		built := c.opening('[')
		kept := 1
		add := func(part string) bool {
			built = append(jsonscan.AppendQuoted(built, part), ',')
			if part != "" {
				kept = len(built) - 1
			}
			return true
		}
		if regexp.QuoteMeta(separator) == separator {
			strings.SplitSeq(text, separator)(add)
		} else if parts := pattern.Split(text, maxMatches+1); len(parts) > maxMatches {
			return c.tooManyMatches()
		} else {
			for _, part := range parts {
				add(part)
			}
		}
		return c.keep(append(built[:kept], ']'), row.ArrayValue)
	})
}
