package dlq

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"
)

// search is a text in lower case, which an erase looks for. If it is empty, it finds nothing.
type search string

func newSearch(text string) search { return search(strings.ToLower(text)) }

var jsonEscapes = regexp.MustCompile(`(?:\\u[[:xdigit:]]{4}|\\["\\/bfnrt])+`)

// unescape needs no valid JSON around the escapes, as many letters have none.
func unescape(text string) string {
	return jsonEscapes.ReplaceAllStringFunc(text, func(escapes string) (plain string) {
		_ = json.Unmarshal([]byte(`"`+escapes+`"`), &plain) // the pattern allows only valid ones
		return plain
	})
}

func (s search) isIn(texts ...string) bool {
	// A document in a JSON string is escaped twice.
	const deepest = 2
	return s != "" && slices.ContainsFunc(texts, func(text string) bool {
		for depth := 0; !strings.Contains(strings.ToLower(text), string(s)); depth++ {
			if depth == deepest || !strings.Contains(text, `\`) {
				return false
			}
			text = unescape(text)
		}
		return true
	})
}

func (s search) isInMessage(o *Original) bool {
	isInHeader := func(h MessageHeader) bool { return s.isIn(h.Key, string(h.Value)) }
	return s.isIn(string(o.Key), string(o.Value)) || slices.ContainsFunc(o.Headers, isInHeader)
}

func (s search) isInLetter(l *Letter) bool {
	return s.isIn(l.TablePath, string(l.Code), l.Message, l.Stacktrace) ||
		l.Original != nil && s.isInMessage(l.Original)
}

var inJSONString = strings.NewReplacer(`"`, `\"`, `\`, `\\`)

// Spellings returns a text as it is, and in each way that JSON may spell it.
func Spellings(text string) []string {
	quoted := inJSONString.Replace(text)
	spellings := []string{text, asJSONEscapes(text), quoted, asJSONEscapes(quoted)}
	slices.Sort(spellings)
	return slices.Compact(spellings)
}

// asJSONEscapes spells text as the many producers do that keep their JSON to ASCII.
func asJSONEscapes(text string) string {
	var escaped strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < 0x80 {
			escaped.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	return escaped.String()
}
