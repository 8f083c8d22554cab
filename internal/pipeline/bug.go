package pipeline

import (
	"errors"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/row"
)

// judgeBug applies on_panic to a transform's panic or unclassified error.
func (r *Reader) judgeBug(failure *chain.StepRejection, input row.Row) *chain.StepRejection {
	judged := *failure
	if !r.options.ShowsData {
		judged.Bug = errors.New(withoutValues(failure.Bug.Error(), input))
	}
	if r.options.RejectOnPanic {
		judged.Bug = nil
		judged.Rejection = &row.Rejection{
			Code:    row.RuleError,
			Message: failure.Plugin + " failed on this row",
			Detail:  failure.Bug.Error(),
			Cause:   failure.Bug,
		}
	}
	return &judged
}

// withoutValues blanks the row's values in an error's text, whose other words are needed to find the bug.
func withoutValues(text string, input row.Row) string {
	const shortest = 3 // blanking less would garble the text and hide nothing
	var values []string
	for _, value := range input.Values {
		// The parts count too, since a transform may have taken a value apart.
		parts := strings.FieldsFunc(value.Text(), func(r rune) bool { return strings.ContainsRune("\"{}[]:,", r) })
		for _, part := range append(parts, value.Text()) {
			if len(part) >= shortest && strings.Contains(text, part) {
				values = append(values, part)
			}
		}
	}
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	for _, value := range values {
		text = strings.ReplaceAll(text, value, "***")
	}
	return text
}
