package dlq

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"
)

// search is the layouts of a text in lower case, which an erase looks for. If it is empty, it finds nothing.
type search []string

func newSearch(text string) search {
	if text == "" {
		return nil
	}
	return layouts(strings.ToLower(text))
}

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
	return len(s) > 0 && slices.ContainsFunc(texts, func(text string) bool {
		for depth := 0; !s.isPartOf(strings.ToLower(text)); depth++ {
			if depth == deepest || !strings.Contains(text, `\`) {
				return false
			}
			text = unescape(text)
		}
		return true
	})
}

func (s search) isPartOf(text string) bool {
	return slices.ContainsFunc(s, func(layout string) bool { return strings.Contains(text, layout) })
}

func (s search) isInMessage(o *Original) bool {
	isInHeader := func(h MessageHeader) bool { return s.isIn(h.Key, string(h.Value)) }
	return s.isIn(string(o.Key), string(o.Value)) || slices.ContainsFunc(o.Headers, isInHeader)
}

func (s search) isInLetter(l *Letter) bool {
	return slices.Contains(s, l.ID) || s.isIn(l.TablePath, string(l.Code), l.Message, l.Stacktrace) ||
		l.Original != nil && s.isInMessage(l.Original)
}

var inJSONString = strings.NewReplacer(`"`, `\"`, `\`, `\\`)

// Spellings returns a text as it is, and in each way that JSON may spell it.
func Spellings(text string) (spellings []string) {
	for _, layout := range layouts(text) {
		quoted := inJSONString.Replace(layout)
		spellings = append(spellings, layout, AsJSONEscapes(layout), quoted, AsJSONEscapes(quoted))
	}
	slices.Sort(spellings)
	return slices.Compact(spellings)
}

var (
	// jsonName is the end of a member's name. insideName is the same, in a text that starts within that name.
	jsonName   = regexp.MustCompile(`"\s*:`)
	insideName = regexp.MustCompile(`^[^"]*"\s*:`)
	jsonToken  = regexp.MustCompile(`"(?:[^"\\]|\\.)*"?|[:,]|\s+`)
)

// layouts returns a text, and if it is a piece of JSON, that piece with the spaces that producers commonly write.
// The console indents a message, so what people copy from it has other spaces than the message has.
func layouts(text string) []string {
	all := []string{text}
	if !jsonName.MatchString(text) {
		return all
	}
	lead := ""
	if insideName.MatchString(text) {
		lead = `"`
	}
	for _, spaced := range []map[string]string{{}, {":": ": ", ",": ", "}, {":": " : "}} {
		layout := jsonToken.ReplaceAllStringFunc(lead+text, func(token string) string {
			if token[0] == '"' {
				return token
			}
			return cmp.Or(spaced[token], strings.TrimSpace(token))
		})
		if layout = strings.TrimSpace(layout[len(lead):]); !slices.Contains(all, layout) {
			all = append(all, layout)
		}
	}
	return all
}

// AsJSONEscapes spells text as the many producers do that keep their JSON to ASCII.
func AsJSONEscapes(text string) string {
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
