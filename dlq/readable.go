package dlq

import (
	"encoding/json"
	"regexp"
	"strings"
	"unicode"
)

// unicodeEscape matches an escaped backslash too, so that the u after one is not taken for an escape.
var unicodeEscape = regexp.MustCompile(
	`\\\\|\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}|\\u[[:xdigit:]]{4}`,
)

// Readable returns a message for people to read. If it looks like JSON, each \u escape becomes its character, which
// does not change what the JSON means.
func Readable(message string) string {
	if strings.IndexAny(strings.TrimSpace(message), `{["`) != 0 {
		return message
	}
	return WithoutEscapes(message)
}

// WithoutEscapes is Readable for any text. It keeps the escapes that JSON needs, and those of invisible characters.
func WithoutEscapes(text string) string {
	if !strings.Contains(text, `\u`) {
		return text
	}
	mustStay := func(r rune) bool {
		return !unicode.IsGraphic(r) || r == '"' || r == '\\' || r == unicode.ReplacementChar
	}
	return unicodeEscape.ReplaceAllStringFunc(text, func(escape string) string {
		var character string
		_ = json.Unmarshal([]byte(`"`+escape+`"`), &character) // the pattern allows only valid ones
		if strings.ContainsFunc(character, mustStay) {
			return escape
		}
		return character
	})
}
