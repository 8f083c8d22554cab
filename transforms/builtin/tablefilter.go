package builtin

import (
	"regexp"

	"github.com/spillway/spillway/internal/expr/javaregex"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

var tableFilterSpec = transforms.Spec[tableFilterOptions]{
	Name:    "TableFilter",
	Summary: "Filters all rows of some tables. The sink does not create those tables either.",
	New:     newTableFilter,
	Examples: []transforms.Example{{
		Summary: "Rows of other tables are filtered",
		Options: `table_pattern = "orders_\\d+"`,
		Table:   "shop.users",
		Input:   `{"id":1}`,
	}, {
		Summary: "EXCLUDE passes only those",
		Options: `table_pattern = "orders_\\d+", pattern_mode = EXCLUDE`,
		Table:   "shop.users",
		Input:   `{"id":1}`,
		Output:  []string{`{"id":1}`},
	}},
}

type tableFilterOptions struct {
	Database *string `key:"database_pattern" help:"a regular expression that must match the whole name of the database"`
	Schema   *string `key:"schema_pattern" help:"a regular expression that must match the whole name of the schema"`
	Table    *string `key:"table_pattern" help:"a regular expression that must match the whole name of the table"`
	Mode     string  `key:"pattern_mode" enum:"INCLUDE,EXCLUDE" default:"INCLUDE" help:"a table matches if it matches every pattern that you set. INCLUDE keeps only the tables that match, and EXCLUDE keeps only the others"`
}

type tableFilter struct {
	transforms.Unchanged
	patterns [3]*regexp.Regexp
	include  bool
}

func newTableFilter(options tableFilterOptions, _ transforms.Env) (transforms.Transform, error) {
	var patterns [3]*regexp.Regexp
	for i, pattern := range []*string{options.Database, options.Schema, options.Table} {
		var err error
		if pattern == nil {
			continue
		}
		patterns[i], err = javaregex.CompileWhole(*pattern)
		if err != nil {
			return nil, badOption([]string{"database_pattern", "schema_pattern", "table_pattern"}[i], "%v", err)
		}
	}
	if patterns == [3]*regexp.Regexp{} {
		return nil, badOption("table_pattern", "must be set, unless database_pattern or schema_pattern is")
	}
	return tableFilter{patterns: patterns, include: options.Mode == "INCLUDE"}, nil
}

func (t tableFilter) RouteTable(from row.TablePath) (row.TablePath, bool) {
	matches := true
	for i, part := range []string{from.Database, from.Schema, from.Name} {
		matches = matches && (t.patterns[i] == nil || t.patterns[i].MatchString(part))
	}
	return from, from.Name == "" || matches == t.include
}
