package lookup

import (
	"errors"
	"strings"

	"github.com/spillway/spillway/row"
)

// template is a text with a {field} for each part of a key. A doubled brace stands for itself.
type template struct {
	// texts come before, between and after the fields.
	texts, fields []string
}

func parseTemplate(written string) (template, error) {
	t := template{texts: []string{""}}
	for written != "" {
		last := &t.texts[len(t.texts)-1]
		switch {
		case strings.HasPrefix(written, "${"):
			return t, errors.New("has a ${variable} that is not set; a field is written {name}")
		case strings.HasPrefix(written, "{{"), strings.HasPrefix(written, "}}"):
			*last += written[:1]
			written = written[2:]
		case written[0] == '{' || written[0] == '}':
			name, rest, closed := strings.Cut(written[1:], "}")
			if written[0] == '}' || !closed || name == "" || strings.Contains(name, "{") {
				return t, errors.New("has a brace that is no part of a {field}; double one that stands for itself")
			}
			t.texts = append(t.texts, "")
			t.fields = append(t.fields, name)
			written = rest
		default:
			*last += written[:1]
			written = written[1:]
		}
	}
	if len(t.fields) == 0 {
		return t, errors.New("must name a field of the row, as {name}")
	}
	return t, nil
}

// fill puts in the parts of a key, as spell writes them.
func (t template) fill(key []row.Value, spell func(part int, text string) string) string {
	var filled strings.Builder
	for i, value := range key {
		filled.WriteString(t.texts[i])
		filled.WriteString(spell(i, value.Text()))
	}
	filled.WriteString(t.texts[len(key)])
	return filled.String()
}
