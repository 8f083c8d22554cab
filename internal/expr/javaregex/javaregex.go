// Package javaregex runs the regular expressions of SeaTunnel's job files, which are Java's.
//
// What Go spells differently is translated, and what it cannot run is an error. docs/transforms.md
// lists the few differences that remain.
package javaregex

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

// Compile returns an expression that matches anywhere in a text, like Java's Matcher.find.
func Compile(pattern string) (*regexp.Regexp, error) { return compile("%s", pattern) }

// CompileWhole returns an expression that must match all of a text, like Java's Matcher.matches.
func CompileWhole(pattern string) (*regexp.Regexp, error) { return compile(`\A(?:%s)\z`, pattern) }

func compile(frame, pattern string) (*regexp.Regexp, error) {
	t := translator{rest: pattern, dotAll: []bool{false}}
	if err := t.translate(); err != nil {
		return nil, err
	}
	compiled, err := regexp.Compile(fmt.Sprintf(frame, t.out.String()))
	if mistake, ok := errors.AsType[*syntax.Error](err); ok {
		// Its own text would show the translation, which the user never wrote.
		return nil, fmt.Errorf("is not a valid regular expression: %s", mistake.Code)
	}
	return compiled, err
}

func unsupported(what string) error {
	return fmt.Errorf("uses %s, which Spillway's regular expressions do not have", what)
}

type translator struct {
	rest string
	out  strings.Builder
	// dotAll says for each open group whether (?s) is in force.
	dotAll []bool
}

func (t *translator) next() rune {
	r, size := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return r
}

func (t *translator) take(prefix string) (taken bool) {
	t.rest, taken = strings.CutPrefix(t.rest, prefix)
	return taken
}

// match consumes what an anchored expression matches, and returns its groups or nil.
func (t *translator) match(expression *regexp.Regexp) []string {
	groups := expression.FindStringSubmatch(t.rest)
	if groups != nil {
		t.rest = t.rest[len(groups[0]):]
	}
	return groups
}

var (
	quantifier = regexp.MustCompile(`^(?:[*+?]|\{\d+,?\d*\})(\+?)`)
	flagGroup  = regexp.MustCompile(`^\?([a-zA-Z]*)(?:-([a-zA-Z]*))?([:)])`)
	namedGroup = regexp.MustCompile(`^\?<\w+>`)
)

func (t *translator) translate() error {
	for t.rest != "" {
		if repeat := t.match(quantifier); repeat != nil {
			if repeat[1] != "" {
				return unsupported("a possessive quantifier")
			}
			t.out.WriteString(repeat[0])
		} else if err := t.atom(); err != nil {
			return err
		}
	}
	if len(t.dotAll) > 1 {
		return errors.New("has a ( without its )")
	}
	return nil
}

func (t *translator) atom() error {
	switch r := t.next(); {
	case r == '\\':
		return t.escape(false)
	case r == '[':
		return t.class()
	case r == '(':
		return t.group()
	case r == ')':
		if len(t.dotAll) == 1 {
			return errors.New("has a ) without its (")
		}
		t.dotAll = t.dotAll[:len(t.dotAll)-1]
		t.out.WriteRune(r)
	case r == '.' && !t.dotAll[len(t.dotAll)-1]:
		t.out.WriteString(`[^\n\r\x{85}\x{2028}\x{2029}]`)
	default:
		t.out.WriteRune(r)
	}
	return nil
}

func (t *translator) group() error {
	t.dotAll = append(t.dotAll, t.dotAll[len(t.dotAll)-1])
	if flags := t.match(flagGroup); flags != nil {
		return t.flags(flags[1], flags[2], flags[3] == ")")
	}
	t.out.WriteByte('(')
	switch name := t.match(namedGroup); {
	case name != nil:
		t.out.WriteString(name[0])
	case t.take("?="), t.take("?!"), t.take("?<="), t.take("?<!"):
		return unsupported("a lookahead or lookbehind")
	case t.take("?>"):
		return unsupported("an atomic group")
	}
	return nil
}

// flags translates (?on-off: or, when it is closed, (?on-off), which sets the enclosing group's flags.
func (t *translator) flags(on, off string, closed bool) error {
	if others := strings.Trim(on+off, "imsu"); others != "" {
		return unsupported("the flag " + others[:1])
	}
	if closed {
		t.dotAll = t.dotAll[:len(t.dotAll)-1]
	}
	dotAll := &t.dotAll[len(t.dotAll)-1]
	*dotAll = (*dotAll || strings.Contains(on, "s")) && !strings.Contains(off, "s")

	// Go always folds case as u asks.
	flags := strings.TrimSuffix(strings.ReplaceAll(on+"-"+off, "u", ""), "-")
	if !closed {
		t.out.WriteString("(?" + flags + ":")
	} else if flags != "" {
		t.out.WriteString("(?" + flags + ")")
	}
	return nil
}

// class translates a character class. Go would read a nested one as plain characters, so it is flattened.
func (t *translator) class() error {
	t.out.WriteByte('[')
	if t.take("^") {
		t.out.WriteByte('^')
	}
	if t.take("]") {
		t.literal(']')
	}
	for depth := 1; depth > 0; {
		if t.rest == "" {
			return errors.New("has a [ without its ]")
		}
		switch r := t.next(); {
		case r == '\\':
			if err := t.escape(true); err != nil {
				return err
			}
		case r == '&' && t.take("&"):
			return unsupported("an intersection of classes")
		case r == '[' && t.take("^"):
			return unsupported("a negated class inside a class")
		case r == '[' || r == ']':
			if r == '[' {
				depth++
			} else {
				depth--
			}
			if depth > 0 && t.take("-") {
				t.literal('-')
			}
		case r == '-' && strings.IndexAny(t.rest, "[]") == 0:
			t.literal(r)
		default:
			t.out.WriteRune(r)
		}
	}
	t.out.WriteByte(']')
	return nil
}

func (t *translator) literal(r rune) { fmt.Fprintf(&t.out, `\x{%x}`, r) }
