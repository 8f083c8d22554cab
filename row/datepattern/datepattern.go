// Package datepattern takes apart the patterns of Java's DateTimeFormatter, such as dd/MM/yyyy HH:mm. Its users give
// the letters their meaning: row.DateFormat for reading times, and the Sql transform for writing them.
package datepattern

import (
	"errors"
	"strings"
)

// Kind is what a Token is.
type Kind uint8

// The kinds of token.
const (
	// Literal is text that stands for itself.
	Literal Kind = iota
	// Field is a run of one letter, such as yyyy.
	Field
	// Open and Close are the brackets of an optional section.
	Open
	Close
)

// Token is one piece of a pattern.
type Token struct {
	Kind Kind
	// Text is a Field's letters, or a Literal without its quotes.
	Text string
}

// ErrOpenQuote is the only error of Cut.
var ErrOpenQuote = errors.New("a quote is never closed")

// Cut returns the first token of a pattern, which must not be empty, and what follows it.
func Cut(pattern string) (token Token, rest string, err error) {
	first := pattern[0]
	isLetter := 'a' <= first && first <= 'z' || 'A' <= first && first <= 'Z'
	switch {
	case strings.HasPrefix(pattern, "''"):
		return Token{Text: "'"}, pattern[2:], nil
	case first == '\'':
		return cutQuoted(pattern[1:])
	case first == '[':
		return Token{Kind: Open}, pattern[1:], nil
	case first == ']':
		return Token{Kind: Close}, pattern[1:], nil
	case isLetter:
		rest = strings.TrimLeft(pattern, pattern[:1])
		return Token{Kind: Field, Text: pattern[:len(pattern)-len(rest)]}, rest, nil
	default:
		return Token{Text: pattern[:1]}, pattern[1:], nil
	}
}

// cutQuoted starts after the opening quote. Inside quotes, a quote is written twice.
func cutQuoted(inside string) (Token, string, error) {
	var text strings.Builder
	for {
		part, rest, closed := strings.Cut(inside, "'")
		if !closed {
			return Token{}, "", ErrOpenQuote
		}
		text.WriteString(part)
		if !strings.HasPrefix(rest, "'") {
			return Token{Text: text.String()}, rest, nil
		}
		text.WriteByte('\'')
		inside = rest[1:]
	}
}
