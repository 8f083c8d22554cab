package builtin

import (
	"regexp"
	"strings"

	"github.com/spillway/spillway/internal/javaregex"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

var tableFilterSpec = transforms.Spec[tableFilterOptions]{
	Name:    "TableFilter",
	Summary: "Filters rows by the table that they come from.",
	New:     newTableFilter,
	Examples: []transforms.Example{{
		Summary: "Rows of other tables are filtered",
		Options: `table_pattern = "orders_\\d+"`,
		Input:   `{"id":1}`,
	}, {
		Summary: "Or only they pass",
		Options: `table_pattern = "orders_\\d+", pattern_mode = EXCLUDE`,
		Input:   `{"id":1}`,
		Output:  []string{`{"id":1}`},
	}},
}

type tableFilterOptions struct {
	Database *string `key:"database_pattern" help:"a regular expression for the whole of the database's name"`
	Schema   *string `key:"schema_pattern" help:"likewise for the schema"`
	Table    *string `key:"table_pattern" help:"likewise for the table"`
	Mode     string  `key:"pattern_mode" enum:"INCLUDE,EXCLUDE" default:"INCLUDE" help:"whether tables that match every pattern pass, or the others"`
}

// tableParts returns the database, the schema and the name of a row's table: t, db.t or db.schema.t. A topic's dots part nothing.
func tableParts(table, topic string) [3]string {
	switch parts := strings.SplitN(table, ".", 3); {
	case len(parts) == 1, table == topic:
		return [3]string{2: table}
	case len(parts) == 2:
		return [3]string{0: parts[0], 2: parts[1]}
	default:
		return [3]string(parts)
	}
}

func newTableFilter(options tableFilterOptions, _ transforms.Env) (transforms.Transform, error) {
	var patterns [3]*regexp.Regexp
	for i, pattern := range []*string{options.Database, options.Schema, options.Table} {
		var err error
		if pattern == nil {
			continue
		}
		if patterns[i], err = javaregex.CompileWhole(*pattern); err != nil {
			return nil, badOption([]string{"database_pattern", "schema_pattern", "table_pattern"}[i], "%v", err)
		}
	}
	if patterns == [3]*regexp.Regexp{} {
		return nil, badOption("table_pattern", "must be set, unless database_pattern or schema_pattern is")
	}
	return rowFilter(func(in row.Row, out transforms.Emitter) bool {
		matches := true
		for i, part := range tableParts(in.Table, out.Message().Topic) {
			matches = matches && (patterns[i] == nil || patterns[i].MatchString(part))
		}
		return matches == (options.Mode == "INCLUDE")
	}), nil
}
