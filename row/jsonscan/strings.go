package jsonscan

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// plain marks the bytes that stand for themselves inside a string.
var plain = func() (table [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// The escapes of one letter, and what each stands for.
const (
	escapeLetters = `"\/bfnrt`
	escapedBytes  = "\"\\/\b\f\n\r\t"
)

const unicodeEscapeSize = len(`\u0000`)

func (s *Scanner) quoted() Token {
	text := s.text
	start := s.pos + 1
	escaped := false
	for i := start; ; {
		for i < len(text) && plain[text[i]] {
			i++
		}
		if i >= len(text) {
			return s.fail(start-1, "a string that is never closed")
		}
		switch c := text[i]; {
		case c == '"':
			s.pos = i + 1
			return Token{Kind: String, raw: text[start:i], escaped: escaped}
		case c == '\\':
			r, size := readEscape(text[i:])
			if size == 0 {
				return s.fail(i, "a bad escape")
			}
			if utf16.IsSurrogate(r) {
				return s.fail(i, "half of a surrogate pair")
			}
			escaped = true
			i += size
		case c < ' ':
			return s.fail(i, "a control character in a string")
		default:
			_, size := utf8.DecodeRuneInString(text[i:])
			if size == 1 {
				return s.fail(i, "invalid UTF-8")
			}
			i += size
		}
	}
}

// readEscape decodes the escape that text starts with, joining a surrogate pair. A bad one has size 0.
func readEscape(text string) (r rune, size int) {
	if len(text) > 1 {
		if i := strings.IndexByte(escapeLetters, text[1]); i >= 0 {
			return rune(escapedBytes[i]), 2
		}
	}
	r, ok := readUnicodeEscape(text)
	if !ok {
		return 0, 0
	}
	if utf16.IsSurrogate(r) {
		low, _ := readUnicodeEscape(text[unicodeEscapeSize:])
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			return pair, 2 * unicodeEscapeSize
		}
	}
	return r, unicodeEscapeSize
}

func readUnicodeEscape(text string) (rune, bool) {
	if len(text) < unicodeEscapeSize || text[:2] != `\u` {
		return 0, false
	}
	unit, err := strconv.ParseUint(text[2:unicodeEscapeSize], 16, 16)
	return rune(unit), err == nil
}

func unescape(raw string) string {
	var text strings.Builder
	text.Grow(len(raw))
	for {
		i := strings.IndexByte(raw, '\\')
		if i < 0 {
			text.WriteString(raw)
			return text.String()
		}
		r, size := readEscape(raw[i:])
		text.WriteString(raw[:i])
		text.WriteRune(r)
		raw = raw[i+size:]
	}
}

// AppendQuoted appends text as a JSON string. JSON cannot hold a byte that is not UTF-8, so such a
// byte becomes U+FFFD.
func AppendQuoted(dst []byte, text string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for _, r := range text {
		if r >= ' ' && r != '"' && r != '\\' {
			dst = utf8.AppendRune(dst, r)
		} else if i := strings.IndexRune(escapedBytes, r); i >= 0 {
			dst = append(dst, '\\', escapeLetters[i])
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hex[r>>4], hex[r&0xf])
		}
	}
	return append(dst, '"')
}
