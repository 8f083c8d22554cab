package pipeline

import (
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/row"
)

// TableRule says what a sink takes of one table. It is applied to the rows that leave the chain.
type TableRule struct {
	Excluded, FiltersTombstones bool
	Hidden                      HiddenFields
}

// maxRules bounds the cache when messages have ever new tables or shapes.
const maxRules = 4096

// ruleAddress is all that the treatment of a row depends on.
type ruleAddress struct {
	sink         int
	topic, table string
	shape        *row.Schema
}

// boundRule is a rule for the rows of one shape. Its view is nil if they stay as they are.
type boundRule struct {
	TableRule
	view *view
}

func (r *Reader) ruleFor(source *Source, out *chain.Output) boundRule {
	ruleOf := r.options.Sinks[out.Sink].RuleOf
	if ruleOf == nil {
		return boundRule{}
	}
	at := ruleAddress{sink: out.Sink, topic: source.Record.Topic, table: out.Table, shape: out.Schema}
	rule, known := r.rules[at]
	if known {
		return rule
	}
	rule.TableRule = ruleOf(&r.options.Source.Feeds[source.Feed], row.ParseTablePath(at.table, at.topic))
	if out.Schema != format.BareKey {
		rule.view = rule.Hidden.viewOf(out.Schema)
	}
	if r.rules == nil || len(r.rules) >= maxRules {
		r.rules = map[ruleAddress]boundRule{}
	}
	at.table = strings.Clone(at.table) // it may point into a message, which the cache must not keep alive
	r.rules[at] = rule
	return rule
}

// applyRules takes from the rows, from first on, what their sinks must not get.
func (r *Reader) applyRules(source *Source, rows []chain.Output, first int) []chain.Output {
	if !r.hasRules {
		return rows
	}
	kept := rows[:first]
	for _, out := range rows[first:] {
		rule := r.ruleFor(source, &out)
		if rule.Excluded || rule.FiltersTombstones && source.IsTombstone() {
			continue
		}
		if rule.view != nil {
			rule.view.apply(&out.Row)
		}
		kept = append(kept, out)
	}
	return kept
}

// isExcluded reports whether every sink that a source row's table leads to excludes it. Nobody wants a letter of such
// a row. It is false for an event that is too broken to name its table.
func (r *Reader) isExcluded(source Source) bool {
	feed := &r.options.Source.Feeds[source.Feed]
	if !r.hasRules || source.Row.Table == "" && feed.Table == "" && feed.Format.NamesTables() {
		return false
	}
	keys := r.routeTable(source)
	isTaken := func(key chain.Output) bool { return !r.ruleFor(&source, &key).Excluded }
	return len(keys) > 0 && !slices.ContainsFunc(keys, isTaken)
}
