package builtin

import (
	"cmp"
	"strings"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

var tableRenameSpec = transforms.Spec[tableRenameOptions]{
	Name:    "TableRename",
	Summary: "Changes the name of a row's table. This also changes the target that `${table_name}` chooses.",
	New:     newTableRename,
	Examples: []transforms.Example{
		{
			Summary:     "Only convert_case also changes the name of the database",
			Options:     `convert_case = LOWER, prefix = "ods_", replacements_with_regex = [{ replace_from = "_V\\d+$", replace_to = "" }]`,
			Table:       "Shop.ORDERS_V2",
			Input:       `{"id":1}`,
			OutputTable: "shop.ods_orders",
			Output:      []string{`{"id":1}`},
		},
	},
}

type tableRenameOptions struct {
	Case         string `key:"convert_case" enum:"UPPER,LOWER" help:"the new case for the names of the database, the schema and the table"`
	Replacements []struct {
		From string `key:"replace_from" required:"true" help:"a regular expression for a part of the table's name"`
		To   string `key:"replace_to" help:"the replacement for each match. In it, $1 stands for the pattern's first group, and all else is plain text"`
	} `key:"replacements_with_regex" help:"a list of replacements. Only the last one that matches the original name is applied"`
	Prefix string `key:"prefix" help:"text to put before the table's name"`
	Suffix string `key:"suffix" help:"text to put after the table's name"`
}

type tableRename struct {
	transforms.Unchanged
	name, qualifier nameRules
}

func newTableRename(options tableRenameOptions, _ transforms.Env) (transforms.Transform, error) {
	rules := nameRules{Case: options.Case, Prefix: options.Prefix, Suffix: options.Suffix}
	for _, r := range options.Replacements {
		rules.Replacements = append(rules.Replacements, nameReplacement{From: r.From, To: r.To, IsRegex: true})
	}
	return tableRename{name: rules, qualifier: nameRules{Case: options.Case}}, rules.compile()
}

// RouteTable renames a table. It keeps the old name if the rules would make it empty.
func (t tableRename) RouteTable(from row.TablePath) (row.TablePath, bool) {
	if from.Name == "" {
		return from, true
	}
	return row.TablePath{
		Database: t.qualifier.rename(from.Database),
		Schema:   t.qualifier.rename(from.Schema),
		Name:     cmp.Or(t.name.rename(from.Name), from.Name),
	}, true
}

var tableMergeSpec = transforms.Spec[tableMerge]{
	Name:    "TableMerge",
	Summary: "Merges several tables, such as shards, into one.",
	New: func(options tableMerge, _ transforms.Env) (transforms.Transform, error) {
		if strings.TrimSpace(options.Table) == "" {
			return nil, badOption("table", "cannot be empty")
		}
		return options, nil
	},
	Examples: []transforms.Example{{
		Summary:     "A row of a shard goes to the merged table",
		Options:     `database = shop, table = orders`,
		Table:       "shop_2.orders_17",
		Input:       `{"id":1}`,
		OutputTable: "shop.orders",
		Output:      []string{`{"id":1}`},
	}},
}

type tableMerge struct {
	transforms.Unchanged
	Database string `key:"database" help:"the database of the merged table. By default it has none"`
	Schema   string `key:"schema" help:"the schema of the merged table. By default it has none"`
	Table    string `key:"table" required:"true" help:"the name of the merged table"`
}

func (t tableMerge) RouteTable(row.TablePath) (row.TablePath, bool) {
	return row.TablePath{Database: t.Database, Schema: t.Schema, Name: t.Table}, true
}
