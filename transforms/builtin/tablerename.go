package builtin

import (
	"cmp"
	"strings"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

var tableRenameSpec = transforms.Spec[tableRenameOptions]{
	Name:    "TableRename",
	Summary: "Renames the table that rows come from, and so the one that `${table_name}` sends them to.",
	New:     newTableRename,
	Examples: []transforms.Example{
		{
			Summary:     "Of the rules, only convert_case also changes the database",
			Options:     `convert_case = LOWER, prefix = "ods_", replacements_with_regex = [{ replace_from = "_V\\d+$", replace_to = "" }]`,
			Table:       "Shop.ORDERS_V2",
			Input:       `{"id":1}`,
			OutputTable: "shop.ods_orders",
			Output:      []string{`{"id":1}`},
		},
	},
}

type tableRenameOptions struct {
	Case         string `key:"convert_case" enum:"UPPER,LOWER" help:"the case of the database, the schema and the table"`
	Replacements []struct {
		From string `key:"replace_from" required:"true" help:"a regular expression for a part of the table's name"`
		To   string `key:"replace_to" help:"what takes the place of each match, as it is written but for the $1 of a group"`
	} `key:"replacements_with_regex" help:"a list, of which the last that matches the name as it came applies"`
	Prefix string `key:"prefix" help:"put before the table's name"`
	Suffix string `key:"suffix" help:"put after it"`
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
	Summary: "Gives the rows of several tables one table.",
	New: func(options tableMerge, _ transforms.Env) (transforms.Transform, error) {
		if strings.TrimSpace(options.Table) == "" {
			return nil, badOption("table", "cannot be empty")
		}
		return options, nil
	},
	Examples: []transforms.Example{{
		Summary:     "A shard's rows go to the whole",
		Options:     `database = shop, table = orders`,
		Table:       "shop_2.orders_17",
		Input:       `{"id":1}`,
		OutputTable: "shop.orders",
		Output:      []string{`{"id":1}`},
	}},
}

type tableMerge struct {
	transforms.Unchanged
	Database string `key:"database" help:"the new table's database; by default none"`
	Schema   string `key:"schema" help:"likewise its schema"`
	Table    string `key:"table" required:"true" help:"its name"`
}

func (t tableMerge) RouteTable(row.TablePath) (row.TablePath, bool) {
	return row.TablePath{Database: t.Database, Schema: t.Schema, Name: t.Table}, true
}
