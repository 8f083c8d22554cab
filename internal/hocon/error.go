package hocon

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Error is a mistake in a file, or a warning about it.
type Error struct {
	Position
	// Key is the path of the value at fault, if there is one.
	Key        string
	Message    string
	Suggestion string
}

// Error returns "file:line: key: message; suggestion", without the parts that are empty.
func (e *Error) Error() string {
	text := e.Message
	if e.Key != "" {
		text = e.Key + ": " + text
	}
	if where := e.String(); where != "" {
		text = where + ": " + text
	}
	if e.Suggestion != "" {
		text += "; " + e.Suggestion
	}
	return text
}

// Suggest sets the suggestion and returns e.
func (e *Error) Suggest(format string, args ...any) *Error {
	e.Suggestion = fmt.Sprintf(format, args...)
	return e
}

// SuggestNearest suggests the known name that name may be a misspelling of, if there is one, and returns e.
func (e *Error) SuggestNearest(name string, known []string) *Error {
	if nearest := Nearest(name, known); nearest != "" {
		e.Suggestion = "did you mean " + nearest + "?"
	}
	return e
}

// Errors are several mistakes. errors.As finds the first as an *Error.
type Errors []*Error

func (e Errors) Error() string {
	lines := make([]string, len(e))
	for i, mistake := range e {
		lines[i] = mistake.Error()
	}
	return strings.Join(lines, "\n")
}

func (e Errors) Unwrap() []error {
	all := make([]error, len(e))
	for i, mistake := range e {
		all[i] = mistake
	}
	return all
}

// Nearest returns the known name that is most like name, or "" if none is close.
func Nearest(name string, known []string) string {
	name = spelling(name)
	best := ""
	bestDistance := max(2, len(name)/3) + 1
	for _, candidate := range known {
		other := spelling(candidate)
		if max(len(name)-len(other), len(other)-len(name)) >= bestDistance {
			continue
		}
		distance := levenshtein.ComputeDistance(name, other)
		if distance < bestDistance && distance < max(len(name), len(other)) {
			best = candidate
			bestDistance = distance
		}
	}
	return best
}

var withoutSeparators = strings.NewReplacer("_", "", "-", "", ".", "")

// spelling makes batchSize, batch.size and BATCH_SIZE alike.
func spelling(name string) string { return withoutSeparators.Replace(strings.ToLower(name)) }
