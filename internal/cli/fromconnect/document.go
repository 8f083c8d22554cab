package fromconnect

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/row/jsonscan"
)

// block is a part of a job file.
type block []line

// line is one of a job file's, with where it comes from.
type line struct {
	text string
	// standIn, unless empty, is the line with plain values for its references. It lets the file be checked on a
	// machine that does not have the secrets.
	standIn string
	// origin is the connector's setting that the line is made of.
	origin string
}

// value is the right side of a line.
type value struct{ text, standIn string }

func quote(text string) string { return string(jsonscan.AppendQuoted(nil, text)) }

func quoted(text string) value { return value{text: quote(text)} }

func word(text string) value { return value{text: text} }

func list(items []string) value {
	var all []string
	for _, item := range items {
		all = append(all, quote(item))
	}
	return word("[" + strings.Join(all, ", ") + "]")
}

var plainKey = regexp.MustCompile(`^[A-Za-z][\w.]*$`)

func (b *block) set(key string, v value, origin string) {
	if !plainKey.MatchString(key) {
		key = quote(key)
	}
	l := line{text: key + " = " + v.text, origin: origin}
	if v.standIn != "" {
		l.standIn = key + " = " + v.standIn
	}
	*b = append(*b, l)
}

const commentWidth = 104

func (b *block) comment(text string) {
	current := "#"
	for word := range strings.FieldsSeq(inspect.Printable(text)) {
		if len(current)+len(word) > commentWidth && current != "#" {
			*b = append(*b, line{text: current})
			current = "#"
		}
		current += " " + word
	}
	*b = append(*b, line{text: current})
}

// nest adds a block between an opening and a closing line, unless it is empty.
func (b *block) nest(opening string, inner block, closing string) {
	if len(inner) == 0 {
		return
	}
	*b = append(*b, line{text: opening})
	for _, l := range inner {
		l.text = "  " + l.text
		*b = append(*b, l)
	}
	*b = append(*b, line{text: closing})
}

func (b block) text(standIns bool) string {
	var text strings.Builder
	for _, l := range b {
		if standIns && l.standIn != "" {
			l.text = l.standIn
		}
		text.WriteString(l.text + "\n")
	}
	return text.String()
}

func (b block) has(key string) bool {
	return slices.ContainsFunc(b, func(l line) bool { return strings.HasPrefix(l.text, key+" = ") })
}
