package javaregex

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Template translates a Java replacement string, with its $1, ${name} and \$, for Regexp.Expand.
func Template(expression *regexp.Regexp, replacement string) (string, error) {
	var template strings.Builder
	for rest := replacement; rest != ""; {
		if reference, isReference := strings.CutPrefix(rest, "$"); isReference {
			group, after, err := cutGroup(expression, reference)
			if err != nil {
				return "", err
			}
			fmt.Fprintf(&template, "${%d}", group)
			rest = after
			continue
		}
		rest = strings.TrimPrefix(rest, `\`)
		if rest == "" {
			return "", errors.New("ends with a backslash")
		}
		template.WriteString(strings.ReplaceAll(rest[:1], "$", "$$"))
		rest = rest[1:]
	}
	return template.String(), nil
}

// cutGroup reads what follows a dollar sign.
func cutGroup(expression *regexp.Regexp, text string) (group int, rest string, err error) {
	if braced, isNamed := strings.CutPrefix(text, "{"); isNamed {
		name, after, closed := strings.Cut(braced, "}")
		if !closed {
			return 0, "", errors.New("has a ${ without its }")
		}
		group = expression.SubexpIndex(name)
		if group < 0 {
			return 0, "", fmt.Errorf("refers to a group named %q, which the pattern does not have", name)
		}
		return group, after, nil
	}
	if !startsWithDigit(text) {
		return 0, "", errors.New(`has a $ that names no group; write \$ for a dollar sign`)
	}
	group = int(text[0] - '0')
	rest = text[1:]
	if group > expression.NumSubexp() {
		return 0, "", fmt.Errorf("refers to group %d, but the pattern has %d", group, expression.NumSubexp())
	}
	// As in Java, a further digit belongs to the number only if there is such a group.
	for startsWithDigit(rest) && group*10+int(rest[0]-'0') <= expression.NumSubexp() {
		group = group*10 + int(rest[0]-'0')
		rest = rest[1:]
	}
	return group, rest, nil
}

func startsWithDigit(text string) bool { return text != "" && '0' <= text[0] && text[0] <= '9' }
