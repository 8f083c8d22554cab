package sqlsink

import (
	"errors"
	"regexp"
	"strings"

	"github.com/spillway/spillway/internal/db"
)

type tokenKind uint8

const (
	symbol tokenKind = iota
	word
	quotedName
	stringConstant
	placeholder
)

// token is a piece of a user's query, between two byte positions. Text has no quotes or colon.
type token struct {
	kind       tokenKind
	text       string
	start, end int
}

func (t token) is(text string) bool { return t.kind <= word && strings.EqualFold(t.text, text) }

func (t token) isName() bool { return t.kind == word || t.kind == quotedName }

// tokenize reads just enough SQL to find placeholders where the server would: not in strings, quoted
// names or comments.
func tokenize(sql string, syntax *db.Syntax) ([]token, error) {
	var tokens []token
	for at := 0; at < len(sql); {
		rest := sql[at:]
		skip, err := blankLength(rest, syntax)
		if err != nil {
			return nil, err
		}
		if skip > 0 {
			at += skip
			continue
		}
		next := token{kind: symbol, text: rest[:1]}
		length := 1
		switch c := rest[0]; {
		case c == 0:
			return nil, errors.New("it has a NUL character")
		case syntax.DollarQuotes && (c == '$' || c|0x20 == 'e') && dollarQuotedLength(rest) != 0:
			next.kind = stringConstant
			length = dollarQuotedLength(rest)
			if length < 0 {
				return nil, errors.New("a quote is never closed")
			}
		case c == '\'' || c == '"' || c == '`':
			length = quotedLength(rest, syntax.BackslashEscapes && c != '`')
			if length < 0 {
				return nil, errors.New("a quote is never closed")
			}
			next = token{kind: quotedName, text: strings.ReplaceAll(rest[1:length-1], rest[:1]+rest[:1], rest[:1])}
			if c == '\'' {
				next.kind = stringConstant
			}
		case c == '?':
			next = token{kind: placeholder}
		case strings.HasPrefix(rest, "::"):
			length = 2
		case c == ':' && wordLength(rest[1:]) > 0 && (rest[1] < '0' || rest[1] > '9'):
			length += wordLength(rest[1:])
			next = token{kind: placeholder, text: rest[1:length]}
		case wordLength(rest) > 0:
			length = wordLength(rest)
			next = (token{kind: word, text: rest[:length]})
			if syntax.FoldsToLower {
				next.text = strings.ToLower(next.text)
			}
		}
		next.start = at
		next.end = at + length
		tokens = append(tokens, next)
		at += length
	}
	return tokens, nil
}

// blankLength returns the length of the space or comment that text begins with.
func blankLength(text string, syntax *db.Syntax) (int, error) {
	// Where # starts a comment, -- starts one only before a space.
	dashes := strings.HasPrefix(text, "--") && (!syntax.HashComments || len(text) == 2 || text[2] <= ' ')
	switch {
	case text[0] <= ' ' && text[0] != 0:
		return 1, nil
	case dashes, text[0] == '#' && syntax.HashComments:
		line, _, _ := strings.Cut(text, "\n")
		return len(line), nil
	case strings.HasPrefix(text, "/*"):
		body, _, closed := strings.Cut(text[2:], "*/")
		if !closed {
			return 0, errors.New("a comment is never closed")
		}
		return len(body) + 4, nil
	}
	return 0, nil
}

var dollarTag = regexp.MustCompile(`^\$(?:[A-Za-z_]\w*)?\$`)

// dollarQuotedLength returns the length of the E string or dollar-quoted string that text begins with:
// 0 if there is none, and -1 if it is never closed.
func dollarQuotedLength(text string) int {
	if tag := dollarTag.FindString(text); tag != "" {
		if body, _, closed := strings.Cut(text[len(tag):], tag); closed {
			return len(body) + 2*len(tag)
		}
		return -1
	}
	if text[0] == '$' || !strings.HasPrefix(text[1:], "'") {
		return 0
	}
	if length := quotedLength(text[1:], true); length > 0 {
		return 1 + length
	}
	return -1
}

func quotedLength(text string, backslashes bool) int {
	for i := 1; i < len(text); i++ {
		switch {
		case text[i] == '\\' && backslashes, text[i] == text[0] && i+1 < len(text) && text[i+1] == text[0]:
			i++
		case text[i] == text[0]:
			return i + 1
		}
	}
	return -1
}

func wordLength(text string) int {
	for i := range len(text) {
		c := text[i]
		isLetter := c|0x20 >= 'a' && c|0x20 <= 'z' || c >= 0x80
		isDigit := c >= '0' && c <= '9'
		if !isLetter && !isDigit && c != '_' && c != '$' {
			return i
		}
	}
	return len(text)
}
