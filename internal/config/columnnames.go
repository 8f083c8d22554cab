package config

import (
	"slices"
	"strings"
	"unicode"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/hocon"
)

// maxColumnName is PostgreSQL's limit, past which it would cut a name without a word.
const maxColumnName = 63

func (l *loader) columnNames(block *hocon.Node) dlq.ColumnNames {
	if block == nil {
		return nil
	}
	if block.Kind != hocon.Object {
		l.Fail(block.Errorf("must be a block").Suggest("write column_names { error_message = err_desc }"))
		return nil
	}
	names := dlq.ColumnNames{}
	for _, entry := range block.Children {
		switch name := strings.TrimSpace(entry.Text); {
		case !slices.Contains(dlq.LetterColumns, entry.Key):
			l.Fail(
				entry.Errorf("is not a column of a dead letter").
					Suggest("put one of these on the left: %s", strings.Join(dlq.LetterColumns, ", ")).
					SuggestNearest(entry.Key, dlq.LetterColumns),
			)
		case entry.Kind != hocon.String || name == "" || len(name) > maxColumnName ||
			strings.ContainsFunc(name, unicode.IsControl):
			l.Fail(
				entry.Errorf("must be a column's name, of 1 to %d bytes", maxColumnName).Suggest("write %s = my_name", entry.Key),
			)
		case l.IsFilledIn(entry, name):
			names[entry.Key] = name
		}
	}
	for _, entry := range block.Children {
		for _, other := range dlq.LetterColumns {
			if other != entry.Key && strings.EqualFold(names.Of(other), names[entry.Key]) {
				l.Fail(entry.Errorf("is also the name of %s", other).Suggest("give each column its own name"))
			}
		}
	}
	return names
}
