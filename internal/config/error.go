package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/hocon"
)

// Error is a job file, or an -i argument, that cannot be used. It never quotes a password.
type Error struct {
	// Mistakes has at least one entry, and is in the order of the file.
	Mistakes []*hocon.Error
	// Warnings often explain the mistakes: a required key is missing because it is misspelt.
	Warnings []string
	// Files are those that the file includes or names, as far as it could be read.
	Files []hocon.File
}

// Error returns a line for each mistake, and then for each warning.
func (e *Error) Error() string {
	lines := []string{hocon.Errors(e.Mistakes).Error()}
	for _, warning := range e.Warnings {
		lines = append(lines, "warning: "+warning)
	}
	return strings.Join(lines, "\n")
}

// inFileOrder sorts messages and drops repeats: the global error handler is read once for each stage.
func inFileOrder(messages []*hocon.Error) []*hocon.Error {
	seen := map[hocon.Error]bool{}
	var distinct []*hocon.Error
	for _, message := range messages {
		if !seen[*message] {
			seen[*message] = true
			distinct = append(distinct, message)
		}
	}
	slices.SortStableFunc(distinct, func(a, b *hocon.Error) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return distinct
}
