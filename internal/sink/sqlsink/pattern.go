package sqlsink

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/row"
)

// openPlacements returns the routes by which rows may go to tables that are not among Targets.
func (s *Settings) openPlacements() []*Route {
	r := &s.Route
	if r.Query != "" || !r.IsOpenEnded() && len(s.RouteFields) == 0 || r.Listed != nil {
		return nil
	}
	return r.placements()
}

// pattern returns the route's table with its placeholders.
func (r *Route) pattern() string {
	parts := slices.Concat([]string{r.DatabaseName, r.SchemaName}, r.Parts)
	last := len(parts) - 1
	parts[last] = r.Prefix + parts[last] + r.Suffix
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ".")
}

// anyName stands for a part of a name that messages choose.
const anyName = "\x00"

// openName returns the name of the tables that only messages or topics choose, if the sink has any.
func (r *Route) openName() (row.TableName, bool) {
	if r.Query != "" || !r.IsOpenEnded() {
		return row.TableName{}, false
	}
	// Not every server has room for every part.
	paths := []row.TablePath{
		{Database: anyName, Schema: anyName},
		{Database: r.Own.Name, Schema: anyName},
		{Database: anyName},
		{},
	}
	for _, path := range paths {
		path.Name = anyName
		if name, err := r.TableOf(pipeline.Placeholders{DeclaredTable: pipeline.DeclaredTable{TablePath: path}}); err == nil {
			name.Name = r.Prefix + name.Name + r.Suffix
			return name, true
		}
	}
	return row.TableName{}, false
}

// OpenSchemas returns the fixed schemas, empty for the connection's, in which messages choose the sink's tables.
func (s *Settings) OpenSchemas() (schemas []string) {
	for _, r := range s.openPlacements() {
		name, isOpen := r.openName()
		if isOpen && !strings.Contains(name.Schema, anyName) && !slices.Contains(schemas, name.Schema) {
			schemas = append(schemas, name.Schema)
		}
	}
	return schemas
}

// FeedsThatMayName returns the feeds whose messages or topics may choose a table that the job file does not name. The
// connection's own schema may be any of the schemas given.
func (s *Settings) FeedsThatMayName(table row.TableName, schemas []string) []int {
	if !slices.ContainsFunc(s.openPlacements(), func(r *Route) bool { return r.mayName(table, schemas) }) {
		return nil
	}
	var feeds []int
	for _, flow := range s.Route.Flows {
		if flow.IsUnknown() {
			feeds = append(feeds, flow.Feed)
		}
	}
	return feeds
}

func (r *Route) mayName(table row.TableName, schemas []string) bool {
	name, isOpen := r.openName()
	inSchema := fitsOpenName(table.Schema, name.Schema) ||
		name.Schema == "" &&
			slices.ContainsFunc(schemas, func(schema string) bool { return strings.EqualFold(schema, table.Schema) })
	return isOpen && inSchema && fitsOpenName(table.Name, name.Name)
}

func fitsOpenName(name, pattern string) bool {
	return regexp.MustCompile("(?is)^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), anyName, ".*") + "$").
		MatchString(name)
}
