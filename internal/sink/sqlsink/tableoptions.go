package sqlsink

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/row"
)

// TableOption is one block of table_options. What it leaves nil or empty stays as it is.
type TableOption struct {
	// Match is anchored at both ends.
	Match *regexp.Regexp
	// Include and Exclude are never both set.
	Include, Exclude bool
	Parts            []string
	SchemaName       string
	Keys             []string
	WriteMode        WriteMode
	MergeNamesakes   *bool
	Hidden           pipeline.HiddenFields
}

// Matches tries the table's full name, each end of that which begins after a dot, and the name without its schema.
func (o *TableOption) Matches(table row.TablePath) bool {
	for name, more := table.String(), true; more; _, name, more = strings.Cut(name, ".") {
		if o.Match.MatchString(name) {
			return true
		}
	}
	table.Schema = ""
	return o.Match.MatchString(table.String())
}

// For returns the route of one table. Each block that matches it is applied, in order.
func (r *Route) For(table row.TablePath) *Route {
	for i := range r.Options {
		if option := &r.Options[i]; option.Matches(table) {
			r = r.With(option)
		}
	}
	return r
}

// With returns a copy of the route that has a block's options.
func (r *Route) With(o *TableOption) *Route {
	next := *r
	switch {
	case len(o.Parts) == 1: // a bare name stays in the schema that the route gives
		next.Parts = slices.Concat(r.Parts[:len(r.Parts)-1], o.Parts)
	case len(o.Parts) > 1:
		next.Parts = o.Parts
		next.SchemaName = ""
	}
	next.isRenamed = r.isRenamed || o.Parts != nil
	next.SchemaName = cmp.Or(o.SchemaName, next.SchemaName)
	next.WriteMode = cmp.Or(o.WriteMode, r.WriteMode)
	next.MergeNamesakes = *cmp.Or(o.MergeNamesakes, &r.MergeNamesakes)
	if o.Keys != nil {
		next.Keys = o.Keys
	}
	next.Hidden.Ignored = slices.Concat(r.Hidden.Ignored, o.Hidden.Ignored)
	next.Hidden.Masked = slices.Concat(r.Hidden.Masked, o.Hidden.Masked)
	return &next
}

// Excludes goes by the last matching block that includes or excludes. The first of all such blocks decides for the
// tables that none matches: a list that begins by including some leaves out the rest.
func (r *Route) Excludes(table row.TablePath) bool {
	first := slices.IndexFunc(r.Options, func(o TableOption) bool { return o.Include || o.Exclude })
	excluded := first >= 0 && r.Options[first].Include
	for i := range r.Options {
		if o := &r.Options[i]; (o.Include || o.Exclude) && o.Matches(table) {
			excluded = o.Exclude
		}
	}
	return excluded
}

// Variants returns the route, and what each block alone makes of it. So it has every key and every write mode.
func (r *Route) Variants() []*Route {
	variants := []*Route{r}
	for i := range r.Options {
		variants = append(variants, r.With(&r.Options[i]))
	}
	return variants
}

// placements returns a route for each way in which the blocks, alone or together, may name a table.
func (r *Route) placements() []*Route {
	routes := []*Route{r}
	for i := range r.Options {
		for _, before := range routes {
			next := before.With(&r.Options[i])
			isSame := func(known *Route) bool {
				return known.SchemaName == next.SchemaName && slices.Equal(known.Parts, next.Parts)
			}
			if !slices.ContainsFunc(routes, isSame) {
				routes = append(routes, next)
			}
		}
	}
	return routes
}

// RuleOf says what the pipeline must keep from the sink, of one table's rows.
func (s *Settings) RuleOf(feed *pipeline.Feed, table row.TablePath) pipeline.TableRule {
	r := s.Route.For(table)
	return pipeline.TableRule{
		Excluded: s.Route.Excludes(table),
		// Under delete_on_tombstone the sink rejects a tombstone that it has no key for.
		FiltersTombstones: !r.IsKeyed(feed) && !s.DeleteOnTombstone,
		Hidden:            r.Hidden,
	}
}

// refuseHiddenKey fails if rows would be matched on a field that the table must not get. Masked keys would all be
// equal, and one that is left out would be read from the record's key.
func (t *target) refuseHiddenKey(key []string) error {
	for _, name := range key {
		if t.Hidden.Hides(append(avroNames(name), name)...) {
			return retry.Permanent(fmt.Errorf("table_options masks or leaves out %s, which is in the key of table %s; "+
				"keep the field, or name another key in that block's primary_keys", name, t))
		}
	}
	return nil
}

// refuseHiddenColumns is refuseHiddenKey for a table that exists. There any unique key would have masks clash.
func (t *target) refuseHiddenColumns(table *db.Table, key []int) error {
	if t.Hidden.IsEmpty() {
		return nil
	}
	if err := t.refuseHiddenKey(table.Names(key)); err != nil {
		return err
	}
	for _, unique := range table.UniqueKeys {
		for _, name := range table.Names(unique.Columns) {
			if t.Hidden.Masks(append(avroNames(name), name)...) {
				return retry.Permanent(fmt.Errorf("table_options masks %s, which is in a unique key of table %s, and all "+
					"masked values are equal; drop that key, or use ignore_fields", name, t))
			}
		}
	}
	return nil
}

// whyStillHidden is empty unless a new field may be a hidden column that the source has renamed.
func (t *target) whyStillHidden(field string, b *binding, origin *event.Origin) string {
	gone := t.table.Names(b.unfilled)
	masked := slices.IndexFunc(gone, func(name string) bool { return t.Hidden.Masks(name) })
	if masked < 0 || origin == nil || t.Hidden.Hides(field) {
		return ""
	}
	return fmt.Sprintf("it may be the new name of %s, which table_options masks and the source does not send; "+
		"list it there too, or add its column yourself", gone[masked])
}
