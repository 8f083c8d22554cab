package config

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/spillway/spillway/internal/hocon"
)

// LetterColumns are the columns of an error table or file, in order.
var LetterColumns = strings.Fields(`error_stage plugin_type plugin_name source_table_path job_id error_message exception_class
	stacktrace original_data occur_time error_id error_code error_field error_count native_code
	source_topic source_partition source_offset source_index source_timestamp`)

// ColumnNames holds the user's names for some of LetterColumns.
type ColumnNames map[string]string

// Of returns what one of LetterColumns is called.
func (n ColumnNames) Of(column string) string { return cmp.Or(n[column], column) }

// maxColumnName is PostgreSQL's limit, past which it would cut a name without a word.
const maxColumnName = 63

func (l *loader) columnNames(block *hocon.Node) ColumnNames {
	if block == nil {
		return nil
	}
	if block.Kind != hocon.Object {
		l.fail(block.Errorf("must be a block").Suggest("write column_names { error_message = err_desc }"))
		return nil
	}
	names := ColumnNames{}
	for _, entry := range block.Children {
		switch name := strings.TrimSpace(entry.Text); {
		case !slices.Contains(LetterColumns, entry.Key):
			l.fail(entry.Errorf("is not a column of a dead letter").Suggest("put one of these on the left: %s", strings.Join(LetterColumns, ", ")).
				SuggestNearest(entry.Key, LetterColumns))
		case entry.Kind != hocon.String || name == "" || len(name) > maxColumnName || strings.ContainsFunc(name, unicode.IsControl):
			l.fail(entry.Errorf("must be a column's name, of 1 to %d bytes", maxColumnName).Suggest("write %s = my_name", entry.Key))
		case l.isFilledIn(entry, name):
			names[entry.Key] = name
		}
	}
	for _, entry := range block.Children {
		for _, other := range LetterColumns {
			if other != entry.Key && strings.EqualFold(names.Of(other), names[entry.Key]) {
				l.fail(entry.Errorf("is also the name of %s", other).Suggest("give each column its own name"))
			}
		}
	}
	return names
}
