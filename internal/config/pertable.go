package config

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/expr/javaregex"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/transforms"
)

// perTableOptions say which tables a transform's block is for.
type perTableOptions struct {
	Match   *string       `key:"table_match_regex"`
	Entries []*hocon.Node `key:"table_transform" split:"false"`
}

type tableEntryOptions struct {
	Path string `key:"table_path" required:"true" help:"the table, such as shop.orders"`
}

// variant is a link, and the options that it was made of.
type variant struct {
	chain.Link
	block *hocon.Node
	// table is set for an entry of table_transform.
	table string
}

// variants makes a link of each entry of table_transform, one of the block's own options, and one that passes
// the other tables. They stand side by side, and each table is taken by exactly one.
func (l *loader) variants(name string, block *hocon.Node) (variants []variant) {
	var options perTableOptions
	if !l.Decode(block, &options, func(...*hocon.Error) {}) {
		return nil
	}
	listed := map[string]bool{}
	for _, entry := range options.Entries {
		var own tableEntryOptions
		if !l.Decode(entry, &own, func(...*hocon.Error) {}) || !l.IsFilledIn(hocon.At(entry, "table_path"), own.Path) {
			continue
		}
		if listed[own.Path] {
			l.Fail(
				hocon.At(entry, "table_path").Errorf("an earlier entry is for this table too").Suggest("use a second transform"),
			)
		}
		link, err := l.build(name, l.unshade(entry), &tableEntryOptions{})
		if err != nil {
			l.blame(entry, err)
		}
		link.Takes = func(table string) bool { return table == own.Path }
		listed[own.Path] = true
		variants = append(variants, variant{Link: link, block: entry, table: own.Path})
	}

	pattern := l.tablePattern(block, options.Match)
	isOwn := func(table string) bool { return !listed[table] && (pattern == nil || pattern.MatchString(table)) }
	passing := variant{Link: chain.Link{Name: name, Transform: transforms.Unchanged{}}, block: block}
	link, err := l.build(name, block, &transformOptions{})
	if unknown, _ := hocon.Decode(block, &transformOptions{}); err != nil && len(unknown) == 0 && len(listed) > 0 &&
		pattern == nil {
		link = passing.Link // the block has nothing but its entries
	} else if err != nil {
		l.blame(block, err)
	}
	if pattern != nil || len(listed) > 0 {
		link.Takes = isOwn
	}
	variants = append(variants, variant{Link: link, block: block})
	if pattern == nil {
		return variants
	}
	passing.Takes = func(table string) bool { return !listed[table] && !isOwn(table) }
	return append(variants, passing)
}

// withDiversions puts a Diverter's second link before its own.
func withDiversions(variants []variant) (all []variant) {
	for _, v := range variants {
		if diverter, diverts := v.Transform.(transforms.Diverter); diverts {
			second := v
			second.Transform, second.Into = diverter.Diversion()
			if second.Transform != nil {
				all = append(all, second)
			}
		}
		all = append(all, v)
	}
	return all
}

// tablePattern returns nil for every table.
func (l *loader) tablePattern(block *hocon.Node, written *string) *regexp.Regexp {
	if written == nil || slices.Contains([]string{".*", ".+", "^.*$", "^.+$"}, *written) {
		return nil
	}
	pattern, err := javaregex.CompileWhole(*written)
	if err != nil {
		l.Fail(hocon.At(block, "table_match_regex").Errorf("%v", err))
	}
	return pattern
}

// warnOfUnmatched points at options that apply to no row, since a misspelt table would pass unchanged.
func (l *loader) warnOfUnmatched(v variant, in []chain.Flow) {
	var tables []string
	for _, flow := range in {
		if !flow.Known() || v.Takes == nil || v.Diverts() || v.Takes(flow.Table.String()) {
			return
		}
		tables = append(tables, flow.Table.String())
	}
	slices.Sort(tables)
	tables = slices.Compact(tables)
	known := "the tables here are " + strings.Join(tables, ", ")
	switch pattern := v.block.Get("table_match_regex"); {
	case v.table != "":
		l.Warn(
			hocon.At(v.block, "table_path").
				Errorf("names a table that does not reach this transform").
				Suggest("%s", known).
				SuggestNearest(v.table, tables),
		)
	case pattern != nil && v.Transform != transforms.Unchanged{}:
		l.Warn(pattern.Errorf("matches no table that reaches this transform, apart from those in table_transform").
			Suggest("%s", known))
	}
}
