package format

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// The patterns here match a statement in which each text has been replaced by its number in quotes.
var (
	// definition ends at the first comma that is not in brackets.
	definition      = regexp.MustCompile(`(?:[^,()]|\([^)]*\))+`)
	constantDefault = regexp.MustCompile(`(?i)\bDEFAULT\s*(?:(b|n|_\w+)?\s*'(\d+)'|([-+]?[\d.]+|TRUE|FALSE)(?:\s|$))`)
	notNull         = regexp.MustCompile(`(?i)\bNOT\s+NULL\b`)
	computed        = regexp.MustCompile(`(?i)\b(DEFAULT|AUTO_INCREMENT|AS)\b`)
	numberType      = regexp.MustCompile(`(?i)^\s*(\w*int|integer|bool|boolean|bit|decimal|numeric|float|double)\b`)
	textType        = regexp.MustCompile(`(?i)^\s*(\w*char|\w*text|set)\b`)
	firstMember     = regexp.MustCompile(`(?i)^\s*enum\s*\(\s*'(\d+)'`)
)

// escapes are by the quote that a text is in.
var escapes = map[byte]*regexp.Regexp{
	'\'': regexp.MustCompile(`(?s)\\.|''`),
	'"':  regexp.MustCompile(`(?s)\\.|""`),
}

// longestDefault is in bytes.
const longestDefault = 1000

// defaultIn returns the constant that MySQL gives to the stored rows, from what follows an added column's name.
func defaultIn(rest string, texts []string) (value string, isConstant bool) {
	rest = definition.FindString(" " + rest)
	textAt := func(number string) (string, bool) {
		place, err := strconv.Atoi(number)
		if err != nil || place >= len(texts) {
			return "", false
		}
		quoted := texts[place]
		text := escapes[quoted[0]].ReplaceAllStringFunc(quoted[1:len(quoted)-1], unescapeDefault)
		return text, len(text) <= longestDefault && utf8.ValidString(text) && !strings.Contains(text, "\x00")
	}
	constant := constantDefault.FindStringSubmatch(rest)
	switch {
	case constant != nil && strings.EqualFold(constant[1], "b"):
		digits, _ := textAt(constant[2])
		bits, err := strconv.ParseUint(digits, 2, 64)
		return strconv.FormatUint(bits, 10), err == nil
	case constant != nil && constant[2] != "":
		if text, isText := textAt(constant[2]); isText {
			return text, true
		}
	case constant != nil:
		return strings.NewReplacer("TRUE", "1", "FALSE", "0").Replace(strings.ToUpper(constant[3])), true
	case !notNull.MatchString(rest) || computed.MatchString(rest):
	case numberType.MatchString(rest):
		return "0", true
	case textType.MatchString(rest):
		return "", true
	case firstMember.MatchString(rest):
		if text, isText := textAt(firstMember.FindStringSubmatch(rest)[1]); isText {
			return text, true
		}
	}
	return "", false
}

// unescapeDefault reads a doubled quote, or a backslash and a character, as MySQL does.
func unescapeDefault(pair string) string {
	if place := strings.IndexByte("0bnrtZ", pair[1]); place >= 0 {
		return string("\x00\b\n\r\t\x1a"[place])
	}
	if pair == `\%` || pair == `\_` {
		return pair
	}
	return pair[1:]
}
