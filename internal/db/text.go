package db

import (
	"strings"
	"unicode/utf8"
)

// IsStorable reports whether every server can hold text as it is.
func IsStorable(text string) bool { return utf8.ValidString(text) && strings.IndexByte(text, 0) < 0 }

// Storable returns at most the given number of characters of text, with U+FFFD for each that some server would refuse.
func Storable(text string, chars int) string {
	text = CutChars(text, chars)
	if IsStorable(text) {
		return text
	}
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

// CutChars returns at most the given number of characters of text.
func CutChars(text string, chars int) string {
	if len(text) <= chars {
		return text
	}
	for at := range text {
		if chars == 0 {
			return text[:at]
		}
		chars--
	}
	return text
}

// CutBytes returns as many whole characters of text as fit in size bytes.
func CutBytes(text string, size int) string {
	if len(text) <= size {
		return text
	}
	for size > 0 && !utf8.RuneStart(text[size]) {
		size--
	}
	return text[:size]
}

// IsASCII reports whether text has only ASCII characters.
func IsASCII(text string) bool {
	var bits byte
	for i := range len(text) {
		bits |= text[i]
	}
	return bits < utf8.RuneSelf
}

// IsPrintableASCII is like IsASCII, but false for a control character too.
func IsPrintableASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}
