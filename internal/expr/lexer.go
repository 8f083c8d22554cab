package expr

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

const (
	maxTextBytes = 64 << 10
	maxDepth     = 100
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	wordToken
	quotedNameToken
	stringToken
	numberToken
	symbolToken
)

type token struct {
	kind tokenKind
	// text is without its quotes.
	text       string
	start, end int
}

var (
	blank    = regexp.MustCompile(`^(?:\s+|--[^\n]*|/\*(?s:.*?)\*/)+`)
	patterns = []struct {
		kind    tokenKind
		pattern *regexp.Regexp
	}{
		{wordToken, regexp.MustCompile(`^[\pL_$@][\pL\pM\pN_$@]*`)},
		{numberToken, regexp.MustCompile(`^(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?`)},
		{symbolToken, regexp.MustCompile(`^(?:<>|!=|<=|>=|\|\||[-+*/%=<>(),.;\[\]])`)},
	}
)

func tokenize(text string) ([]token, error) {
	if len(text) > maxTextBytes {
		return nil, fmt.Errorf("is longer than %d KiB", maxTextBytes>>10)
	}
	if !utf8.ValidString(text) {
		return nil, errors.New("is not UTF-8 text")
	}
	var tokens []token
	for at := 0; ; {
		at += len(blank.FindString(text[at:]))
		if at == len(text) {
			return append(tokens, token{start: at, end: at}), nil
		}
		next, length, problem := readToken(text[at:])
		if problem != "" {
			return nil, errorAt(text, at, problem)
		}
		next.start = at
		next.end = at + length
		if next.kind == numberToken && patterns[0].pattern.MatchString(text[next.end:]) {
			return nil, errorAt(text, at, "a name that starts with a digit needs `backticks`")
		}
		tokens = append(tokens, next)
		at = next.end
	}
}

func readToken(rest string) (next token, length int, problem string) {
	switch {
	case rest[0] == '\'':
		return readQuoted(rest, stringToken)
	case rest[0] == '`':
		return readQuoted(rest, quotedNameToken)
	case rest[0] == '"':
		return token{}, 0, "write text in 'single quotes' and names in `backticks`"
	case strings.HasPrefix(rest, "/*"):
		return token{}, 0, "a comment is never closed"
	}
	for _, candidate := range patterns {
		if text := candidate.pattern.FindString(rest); text != "" {
			return token{kind: candidate.kind, text: text}, len(text), ""
		}
	}
	stray, _ := utf8.DecodeRuneInString(rest)
	return token{}, 0, fmt.Sprintf("%q means nothing here", stray)
}

func readQuoted(rest string, kind tokenKind) (next token, length int, problem string) {
	quote := rest[:1]
	for end := 1; end < len(rest); end++ {
		switch {
		case rest[end] != rest[0]:
		case strings.HasPrefix(rest[end+1:], quote):
			end++
		case end == 1 && kind == quotedNameToken:
			return token{}, 0, "a name cannot be empty"
		default:
			return token{kind: kind, text: strings.ReplaceAll(rest[1:end], quote+quote, quote)}, end + 1, ""
		}
	}
	return token{}, 0, "a quote is never closed"
}

func errorAt(text string, offset int, problem string) error {
	if offset == len(text) {
		return fmt.Errorf("at the end: %s", problem)
	}
	return fmt.Errorf("at character %d, near %.20q: %s", utf8.RuneCountInString(text[:offset])+1, text[offset:], problem)
}
